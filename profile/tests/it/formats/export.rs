use flamekeep_profile::export::{self, ExportInfo};
use flamekeep_profile::formats::pprof::proto;
use flamekeep_profile::{Amount, CallTree, Frame, FrameKind, ProfileType, Unit};

use super::{fixture, folded_text, read, summaries};

pub fn info(name: &str, unit: Unit) -> ExportInfo {
    ExportInfo { title: "shop <1.4>".to_owned(), profile_type: ProfileType::new(name, unit), window: None }
}

fn tree(stacks: &[(&[&str], u128)]) -> CallTree {
    let mut tree = CallTree::default();
    for &(names, weight) in stacks {
        tree.add_frames(names.iter().map(|&name| Frame::named(name)), Amount::new(1, weight));
    }
    tree
}

/// The tooltips of a flame graph, sorted.
pub fn svg_titles(tree: &CallTree, info: &ExportInfo) -> Vec<String> {
    let svg = String::from_utf8(export::svg(tree, info)).unwrap();
    assert!(
        !svg.contains(|c: char| c.is_control() && !c.is_ascii_whitespace()),
        "XML has no control characters"
    );
    let mut titles: Vec<String> =
        svg.split("<title>").skip(1).map(|rest| rest.split_once("</title>").unwrap().0.to_owned()).collect();
    titles.sort();
    titles
}

#[test]
fn folded_text_has_one_line_for_each_path_of_names() {
    let mut tree = tree(&[(&["b", "[u8; 4]\n"], 1), (&["a"], 2), (&[], 4)]);
    tree.add_frames([Frame::new(FrameKind::Kernel, "a", "[kernel]")], Amount::new(1, 8));
    assert_eq!(folded_text(&tree), "[no stack] 4\na 10\nb;[u8: 4]  1\n");
}

#[test]
fn a_graph_is_labelled_in_its_unit() {
    let tree = tree(&[(&["a"], 1_000_000), (&["a::b"], 1_000_000_000), (&["a", "c"], 2_999_000_000)]);
    let wanted = ["a (3 s, 75.00%)", "a::b (1 s, 25.00%)", "all (4 s, 100%)", "c (3 s, 74.97%)"];
    assert_eq!(svg_titles(&tree, &info("cpu", Unit::Nanoseconds)), wanted);
}

#[test]
fn a_graph_holds_weights_above_64_bits() {
    let tree = tree(&[(&["a"], 3 << 69), (&["b"], 1 << 69)]);
    let wanted = ["a (1536 EiB, 75.00%)", "all (2048 EiB, 100%)", "b (512 EiB, 25.00%)"];
    assert_eq!(svg_titles(&tree, &info("alloc_space", Unit::Bytes)), wanted);
}

#[test]
fn names_stay_text_in_a_graph() {
    let tree = tree(&[(&["# root", "shard 7"], 1), (&["<script>&\u{1}"], 1)]);
    let wanted = [
        "# root (1 &lt;b&gt;, 50.00%)",
        "&lt;script&gt;&amp;\u{fffd} (1 &lt;b&gt;, 50.00%)",
        "all (2 &lt;b&gt;, 100%)",
        "shard 7 (1 &lt;b&gt;, 50.00%)",
    ];
    assert_eq!(svg_titles(&tree, &info("<b>", Unit::Count)), wanted);
}

#[test]
fn an_empty_graph_says_so() {
    let svg = export::svg(&CallTree::default(), &info("cpu", Unit::Nanoseconds));
    assert!(String::from_utf8(svg).unwrap().contains("No samples"));
}

#[test]
fn pprof_moves_to_a_coarser_unit_and_keeps_the_total() {
    let tree = tree(&[(&["a"], (1 << 64) * 100 + 700), (&["b"], 700)]);
    let exported = export::pprof(&tree, &info("cpu", Unit::Nanoseconds));
    let in_microseconds = tree.total().weight / 1000;
    assert_eq!(summaries(&read(exported)), [format!("cpu nanoseconds 2 {in_microseconds}000")]);
}

/// `go build -pgo` places a call by its line's distance from the start of the function, and
/// needs inlined calls in their caller's location.
#[test]
fn pprof_keeps_lines_start_lines_and_inlining() {
    let go = read(fixture("go-cpu.pb.gz"));
    let message = export::pprof_message(&go.profiles[0].stacks, &info("cpu", Unit::Nanoseconds));
    let named = |function: &&proto::Function| message.string_table[function.name as usize] == b"main.hash";
    let hash = message.function.iter().find(named).unwrap();
    assert_eq!(hash.start_line, 16);
    let call_of_mix = proto::Line { function_id: hash.id, line: 18 };
    assert!(message.location.iter().any(|location| location.line.get(1) == Some(&call_of_mix)));
}

#[test]
fn a_call_graph_counts_a_recursive_call_once_and_keeps_names_as_text() {
    let tree = tree(&[(&["main", "a\"\\l", "a\"\\l", "a\"\\l"], 60), (&["main", "rare", "a\"\\l"], 40)]);
    let text = export::dot(&tree, &info("cpu", Unit::Nanoseconds), 2);
    let wanted = [
        r#"N1 [label="a\"\\l\nself 100 ns (100.0%)\ntotal 100 ns (100.0%)"]"#,
        r#"N2 [label="main\nself 0 ns (0.0%)\ntotal 100 ns (100.0%)"]"#,
        r#"N1 -> N1 [label="60 ns (60.0%)"]"#,
        r#"N2 -> N1 [label="60 ns (60.0%)"]"#,
        r#"N2 -> N1 [label="40 ns (40.0%)" style=dotted]"#,
        "}",
    ];
    assert_eq!(Vec::from_iter(text.lines().skip(3)), wanted);
}
