//! Gathers the samples of one input that has several types or label sets.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::error::quoted;
use super::span_ids::SpanIds;
use super::subtrees::Subtrees;
use super::{FormatError, Parsed, Work};
use crate::{
    Amount, CallTree, Frame, FrameId, Labels, Limits, NodeId, Profile, ProfileType, SpanContext, SpanSample,
    Window,
};

/// These name one request, so each would make a series of its own.
pub(super) const REQUEST_LABELS: [&str; 6] =
    ["span_id", "trace_id", "profile_id", "span id", "trace id", "local root span id"];
/// Making a node costs several times as much as walking past one.
const WORK_OF_A_NODE: usize = 8;
/// A span's stack takes about as much memory as this many nodes.
const NODES_OF_A_SPAN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct TypeIndex(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct LabelsId(u32);

impl LabelsId {
    pub const NONE: Self = Self(0);
}

type SpanAmounts = IndexMap<(TypeIndex, LabelsId, NodeId, SpanContext), Amount, RandomState>;

/// Keeps every stack once, and splits them into profiles at the end. It enforces the limits, also
/// on formats in which a few bytes refer to a long name or a deep stack.
pub(super) struct ProfileSet<'l> {
    limits: &'l Limits,
    stacks: CallTree,
    types: IndexSet<ProfileType, RandomState>,
    texts: IndexSet<String, RandomState>,
    /// Names and values, as indices into `texts`.
    label_sets: IndexSet<Vec<(u32, u32)>, RandomState>,
    amounts: IndexMap<(TypeIndex, LabelsId, NodeId), Amount, RandomState>,
    /// The parts of `amounts` that carry ids. `None` once they have passed the limits.
    spans: Option<SpanAmounts>,
    pub span_ids: SpanIds,
    pub work: &'l mut Work,
    has_cut_labels: bool,
}

impl<'l> ProfileSet<'l> {
    pub fn new(limits: &'l Limits, work: &'l mut Work) -> Self {
        Self {
            limits,
            stacks: CallTree::default(),
            types: IndexSet::default(),
            texts: IndexSet::default(),
            label_sets: IndexSet::from_iter([Vec::new()]),
            amounts: IndexMap::default(),
            spans: Some(IndexMap::default()),
            span_ids: SpanIds::default(),
            work,
            has_cut_labels: false,
        }
    }

    pub fn type_id(&mut self, profile_type: ProfileType) -> Result<TypeIndex, FormatError> {
        if profile_type.name.len() > self.limits.label_bytes {
            return Err(FormatError::new(format!(
                "a type's name has at most {} bytes",
                self.limits.label_bytes
            )));
        }
        let (index, _) = self.types.insert_full(profile_type);
        if index >= self.limits.profiles {
            return Err(FormatError::too_large(format!(
                "a file holds at most {} types",
                self.limits.profiles
            )));
        }
        Ok(TypeIndex(index as u32))
    }

    /// Leaves out labels that are empty, that name one request, or that pass the limits.
    pub fn labels_id<N: AsRef<str>, V: AsRef<str>>(
        &mut self,
        labels: impl IntoIterator<Item = (N, V)>,
    ) -> Result<LabelsId, FormatError> {
        let mut pairs = BTreeMap::new();
        for (name, value) in labels {
            let (name, value) = (name.as_ref(), value.as_ref());
            self.spend(1 + name.len() + value.len())?;
            if name.len().max(value.len()) > self.limits.label_bytes || pairs.len() == self.limits.labels {
                self.has_cut_labels = true;
            } else if !name.is_empty() && !value.is_empty() && !REQUEST_LABELS.contains(&name) {
                pairs.insert(self.text_id(name), self.text_id(value));
            }
        }
        Ok(LabelsId(self.label_sets.insert_full(pairs.into_iter().collect()).0 as u32))
    }

    pub fn frame_id(&mut self, frame: Frame) -> Result<FrameId, FormatError> {
        let file = frame.source.as_ref().map_or(0, |source| source.file.len());
        let build_id = frame.address.as_ref().map_or(0, |address| address.build_id.len());
        let lengths = [frame.name.len(), frame.module.len(), file, build_id];
        if lengths.iter().any(|&length| length > self.limits.name_bytes) {
            return Err(FormatError::name_too_long(self.limits));
        }
        self.spend(lengths.iter().sum())?;
        let id = self.stacks.intern(frame);
        if id.index() > self.limits.nodes {
            return Err(FormatError::too_many_nodes(self.limits));
        }
        Ok(id)
    }

    pub fn frame(&self, frame: FrameId) -> &Frame {
        self.stacks.frame(frame)
    }

    /// The stack that continues `caller`, which is [`NodeId::ROOT`] for a whole one.
    pub fn stack(
        &mut self,
        caller: NodeId,
        root_first: impl IntoIterator<Item = FrameId>,
    ) -> Result<NodeId, FormatError> {
        let (mut node, mut depth) = (caller, 0);
        for frame in root_first {
            depth += 1;
            if depth > self.limits.depth {
                return Err(FormatError::too_deep(self.limits));
            }
            node = self.stacks.child(node, frame);
        }
        if self.stacks.node_count() > self.limits.nodes {
            return Err(FormatError::too_many_nodes(self.limits));
        }
        self.spend(depth)?;
        Ok(node)
    }

    pub fn add(
        &mut self,
        of: TypeIndex,
        labels: LabelsId,
        stack: NodeId,
        amount: Amount,
    ) -> Result<(), FormatError> {
        if !amount.is_zero() {
            *self.amounts.entry((of, labels, stack)).or_default() += amount;
        }
        if self.amounts.len() > self.limits.nodes {
            return Err(FormatError::too_many_nodes(self.limits));
        }
        Ok(())
    }

    /// Like [`Self::add`], for a sample that may carry ids.
    pub fn add_in_span(
        &mut self,
        (of, labels): (TypeIndex, LabelsId),
        stack: NodeId,
        context: SpanContext,
        amount: Amount,
    ) -> Result<(), FormatError> {
        if let Some(spans) = self.spans.as_mut().filter(|_| !context.is_empty() && !amount.is_zero()) {
            *spans.entry((of, labels, stack, context)).or_default() += amount;
            self.spans.take_if(|spans| spans.len() > self.limits.nodes / NODES_OF_A_SPAN);
        }
        self.add(of, labels, stack, amount)
    }

    /// A profile for each type and label set that has samples, and one for each snapshot type in
    /// any case. Where labels split the input past the limits, those with the most values go, and
    /// their weight stays.
    pub fn finish(mut self, window: Option<Window>) -> Result<Parsed, FormatError> {
        let mut parsed = Parsed::default();
        if self.has_cut_labels {
            parsed.warnings.push("sample labels that were too long or too many were left out".to_owned());
        }
        parsed.warnings.extend(self.span_ids.warning());
        if self.spans.is_none() {
            parsed.warnings.push(SpanSample::TOO_MANY.to_owned());
        }
        if self.types.len() == 1 && self.label_sets.len() == 1 {
            let mut stacks = std::mem::take(&mut self.stacks);
            self.amounts.iter().for_each(|(&(.., node), &amount)| stacks.add(node, amount));
            let spans = self.span_samples().map(|(.., sample)| sample).collect();
            parsed.profiles.push(Profile { spans, ..Profile::new(self.types[0].clone(), stacks) });
        } else {
            let names = self.label_names_by_variety();
            let mut dropped = 0;
            parsed.profiles = loop {
                let mut nodes = 0;
                let profiles = self.split(&names[..dropped].iter().copied().collect(), &mut nodes);
                // What is thrown away counts against no other limit.
                self.spend(if profiles.is_none() { WORK_OF_A_NODE * nodes } else { 0 })?;
                match profiles {
                    Some(profiles) => break profiles,
                    None if dropped == names.len() => return Err(FormatError::too_many_nodes(self.limits)),
                    None => dropped = (dropped * 2).clamp(1, names.len()),
                }
            };
            parsed.warnings.extend(names[..dropped].iter().take(self.limits.labels).map(|&name| {
                format!("the sample label {} has too many values and was left out", quoted(self.text(name)))
            }));
        }
        parsed.profiles.retain(|profile| profile.stacks.stacks().next().is_some());
        let snapshot_types = self.types.iter().filter(|profile_type| profile_type.is_snapshot());
        count_snapshots(&mut parsed.profiles, snapshot_types.cloned().collect());
        for profile in &mut parsed.profiles {
            profile.window = window;
            profile.quality.measure(&profile.stacks);
        }
        Ok(parsed)
    }

    fn span_samples(&self) -> impl Iterator<Item = (TypeIndex, LabelsId, SpanSample)> {
        let spans = self.spans.iter().flatten();
        spans.map(|(&(of, labels, stack, context), &amount)| {
            (of, labels, SpanSample { context, stack, amount })
        })
    }

    fn label_names_by_variety(&self) -> Vec<u32> {
        let pairs: BTreeSet<(u32, u32)> = self.label_sets.iter().flatten().copied().collect();
        let mut values = BTreeMap::<u32, usize>::new();
        pairs.iter().for_each(|&(name, _)| *values.entry(name).or_default() += 1);
        let mut names: Vec<u32> = values.keys().copied().collect();
        names.sort_by_key(|name| Reverse(values[name]));
        names
    }

    /// `None` if the profiles pass the limits. `nodes` counts those that were made.
    fn split(&self, dropped_labels: &BTreeSet<u32>, nodes: &mut usize) -> Option<Vec<Profile>> {
        let mut kept_sets = IndexSet::<Vec<(u32, u32)>, RandomState>::default();
        let kept: Vec<usize> = (self.label_sets.iter())
            .map(|pairs| pairs.iter().copied().filter(|(name, _)| !dropped_labels.contains(name)).collect())
            .map(|pairs| kept_sets.insert_full(pairs).0)
            .collect();
        let mut series = BTreeMap::<(TypeIndex, usize), (Vec<(NodeId, Amount)>, Vec<SpanSample>)>::new();
        for (&(of, labels, node), &amount) in &self.amounts {
            series.entry((of, kept[labels.0 as usize])).or_default().0.push((node, amount));
            if series.len() > self.limits.profiles {
                return None;
            }
        }
        for (of, labels, sample) in self.span_samples() {
            series.entry((of, kept[labels.0 as usize])).or_default().1.push(sample);
        }

        let mut subtrees = Subtrees::new(&self.stacks);
        let mut label_bytes = 0;
        let mut profiles = Vec::new();
        for ((of, labels), (stacks, mut spans)) in series {
            let labels: Labels = (kept_sets[labels].iter())
                .map(|&(name, value)| (self.text(name).to_owned(), self.text(value).to_owned()))
                .collect();
            let stacks = subtrees.of(&stacks, &mut spans);
            *nodes += stacks.node_count();
            label_bytes += labels.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
            if *nodes > self.limits.nodes || label_bytes > self.limits.decompressed_bytes {
                return None;
            }
            profiles.push(Profile {
                labels,
                spans,
                ..Profile::new(self.types[of.0 as usize].clone(), stacks)
            });
        }
        Some(profiles)
    }

    fn text_id(&mut self, text: &str) -> u32 {
        self.texts.get_index_of(text).unwrap_or_else(|| self.texts.insert_full(text.to_owned()).0) as u32
    }

    fn text(&self, id: u32) -> &str {
        &self.texts[id as usize]
    }

    pub fn spend(&mut self, work: usize) -> Result<(), FormatError> {
        self.work.spend(work)
    }
}

/// Makes each of `types` count as one snapshot, however sample labels split it: the count goes on
/// the profile with no labels, which is made if there is none.
pub(super) fn count_snapshots(profiles: &mut Vec<Profile>, mut types: BTreeSet<ProfileType>) {
    for profile in profiles.iter_mut().filter(|profile| profile.labels.is_empty()) {
        if types.remove(&profile.profile_type) {
            profile.quality.snapshots = 1;
        }
    }
    let window = profiles.first().and_then(|profile| profile.window);
    for profile_type in types {
        let mut empty = Profile { window, ..Profile::new(profile_type, CallTree::default()) };
        empty.quality.snapshots = 1;
        profiles.push(empty);
    }
}
