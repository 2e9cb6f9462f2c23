use flamekeep_profile::formats::{self, PerfDetail, ReadOptions};
use flamekeep_profile::{Frame, FrameKind, Limits};

use super::{check_refusal, dump, fixture, read, read_with, self_weight, summaries};

const FRAMES: &str = "\t    4011b9 touch+0x17 (/srv/shop)\n\t    4011e9 main+0x1f (/srv/shop)\n";

fn leaf_of(frame_line: &str) -> Frame {
    let parsed = read(format!("shop 7 1.000000: 1 cycles:\n\t{frame_line}\n"));
    let tree = &parsed.profiles[0].stacks;
    tree.frame_at(tree.stacks().next().unwrap().0).clone()
}

/// The figures are those of `perf report` on the same recording.
#[test]
fn each_event_of_a_real_recording_is_a_type() {
    let parsed = read(fixture("two-events.perf.txt"));
    assert_eq!(summaries(&parsed), ["cpu nanoseconds 11 111111110", "page-faults count 4 4000"]);
    assert_eq!(self_weight(&parsed, "cpu", "hash"), 10 * 10_101_010);
    assert_eq!(self_weight(&parsed, "page-faults", "touch"), 4000);

    let picked = read_with(fixture("two-events.perf.txt"), "type=page-faults");
    assert_eq!(summaries(&picked), ["page-faults count 4 4000"]);
    check_refusal(fixture("two-events.perf.txt"), "type=cycles", "but \"cpu\", \"page-faults\"");
}

#[test]
fn an_inlined_frame_has_its_line_and_its_caller_s_module() {
    let parsed = read(fixture("inlined-srcline.perf.txt"));
    let tree = &parsed.profiles[0].stacks;
    let leaf = tree.frame_at(tree.stacks().next().unwrap().0);
    let source = leaf.source.as_ref().unwrap();
    assert_eq!((&*leaf.name, &*leaf.module, &*source.file, source.line), ("mix", "shop", "shop.c", 5));
    assert_eq!(self_weight(&parsed, "cpu", "mix"), 8 * 10_101_010);
}

#[test]
fn a_frame_is_inlined_only_into_one_at_its_address() {
    let bare =
        "shop 7 1.0: 1 cycles:\n\t1192 mix (inlined)\n\t1192 hash (/srv/shop)\n\t2730 start (inlined)\n";
    for parsed in [read(bare), read(fixture("inlined-srcline.perf.txt"))] {
        let tree = &parsed.profiles[0].stacks;
        let frames = tree.stack(tree.stacks().next().unwrap().0).into_iter();
        let inlined = frames.filter(|frame| frame.source.as_ref().is_some_and(|source| source.is_inlined));
        assert_eq!(Vec::from_iter(inlined.map(|frame| &*frame.name)), ["mix"]);
    }
}

#[test]
fn headers_may_have_any_fields() {
    for (header, root, summary) in [
        ("shop 21 1703.011980:       1000 cycles:ppp: ", "shop;", "cycles count 1 1000"),
        ("shop 21/22 [003] U     1703.011980601:    1000 cycles/freq=99/u:", "shop;", "cycles count 1 1000"),
        (
            "shop 21 [003] 2025-01-31 09:12:40.123456 1703.011980: 1000 task-clock:",
            "shop;",
            "cpu nanoseconds 1 1000",
        ),
        ("shop 21 1703.011980: 1000 cpu_core/cycles/P:", "shop;", "cpu_core/cycles/ count 1 1000"),
        ("shop 21 1703.011980: cpu-clock:", "shop;", "cpu-clock:samples count 1 1"),
        (
            "shop 21 [001] 1703.011980: 1 sched:sched_switch: prev: 3 ==> next=4",
            "shop;",
            "sched:sched_switch count 1 1",
        ),
        ("shop 21 syscalls:sys_enter_read: fd: 0x3", "shop;", "syscalls:sys_enter_read:samples count 1 1"),
        ("shop 21053       1000 cycles:", "shop;", "cycles count 1 1000"),
        ("Decoder 2 21053 cycles:", "Decoder 2;", "cycles:samples count 1 1"),
        ("job 7 io: 2 21053 cycles:", "job 7 io: 2;", "cycles:samples count 1 1"),
        ("shop 21 1703.011980:       1000", "shop;", "events count 1 1000"),
        ("shop 21053/21053", "shop;", "samples count 1 1"),
        ("cpu-clock:ppp:", "", "cpu-clock:samples count 1 1"),
        ("", "", "samples count 1 1"),
    ] {
        let weight = summary.rsplit(' ').next().unwrap();
        let parsed = read(format!("{header}\n{FRAMES}"));
        assert_eq!(dump(&parsed), format!("{summary}\n{root}main;touch {weight}\n"), "{header}");
        assert_eq!(parsed.warnings, [""; 0], "{header}");
    }
}

#[test]
fn a_thread_may_have_any_name() {
    for name in [
        "q",
        "404",
        "dd",
        "Pool 3 task 12",
        "db: writer",
        "[12] scan",
        "flush [001]",
        ":-1",
        "#io",
        "# 1 worker",
        "tick 1.000: a",
        "1.5 2.345678:",
        "a;b 1.5:",
        "数据",
    ] {
        let sample = format!("{name} 8121/8122 [001] 75786.251003:     410000 cycles:\n{FRAMES}");
        let parsed = read(sample.repeat(2));
        let tree = &parsed.profiles[0].stacks;
        let (leaf, amount) = tree.stacks().next().unwrap();
        assert_eq!((tree.stack(leaf)[0], amount.weight), (&Frame::thread(name), 820_000));
    }
}

#[test]
fn a_name_like_a_time_does_not_hide_the_samples_that_have_none() {
    let sample = |thread: &str| format!("{thread} 8121         50 page-faults:\n{FRAMES}\n");
    let parsed = read(sample("shop").repeat(3) + &sample("tick 1.000:") + &sample("# 1"));
    assert_eq!((summaries(&parsed), parsed.warnings.len()), (vec!["page-faults count 5 250".into()], 0));
}

#[test]
fn a_record_of_a_thread_named_like_an_address_is_no_sample() {
    let start = "             404 22920 [001]   600.160719:";
    let parsed = read(format!("{start} sched:sched_switch: prev=1\n{start} PERF_RECORD_COMM: 404:229/229\n"));
    assert_eq!(summaries(&parsed), ["sched:sched_switch:samples count 1 1"]);
}

#[test]
fn a_thread_named_like_an_address_is_no_frame_where_there_are_no_times() {
    let parsed = read("       dead beef 22920 [001] sched:sched_switch: prev=1\n".repeat(3));
    assert_eq!(dump(&parsed), "sched:sched_switch:samples count 3 3\ndead beef 3\n");
}

#[test]
fn text_from_a_web_page_has_no_break_spaces() {
    let text = String::from_utf8(fixture("two-events.perf.txt")).unwrap();
    for pasted in [text.replace(' ', "\u{a0}"), text.replace(" (", "\u{a0}("), text.replace("  ", "\u{a0} ")]
    {
        assert_eq!(dump(&read(pasted)), dump(&read(&text)));
    }
}

#[test]
fn a_sample_with_no_call_chain_has_its_frame_on_its_own_line() {
    for header in ["cc1 18870 62376.251003:     610000 cycles:", "cc1 18870     610000 cycles:"] {
        let line = format!("             {header}      55d0c400e042 format+0x1e9 (/srv/cc1)\n");
        assert_eq!(dump(&read(line.repeat(3))), "cycles count 3 1830000\ncc1;format 1830000\n");
    }
    let with_data_address =
        format!("shop 7 1.000000: 9 page-faults:     7f3a10083126 [unknown] (//anon)\n{FRAMES}");
    assert_eq!(dump(&read(with_data_address)), "page-faults count 1 9\nshop;main;touch 9\n");
}

#[test]
fn frames_keep_their_names_and_modules() {
    use FrameKind::{Function, Jit, Kernel, Unnamed};
    for (line, kind, name, module) in [
        ("7f31 blend+0x82 (/srv/Paint Studio (x64)/字体.so (deleted))", Function, "blend", "字体.so"),
        (
            "7f31 F<bool (Cart const&)>::call(int) const+0x2 (/srv/a)",
            Function,
            "F<bool (Cart const&)>::call(int) const",
            "a",
        ),
        ("7f31 (anonymous namespace)::sum (/srv/odd(dir/a)", Function, "(anonymous namespace)::sum", "a"),
        ("7f31 operator new (unsigned long)", Function, "operator new (unsigned long)", ""),
        ("7f31 <[u8; 4] as Sum>::add+0x1 (shop)", Function, "<[u8; 4] as Sum>::add", "shop"),
        ("7f31 _$LT$a..B$u20$as$u20$C$GT$::cmp (/srv/a)", Function, "<a::B as C>::cmp", "a"),
        ("7f31 _Z4betav@plt+0x0 (/srv/a+0x1f00)", Function, "beta()@plt", "a"),
        ("7f31 JS:*f /app/a.js:1:2+0x9 (/tmp/perf-77.map)", Jit, "JS:*f /app/a.js:1:2", "[jit]"),
        (
            "7f31 Lshop/Cart;::total->Lshop/Item;::price+0x9 (/tmp/perf-77.map)",
            Jit,
            "Lshop/Item;::price",
            "[jit]",
        ),
        ("ffffffff8104f45a schedule+0x1 ([kernel.kallsyms])", Kernel, "schedule", "[kernel]"),
        ("ffffffffc004f45a xfs_read+0x1 ([xfs])", Kernel, "xfs_read", "[xfs]"),
        ("7f31 [unknown] (/usr/lib/libz.so.1)", Unnamed, "[libz.so.1]", "libz.so.1"),
        ("7f31  (/usr/lib/libz.so.1)", Unnamed, "[libz.so.1]", "libz.so.1"),
        ("0 [unknown] ([unknown])", Unnamed, "[unknown]", ""),
    ] {
        assert_eq!(leaf_of(line), Frame::new(kind, name, module), "{line}");
    }
}

#[test]
fn warnings_and_lost_records_are_reported() {
    let header = "shop 7 [001] 1.000000: 5 cycles:";
    let parsed = read(format!(
        "\t 4011b9 cut_off+0x1 (/srv/shop)\n\n{header}\n\t 4011b9 touch (/srv/shop)\nFailed to open /srv/a.so\n\
         \t 4011e9 main (/srv/shop)\n\nshop 7 [001] 1.100000: PERF_RECORD_LOST lost 214\n{header}\n{FRAMES}\
         12 out of order events recorded.\nshop 7 [001] 1.200000: 5 cyc"
    ));
    assert_eq!(dump(&parsed), "cycles count 2 10\nshop;main;touch 10\n");
    assert_eq!(parsed.profiles[0].quality.lost_samples, 214);
    let lines: Vec<&str> =
        parsed.warnings[1..].iter().filter_map(|warning| warning.split(' ').nth(1)).collect();
    assert_eq!(lines, ["1", "5", "8", "12", "13"]);
}

#[test]
fn two_clocks_are_not_summed() {
    let text = format!(
        "a 7 1.000000: 5 cpu-clock:u:\n{FRAMES}\na 7 1.000000: 6 task-clock:\n{FRAMES}\na 7 1.000000: 2 cpu-clock:k:\n"
    );
    assert_eq!(summaries(&read(text)), ["cpu nanoseconds 2 7", "task-clock nanoseconds 1 6"]);
}

#[test]
fn a_rate_weighs_samples_that_have_no_period() {
    let text = format!("shop 7 1.000000: cpu-clock:\n{FRAMES}\n").repeat(3);
    assert_eq!(summaries(&read_with(&text, "type=cpu&rate=100")), ["cpu nanoseconds 3 30000000"]);
    check_refusal(&text, "type=cpu", "give `rate`");
}

#[test]
fn ids_and_addresses_are_added_on_request() {
    let text = b"shop 21/22 1.000000: 5 cycles:\n\t 4a10 [unknown] (/lib/libz.so)\n\t 4b20 [unknown] (/lib/libz.so)\n";
    let options =
        ReadOptions { detail: PerfDetail { pid: true, tid: true, addresses: true }, ..Default::default() };
    let parsed = formats::read(text, &options, &Limits::default()).unwrap();
    assert_eq!(dump(&parsed), "cycles count 1 5\nshop-21/22;libz.so+0x4b20;libz.so+0x4a10 5\n");
    assert_eq!(parsed.profiles[0].quality.unnamed_weight, 5);
}

#[test]
fn an_event_has_its_usual_name() {
    for (event, name) in
        [("cs", "context-switches"), ("faults:u", "page-faults"), ("cpu-cycles/freq=99/", "cycles")]
    {
        let parsed = super::read(format!("shop 7 1.500000: 30 {event}:\n\t1192 main+0x2c (/srv/shop)\n"));
        assert_eq!(super::summaries(&parsed), [format!("{name} count 1 30")]);
    }
}
