//! A function's source lines, each with the weight of its instructions or of its frames.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flamekeep_profile::Amount;

use super::answer::AnnotatedLine;
use super::calls::FrameLines;
use super::instructions::Hot;
use crate::store::Runs;

/// Lines that are shown around each that has code.
const CONTEXT: u32 = 3;
const LONGEST_LINE: usize = 400;

pub struct File {
    pub path: Arc<str>,
    lines: BTreeMap<u32, AnnotatedLine>,
}

/// The file of the function itself first, then those of inlined code, heaviest first.
pub fn of_runs(runs: &Runs, hot: &Hot) -> Vec<File> {
    let mut files = Files::default();
    for place in runs.0.iter().flat_map(|run| &run.places).filter(|place| place.line > 0) {
        files.line(&place.file, place.line);
    }
    for (&address, &amount) in hot.iter().filter(|_| !runs.0.is_empty()) {
        let Some((inner, callers)) = runs.at(address).and_then(|run| run.places.split_last()) else {
            files.add(&Arc::default(), 0, amount);
            continue;
        };
        files.add(&inner.file, inner.line, amount);
        // A function that was inlined into itself is charged once.
        for (file, line) in callers.iter().map(|place| (&place.file, place.line)).collect::<BTreeSet<_>>() {
            files.line(file, line).inlined_weight += amount.weight;
        }
    }
    files.sorted(runs.0.first().and_then(|run| run.places.first()).map(|place| &*place.file))
}

/// The heaviest file first.
pub fn of_frames(lines: &FrameLines) -> Vec<File> {
    let mut files = Files::default();
    for ((file, line), cost) in lines {
        files.add(file, *line, cost.own);
        let line = files.line(file, *line);
        (line.total_weight, line.total_samples) = (Some(cost.total.weight), Some(cost.total.samples));
    }
    files.sorted(None)
}

#[derive(Default)]
struct Files(BTreeMap<Arc<str>, BTreeMap<u32, AnnotatedLine>>);

impl Files {
    fn line(&mut self, file: &Arc<str>, line: u32) -> &mut AnnotatedLine {
        let new = || AnnotatedLine { file: file.to_string(), line, has_code: true, ..Default::default() };
        self.0.entry(file.clone()).or_default().entry(line).or_insert_with(new)
    }

    fn add(&mut self, file: &Arc<str>, line: u32, amount: Amount) {
        let line = self.line(file, line);
        let sum = Amount::new(line.samples, line.weight) + amount;
        (line.samples, line.weight) = (sum.samples, sum.weight);
    }

    fn sorted(self, first: Option<&str>) -> Vec<File> {
        let mut files: Vec<File> = self.0.into_iter().map(|(path, lines)| File { path, lines }).collect();
        files.sort_by_cached_key(|file| (Some(&*file.path) != first, Reverse(file.weight())));
        files
    }
}

impl File {
    pub fn weight(&self) -> u128 {
        self.lines
            .values()
            .map(|line| line.total_weight.unwrap_or(line.weight.saturating_add(line.inlined_weight)))
            .fold(0, u128::saturating_add)
    }

    /// Roughly what its lines will take with their text and context.
    pub fn bytes(&self) -> usize {
        self.lines.len() * (2 * CONTEXT as usize + 1) * (size_of::<AnnotatedLine>() + self.path.len() + 100)
    }

    pub fn into_lines(mut self, source: Option<&[u8]>) -> impl Iterator<Item = AnnotatedLine> + use<> {
        let shown: BTreeSet<u32> = (self.lines.keys().filter(|&&line| line > 0))
            .flat_map(|line| line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT))
            .collect();
        let source = source.map(|source| source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source));
        let texts = source.into_iter().flat_map(|source| source.split_inclusive(|&byte| byte == b'\n'));
        for (text, line) in texts.zip(1..).filter(|(_, line)| shown.contains(line)) {
            let text = String::from_utf8_lossy(text.trim_ascii_end());
            let context = || AnnotatedLine { file: self.path.to_string(), line, ..Default::default() };
            self.lines.entry(line).or_insert_with(context).text =
                Some(text[..text.floor_char_boundary(LONGEST_LINE)].to_owned());
        }
        self.lines.into_values()
    }
}
