use std::ops::Range;

use flamekeep::clock::{DAY, HOUR, MINUTE};
use flamekeep::query::Extent;
use flamekeep::query::compare::DeploymentOptions;

use super::{Labels, Scene, assert_close, named};
use crate::support::database::RUNTIME;

impl Scene {
    fn holds(&self, labels: Labels, (function, bytes): (&str, u128), during: Range<i64>, every: usize) {
        let snapshot = |at| self.profile(at, 0, labels, function, bytes);
        self.node.write("shop", during.step_by(every).map(snapshot).collect());
    }

    fn levels(&self, range: (i64, i64), step: i64, by: Option<&str>) -> Vec<Vec<u128>> {
        self.timeline("shop", range, step, by).series.into_iter().map(|series| series.weights).collect()
    }
}

#[test]
fn pods_that_run_together_add_up_whatever_their_upload_rates() {
    let scene = Scene::new("inuse_space");
    scene.holds(&[("pod", "a")], ("small", 1000), 0..2 * HOUR, 10);
    scene.holds(&[("pod", "b")], ("large", 9000), 47..2 * HOUR, 60);
    assert_eq!(scene.levels((600, 720), 10, None), [[10_000; 12]]);
    assert_eq!(scene.levels((600, 720), 60, Some("pod")), [[9000; 2], [1000; 2]]);
    scene.in_every_tier(|tier| {
        let (summary, weights) = scene.graph("shop", "", (0, DAY));
        assert_eq!(weights, named(&[("large", 9000), ("small", 1000)]), "{tier}");
        assert_eq!((summary.total.weight, scene.fleet((0, DAY)).cost), (10_000, 10_000.0));
        assert_eq!(scene.levels((0, DAY), DAY, None), [[10_000]]);
        assert_eq!(scene.graph("shop", r#"pod="b""#, (0, DAY)).0.total.weight, 9000);
    });
}

#[test]
fn pods_that_replace_each_other_do_not_add_up() {
    let scene = Scene::new("inuse_space");
    scene.holds(&[("pod", "a")], ("old", 1000), 0..45 * MINUTE, 10);
    scene.holds(&[("pod", "b")], ("new", 5000), 45 * MINUTE..HOUR, 15);
    assert_eq!(scene.levels((0, HOUR), 30 * MINUTE, None), [[1000, 3000]]);
    scene.in_every_tier(|tier| {
        assert_eq!(scene.graph("shop", "", (0, DAY)).1, named(&[("new", 1250), ("old", 750)]), "{tier}");
    });
}

#[test]
fn the_mean_is_over_time_and_a_pod_may_return() {
    let scene = Scene::new("inuse_space");
    scene.holds(&[("pod", "a")], ("cache", 1000), 0..10 * MINUTE, 60);
    scene.holds(&[("pod", "a")], ("cache", 9000), 10 * MINUTE..20 * MINUTE, 10);
    for (pod, minutes) in [("b", 60..70), ("c", 70..110), ("b", 110..120)] {
        scene.holds(&[("pod", pod)], ("cache", 1000), minutes.start * MINUTE..minutes.end * MINUTE, 60);
    }
    scene.node.pass(HOUR);
    assert_eq!(scene.graph("shop", "", (0, 30 * MINUTE)).0.total.weight, 5000);
    for from in [HOUR, -7 * DAY] {
        assert_eq!(scene.graph("shop", r#"pod!="a""#, (from, DAY)).0.total.weight, 1000);
    }
}

#[test]
fn a_part_of_an_old_hour_grows_to_all_of_it_where_upload_rates_differ() {
    let scene = Scene::new("inuse_space");
    scene.holds(&[("pod", "a")], ("small", 1000), 0..HOUR, 30);
    scene.holds(&[("pod", "b")], ("large", 9000), 0..HOUR, 60);
    scene.node.pass(4 * DAY);
    let (summary, _) = scene.graph("shop", "", (10 * MINUTE, 40 * MINUTE));
    assert_eq!((summary.total.weight, summary.range.range()), (10_000, scene.range(0, HOUR)));
}

#[test]
fn versions_that_send_snapshots_by_turns_share_the_rollout_evenly() {
    let scene = Scene::new("inuse_space");
    for (version, phase) in [("1", 0), ("2", 30)] {
        scene.holds(&[("pod", version), ("version", version)], ("cache", 1000), phase..10 * MINUTE, 60);
    }
    let all = scene.selection("shop", "", (0, HOUR));
    let options = DeploymentOptions { limit: 9, compared: 0 };
    for deployment in RUNTIME.block_on(scene.node.engine.deployments(&all, options)).unwrap().deployments {
        assert_eq!(deployment.rollout[3..], [0.5; 55]);
    }
}

#[test]
fn a_large_fleet_that_is_rolled_out_keeps_its_level() {
    let scene = Scene::new("inuse_space");
    for pod in 0..40 {
        let replaced = 20 * MINUTE + 30 * pod;
        for (version, during) in [("1", pod % 30..replaced), ("2", replaced + pod % 30..HOUR)] {
            let name = format!("{version}-{pod}");
            scene.holds(&[("pod", &name), ("version", version)], ("cache", 1000), during, 30);
        }
    }
    for level in &scene.levels((0, HOUR), 5 * MINUTE, None)[0] {
        assert_close(*level as f64, 40_000.0, "a step");
    }
    scene.in_every_tier(|tier| assert_close(scene.rate("shop", "", (0, DAY)), 40_000.0, tier));
}

#[test]
fn a_sample_label_is_a_part_of_its_snapshot() {
    let scene = Scene::new("inuse_space");
    for (pod, every) in [("a", 10), ("b", 60)] {
        scene.holds(&[("pod", pod)], ("cache", 1000), 0..HOUR, every);
        // Only every other snapshot has these.
        let part = |at| {
            let mut part = scene.profile(at, 0, &[("pod", pod), ("route", "pay")], "request", 600);
            part.quality.snapshots = 0;
            part
        };
        scene.node.write("shop", (0..HOUR).step_by(2 * every).map(part).collect());
    }
    scene.in_every_tier(|tier| {
        assert_eq!(
            scene.graph("shop", "", (0, DAY)).1,
            named(&[("cache", 2000), ("request", 600)]),
            "{tier}"
        );
        assert_eq!(scene.graph("shop", r#"route="pay""#, (0, DAY)).1, named(&[("request", 600)]));
        assert_eq!(scene.levels((0, DAY), DAY, Some("route")), [[2000], [600]]);
    });
}

#[test]
fn deployments_and_the_sides_of_a_comparison_hold_what_their_pods_hold_together() {
    let scene = Scene::new("inuse_space");
    for (version, during) in [("1", 0..HOUR), ("2", HOUR..2 * HOUR)] {
        for (pod, bytes, every) in [("a", 1000, 10), ("b", 5000, 60)] {
            scene.holds(&[("pod", pod), ("version", version)], (pod, bytes), during.clone(), every);
        }
    }
    let (engine, range) = (&scene.node.engine, (0, 2 * HOUR));
    let all = scene.selection("shop", "", range);
    let options = DeploymentOptions { limit: 9, compared: 0 };
    let listed = RUNTIME.block_on(engine.deployments(&all, options)).unwrap().deployments;
    assert_eq!(Vec::from_iter(listed.iter().map(|it| (it.cost, it.instance_cost))), [(6000.0, 3000.0); 2]);

    let sides = ["1", "2"].map(|version| scene.selection("shop", &format!("version={version:?}"), range));
    let compared = RUNTIME.block_on(engine.compare(sides.each_ref(), Default::default())).unwrap();
    let view = Default::default();
    let (trees, _) =
        RUNTIME.block_on(engine.trees(compared.stacks.each_ref(), &view, &[], Extent::Whole)).unwrap();
    for (side, (tree, _)) in compared.sides.iter().zip(&trees) {
        assert_eq!((side.running.cost, side.running.instance_cost), (6000.0, 3000.0));
        let heaviest = tree.stacks().map(|(_, amount)| amount.weight).max().unwrap();
        assert_close(heaviest as f64 * side.weight_scale, 5000.0, "the pod that uploads seldom");
    }
}
