use flamekeep_profile::formats::{self, ReadOptions};
use flamekeep_profile::{Amount, CallTree, Frame, Limits};

use super::{check_refusal, dump, folded_text, read, read_with, summaries};

#[test]
fn equal_stacks_are_summed_and_only_the_last_field_counts() {
    let text = "# interval: 100\nmain;shard 7 13\nmain 2\n\nmain;poll (loop.py:88)\t21\nmain;shard 7 1";
    let parsed = read(text);
    assert_eq!(dump(&parsed), "samples count 0 37\nmain 2\nmain;poll (loop.py:88) 21\nmain;shard 7 14\n");
    assert_eq!(parsed.warnings, [""; 0]);
}

#[test]
fn options_say_what_the_values_measure() {
    for (query, wanted) in [
        ("", "samples count 0 198"),
        ("unit=samples", "samples count 198 198"),
        ("type=cpu", "cpu nanoseconds 0 198"),
        ("rate=99", "cpu nanoseconds 198 1999999980"),
        ("type=wall&rate=100", "wall nanoseconds 198 1980000000"),
        ("type=off_cpu&unit=us", "off_cpu nanoseconds 0 198000"),
        ("unit=millisecond", "cpu nanoseconds 0 198000000"),
        ("type=alloc_space", "alloc_space bytes 0 198"),
        ("type=leaks&unit=KiB", "leaks bytes 0 202752"),
        ("type=cycles", "cycles count 0 198"),
    ] {
        assert_eq!(summaries(&read_with("a;b 99\na 99", query)), [wanted], "{query}");
    }
}

#[test]
fn options_that_contradict_each_other_are_refused() {
    check_refusal("a 1", "type=cpu&unit=bytes", "has the unit nanoseconds, but the values have bytes");
    check_refusal("a 1", "rate=99&unit=ms", "leave out `unit`");
    check_refusal("a 1", "rate=0", "not a rate");
    check_refusal("a 1", "rate=NaN", "not a rate");
    check_refusal("a 1", "unit=furlongs", "\"furlongs\" is not a unit");
}

#[test]
fn counts_are_exact() {
    let large = read("a 9007199254740993\na 36893488147419103232");
    assert_eq!(summaries(&large), ["samples count 0 36902495346673844225"]);

    let fractions = read("a 2\nb 0.375\nb 1e-3");
    assert_eq!(dump(&fractions), "samples:millionths millionths 0 2376000\na 2000000\nb 376000\n");
    assert!(fractions.warnings[0].starts_with("line 2: the counts have fractions"));

    assert_eq!(summaries(&read("a 2.0\nb 1.5e3")), ["samples count 0 1502"]);
    assert_eq!(summaries(&read_with("a 0.1\na 0.2", "unit=seconds")), ["cpu nanoseconds 0 300000000"]);
}

#[test]
fn a_stack_with_a_bad_count_refuses_the_file() {
    for (line, cause) in [
        ("a;c -4", "line 2: the count \"-4\" is negative"),
        ("main -4", "line 2: the count \"-4\" is negative"),
        ("a;c 1,234", "line 2: the count \"1,234\" is ambiguous"),
        ("a;c NaN", "line 2: the count \"NaN\" is not a number"),
        ("a;c", "line 2: the stack \"a;c\" has no count"),
        ("a;c 1e40", "line 2: a weight is above 2^96"),
    ] {
        check_refusal(format!("a;b 1\n{line}\na;d 1\n"), "", cause);
    }
}

#[test]
fn other_lines_are_skipped_and_reported() {
    let parsed =
        read("Sampling; press Ctrl-C\na;b 1\nWARNING: lost samples 12\nSamples: 500\ndb: writer 2\na;c");
    assert_eq!(dump(&parsed), "samples count 0 3\na;b 1\ndb: writer 2\n");
    let starts: Vec<&str> = parsed.warnings.iter().map(|warning| &warning[..18]).collect();
    assert_eq!(starts, [1, 3, 4, 6].map(|line| format!("line {line} was skipped")));
    assert!(parsed.warnings[3].contains("cut off"));
}

#[test]
fn many_skipped_lines_are_listed_by_number() {
    let parsed = read(format!("{}a;b 1\nnoise here\n", "noise here\n".repeat(14)));
    assert_eq!(parsed.warnings[10..], ["5 more lines were skipped: 11-14, 16"]);
}

#[test]
fn a_differential_file_is_refused_unless_the_format_is_stated() {
    let text = "a;b 40 55\na;c 0 310\n";
    check_refusal(text, "", "two counts");
    assert_eq!(summaries(&read_with(text, "format=folded")), ["samples count 0 365"]);
}

#[test]
fn a_type_header_gives_the_unit() {
    let text = "# type bytes alloc_space 0\na 5\n";
    assert_eq!(summaries(&read(text.repeat(2))), ["alloc_space bytes 0 10"]);
    assert_eq!(summaries(&read(text.replacen(' ', "\u{a0}", 2))), ["alloc_space bytes 0 5"]);
    assert_eq!(summaries(&read(text.replace("a 5", "worker 2 5"))), ["alloc_space bytes 0 5"]);
    assert_eq!(summaries(&read_with(text, "type=leaks")), ["leaks bytes 0 5"]);
    assert_eq!(summaries(&read_with(text, "unit=us")), ["cpu nanoseconds 0 5000"]);
    check_refusal(format!("{text}# type count cycles 0\n"), "", "line 3: stacks of another type");
}

#[test]
fn names_are_kept_but_for_demangling() {
    let parsed = read("_ZN4shop5priceEi;_RNvCs1234_4shop4main;_Zebra;do_syscall_64_[k] 1");
    assert_eq!(dump(&parsed), "samples count 0 1\nshop::price(int);shop::main;_Zebra;do_syscall_64_[k] 1\n");
}

#[test]
fn a_snapshot_type_counts_one_snapshot() {
    assert_eq!(read_with("a 5", "type=inuse_space").profiles[0].quality.snapshots, 1);
    assert_eq!(read_with("a 5", "type=alloc_space").profiles[0].quality.snapshots, 0);
}

#[test]
fn limits_hold() {
    let limits = Limits { depth: 3, name_bytes: 8, nodes: 6, ..Limits::default() };
    let refusal = |text: &str| formats::read(text.as_bytes(), &ReadOptions::default(), &limits).unwrap_err();
    assert_eq!(refusal("a;b;c 1\na;b;c;d 1").to_string(), "line 2: a stack has at most 3 frames");
    assert_eq!(refusal("abcdefghi 1").to_string(), "line 1: a frame's name has at most 8 bytes");
    assert!(refusal("a;b;c 1\nd;e;f 1").is_too_large());
}

#[test]
fn demangling_is_paid_for_even_where_it_gives_up() {
    let limits = Limits { decompressed_bytes: 1 << 16, nodes: 1000, ..Limits::default() };
    // Nine doublings spell out about 15 KB, and twelve pass the longest name.
    for (ids, is_demangled) in [("123456789", true), ("123456789ABC", false)] {
        let doublings: String = ids.chars().map(|id| format!("S0_IS{id}_S{id}_E")).collect();
        let outcome = |count| {
            let text: String = (0..count).map(|at| format!("_Z1fI1aIiiE{doublings}Evv@{at} 1\n")).collect();
            formats::read(text.as_bytes(), &ReadOptions::default(), &limits)
        };
        assert_eq!(dump(&outcome(1).unwrap()).contains("f<a<int, int>"), is_demangled);
        assert!(outcome(50).unwrap_err().to_string().contains("too large once spelt out"));
    }
}

#[test]
fn a_root_that_looks_like_a_comment_keeps_its_weight() {
    let mut tree = CallTree::default();
    for root in ["#", "# worker", "## 2", "#main", "# type count x"] {
        tree.add_frames([Frame::named(root)], Amount::new(0, 1));
        tree.add_frames([root, "run"].map(Frame::named), Amount::new(0, 10));
    }
    let parsed = read(folded_text(&tree));
    assert_eq!(dump(&parsed), format!("samples count 0 55\n{}", folded_text(&tree)));
    assert_eq!(parsed.warnings, [""; 0]);
}

#[test]
fn a_comment_that_may_be_a_stack_is_reported() {
    let parsed = read("# worker;run 5\n# nrcpus online : 8\n## idle 2\n# run 0\n# no count\nmain 1\n");
    assert_eq!(summaries(&parsed), ["samples count 0 1"]);
    let starts: Vec<&str> = parsed.warnings.iter().map(|warning| &warning[..18]).collect();
    assert_eq!(starts, [1, 3].map(|line| format!("line {line} was skipped")));
}
