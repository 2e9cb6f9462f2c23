//! What bpftrace, BCC and DTrace print.

use flamekeep_profile::FrameKind;

use super::{check_refusal, fixture, fixture_text, frame_named, read, read_with, stacks_of, summaries};

const TWO_MAPS: &str = "@start[4120]: 81123\n@reads[\n    read+13\n]: 2\n\n@bytes[\n    read+13\n]: 4096\n";

#[track_caller]
fn check_stacks(text: &str, wanted: &[&str]) {
    let parsed = read(text);
    assert_eq!(stacks_of(&parsed, &parsed.profiles[0].profile_type.name), wanted);
    assert_eq!(parsed.warnings, [""; 0]);
}

#[test]
fn bpftrace_s_keys_are_the_thread_the_program_and_the_kernel() {
    let kernel = "shop;__libc_start_call_main;main;__libc_read;[kernel]!entry_SYSCALL_64_after_hwframe;[kernel]!do_syscall_64";
    let wanted = [
        &format!("{kernel} 1"),
        &format!("{kernel};[kernel]!ksys_read;[kernel]!vfs_read;[kernel]!read_zero 10"),
        "shop;__libc_start_call_main;main;price 17",
    ];
    check_stacks(&fixture_text("bpftrace.txt"), &wanted);
    let parsed = read_with(fixture("bpftrace.txt"), "rate=100");
    assert_eq!(summaries(&parsed), ["cpu nanoseconds 28 280000000"]);
    assert_eq!(
        ["shop", "main", "vfs_read"].map(|name| frame_named(&parsed, name).kind),
        [FrameKind::Thread, FrameKind::Function, FrameKind::Kernel]
    );
}

#[test]
fn bpftrace_s_keys_come_in_any_order_and_may_be_empty() {
    check_stacks(
        "@[]: 2\n@[4120, shop,\n    read+13\n    main+67\n,\n    vfs_read+207\n    el0t_64_sync+400\n]: 3\n",
        &[" 2", "4120;shop;main;read;[kernel]!el0t_64_sync;[kernel]!vfs_read 3"],
    );
}

#[test]
fn a_frame_is_named_as_the_collector_names_it() {
    for (line, wanted) in [
        ("55ef012b6212 price+19 (/srv/my shop/shop)", "shop!price"),
        ("55ef012b6212 0x55ef012b6212 ([unknown])", "0x55ef012b6212"),
        ("ffffffff8131a2c0 vfs_read+207", "[kernel]!vfs_read"),
        (
            "7f3a10083126 LazyCompile:*price /srv/cart.js:8+12 (/tmp/perf-4120.map)",
            "[jit]!LazyCompile:*price /srv/cart.js:8",
        ),
        ("7f3a10083126", "0x7f3a10083126"),
        ("#3  0x00007f3a10083126 read+0x12 (libc.so.6+0xf8126)", "libc.so.6!read"),
        ("[inlined] price@/src/shop.c:8", "price"),
        ("tcp_ack.constprop.0+12", "tcp_ack"),
        ("shop::Cart::operator+(shop::Cart const&) const [clone .cold]+5", "shop::Cart::operator+"),
        ("shop::Cart::operator()+5", "shop::Cart::operator()"),
        ("shop::run(void (*)(int))+5", "shop::run"),
        ("shop::cart::price::h0123456789abcdef (.llvm.95990)+5", "shop::cart::price"),
        ("_$LT$shop..Cart$u20$as$u20$Ord$GT$::cmp::h0123456789abcdef+5", "<shop::Cart as Ord>::cmp"),
        ("main.(*Cart).Price+5", "main.(*Cart).Price"),
        ("AppKit`-[NSView display]+0x1c", "AppKit!-[NSView display]"),
        ("add", "add"),
    ] {
        check_stacks(&format!("@[\n\t{line}\n]: 1\n"), &[&format!("{wanted} 1")]);
    }
}

#[test]
fn several_maps_are_several_types() {
    let parsed = read(TWO_MAPS);
    assert_eq!(summaries(&parsed), ["@bytes count 0 4096", "@reads count 0 2"]);
    assert_eq!(parsed.warnings, ["the map \"@start\" has no stacks and was left out"]);
    assert_eq!(summaries(&read_with(TWO_MAPS, "type=@bytes&unit=kb")), ["bytes bytes 0 4194304"]);
    for query in ["rate=99", "type=cpu", "type=@start"] {
        check_refusal(TWO_MAPS, query, "the maps \"@reads\", \"@bytes\": pick one");
    }
}

#[test]
fn bcc_s_title_says_what_is_counted() {
    let text = fixture_text("bcc-profile.txt");
    let wanted = [
        "price worker;shop!main;libtax.so.1![libtax.so.1];shop!shop::Cart::price 300000000",
        "shop;[Missed User Stack] 20000000",
        "shop;shop!main;libc.so.6!read;[kernel]!entry_SYSCALL_64_after_hwframe;[kernel]!vfs_read;[kernel]!read_zero 80000000",
    ];
    check_stacks(&text, &wanted);
    let stacks = text.split_once('\n').unwrap().1;
    for (title, query, wanted) in [
        ("Sampling at 50 Hertz of all threads", "", "cpu nanoseconds 20 400000000"),
        ("Sampling at 50 Hertz of all threads", "rate=100", "cpu nanoseconds 20 200000000"),
        ("Tracing off-CPU time (us) of all threads", "", "off_cpu nanoseconds 0 20000"),
        ("Tracing off-CPU time (us) of all threads", "unit=ms", "off_cpu nanoseconds 0 20000000"),
        ("Tracing 1 functions for \"vfs_read\"...", "type=reads", "reads count 0 20"),
        ("", "", "samples count 0 20"),
    ] {
        assert_eq!(summaries(&read_with(format!("{title}\n{stacks}"), query)), [wanted]);
    }
}

#[test]
fn bcc_s_other_tools_name_threads_in_their_own_ways() {
    check_stacks(
        "Tracing 1 functions for \"read\"...\n  7f3a10083126     read+0x0\n    shop [4120]\n    7\n\nDetaching...\n",
        &["shop;read 7"],
    );
    let waker = "    waker:           cron 77\n    main\n    try_to_wake_up\n    --               --\n";
    check_stacks(
        &format!("{waker}    schedule\n    ret_from_fork\n    target:          kworker/0:1 9\n        5\n"),
        &["kworker/0:1;[kernel]!ret_from_fork;[kernel]!schedule;--;try_to_wake_up;main;cron 5"],
    );
}

#[test]
fn dtrace_s_frames_have_modules() {
    let wanted = [
        "shop!main;libc.so.1!__read;[kernel]!read;[kernel]!uiomove 4",
        "shop!main;libtax.so.1![libtax.so.1];shop!shop::Cart::price 15",
    ];
    check_stacks(&fixture_text("dtrace.txt"), &wanted);
}

#[test]
fn dtrace_s_other_keys_are_the_root() {
    let frames = "              libc.so.1`read+0x8\n              shop`main+0x2c\n";
    let wanted = ["shop;shop!main;libc.so.1!read 12"];
    check_stacks(&format!("  shop    \n{frames}               12\n"), &wanted);
    check_stacks(&format!("\n{frames}  shop                 12\n"), &wanted);
}

#[test]
fn other_lines_and_a_cut_stack_are_reported() {
    for (name, cut, total) in
        [("bpftrace.txt", "@[\n    price+1\n", 28), ("dtrace.txt", "    shop`price\n", 19)]
    {
        let text = fixture_text(name);
        let parsed = read(format!("WARNING: 8 stack traces could not be displayed.\n{text}{cut}"));
        assert_eq!(summaries(&parsed), [format!("samples count 0 {total}")]);
        assert!(parsed.warnings[0].starts_with("line 1 was skipped: \"WARNING"));
        assert!(parsed.warnings[1].ends_with("the file may be cut off"), "{:?}", parsed.warnings);
    }
}

#[test]
fn a_count_that_would_be_wrong_refuses_the_file() {
    check_refusal(
        "    shop`main\n  value  --- Distribution --- count\n   8 |@@@@    3\n",
        "format=dtrace",
        "has a histogram",
    );
    check_refusal("@[\n    main+1\n]: -5\n", "", "line 3: the value \"-5\" is not a count");
    check_refusal("@[\n    main+1\n]:\n[1, 2)    3 |@@@|\n", "", "aggregate stacks with count()");
    check_refusal(
        "@[\n    main+1\n]: 5\n    main+2\n]: 7\n",
        "",
        "line 5: a stack ends here that has no start",
    );
    check_refusal(
        "  shop`main\n  1\n\n  shop`main\n  1,200\n",
        "",
        "line 5: the value \"1,200\" is not a count",
    );
    check_refusal(
        format!("@[\n{}]: 1\n", "    main\n".repeat(16_385)),
        "",
        "a stack has at most 16384 frames",
    );
}
