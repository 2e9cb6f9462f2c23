//! A file's records. Each has its numbers and its return addresses, leaf first. Go names them in comments.

use std::collections::BTreeMap;

use super::Outline;
use super::mappings::split_word;
use crate::formats::error::quoted;
use crate::formats::names::{address_in, frame_name};
use crate::formats::skipped::Skipped;
use crate::formats::text::Line;
use crate::formats::{FormatError, LabelsId, ProfileSet, TypeIndex};
use crate::{Amount, Frame, FrameId, Limits, NodeId, SourceLine};

pub(super) struct Records<'l> {
    pub set: ProfileSet<'l>,
    pub skipped: Skipped,
    /// Of the first number of each.
    pub total: u128,
    pub has_names: bool,
    outline: &'l Outline,
    limits: &'l Limits,
    types: Vec<TypeIndex>,
    /// It ends where the next begins.
    open: Option<Record>,
}

struct Record {
    /// jemalloc has them on a line after the addresses.
    weights: Option<[u128; 4]>,
    addresses: Vec<u64>,
    named: Vec<FrameId>,
    labels: LabelsId,
}

impl<'l> Records<'l> {
    pub fn new(
        mut set: ProfileSet<'l>,
        outline: &'l Outline,
        limits: &'l Limits,
    ) -> Result<Self, FormatError> {
        let types =
            outline.header.kind.types().into_iter().map(|of| set.type_id(of)).collect::<Result<_, _>>()?;
        Ok(Self {
            set,
            skipped: Skipped::default(),
            total: 0,
            has_names: false,
            outline,
            limits,
            types,
            open: None,
        })
    }

    /// `text` is the line's, trimmed.
    pub fn line(&mut self, text: &str, line: Line<'_>) -> Result<(), FormatError> {
        let is_jemalloc = self.outline.header.kind.is_jemalloc();
        let thread = text.strip_prefix('t').filter(|_| is_jemalloc).and_then(|it| it.split_once(':'));
        if let Some(comment) = text.strip_prefix('#') {
            self.comment(comment.trim_start(), line)?;
        } else if let Some((numbers, addresses)) = split_record(text) {
            self.close()?;
            let weights = (!is_jemalloc).then(|| self.weights(numbers)).transpose()?;
            let addresses =
                addresses.split_ascii_whitespace().take(self.limits.depth.saturating_add(1)).map(|word| {
                    address_in(word)
                        .ok_or_else(|| FormatError::new(format!("{} is not an address", quoted(word))))
                });
            let addresses = addresses.collect::<Result<_, _>>()?;
            self.open = Some(Record { weights, addresses, named: Vec::new(), labels: LabelsId::NONE });
        } else if let Some(("*", numbers)) = thread {
            // Before the first stack, it is the sum of all.
            let weights = self.weights(numbers)?;
            self.open.iter_mut().for_each(|record| record.weights = Some(weights));
        } else if !text.is_empty() && thread.is_none_or(|(id, _)| id.parse::<u64>().is_err()) {
            self.skipped.add(line, "is not part of a profile");
        }
        Ok(())
    }

    pub fn close(&mut self) -> Result<(), FormatError> {
        let Some(Record { weights, addresses, mut named, labels }) = self.open.take() else { return Ok(()) };
        let weights = weights
            .ok_or_else(|| FormatError::new("a stack has no line `t*:`: the file is cut off or damaged"))?;
        if named.is_empty() {
            for address in addresses {
                // One byte back is in the call.
                named.push(self.set.frame_id(self.outline.mappings.frame_at(address.saturating_sub(1)))?);
            }
        }
        let stack = self.set.stack(NodeId::ROOT, named.into_iter().rev())?;
        for (&of, weight) in self.types.iter().zip(weights) {
            self.set.add(of, labels, stack, Amount::new(0, weight))?;
        }
        Ok(())
    }

    fn weights(&mut self, text: &str) -> Result<[u128; 4], FormatError> {
        let kind = &self.outline.header.kind;
        let numbers = parse_numbers(text, kind.numbers_in_record())?;
        self.total += u128::from(numbers[0]);
        let weights = kind.weights(numbers)?;
        if weights.iter().any(|&weight| weight > Amount::MAX_INPUT) {
            return Err(FormatError::too_heavy());
        }
        Ok(weights)
    }

    /// `0x4dcac4  main.price+0x24  shop/main.go:11`, or `labels: {"route":"/cart"}`.
    fn comment(&mut self, text: &str, line: Line<'_>) -> Result<(), FormatError> {
        let Some(record) = &mut self.open else { return Ok(()) };
        let (first, rest) = split_word(text);
        if first == "labels:" {
            let fits = rest.len() <= 2 * self.limits.labels * self.limits.label_bytes;
            match fits.then(|| serde_json::from_str::<BTreeMap<String, String>>(rest).ok()).flatten() {
                Some(labels) => record.labels = self.set.labels_id(labels)?,
                None => self.skipped.add(line, "has labels that cannot be read"),
            }
        } else if let Some(address) = address_in(first) {
            let frame = match rest.split_once("+0x") {
                Some((name, rest)) => {
                    self.has_names = true;
                    let source = split_word(rest).1.rsplit_once(':').map(|(file, line)| SourceLine {
                        file: file.into(),
                        line: line.parse().unwrap_or(0),
                        ..SourceLine::default()
                    });
                    Frame { source, ..Frame::named(frame_name(name, self.set.work)?) }
                }
                None => self.outline.mappings.frame_at(address),
            };
            record.named.push(self.set.frame_id(frame)?);
            if record.named.len() > self.limits.depth {
                return Err(FormatError::too_deep(self.limits));
            }
        }
        Ok(())
    }
}

/// The numbers and the addresses in `3: 1024 [5: 2048] @ 0x47c5ec 0x47f5c9`.
pub(super) fn split_record(text: &str) -> Option<(&str, &str)> {
    let is_numbers =
        |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || b" \t:[]-,.".contains(&byte));
    text.split_once('@').filter(|(numbers, _)| is_numbers(numbers))
}

pub(super) fn parse_numbers(text: &str, wanted: usize) -> Result<[u64; 4], FormatError> {
    let mut words = text.split([' ', '\t', ':', '[', ']']).filter(|word| !word.is_empty());
    let mut numbers = [0; 4];
    let is_read = numbers[..wanted].iter_mut().all(|number| {
        words.next().and_then(|word| word.parse().ok()).map(|parsed| *number = parsed).is_some()
    });
    if !is_read || words.next().is_some() {
        return Err(FormatError::new(format!("{} is not {wanted} whole numbers of 0 or more", quoted(text))));
    }
    Ok(numbers)
}
