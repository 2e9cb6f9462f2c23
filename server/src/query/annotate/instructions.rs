//! A function's instructions, each with what was sampled at it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use flamekeep_profile::Amount;

use super::answer::{AnnotatedInstruction, SourcePlace};
use super::disassemble::{Decoded, Disassembler};
use crate::store::{Place, Runs};

/// Of a longer function, only what is near a sample is listed.
const MOST_INSTRUCTIONS: usize = 10_000;
const NEAR: usize = 4;
/// Of the code that is read at all, and what is read from a sample on where there is more.
const MOST_BYTES: u64 = 1 << 20;
const BYTES_AFTER_SAMPLE: u64 = 32;

pub type Hot = BTreeMap<u64, Amount>;

pub struct Listed {
    address: u64,
    decoded: Decoded,
}

/// What to read of the functions that `hot` lies in.
pub fn ranges_to_read(functions: Vec<Range<u64>>, hot: &Hot) -> Vec<Range<u64>> {
    if functions.iter().map(|range| range.end - range.start).sum::<u64>() <= MOST_BYTES {
        return functions;
    }
    hot.keys().map(|&address| address..address.saturating_add(BYTES_AFTER_SAMPLE)).collect()
}

/// Every hot address is listed once, with no text where `code` lacks it.
pub fn list(code: &[(u64, Vec<u8>)], architecture: &str, hot: &Hot) -> Vec<Listed> {
    let mut listed = Vec::new();
    if let Some(mut disassembler) = Disassembler::new(architecture) {
        for (start, bytes) in code {
            let (mut address, end) = (*start, start + bytes.len() as u64);
            while address < end {
                // A sample marks the start of an instruction, which sets the reading right after data.
                let stop = hot.range(address + 1..).next().map_or(end, |(&next, _)| next.min(end));
                let decoded =
                    disassembler.decode(address, &bytes[(address - start) as usize..(stop - start) as usize]);
                let next = address + decoded.length as u64;
                listed.push(Listed { address: std::mem::replace(&mut address, next), decoded });
            }
        }
    }
    let is_unread = |address: &&u64| listed.binary_search_by_key(*address, |it| it.address).is_err();
    let unread: Vec<u64> = hot.keys().filter(is_unread).copied().collect();
    listed.extend(unread.into_iter().map(|address| Listed { address, decoded: Decoded::default() }));
    listed.sort_by_key(|it| it.address);

    if listed.len() > MOST_INSTRUCTIONS {
        let is_hot: Vec<bool> = listed.iter().map(|it| hot.contains_key(&it.address)).collect();
        let near = NEAR.min(MOST_INSTRUCTIONS / hot.len().max(1) / 2);
        let mut is_near = (0..is_hot.len())
            .map(|at| is_hot[at.saturating_sub(near)..].iter().take(2 * near + 1).any(|&it| it));
        listed.retain(|_| is_near.next().unwrap_or(true));
    }
    listed
}

/// The targets of jumps and calls, or the slots that hold them.
pub fn destinations(listed: &[Listed]) -> BTreeSet<u64> {
    listed.iter().filter_map(|it| it.decoded.target.or(it.decoded.slot)).collect()
}

/// `callee` names the function that one of the [`destinations`] leads to, if it is another.
pub fn describe(
    listed: Vec<Listed>,
    hot: &Hot,
    lines: &Runs,
    callee: impl Fn(u64) -> Option<String>,
) -> Vec<AnnotatedInstruction> {
    let targets = destinations(&listed);
    let place = |place: &Place| SourcePlace {
        function: place.function.to_string(),
        file: place.file.to_string(),
        line: place.line,
    };
    let mut reached = listed.first().map(|first| first.address);
    let describe = |Listed { address, decoded }| {
        let amount = hot.get(&address).copied().unwrap_or_default();
        AnnotatedInstruction {
            address: format!("{address:#x}"),
            weight: amount.weight,
            samples: amount.samples,
            places: lines.at(address).iter().flat_map(|run| &run.places).map(place).collect(),
            target: decoded.target.map(|target| format!("{target:#x}")),
            target_function: decoded.target.or(decoded.slot).and_then(&callee),
            is_jump_target: targets.contains(&address),
            follows_gap: reached.replace(address + decoded.length as u64) != Some(address)
                && decoded.length > 0,
            text: decoded.text,
        }
    };
    listed.into_iter().map(describe).collect()
}

/// Roughly what [`describe`] will take, twice over for the answer's text.
pub fn described_bytes(listed: &[Listed], lines: &Runs) -> usize {
    let places = listed.iter().filter_map(|it| lines.at(it.address)).flat_map(|run| &run.places);
    2 * (listed.len() * 300 + places.map(|place| 80 + place.function.len() + place.file.len()).sum::<usize>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(code: Vec<u8>, hot: &[u64]) -> Vec<AnnotatedInstruction> {
        let hot: Hot = hot.iter().map(|&address| (address, Amount::new(1, 1))).collect();
        describe(list(&[(0, code)], "x86_64", &hot), &hot, &Runs::default(), |_| None)
    }

    #[test]
    fn a_sample_after_data_is_still_on_its_instruction() {
        let rows = rows(vec![0xe8, 0x0f, 0xae, 0xf0, 0x90, 0xc3], &[1, 77]);
        let found: Vec<_> = rows.iter().map(|row| (row.text.as_str(), row.samples)).collect();
        assert_eq!(found, [(".byte  0xe8", 0), ("mfence", 1), ("nop", 0), ("ret", 0), ("", 1)]);
    }

    #[test]
    fn of_a_huge_function_only_the_surroundings_of_samples_are_listed() {
        let rows = rows(vec![0x90; 50_000], &[100, 40_000]);
        assert_eq!((rows.len(), rows.iter().map(|row| row.samples).sum::<u128>()), (18, 2));
        let gaps: Vec<_> =
            rows.iter().filter(|row| row.follows_gap).map(|row| row.address.as_str()).collect();
        assert_eq!(gaps, ["0x9c3c"]);
    }
}
