//! `flamekeep fold` and `flamekeep render`, which need no server.

use std::io::Write;
use std::process::Stdio;

use crate::support::server::flamekeep;

const PERF_SCRIPT: &str = "\
shop 21/22 1.000000:       1000 page-faults:
\t    4011b9 touch+0x17 (/srv/shop)

shop 21/22 1.010000:   10000000 cpu-clock:
\tffffffff8104f45a schedule+0x1 ([kernel.kallsyms])
\t    4011e9 main+0x1f (/srv/shop)

Failed to open /srv/old.so, continuing without symbols
shop 21/22 1.020000:   30000000 cpu-clock:
\t    4011e9 main+0x1f (/srv/shop)";

struct Outcome {
    succeeded: bool,
    output: String,
    messages: String,
}

fn run(arguments: &str, input: &str) -> Outcome {
    let mut command = flamekeep();
    command.args(arguments.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let ended = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { succeeded: ended.status.success(), output: text(ended.stdout), messages: text(ended.stderr) }
}

#[test]
fn fold_takes_cpu_and_names_what_it_leaves() {
    let folded = run("fold", PERF_SCRIPT);
    assert_eq!(folded.output, "# type nanoseconds cpu 0\nshop;main 30000000\nshop;main;schedule 10000000\n");
    assert!(folded.messages.contains("standard input: line 8 was skipped"), "{}", folded.messages);
    assert!(folded.messages.contains("--type gives the others: page-faults"), "{}", folded.messages);
}

#[test]
fn fold_takes_the_options_of_stackcollapse() {
    assert_eq!(
        run("fold --all --tid --samples", PERF_SCRIPT).output,
        "shop-21/22;main 1\nshop-21/22;main;schedule_[k] 1\n"
    );
    assert_eq!(
        run("fold --pid --event-filter=page-faults --no-header", PERF_SCRIPT).output,
        "shop-21;touch 1000\n"
    );
}

#[test]
fn an_event_is_picked_by_perf_s_name_and_never_renamed() {
    assert!(run("fold --event-filter=cpu-clock:ppp", PERF_SCRIPT).output.contains("shop;main 30000000\n"));
    let refused =
        run("fold --event-filter=cycles", "shop 21 1.010000: 100 cpu-clock:\n\t4011e9 main (/srv/shop)\n");
    assert_eq!(refused.messages, "flamekeep: the input has no event cycles, but cpu\n");
}

#[test]
fn files_are_summed_into_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.folded.zst"), folder.path().join("out.folded"));
    std::fs::write(&input, zstd::encode_all(&b"a;b 2\n"[..], 0).unwrap()).unwrap();
    assert!(run(&format!("fold -o {} {} -", output.display(), input.display()), "a;b 3\na 1\n").succeeded);
    assert_eq!(std::fs::read_to_string(output).unwrap(), "a 1\na;b 5\n");
}

#[test]
fn the_unit_survives_a_pipe_from_fold_to_render() {
    let svg = run("render --title a<b --width 800", &run("fold", PERF_SCRIPT).output).output;
    for part in ["<title>main (40 ms, 100.00%)</title>", ">a&lt;b<", "width=\"800\""] {
        assert!(svg.contains(part), "{part}");
    }
    assert!(
        svg == run("render --title a<b --width 800", PERF_SCRIPT).output,
        "folding first changes nothing"
    );
}

#[test]
fn render_takes_the_options_of_flamegraph_pl() {
    let stacks = "a;read 1500\nb;read 490\nb;rare 10\n";
    let svg =
        run("render --reverse --inverted --countname=us --minwidth=1% --colors=io --hash", stacks).output;
    assert!(svg.contains("<title>read (1.99 ms, 99.50%)</title>") && !svg.contains("<title>rare"));
    assert!(run("render --bgcolor=#123456", stacks).output.contains("stop-color=\"#123456\""));
    assert!(
        run("render --countname=retries", stacks).output.contains("<title>b (500 retries, 25.00%)</title>")
    );
}

#[test]
fn bad_input_fails_with_its_line_and_writes_nothing() {
    let refused = run("render", "a;b 1\na;c -1\n");
    assert_eq!((refused.succeeded, refused.output.as_str()), (false, ""));
    assert_eq!(refused.messages, "flamekeep: standard input: line 2: the count \"-1\" is negative\n");
}
