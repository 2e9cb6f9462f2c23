use flamekeep_profile::formats::pyroscope::IngestFormat::{self, *};
use flamekeep_profile::formats::pyroscope::querier::FlameGraph;
use flamekeep_profile::formats::pyroscope::{Ingest, Parts, Sides, TypeId, parse_time};
use flamekeep_profile::{Amount, CallTree, Frame, Limits, ProfileType, Unit, UnixMillis, export};

use super::export::info;
use super::wire::dump;
use super::{fixture, read};

pub fn request(name: &str, format: IngestFormat) -> Ingest {
    Ingest { name: name.parse().unwrap(), format, rate_hz: 100, from: None, until: None }
}

pub fn parts(profile: impl AsRef<[u8]>) -> Parts {
    Parts { profile: profile.as_ref().to_vec().into(), ..Parts::default() }
}

fn ingested(name: &str, format: IngestFormat, body: impl AsRef<[u8]>) -> String {
    dump(request(name, format).read(&parts(body), &Limits::default()))
}

fn tree(folded: &str) -> CallTree {
    read(folded).profiles.remove(0).stacks
}

fn levels(graph: &FlameGraph) -> Vec<&[i64]> {
    graph.levels.iter().map(|level| &level.values[..]).collect()
}

#[test]
fn every_list_of_stacks_gives_the_same_profile() {
    let speedscope = r#"{"shared": {"frames": [{"name": "a"}, {"name": "bc"}, {"name": "bd"}]}, "profiles": [
        {"type": "sampled", "unit": "seconds", "samples": [[0,1],[0,1],[0,2]], "weights": [0.01,0.01,0.01]}]}"#;
    let bodies: [(_, &[u8]); 5] = [
        (Folded, b"a;bc 2\na;bd 1\n"),
        (Lines, b"a;bc\r\n\r\na;bd\r\na;bc"),
        (Trie, b"\0\0\x01\x03a;b\0\x02\x01c\x02\0\x01d\x01\0"),
        (Tree, b"\0\0\x01\x01a\0\x02\x02bc\x02\0\x02bd\x01\0"),
        (Speedscope, speedscope.as_bytes()),
    ];
    for (format, body) in bodies {
        let wanted = "my.shop: cpu nanoseconds 3 30000000 path=/a=b\na;bc 20000000\na;bd 10000000\n";
        assert_eq!(
            ingested("my.shop.cpu{ path = /a=b ,__session_id__=1,span_id=7,}", format, body),
            wanted,
            "{format:?}"
        );
        assert_eq!(ingested("idle", format, ""), "", "{format:?}");
    }
    assert_eq!(ingested("idle", Trie, b"\0\0\0"), "");
    assert!(ingested("shop", Tree, b"\0\0\x02\x01a\x01\0").contains("truncated"));
}

#[test]
fn a_suffix_names_the_type_and_only_times_are_scaled() {
    for (name, wanted) in [
        ("shop", "shop: cpu nanoseconds 7 70000000\n"),
        ("shop.wall{service_name=till}", "till: wall nanoseconds 7 70000000\n"),
        ("shop.inuse_space", "shop: inuse_space bytes 0 7\n"),
        ("shop.lock_duration", "shop: block_duration nanoseconds 0 7\n"),
        ("shop.goroutines", "shop: goroutine count 0 7\n"),
        ("my.shop", "what follows a name's last dot is the profile's type, and \"shop\" is none"),
    ] {
        let text = ingested(name, Folded, "a 7");
        assert!(text.starts_with(wanted), "{name}: {text}");
    }
    let unrated = Ingest { rate_hz: 0, ..request("shop.cpu", Folded) };
    assert_eq!(dump(unrated.read(&parts("a 7"), &Limits::default())), "shop: samples count 7 7\na 7\n");
}

#[test]
fn only_the_display_name_tells_mutex_from_block() {
    let delay = export::pprof(&tree("lock 9"), &info("delay", Unit::Nanoseconds));
    for family in ["mutex", "block"] {
        let config =
            format!(r#"{{"delay": {{"units": "lock_nanoseconds", "display-name": "{family}_duration"}}}}"#);
        let parts = Parts { sample_type_config: config.into(), ..parts(&delay) };
        let text = dump(request("my.shop", Pprof).read(&parts, &Limits::default()));
        assert_eq!(text, format!("my.shop: {family}_duration nanoseconds 0 9\nlock 9\n"));
    }
}

#[test]
fn the_requests_times_win_over_the_profiles() {
    let window = |from: Option<i64>, until: Option<i64>| {
        let ingest =
            Ingest { from: from.map(UnixMillis), until: until.map(UnixMillis), ..request("shop", Pprof) };
        let delivery = ingest.read(&parts(fixture("go-cpu.pb.gz")), &Limits::default()).unwrap();
        delivery.profiles[0].1.window.map(|it| (it.start.0, it.duration_ms())).unwrap()
    };
    let (start, length) = window(None, None);
    assert!(start > 1_700_000_000_000 && length > 0);
    assert_eq!([window(Some(5), Some(9)), window(Some(5), None)], [(5, 4), (5, length)]);
}

#[test]
fn a_time_goes_by_its_length() {
    let time = |text| parse_time(text, UnixMillis(10_000_000)).map(|time| time.0);
    for text in ["1700006400", "1700006400000", "1700006400000000", "1700006400000000000", "20231115"] {
        assert_eq!(time(text), Some(1_700_006_400_000), "{text}");
    }
    assert_eq!(["now", "now-1h30min", "now 5s"].map(time), [10_000_000, 4_600_000, 10_005_000].map(Some));
    assert_eq!(["", "0", "soon", "now-1", "now-é", "now-99999999999999999y"].map(time), [None; 6]);
}

#[test]
fn a_type_is_found_by_its_own_id_and_by_pyroscopes() {
    let types = [
        ProfileType::cpu(),
        ProfileType::new("mutex_duration", Unit::Nanoseconds),
        ProfileType::new("block_duration", Unit::Nanoseconds),
        ProfileType::new("inuse_space", Unit::Bytes),
        ProfileType::new("goroutine", Unit::Count),
        ProfileType::new("sched:switch%3A{", Unit::Count),
    ];
    let selected = |id: &str| types.iter().position(|it| id.parse::<TypeId>().unwrap().selects(it));
    for (index, profile_type) in types.iter().enumerate() {
        assert_eq!(selected(&TypeId::describe(profile_type).id), Some(index));
    }
    assert_eq!(selected("wall:cpu:nanoseconds:wall:nanoseconds"), Some(0));
    assert_eq!(selected("memory:inuse_space:bytes:inuse_space:bytes:delta"), Some(3));
    assert_eq!(selected("goroutines:goroutine:count:goroutine:count"), Some(4));
    assert_eq!(selected("process_cpu:cpu:bytes::"), None);
    assert!("cpu".parse::<TypeId>().is_err());
}

#[test]
fn bars_are_placed_by_the_gap_to_the_one_before() {
    let stacks = tree("a 1\na;b 3\na;c 2\nd 4");
    let graph = Sides::one(stacks.clone()).flame_graph(100).unwrap().unwrap();
    assert_eq!((graph.names.join(" ").as_str(), graph.total, graph.max_self), ("total a b c d", 10, 4));
    assert_eq!(levels(&graph), [&[0, 10, 0, 0][..], &[0, 6, 1, 1, 0, 4, 4, 4], &[1, 3, 3, 2, 0, 2, 2, 3]]);

    let pruned = Sides::one(stacks).flame_graph(2).unwrap().unwrap();
    assert_eq!((pruned.names.join(" ").as_str(), levels(&pruned)[2]), ("total a other d", &[1, 5, 5, 2][..]));

    let diff = Sides::two(tree("a 2\na;b 3"), &tree("a;b 1\na;c 4")).flame_graph(100).unwrap().unwrap();
    assert_eq!((diff.total, diff.left_ticks, diff.right_ticks), (10, 5, 5));
    assert_eq!(levels(&diff)[1..], [&[0, 5, 2, 0, 5, 0, 1][..], &[2, 3, 3, 0, 1, 1, 2, 0, 0, 0, 0, 4, 4, 3]]);
}

#[test]
fn no_weight_gives_no_graph_and_too_much_does_not_wrap() {
    let mut tree = CallTree::default();
    assert_eq!(Sides::one(tree.clone()).flame_graph(9), Ok(None));
    tree.add_frames([Frame::named("a")], Amount::new(0, 1 << 63));
    assert!(Sides::one(tree).flame_graph(9).unwrap_err().is_too_large());
}

#[test]
fn a_profile_that_is_sent_with_no_format_is_told_which() {
    assert!(ingested("shop", Folded, fixture("go-cpu.pb.gz")).contains("add format=pprof"));
    assert!(ingested("shop", Folded, fixture("jdk-17.jfr.zst")).contains("add format=jfr"));
}
