//! Where a file's functions are, and their names, as a collector would find them.

use std::ops::Range;
use std::sync::Arc;

use flamekeep_profile::symbols::{LINKAGE_NAME, LINKAGE_SECTIONS, function_name, obscurity};
use gimli::{BaseAddresses, CieOrFde, EhFrame, UnwindSection};
use object::{Architecture, Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::{END_OF_ADDRESSES, Elf};

/// Assembly often states no size. Such a function is taken to reach the next, within reason.
const LONGEST_UNSIZED: u64 = 1 << 16;

type Function<'a> = (Range<u64>, &'a [u8]);

/// In ascending order and apart. The name is empty for one that only the unwind tables know.
pub fn list<'a>(elf: &Elf<'a>) -> impl Iterator<Item = (Range<u64>, Arc<str>)> + use<'a> {
    let mut functions = symbols(elf);
    let stubs = LINKAGE_SECTIONS.iter().filter_map(|name| elf.section_by_name(name));
    functions.extend(
        stubs.map(|it| (it.address()..it.address().saturating_add(it.size()), LINKAGE_NAME.as_bytes())),
    );
    let mut functions = flattened(functions);
    let is_named = |address| {
        let next = functions.get(functions.partition_point(|(range, _)| range.end <= address));
        next.is_some_and(|(range, _)| range.contains(&address))
    };
    let unnamed: Vec<_> = unwound(elf).into_iter().filter(|range| !is_named(range.start)).collect();
    functions.extend(unnamed.into_iter().map(|range| (range, &[][..])));
    flattened(functions).into_iter().map(|(range, symbol)| (range, function_name(symbol).into()))
}

fn symbols<'a>(elf: &Elf<'a>) -> Vec<Function<'a>> {
    let table = if elf.symbol_table().is_some() { elf.symbols() } else { elf.dynamic_symbols() };
    let code = table.filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined() && it.address() != 0);
    let mut symbols: Vec<_> = code
        .filter_map(|symbol| {
            let section = symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
            let section_end = section.map_or(0, |section| section.address().saturating_add(section.size()));
            Some((symbol.address(), symbol.size(), symbol.name_bytes().ok()?, section_end))
        })
        .collect();
    symbols.sort_unstable_by_key(|&(start, size, name, _)| (start, obscurity(name, size > 0)));
    symbols.dedup_by_key(|&mut (start, ..)| start);
    let nexts = symbols.iter().skip(1).map(|&(start, ..)| start).chain([u64::MAX]);
    let function = |(&(start, size, name, section_end), next): (&(u64, u64, &'a [u8], u64), u64)| {
        let guess = next.min(section_end).saturating_sub(start).min(LONGEST_UNSIZED);
        (start..start.saturating_add(if size == 0 { guess } else { size }), name)
    };
    symbols.iter().zip(nexts).map(function).collect()
}

fn unwound(elf: &Elf<'_>) -> Vec<Range<u64>> {
    let Some(section) = elf.section_by_name(".eh_frame") else { return Vec::new() };
    let mut frames = EhFrame::new(section.data().unwrap_or_default(), gimli::LittleEndian);
    if elf.architecture() == Architecture::Aarch64 {
        frames.set_vendor(gimli::Vendor::AArch64);
    }
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let (mut entries, mut ranges) = (frames.entries(&bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(function) = partial.parse(EhFrame::cie_from_offset)
        {
            ranges.push(function.initial_address()..function.end_address());
        }
    }
    ranges
}

/// Where one function lies inside another, it wins, and the outer one goes on after it.
fn flattened(mut functions: Vec<Function<'_>>) -> Vec<Function<'_>> {
    functions.retain(|(range, _)| !range.is_empty() && range.end < END_OF_ADDRESSES);
    functions.sort_by_key(|(range, _)| range.start);
    let (mut flat, mut open, mut reached) = (Vec::new(), Vec::<Function<'_>>::new(), 0);
    for next in functions.into_iter().chain([(u64::MAX..u64::MAX, &[][..])]) {
        while let Some((range, name)) = open.last() {
            let end = range.end.min(next.0.start);
            if reached < end {
                flat.push((reached..end, *name));
                reached = end;
            }
            if range.end > next.0.start {
                break;
            }
            open.pop();
        }
        reached = next.0.start;
        open.push(next);
    }
    flat
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_goes_on_after_one_inside_it() {
        let (outer, inner, last): (&[u8], &[u8], &[u8]) = (b"outer", b"inner", b"last");
        assert_eq!(
            flattened(vec![(60..70, last), (10..50, outer), (20..30, inner), (55..55, inner)]),
            [(10..20, outer), (20..30, inner), (30..50, outer), (60..70, last)]
        );
    }
}
