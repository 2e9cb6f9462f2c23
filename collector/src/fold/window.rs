//! The stacks of the current window, and the profiles that they become.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use flamekeep_profile::counters::{Counter, Counters, Reading};
use flamekeep_profile::upload::SectionHead;
use flamekeep_profile::{
    Frame, HOST_SERVICE, HotAddresses, Labels, ProfileType, Quality, VERSION_LABEL, Window,
};
use foldhash::{HashMap, HashSet};

use super::Tally;
use super::addresses::Leaves;
use super::folded::{Folded, StackLine};
use super::stack::name_stack;
use super::state::state_of;
use super::unattributed::Unattributed;
use super::versions::{Versions, Work};
use crate::advice;
use crate::discovery::Identity;
use crate::location::Location;
use crate::name::Namer;
use crate::sample::{SampleType, State};
use crate::unwind::Batch;

/// A window that reaches either is closed early: the first bounds our memory, the second the upload.
const STACK_BUDGET: usize = 8 << 20;
const TEXT_BUDGET: usize = 64 << 20;

type Profiles = HashMap<(SampleType, Arc<Identity>), FoldedStacks>;

#[derive(Default)]
pub struct Folder {
    keeps_addresses: bool,
    namer: Namer,
    versions: Versions,
    unattributed: Unattributed,
    profiles: Profiles,
    stack_bytes: usize,
    text_bytes: usize,
    troubles: BTreeSet<String>,
}

#[derive(Default)]
struct FoldedStacks {
    /// Frames, root first, with their samples and weight.
    amounts: HashMap<Box<[u32]>, (u64, u64)>,
    /// One for each identity that it sums.
    leaves: Vec<Leaves>,
    samples: u64,
    quality: Quality,
    readings: Vec<(Counter, Reading)>,
}

/// Counts the samples that perf events took of a batch.
#[derive(Default)]
pub struct SampleCounts {
    pub samples: u64,
    pub truncated: u64,
    pub unnamed: u64,
}

impl Folder {
    pub fn new(keeps_addresses: bool) -> Self {
        Self { keeps_addresses, ..Self::default() }
    }

    pub fn is_full(&self) -> bool {
        self.stack_bytes > STACK_BUDGET || self.text_bytes > TEXT_BUDGET
    }

    pub fn add(&mut self, batch: &Batch) -> SampleCounts {
        let namer = &mut self.namer;
        if self.profiles.is_empty() {
            namer.keep_to_budgets();
        }
        namer.start_batch(batch.samples.len());
        let mut counts = SampleCounts::default();
        let mut stack = Vec::new();
        for sample in &batch.samples {
            let Identity { service, executable, .. } = &*sample.identity;
            if sample.jit.as_ref().is_some_and(|process| !namer.catch_up(process))
                && !sample.has_runtime
                && let Some(fix) = advice::jit_flags(executable)
            {
                self.troubles.insert(format!(
                    "{service} runs {executable} without a perf map, so its compiled code has no names. {fix}"
                ));
            }
            let locations = &batch.frames[sample.frames.clone()];
            let is_whole = name_stack(namer, sample, locations, &mut stack);
            let mut sample_type = sample.sample_type;
            if let SampleType::Wall(state) = &mut sample_type {
                let has_runtime = locations.iter().any(Location::is_runtime_function);
                let roles = stack.iter().rev().map(|&frame| namer.frames.role(frame));
                *state = state_of(*state, roles, has_runtime, is_whole);
            }
            let is_counted = u64::from(!sample_type.is_wall());
            counts.samples += is_counted;
            let stacks = self.profiles.entry((sample_type, sample.identity.clone())).or_default();
            if !is_whole {
                stacks.quality.truncated_weight += u128::from(sample.period);
                counts.truncated += is_counted;
            }
            if stack.last().is_some_and(|&leaf| namer.frames.is_unnamed(leaf)) {
                stacks.quality.unnamed_weight += u128::from(sample.period);
                counts.unnamed += is_counted;
            }
            if let Some(leaf) = locations.first().filter(|_| self.keeps_addresses && !sample_type.is_wall()) {
                stacks.leaves.resize_with(1, Leaves::default);
                self.stack_bytes += stacks.leaves[0].add(sample, leaf, stack[0]);
            }
            stacks.samples += sample.count;
            if let Some((samples, weight)) = stacks.amounts.get_mut(&stack[..]) {
                *samples += sample.count;
                *weight = weight.saturating_add(sample.period);
            } else {
                stacks.amounts.insert(stack[..].into(), (sample.count, sample.period));
                self.stack_bytes += 4 * stack.len() + 64;
                self.text_bytes += stack.iter().map(|&frame| namer.frames.text(frame).len()).sum::<usize>();
            }
        }
        counts
    }

    pub fn close(&mut self, window: Window, mut tally: Tally) -> Folded<'_> {
        (self.stack_bytes, self.text_bytes) = (0, 0);
        let mut profiles = std::mem::take(&mut self.profiles);
        let counted = tally.counted.iter().map(|(identity, _)| identity);
        for identity in tally.times.keys().chain(counted) {
            profiles.entry((tally.sample_type, identity.clone())).or_default();
        }
        if tally.is_of_host && !tally.is_only_wall {
            leave_out_dormant(&mut profiles);
        }
        self.observe_versions(&profiles, &tally);
        if tally.is_only_wall {
            profiles.retain(|(sample_type, _), _| sample_type.is_wall());
        }
        for (identity, quality) in tally.by_identity.drain() {
            profiles.entry((tally.sample_type, identity)).and_modify(|stacks| stacks.quality += &quality);
        }
        for (identity, readings) in tally.counted.drain(..) {
            profiles.entry((tally.sample_type, identity)).or_default().readings.extend(readings);
        }
        let mut series: BTreeMap<(SampleType, String, Labels), FoldedStacks> = BTreeMap::new();
        for ((sample_type, identity), stacks) in profiles {
            let mut labels = identity.labels.clone();
            if !labels.contains_key(VERSION_LABEL) {
                labels.extend(self.versions.of(&identity).map(|version| (VERSION_LABEL.to_owned(), version)));
            }
            if let SampleType::Wall(state) = sample_type {
                labels.insert(State::LABEL.to_owned(), state.name().to_owned());
            }
            labels.retain(|_, value| !value.is_empty());
            series.entry((sample_type, identity.service.clone(), labels)).or_default().absorb(stacks);
        }
        for ((sample_type, ..), stacks) in &mut series {
            if stacks.samples == 0 && stacks.readings.is_empty() && !sample_type.is_wall() {
                stacks.readings.extend(tally.zeros.clone());
            }
        }

        // The kernel does not say whose samples it lost, so they are shared out like those that came.
        let tallied = series.iter().filter(|((sample_type, ..), _)| *sample_type == tally.sample_type);
        let mut samples_left: u128 = tallied.map(|(_, stacks)| u128::from(stacks.samples)).sum();
        let mut lost_left = u128::from(tally.lost_samples);
        let mut sections = Vec::new();
        self.unattributed.start_window();
        for (
            (sample_type, service, labels),
            FoldedStacks { amounts, leaves, samples, mut quality, readings },
        ) in series
        {
            if sample_type == tally.sample_type {
                quality.lost_samples = lost_left * u128::from(samples) / samples_left.max(1);
                lost_left -= quality.lost_samples;
                samples_left -= u128::from(samples);
            }
            let mut lines: Vec<_> = amounts.into_iter().collect();
            // Neighbours then share their outer frames, which is what compresses.
            lines.sort_unstable();
            let mut addresses = HotAddresses::default();
            leaves.into_iter().for_each(|leaves| leaves.move_into(&mut addresses));
            let is_host = service == HOST_SERVICE;
            let profile_type = if is_host { ProfileType::cpu() } else { sample_type.profile_type() };
            let counters = Counters::of(readings);
            let head = SectionHead { service, profile_type, window, labels, quality, counters };
            if (tally.has_gaps || tally.has_silent_drops) && sample_type == tally.sample_type && !is_host {
                let missing = self.unattributed.of_profile(&head, &lines, &tally);
                lines.extend(self.unattributed_line(missing));
            }
            // The server files `cycles` under `cpu` too, but only by way of its stacks. Charged time comes
            // without any only in a window that the collector has missed.
            if samples == 0 && head.profile_type.name == "cycles" {
                let line = self.unattributed_line(head.quality.charged_ns as u64);
                let as_cpu = SectionHead { profile_type: ProfileType::cpu(), ..head.clone() };
                sections.push((as_cpu, Vec::from_iter(line), HotAddresses::default()));
            }
            sections.push((head, lines, addresses));
        }
        self.troubles.extend(self.namer.take_troubles().chain(tally.troubles));
        let scraped = super::scraped::sections(tally.scraped, &self.versions);
        Folded { sections, scraped, frames: &self.namer.frames, troubles: std::mem::take(&mut self.troubles) }
    }

    /// Waiting is no work, but a service that only waits has a version too.
    fn observe_versions(&mut self, profiles: &Profiles, tally: &Tally) {
        let tallied = || profiles.iter().filter(|((sample_type, _), _)| *sample_type == tally.sample_type);
        let working = HashSet::from_iter(tallied().map(|((_, identity), _)| &identity.service));
        let waiting = profiles.keys().filter(|(kind, it)| kind.is_wall() && !working.contains(&it.service));
        let work = tallied().map(|((_, identity), stacks)| {
            let time = tally.times.get(identity).copied().unwrap_or_default();
            (&**identity, Work::new(stacks.samples, time))
        });
        let no_work = waiting.map(|(_, identity)| (&**identity, Work::new(0, Duration::ZERO)));
        self.versions.observe(work.chain(no_work));
    }

    fn unattributed_line(&mut self, weight: u64) -> Option<StackLine> {
        (weight > 0).then(|| ([self.namer.frames.intern(&Frame::unattributed())].into(), (0, weight)))
    }
}

/// Most of a host's daemons sleep for hours. They have no `cpu` profile then, and get none of `wall` either,
/// unless they are stuck.
fn leave_out_dormant(profiles: &mut Profiles) {
    let is_at_rest = |it| matches!(it, SampleType::Wall(State::Idle | State::Sleep | State::Other));
    let awake = profiles.keys().filter(|(sample_type, _)| !is_at_rest(*sample_type));
    let awake = HashSet::from_iter(awake.map(|(_, identity)| identity.service.clone()));
    profiles.retain(|(_, identity), _| awake.contains(&identity.service));
}

impl FoldedStacks {
    fn absorb(&mut self, mut other: Self) {
        if other.amounts.len() > self.amounts.len() {
            std::mem::swap(self, &mut other);
        }
        for (stack, (samples, weight)) in other.amounts {
            let sum = self.amounts.entry(stack).or_default();
            *sum = (sum.0 + samples, sum.1.saturating_add(weight));
        }
        self.leaves.append(&mut other.leaves);
        self.samples += other.samples;
        self.quality += &other.quality;
        self.readings.extend(other.readings);
    }
}
