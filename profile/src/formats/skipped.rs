use super::error::quoted;
use super::text::Line;

/// Quoted, each in a warning of its own.
const QUOTED_LINES: usize = 10;
/// Runs of further lines that are listed by number.
const LISTED_RUNS: usize = 100;

/// The lines that a reader passed over, kept in bounded memory.
#[derive(Default)]
pub(super) struct Skipped {
    count: usize,
    quoted: Vec<(usize, String)>,
    /// The first and last number of each run.
    runs: Vec<(usize, usize)>,
    last_number: usize,
}

impl Skipped {
    pub fn add(&mut self, line: Line<'_>, reason: &str) {
        self.count += 1;
        self.last_number = line.number;
        if self.quoted.len() < QUOTED_LINES {
            self.quoted.push((line.number, format!("{} {reason}", quoted(line.text))));
        } else if let Some((_, last)) = self.runs.last_mut().filter(|(_, last)| last + 1 == line.number) {
            *last = line.number;
        } else if self.runs.len() < LISTED_RUNS {
            self.runs.push((line.number, line.number));
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The first line's number, and its text with the reason.
    pub fn first(&self) -> Option<&(usize, String)> {
        self.quoted.first()
    }

    pub fn into_warnings(self) -> Vec<String> {
        let mut warnings: Vec<String> =
            self.quoted.iter().map(|(number, why)| format!("line {number} was skipped: {why}")).collect();
        if let Some(&(_, last_listed)) = self.runs.last() {
            let mut listed: Vec<String> = (self.runs.iter())
                .map(
                    |(first, last)| if first == last { first.to_string() } else { format!("{first}-{last}") },
                )
                .collect();
            if last_listed < self.last_number {
                listed.push(format!("and others up to {}", self.last_number));
            }
            warnings.push(format!(
                "{} more lines were skipped: {}",
                self.count - QUOTED_LINES,
                listed.join(", ")
            ));
        }
        warnings
    }
}
