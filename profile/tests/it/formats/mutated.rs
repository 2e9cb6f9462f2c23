//! A short, seeded run of what the fuzzers do to the text formats.

use flamekeep_profile::Limits;
use flamekeep_profile::formats::{self, ReadOptions};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{TEXT_FIXTURES, fixture_text};

/// Small, so that they are reached.
const LIMITS: Limits = Limits {
    decompressed_bytes: 1 << 16,
    depth: 14,
    name_bytes: 100,
    nodes: 120,
    profiles: 8,
    labels: 2,
    label_bytes: 32,
};

const NUMBERS: [&str; 12] = [
    "0",
    "1",
    "2",
    "7",
    "-1",
    "0.5",
    "1e308",
    "-1e308",
    "null",
    "4294967295",
    "18446744073709551615",
    "340282366920938463463374607431768211455",
];

/// Whole numbers, words and lines change, since most changes of a single byte only break the syntax.
fn mutate(text: &mut String, random: &mut StdRng) {
    let mut span = |is_part: fn(char) -> bool| {
        let from = text.floor_char_boundary(random.random_range(0..=text.len()));
        let start = text[from..].find(is_part).map_or(text.len(), |at| from + at);
        start..text[start..].find(|it| !is_part(it)).map_or(text.len(), |at| start + at)
    };
    let [number, word, other_word, line, other_line, sign] = [
        |it: char| it.is_ascii_digit(),
        char::is_alphanumeric,
        char::is_alphanumeric,
        |it| it != '\n',
        |it| it != '\n',
        |it: char| it.is_ascii_punctuation(),
    ]
    .map(&mut span);
    let (place, new) = match random.random_range(0..8) {
        0..=2 => (number, NUMBERS.choose(random).unwrap().to_string()),
        3 => (word, text[other_word].to_owned()),
        4 => (word, ["", "é", "\u{a0}", "\u{2003}\u{1b}"].choose(random).unwrap().to_string()),
        5 => (line, text[other_line].to_owned()),
        6 => (line, String::new()),
        _ => (sign, String::new()),
    };
    text.replace_range(place, &new);
}

#[test]
fn a_changed_file_gives_a_profile_within_the_limits_or_a_printable_error() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap());
    let mut random = StdRng::seed_from_u64(7);
    for name in TEXT_FIXTURES {
        let (whole, mut read) = (fixture_text(name), 0);
        for _ in 0..rounds {
            let mut text = whole.clone();
            (0..random.random_range(1..4)).for_each(|_| mutate(&mut text, &mut random));
            let messages = match formats::read(text.as_bytes(), &ReadOptions::default(), &LIMITS) {
                Ok(parsed) => {
                    read += 1;
                    for stacks in parsed.profiles.iter().map(|profile| &profile.stacks) {
                        assert!(stacks.node_count() <= LIMITS.nodes + 1, "{text}");
                        assert!(
                            stacks.stacks().all(|(leaf, _)| stacks.ancestry(leaf).count() <= LIMITS.depth),
                            "{text}"
                        );
                    }
                    parsed.warnings
                }
                Err(error) => vec![error.to_string()],
            };
            assert!(!messages.concat().contains(char::is_control), "{text}");
        }
        assert!(read > rounds / 20, "only {read} changed copies of {name} got as far as a profile");
    }
}
