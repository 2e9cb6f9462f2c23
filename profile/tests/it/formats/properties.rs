use std::fmt::Write;
use std::sync::LazyLock;

use flamekeep_profile::formats::{self, ReadOptions};
use flamekeep_profile::{Amount, CallTree, Frame, FrameKind, Limits, SourceLine, Unit, export};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::export::{info, svg_titles};
use super::{fixture, folded_text, read, read_with};

/// Names that every format spells as they are.
const PLAIN_NAME: &str = "[a-cé数<(]([a-c0-9 :,&<>()\"'é]{0,6}[a-c0-9>)])?";

static VALID_FILES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let plain = |name| formats::decompress(&fixture(name), &Limits::default()).unwrap().into_owned();
    let mut files =
        ["two-events.perf.txt", "inlined-srcline.perf.txt", "go-cpu.pb.gz", "async-profiler-4.jfr.zst"]
            .map(plain)
            .to_vec();
    let (tree, info) = (read(&files[0]).profiles.remove(0).stacks, info("cpu", Unit::Nanoseconds));
    files.extend([
        folded_text(&tree).into_bytes(),
        export::speedscope(&tree, &info),
        export::pprof(&tree, &info),
    ]);
    files
});

fn trees(name: &'static str) -> impl Strategy<Value = CallTree> {
    let source = proptest::option::of(("[a-b]\\.rs", 1..3_u32));
    let frame = (name, "(lib[a-b]\\.so)?", source).prop_map(|(name, module, source)| Frame {
        source: source.map(|(file, line)| SourceLine {
            file: file.into(),
            line,
            start_line: 1,
            is_inlined: false,
        }),
        ..Frame::new(FrameKind::Function, name, module)
    });
    let amount = (1..1000_u128, prop_oneof![1..100_u128, 1..1_u128 << 58]);
    (vec(frame, 1..8), vec((vec(any::<Index>(), 1..6), amount), 1..12)).prop_map(|(frames, stacks)| {
        let mut tree = CallTree::default();
        for (picks, (samples, weight)) in stacks {
            tree.add_frames(picks.iter().map(|pick| pick.get(&frames).clone()), Amount::new(samples, weight));
        }
        tree
    })
}

fn whole_stacks(tree: &CallTree) -> Vec<(Vec<&Frame>, u128, u128)> {
    let mut stacks: Vec<_> =
        tree.stacks().map(|(leaf, it)| (tree.stack(leaf), it.samples, it.weight)).collect();
    stacks.sort();
    stacks
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn pprof_keeps_every_frame_and_amount(tree in trees("[^_](?s:.){0,8}")) {
        let back = read(export::pprof(&tree, &info("cycles", Unit::Count)));
        prop_assert_eq!(whole_stacks(&back.profiles[0].stacks), whole_stacks(&tree));
    }

    #[test]
    fn speedscope_keeps_names_and_weights(tree in trees("[^_](?s:.){0,8}")) {
        let back = read(export::speedscope(&tree, &info("cpu", Unit::Nanoseconds)));
        prop_assert_eq!(folded_text(&back.profiles[0].stacks), folded_text(&tree));
    }

    #[test]
    fn folded_text_keeps_names_and_weights(tree in trees(PLAIN_NAME)) {
        let text = folded_text(&tree);
        prop_assert_eq!(folded_text(&read_with(&text, "format=folded").profiles[0].stacks), text);
    }

    #[test]
    fn perf_script_keeps_names_and_weights(
        tree in trees(PLAIN_NAME),
        thread in "[!-~]([ -~]{0,13}[!-~])?",
        fields in select(&["21 1.000000:", "21/22 [003] 1.000000001:", "-1/-1 K 7.123456:"][..]),
    ) {
        let (mut text, mut wanted) = (String::new(), CallTree::default());
        for (leaf, amount) in tree.stacks() {
            writeln!(text, "{thread} {fields} {:10} cycles:u: ", amount.weight).unwrap();
            for frame in tree.stack(leaf).iter().rev() {
                writeln!(text, "\t{:16x} {}+0x1f (/srv/my app/shop)", 0x4011b9, frame.name).unwrap();
            }
            text.push('\n');
            wanted.add_frames([Frame::named(&*thread)].into_iter().chain(tree.stack(leaf).into_iter().cloned()), amount);
        }
        prop_assert_eq!(folded_text(&read(text).profiles[0].stacks), folded_text(&wanted));
    }

    #[test]
    fn a_graph_of_any_names_shows_the_whole_weight(mut tree in trees("(?s:.){0,6}|[# ]? ?[0-9.]*")) {
        tree.map_amounts(|amount| Amount::new(0, amount.weight % 100 + 1));
        let all = format!("all ({} cycles, 100%)", tree.total().weight);
        prop_assert!(svg_titles(&tree, &info("cycles", Unit::Count)).contains(&all));
    }

    #[test]
    fn a_damaged_file_gives_a_profile_or_a_printable_error(
        file in any::<Index>(),
        edits in vec((any::<Index>(), 0..9_usize, vec(any::<u8>(), 0..3)), 1..5),
    ) {
        let mut bytes = file.get(&VALID_FILES).clone();
        for (at, removed, inserted) in edits {
            let at = at.index(bytes.len());
            // Mostly in place, since a binary file that changes its length is refused at once.
            let removed = if removed < 6 { inserted.len() } else { removed };
            bytes.splice(at..(at + removed).min(bytes.len()), inserted);
        }
        let messages = match formats::read(&bytes, &ReadOptions::default(), &Limits::default()) {
            Ok(parsed) => parsed.warnings,
            Err(error) => vec![error.to_string()],
        };
        prop_assert!(!messages.concat().contains(char::is_control));
    }
}
