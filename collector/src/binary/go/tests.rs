//! Distributions have only a recent Go, so the tables of older ones are written here, over a real one.

use super::*;
use crate::binary::{Binary, Elf, testing};

const FUNCTIONS: [&str; 3] = ["runtime.goexit", "runtime.systemstack", "main.work"];
const NAMES: u64 = 0x100;
const SIZES: u64 = 0x200;
const PAIRS: u64 = 0x300;
const ENTRIES: u64 = 0x400;

/// Each function has 16 bytes: four without a frame, and then one of 24 bytes.
fn with_old_table(mut file: Vec<u8>, version: u8) -> (Binary, u64) {
    let elf = Elf::parse(&file).unwrap();
    let (table, text) = (elf.section(".gopclntab").unwrap().in_file, elf.section(".text").unwrap().address);
    file[table.clone()].fill(0);
    let mut put =
        |at: u64, bytes: &[u8]| file[table.start + at as usize..][..bytes.len()].copy_from_slice(bytes);
    let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    put(0, &[version, 0xff, 0xff, 0xff, 0, 0, 1, 8]);
    put(SIZES + 1, &[2, 4, 48, 12, 0]);
    // Before Go 1.16 the pairs follow the count, and every offset is from the start of the table.
    let (pairs, [names, sizes, entries]) = if version == 0xfb {
        put(8, &words(&[3]));
        (16, [0; 3])
    } else {
        put(8, &words(&[3, 0, NAMES, 0, 0, SIZES, PAIRS]));
        (PAIRS, [NAMES, SIZES, PAIRS])
    };
    for (index, name) in (0..).zip(FUNCTIONS) {
        let (start, entry, name_at) = (text + 16 * index, ENTRIES + 64 * index, NAMES + 32 * index);
        put(name_at, name.as_bytes());
        put(pairs + 16 * index, &words(&[start, entry - entries, start + 16]));
        put(entry, &words(&[start, name_at - names, (SIZES + 1 - sizes) << 32]));
    }
    (Binary::of_bytes(file), text)
}

#[test]
fn the_tables_of_go_1_2_to_1_17_give_names_and_frames() {
    let Some(file) = testing::go_program("amd64") else { return };
    for version in [0xfb, 0xfa] {
        let (binary, text) = with_old_table(file.clone(), version);
        let table = binary.go.as_ref().unwrap();
        let found = [1, 20, 35, 36, 48].map(|offset| {
            let address = FileAddress(text + offset);
            let name = str::from_utf8(table.name(binary.bytes(), address)?).ok()?;
            Some((name, table.frame(binary.bytes(), address)?))
        });
        let expected = [
            Some(("runtime.goexit", GoFrame::Outermost)),
            Some(("runtime.systemstack", GoFrame::SwitchesStacks)),
            Some(("main.work", GoFrame::Sized(0))),
            Some(("main.work", GoFrame::Sized(24))),
            None,
        ];
        assert_eq!(found, expected, "{version:x}");
    }
}
