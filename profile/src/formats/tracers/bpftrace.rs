//! The maps that bpftrace prints, such as that of `@[kstack, ustack, comm] = count()`.
//!
//! ```text
//! @[
//!     vfs_read+207
//!     entry_SYSCALL_64_after_hwframe+118
//! ,
//!     main+67
//! , shop]: 12
//! ```

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{Unfinished, frame, is_digits, parse_count, telling_lines, text_of};
use crate::formats::error::quoted;
use crate::formats::measure::Measure;
use crate::formats::skipped::Skipped;
use crate::formats::text::{Line, Text, head_lines};
use crate::formats::{FormatError, LabelsId, Parsed, ProfileSet, ReadOptions, Work};
use crate::{Frame, FrameKind, Limits, NodeId};

pub(in crate::formats) fn is_recognised(head: &[u8]) -> bool {
    let lines = head_lines(head).map(|line| text_of(&line).into_owned()).filter(|line| !line.is_empty());
    let is_idle = lines.take(2).map(|line| is_title(&line)).eq([true]);
    let opens_stack = |(_, keys): (&str, &str)| keys.is_empty() || keys.ends_with(',');
    telling_lines(head).any(|line| split_map(line.trim_start()).is_some_and(opens_stack)) || is_idle
}

pub(in crate::formats) fn read(
    text: Text<'_>,
    options: &ReadOptions,
    limits: &Limits,
) -> Result<Parsed, FormatError> {
    let mut work = Work::new(limits);
    let mut reader = Reader {
        set: ProfileSet::new(limits, &mut work),
        options,
        limits,
        maps: IndexMap::default(),
        counts: IndexMap::default(),
        open_map: None,
        stack: Unfinished::default(),
        open_frames: 0,
        skipped: Skipped::default(),
    };
    text.for_each_line(limits, |line| reader.line(line))?;
    reader.finish()
}

struct Reader<'l> {
    set: ProfileSet<'l>,
    options: &'l ReadOptions,
    limits: &'l Limits,
    /// Whether each has a stack among its keys. What a count means is known once all have been seen.
    maps: IndexMap<String, bool, RandomState>,
    counts: IndexMap<(usize, NodeId), u128, RandomState>,
    /// The map of which an entry is being read.
    open_map: Option<usize>,
    stack: Unfinished,
    /// How many of its last frames are of the key that is being read.
    open_frames: usize,
    skipped: Skipped,
}

impl Reader<'_> {
    fn line(&mut self, line: Line<'_>) -> Result<(), FormatError> {
        let whole = text_of(line.text);
        let text = whole.trim_start();
        let is_message = text.len() == whole.len() && (text.contains(": ") || text.starts_with("Lost "));
        match (split_map(text), self.open_map) {
            (Some((name, keys)), _) => {
                self.stack.abandon(&mut self.skipped);
                self.open_frames = 0;
                let map = self
                    .maps
                    .get_index_of(name)
                    .unwrap_or_else(|| self.maps.insert_full(name.into(), false).0);
                if map >= self.limits.profiles {
                    return Err(FormatError::too_large(format!("a file holds at most {map} maps")));
                }
                self.keys(map, keys, line)?;
            }
            _ if text.is_empty() || is_title(text) || text.starts_with("# ") => {}
            (None, Some(map)) if text.starts_with([',', ']']) => self.keys(map, text, line)?,
            (None, Some(map)) if !is_message => {
                self.stack.leaf_first.push(frame::parse(text, self.options.detail, self.set.work)?);
                self.open_frames += 1;
                self.maps[map] = true;
                self.stack.note(line, self.limits)?;
            }
            (None, None) if text.starts_with([',', ']']) && text.contains("]: ") => {
                return Err(FormatError::new("a stack ends here that has no start, such as `@[`"));
            }
            _ => self.skipped.add(line, "is not part of a stack"),
        }
        Ok(())
    }

    /// What stands between two stacks, or before the first or after the last.
    fn keys(&mut self, map: usize, text: &str, line: Line<'_>) -> Result<(), FormatError> {
        let frames = &mut self.stack.leaf_first;
        let count = std::mem::take(&mut self.open_frames);
        let earlier = frames.len() - count;
        frame::mark_kernel(&mut frames[earlier..]);
        // Whichever key comes first, user code calls the kernel.
        let is_kernel = |frame: &Frame| frame.kind == FrameKind::Kernel;
        if count > 0 && frames.last().is_some_and(is_kernel) {
            self.set.spend(earlier)?;
            if !frames[..earlier].iter().any(is_kernel) {
                frames.rotate_right(count);
            }
        }

        let (keys, value) =
            text.rsplit_once("]:").map_or((text, None), |(keys, value)| (keys, Some(value.trim())));
        for key in keys.split(',').map(str::trim).filter(|key| !key.is_empty()) {
            self.stack.keys.push(Frame::thread(key));
            self.stack.note(line, self.limits)?;
        }
        self.stack.note(line, self.limits)?;
        self.open_map = value.is_none().then_some(map);
        match value.map(parse_count) {
            None => {}
            Some(Ok(count)) => {
                let sum = self.counts.entry((map, self.stack.finish(&mut self.set)?)).or_default();
                *sum = sum.saturating_add(count);
                if self.counts.len() > self.limits.nodes {
                    return Err(FormatError::too_many_nodes(self.limits));
                }
            }
            Some(Err(_)) if line.is_unfinished && value == Some("") => self.stack.abandon(&mut self.skipped),
            Some(Err(error)) if self.maps[map] => return Err(error),
            Some(Err(_)) => {
                self.stack = Unfinished::default();
                self.skipped.add(line, "is not part of a stack");
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Parsed, FormatError> {
        self.stack.abandon(&mut self.skipped);
        let measures = self.measures()?;
        for (&(map, stack), &count) in &self.counts {
            if let Some(measure) = &measures[map] {
                let type_id = self.set.type_id(measure.profile_type.clone())?;
                self.set.add(type_id, LabelsId::NONE, stack, measure.amount(count.into())?)?;
            }
        }
        let mut parsed = self.set.finish(None)?;
        let others = self.maps.iter().filter(|&(_, has_stacks)| !has_stacks).take(10);
        parsed.warnings.extend(
            others.map(|(name, _)| format!("the map {} has no stacks and was left out", quoted(name))),
        );
        parsed.warnings.extend(self.skipped.into_warnings());
        Ok(parsed)
    }

    /// For each map, or `None` if it is left out. Several are types of their own, and `type` picks one.
    fn measures(&self) -> Result<Vec<Option<Measure>>, FormatError> {
        let names =
            Vec::from_iter(self.maps.iter().filter(|&(_, has_stacks)| *has_stacks).map(|(name, _)| name));
        let picked = self.options.type_name.as_ref().filter(|name| name.starts_with('@'));
        let has_options =
            self.options.type_name.as_ref().is_some_and(|it| !it.is_empty()) || self.options.states_unit();
        if picked.map_or(names.len() > 1 && has_options, |name| !names.contains(&name)) {
            let names = Vec::from_iter(names.iter().take(20).map(quoted)).join(", ");
            return Err(FormatError::new(format!(
                "the file has stacks in the maps {names}: pick one of them with `type`"
            )));
        }
        let measure_of = |(name, &has_stacks): (&String, &bool)| {
            let type_name = match picked {
                _ if !has_stacks => return Ok(None),
                Some(picked) if picked != name => return Ok(None),
                Some(_) => None,
                None if names.len() > 1 => Some(name.clone()),
                None => self.options.type_name.clone(),
            };
            Measure::new(&ReadOptions { type_name, ..self.options.clone() }, None).map(Some)
        };
        self.maps.iter().map(measure_of).collect()
    }
}

/// The name in `@name[`, with its `@`, and what follows the bracket.
fn split_map(text: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    text.starts_with('@').then(|| text.split_once('[')).flatten().filter(|(name, _)| is_name(&name[1..]))
}

fn is_title(text: &str) -> bool {
    let count = text.strip_prefix("Attaching ").or_else(|| text.strip_prefix("Attached "));
    count
        .and_then(|it| it.split_once(' '))
        .is_some_and(|(count, rest)| is_digits(count) && rest.starts_with("probe"))
}
