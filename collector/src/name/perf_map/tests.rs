use std::io::Write;

use proptest::prelude::*;
use tempfile::NamedTempFile;

use super::*;

struct Written {
    file: NamedTempFile,
    map: PerfMap,
    names: Vec<String>,
}

impl Written {
    fn new() -> Self {
        Self { file: NamedTempFile::new().unwrap(), map: PerfMap::default(), names: Vec::new() }
    }

    fn append(&mut self, text: &str) {
        self.file.write_all(text.as_bytes()).unwrap();
        self.map.catch_up(File::open(self.file.path()).ok(), u64::MAX);
    }

    fn name(&mut self, address: u64) -> String {
        let frame = self.map.frame(address, u64::MAX, |name| {
            self.names.push(name.to_owned());
            self.names.len() as u32 - 1
        });
        frame.map(|frame| self.names[frame as usize].clone()).unwrap_or_default()
    }
}

#[test]
fn a_map_may_grow_reuse_addresses_and_be_written_anew() {
    let mut written = Written::new();
    let addresses = [0x100, 0x130, 0x200];
    written.append("100 40 first one\r\nnonsense\n0x200 0x10 sec");
    assert_eq!(addresses.map(|it| written.name(it)), ["first one", "first one", ""]);
    written.append("ond\n120 20 reuser\n");
    assert_eq!(addresses.map(|it| written.name(it)), ["", "reuser", "second"]);
    let anew = "100 10 a wholly new list, which is longer than the one before it\n200 1 z\n";
    std::fs::write(written.file.path(), anew).unwrap();
    written.append("");
    assert_eq!(addresses.map(|it| written.name(it))[1..], ["", "z"]);
}

#[test]
fn no_function_of_a_large_map_is_lost_in_whatever_order_it_comes() {
    const FUNCTIONS: u64 = 250_000;
    // In order, backwards, and scattered.
    for (stride, most_entries) in [(1, 5_000), (FUNCTIONS - 1, MOST_ENTRIES), (7_919, MOST_ENTRIES)] {
        let mut written = Written::new();
        let numbers = (0..FUNCTIONS).map(|line| line * stride % FUNCTIONS);
        written.append(&numbers.map(|it| format!("{:x} 20 function_{it}\n", it * 64)).collect::<String>());
        assert!(written.map.len() <= most_entries, "{}", written.map.len());
        for number in (0..FUNCTIONS).step_by(24_999) {
            // A new batch.
            written.append("");
            assert_eq!(written.name(number * 64 + 31), format!("function_{number}"));
            assert_eq!(written.name(number * 64 + 32), "");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    /// Long names spread the lines over several entries of the index.
    #[test]
    fn the_names_are_those_of_a_list_of_all_live_functions(
        steps in prop::collection::vec((0..200_u64, 1..30_u64, 0..2_000_usize, 0..200_u64, 0..8), 1..60),
    ) {
        let mut written = Written::new();
        let mut live: Vec<(Range<u64>, String)> = Vec::new();
        for (number, (start, size, padding, asked, choice)) in steps.into_iter().enumerate() {
            let name = format!("f{number}{}", "_".repeat(padding));
            written.append(&format!("{start:x} {size:x} {name}\n"));
            live.retain(|(code, _)| code.end <= start || start + size <= code.start);
            live.push((start..start + size, name));
            if choice == 0 {
                written.map.index.coarsen();
            }
            for address in asked..asked + 12 {
                let expected = live.iter().find(|(code, _)| code.contains(&address));
                prop_assert_eq!(written.name(address), expected.map(|(_, name)| name.clone()).unwrap_or_default());
            }
        }
    }
}
