use flamekeep::clock::{DAY, HOUR, MINUTE};

use super::{SECOND, Scene, assert_close, named};

const COLLECTOR: (&str, &str) = ("source", "collector");
const SDK: (&str, &str) = ("source", "gospy");

fn seconds(weights: &[(&str, i64)]) -> Vec<(String, u128)> {
    named(&Vec::from_iter(weights.iter().map(|&(name, seconds)| (name, seconds as u128 * SECOND))))
}

#[test]
fn two_profilers_on_one_process_count_once() {
    let scene = Scene::new("cpu");
    scene.one_core("shop", 0..2 * HOUR, 10, &[COLLECTOR, ("host", "a")], "native");
    scene.one_core("shop", 3..2 * HOUR - 15, 15, &[SDK], "go");
    let day = (0, DAY);
    scene.in_every_tier(|tier| {
        let (summary, weights) = scene.graph("shop", "", day);
        assert_eq!(weights, seconds(&[("native", 2 * HOUR)]), "{tier}");
        assert_eq!([&summary.sources.counted, &summary.sources.left_out], [&["collector"], &["gospy"]]);
        let warning = &summary.warnings[0];
        assert!(
            warning.contains(r#"counts "collector""#) && warning.ends_with(r#"{source="gospy"}"#),
            "{warning}"
        );

        let fleet = scene.fleet(day);
        assert_close(fleet.cost, summary.rate.unwrap().value, tier);
        assert_eq!(fleet.warnings, [format!("shop: {warning}")]);
        assert_eq!(scene.timeline("shop", day, DAY, Some("host")).summary.total.weight, summary.total.weight);

        let (of_sdk, weights) = scene.graph("shop", r#"source="gospy""#, day);
        assert_eq!((weights, of_sdk.warnings), (seconds(&[("go", 2 * HOUR - 15)]), Vec::new()));
        assert_eq!(scene.graph("shop", r#"source=~".+""#, day).1.len(), 2, "both were asked for");
    });
}

#[test]
fn sources_that_follow_each_other_add_up() {
    let scene = Scene::new("cpu");
    scene.one_core("shop", 7..1507, 10, &[COLLECTOR, ("host", "a")], "native");
    scene.one_core("shop", 1507..3007, 10, &[SDK, ("host", "a")], "go");
    scene.in_every_tier(|tier| {
        let (summary, weights) = scene.graph("shop", "", (0, DAY));
        assert_eq!(weights, seconds(&[("go", 1500), ("native", 1500)]), "{tier}");
        assert_eq!((summary.warnings, summary.sources.counted.len()), (Vec::new(), 2));
    });
}

#[test]
fn the_other_source_fills_the_time_that_the_preferred_one_lacks() {
    let scene = Scene::new("cpu");
    scene.one_core("shop", 0..3 * HOUR, 10, &[SDK], "go");
    for during in [1230..5000, 5070..9010] {
        scene.one_core("shop", during, 10, &[COLLECTOR, ("host", "a")], "native");
    }
    for tier in ["the inbox", "rolled up"] {
        let expected = seconds(&[("go", 1230 + 70 + 1790), ("native", 3770 + 3940)]);
        assert_eq!(scene.graph("shop", "", (0, DAY)).1, expected, "{tier}");
        let rates = &scene.timeline("shop", (0, 3 * HOUR), MINUTE, None).series[0].rates;
        rates.iter().for_each(|rate| assert_close(rate.unwrap(), 1.0, tier));
        scene.node.pass(DAY);
    }
}

#[test]
fn a_source_counts_on_the_hosts_that_the_preferred_one_lacks() {
    let scene = Scene::new("cpu");
    for host in ["a", "b"] {
        scene.one_core("shop", 0..HOUR, 10, &[COLLECTOR, ("host", host)], "native");
    }
    for (host, function) in [("b.example.com", "go on b"), ("c.example.com", "go on c")] {
        scene.one_core("shop", 0..HOUR, 10, &[SDK, ("hostname", host)], function);
    }
    scene.in_every_tier(|tier| {
        let expected = seconds(&[("go on c", HOUR), ("native", 2 * HOUR)]);
        assert_eq!(scene.graph("shop", "", (0, DAY)).1, expected, "{tier}");
    });
}

#[test]
fn a_window_that_is_partly_covered_counts_for_the_rest() {
    let scene = Scene::new("cpu");
    scene.one_core("shop", 0..HOUR, 60, &[SDK, ("host", "a")], "go");
    for minute in (0..HOUR).step_by(60) {
        scene.one_core("shop", minute..minute + 30, 30, &[("source", "alloy"), ("host", "a")], "native");
    }
    scene.in_every_tier(|tier| {
        let (summary, _) = scene.graph("shop", "", (0, DAY));
        assert_close(summary.total.weight as f64, (HOUR as u128 * SECOND) as f64, tier);
        assert_eq!(summary.sources.left_out, ["gospy"]);
    });
}

#[test]
fn a_short_overlap_on_one_host_counts_once_in_every_tier() {
    let scene = Scene::new("cpu");
    for host in ["a", "b"] {
        scene.one_core("shop", 0..HOUR, 60, &[SDK, ("host", host)], "go");
    }
    scene.one_core("shop", 15 * MINUTE..22 * MINUTE, 60, &[COLLECTOR, ("host", "a")], "native");
    scene.node.pass(4 * DAY);
    // Only hours are kept by host now, so this part of one grows to all of it.
    let (summary, _) = scene.graph("shop", "", (10 * MINUTE, 40 * MINUTE));
    assert_eq!(summary.range.range(), scene.range(0, HOUR));
    assert_close(summary.rate.unwrap().value, 2.0, "a part of an old hour");
    scene.in_every_tier(|tier| {
        assert_eq!(
            scene.graph("shop", "", (0, DAY)).1,
            seconds(&[("go", 2 * HOUR - 420), ("native", 420)]),
            "{tier}"
        );
    });
}

#[test]
fn a_source_that_is_left_out_hides_no_other() {
    let scene = Scene::new("cpu");
    scene.one_core("shop", 0..MINUTE, 10, &[COLLECTOR, ("host", "a")], "native");
    scene.one_core("shop", 0..MINUTE, 10, &[SDK], "go");
    scene.one_core("shop", 0..MINUTE, 10, &[("host", "c")], "file");
    assert_eq!(scene.graph("shop", "", (0, HOUR)).1, seconds(&[("file", 60), ("native", 60)]));
}

#[test]
fn snapshots_of_two_sources_count_once_too() {
    let scene = Scene::new("inuse_space");
    // Each service with how often its two sources send, and when they begin.
    let cases = [
        ("minutes", [(60, 30), (60, 0)]),
        ("seldom", [(300, 0), (300, 150)]),
        ("mixed", [(120, 50), (15, 0)]),
    ];
    for (service, senders) in cases {
        for (source, (every, phase)) in [COLLECTOR, SDK].into_iter().zip(senders) {
            let snapshot = |at| scene.profile(at, 0, &[source, ("pod", "a")], "cache", 1000);
            scene.node.write(service, (phase..HOUR).step_by(every).map(snapshot).collect());
        }
    }
    scene.in_every_tier(|tier| {
        for (service, _) in cases {
            let (summary, _) = scene.graph(service, "", (0, DAY));
            assert_eq!((summary.total.weight, summary.warnings.len()), (1000, 1), "{service} in {tier}");
        }
    });
}
