//! Go's text profiles, and the heap files of gperftools and jemalloc.

use flamekeep_profile::Counted;

use super::{check_refusal, dump, fixture, fixture_text, frame_named, read, stacks_of, summaries};

/// Each pair of files is of one process at one time.
#[test]
fn go_s_text_has_the_figures_of_its_binary_form() {
    for name in ["heap", "mutex", "block", "goroutine"] {
        let [text, binary] =
            ["txt", "pb.gz"].map(|suffix| read(fixture(&format!("go-debug-{name}.{suffix}"))));
        assert_eq!((summaries(&text), &text.warnings), (summaries(&binary), &vec![]));
        for profile in &text.profiles {
            let is_since_start = matches!(profile.counted, Counted::SinceProcessStart { .. });
            assert_eq!(is_since_start, !profile.profile_type.is_snapshot());
        }
    }
}

#[test]
fn go_s_comments_give_names_lines_and_labels() {
    let heap = read(fixture("go-debug-heap.txt"));
    assert_eq!(stacks_of(&heap, "inuse_space")[0], "runtime.main;main.main;main.cache 9810623");
    let source = frame_named(&heap, "main.cache").source.as_ref().unwrap();
    assert_eq!((&*source.file, source.line), ("shop/main.go", 9));
    let goroutines = dump(&read(fixture("go-debug-goroutine.txt")));
    assert!(
        goroutines.ends_with("goroutine count 0 2 route=/cart, \"größe\"\nmain.wait 2\n"),
        "{goroutines}"
    );
}

#[test]
fn an_older_go_s_waits_are_multiplied_by_the_period() {
    let text = "--- mutex:\ncycles/second=2000000000\nsampling period=5\n4001 5 @ 0x4dcba6\n";
    assert_eq!(summaries(&read(text)), ["mutex_count count 0 25", "mutex_duration nanoseconds 0 10002"]);
}

/// The program keeps 300 blocks of 40,000 bytes, and frees 6,000 of 3,000.
#[test]
fn gperftools_counts_every_allocation() {
    let parsed = read(fixture("gperftools.heap"));
    let wanted = [
        "alloc_objects count 0 6300",
        "alloc_space bytes 0 30000000",
        "inuse_objects count 0 300",
        "inuse_space bytes 0 12000000",
    ];
    assert_eq!(summaries(&parsed), wanted);
    assert!(stacks_of(&parsed, "inuse_space")[0].ends_with(";shop!shop+0x12ec;shop!shop+0x11b6 12000000"));
    assert!(parsed.warnings[0].contains("go tool pprof -proto"));
}

#[test]
fn tcmalloc_s_samples_are_only_what_is_in_use() {
    let text = "heap profile: 2: 2048 [2: 2048] @ heap_v2/1024\n2: 2048 [2: 2048] @ 0x401235\n\n\
                --- Memory map: ---\n  00400000-00500000: /srv/shop\n";
    // An object of one period's size is sampled with a chance of 1 - 1/e.
    assert_eq!(
        dump(&read(text)),
        "inuse_space bytes 0 3239\nshop+0x401234 3239\ninuse_objects count 0 3\nshop+0x401234 3\n"
    );
}

/// The same program. jeprof's figures are up to one less for each stack, since it rounds down.
#[test]
fn jemalloc_s_samples_are_scaled_as_jeprof_scales_them() {
    let text = fixture_text("jemalloc.heap");
    let parsed = read(&text);
    let wanted = [
        "alloc_objects count 0 6092",
        "alloc_space bytes 0 30604171",
        "inuse_objects count 0 313",
        "inuse_space bytes 0 12833687",
    ];
    assert_eq!(summaries(&parsed), wanted);
    assert!(parsed.warnings[0].contains("jeprof --collapsed"));
    let vdso = text.lines().find(|line| line.ends_with("[vdso]")).unwrap().split('-').next().unwrap();
    let since_start =
        Counted::SinceProcessStart { process: u64::from_str_radix(vdso, 16).unwrap(), read_at_ns: 0 };
    assert_eq!(
        Vec::from_iter(parsed.profiles.iter().map(|it| it.counted))[1..3],
        [Counted::InWindow, since_start]
    );
}

#[test]
fn an_empty_snapshot_is_kept() {
    let parsed = read("goroutine profile: total 0\n");
    assert_eq!(
        (summaries(&parsed), parsed.profiles[0].quality.snapshots),
        (vec!["goroutine count 0 0".to_owned()], 1)
    );
}

#[test]
fn a_title_and_a_missing_end_are_reported() {
    let text = fixture_text("go-debug-goroutine.txt");
    let parsed = read(format!("ada@web-1$ curl localhost:6060\n{}", &text[..text.find("\n1 @").unwrap()]));
    assert_eq!(parsed.warnings[0], "the header counts 6 but the stacks only 3: the file may be cut off");
    assert!(parsed.warnings[1].starts_with("line 1 was skipped"));
    let text = fixture_text("jemalloc.heap");
    assert!(read(text.split("MAPPED").next().unwrap()).warnings[0].ends_with("it may be cut off"));
}

#[test]
fn a_record_that_would_be_wrong_refuses_the_file() {
    let heap = "heap profile: 1: 8 [2: 16] @ heapprofile\n";
    check_refusal(
        format!("{heap}-1: -8 [2: 16] @ 0x1\n"),
        "",
        "line 2: \"-1: -8 [2: 16]\" is not 4 whole numbers",
    );
    check_refusal(format!("{heap}1: 8,192 [2: 16] @ 0x1\n"), "", "is not 4 whole numbers");
    check_refusal(format!("{heap}1: 8 [2: 16] @ main\n"), "", "line 2: \"main\" is not an address");
    check_refusal(format!("{heap}1: 8 [2: 16] @ 0x1\n{heap}"), "", "line 3: a second profile starts here");
    check_refusal(heap.replace("heapprofile", "fragmentationz"), "", "is not the header of a heap profile");
    check_refusal("heap_v2/524288\n@ 0x1\n", "", "a stack has no line `t*:`");
    check_refusal("--- mutex:\n40 1 @ 0x1\n", "", "it lacks `cycles/second=`");
    check_refusal("main;price 1\n", "format=pprof-text", "the file has no header");
}
