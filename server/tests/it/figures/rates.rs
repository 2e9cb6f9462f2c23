use flamekeep::budget::Budget;
use flamekeep::clock::{DAY, HOUR, MINUTE};
use flamekeep::query::compare::{DeploymentOptions, FleetGrouping, Order};

use super::{SECOND, Scene, assert_close};
use crate::support::database::RUNTIME;

#[test]
fn cores_are_the_same_mean_over_the_range_on_every_route() {
    let scene = Scene::new("cpu");
    for host in ["a", "b", "c", "d"] {
        scene.one_core("shop", 0..HOUR, 10, &[("host", host)], "serve");
    }
    let range = (0, 4 * HOUR);
    scene.in_tiers_to_hours(|tier| {
        let (summary, _) = scene.graph("shop", "", range);
        let rate = summary.rate.unwrap();
        assert_eq!((&*rate.unit, rate.range, rate.while_running), ("cores", scene.range(0, 4 * HOUR), false));
        assert_close(rate.value, 1.0, tier);
        assert_close(summary.total.weight as f64 * rate.per_weight, 1.0, tier);
        assert_eq!(scene.timeline("shop", range, HOUR, Some("host")).summary.rate.unwrap().value, rate.value);
        assert_eq!(scene.fleet(range).services[0].cost, rate.value);
        let fleet = scene.fleet_selection(range);
        let top = RUNTIME
            .block_on(scene.node.engine.fleet_top(&fleet, FleetGrouping::Function, Order::Own, 1))
            .unwrap();
        assert_close(top.functions[0].self_cost, 1.0, tier);
        assert_close(scene.rate("shop", r#"host="a""#, range), 0.25, tier);
    });
}

#[test]
fn other_services_and_dropped_files_change_nothing() {
    let scene = Scene::new("cpu");
    scene.one_core("shop", 0..HOUR, 10, &[], "serve");
    scene.one_core("batch", 30 * MINUTE..31 * MINUTE, 28 * MINUTE, &[], "crunch");
    scene.one_core("stuck", 30 * MINUTE..31 * MINUTE, 30 * DAY, &[], "spin");
    scene.one_core("uploads", 30 * MINUTE..31 * MINUTE, MINUTE, &[("uploaded", "noon")], "dropped");
    scene.one_core("uploads", 0..HOUR, 10, &[("host", "a")], "receive");

    // The long profiles began before this range, and run on after it.
    let range = (40 * MINUTE, 45 * MINUTE);
    let fleet = scene.fleet(range);
    assert_eq!(fleet.services.len(), 4);
    fleet.services.iter().for_each(|service| assert_close(service.cost, 1.0, &service.name));

    let around_the_file = scene.fleet_selection((30 * MINUTE, 35 * MINUTE));
    let top = RUNTIME
        .block_on(scene.node.engine.fleet_top(&around_the_file, FleetGrouping::Function, Order::Own, 9))
        .unwrap();
    assert_close(top.cost, 4.0, "the fleet");
    assert!(top.functions.iter().all(|function| function.name != "dropped"), "{top:?}");
}

#[test]
fn a_long_window_takes_no_other_profile_of_its_bucket_with_it() {
    let scene = Scene::new("cpu");
    scene.one_core("shop", 0..2 * HOUR, 10, &[], "serve");
    scene.one_core("shop", HOUR..HOUR + 1, 30 * DAY, &[], "spin");
    scene.in_tiers_to_hours(|tier| {
        assert_close(scene.rate("shop", "", (HOUR, 2 * HOUR)), 2.0, tier);
        assert_close(scene.rate("shop", "", (3 * HOUR, 4 * HOUR)), 1.0, tier);
        let total = scene.graph("shop", "", (HOUR, 2 * HOUR)).0.total.weight;
        assert_eq!(total, (HOUR + 30 * DAY) as u128 * SECOND, "a total goes by the start");
    });
}

#[test]
fn a_steady_load_is_flat_whatever_its_windows() {
    let scene = Scene::new("cpu");
    for (host, first, seconds) in [("a", 7, 60), ("b", 31, 60), ("c", 3, 15), ("d", 0, 10)] {
        scene.one_core("shop", first..2 * HOUR, seconds, &[("host", host)], "serve");
    }
    let flat = |tier: &str| {
        for (range, step) in [((1230, 1870), 10), ((1230, 6010), 5 * MINUTE), ((1230, 6010), HOUR)] {
            let by_host = scene.timeline("shop", range, step, Some("host"));
            let rates = by_host.series.iter().flat_map(|series| &series.rates);
            rates.for_each(|rate| assert_close(rate.unwrap(), 1.0, &format!("{tier}, steps of {step} s")));
        }
        let of_all = &scene.timeline("shop", (1230, 1870), 10, None).series[0].rates;
        of_all.iter().for_each(|rate| assert_close(rate.unwrap(), 4.0, tier));
        assert_close(scene.rate("shop", "", (1230, 1250)), 4.0, tier);
    };
    flat("the inbox");
    scene.node.pass(HOUR);
    flat("rolled up");

    for (host, first) in [("a", 7), ("b", 22), ("c", 37), ("d", 52)] {
        scene.one_core("minutes", first..2 * HOUR, 60, &[("host", host)], "serve");
    }
    scene.node.pass(HOUR);
    let fleet = scene.fleet((1230, 1870));
    let sparkline = &fleet.services.iter().find(|service| service.name == "minutes").unwrap().sparkline;
    sparkline.iter().for_each(|cores| assert_close(cores.unwrap(), 4.0, "the sparkline"));
}

#[test]
fn a_large_fleet_with_two_lengths_of_window_is_flat_too() {
    let scene = Scene::new("cpu");
    for host in 0..40 {
        let (first, seconds) = if host < 20 { (0, 10) } else { (1, 60) };
        scene.one_core("shop", first..10 * MINUTE, seconds, &[("host", &host.to_string())], "serve");
    }
    scene.node.pass(HOUR);
    for step in [10, 5 * MINUTE] {
        let rates = &scene.timeline("shop", (120, 480), step, None).series[0].rates;
        rates.iter().for_each(|rate| assert_close(rate.unwrap(), 40.0, "a step"));
    }
}

#[test]
fn a_timeline_by_host_takes_memory_only_for_the_hosts_that_it_shows() {
    let mut scene = Scene::new("cpu");
    let window =
        |host: u128| scene.profile(0, HOUR, &[("host", &host.to_string())], "serve", host * 3600 * SECOND);
    scene.node.write("shop", (1..=200).map(window).collect());
    // A point for each host and step would take ten times as much.
    scene.node.engine.memory = Budget::new(1 << 20);
    let series = scene.timeline("shop", (0, HOUR), 10, Some("host")).series;
    let shown = Vec::from_iter(series.iter().map(|it| (it.value.as_deref(), it.other)));
    assert_eq!(
        (shown.len(), shown[0], shown[9], shown[10]),
        (11, (Some("200"), false), (Some("191"), false), (None, true))
    );
    assert_close(series[10].rates[100].unwrap(), 190.0 * 191.0 / 2.0, "the other hosts");
}

#[test]
fn the_seconds_that_cannot_have_arrived_are_left_out() {
    let scene = Scene::new("cpu");
    let now = 6 * HOUR;
    scene.one_core("minutes", now - 640..now - 40, 300, &[], "serve");
    scene.one_core("ended", now - 600..now - 300, 10, &[], "serve");
    let last = (now - 300, now + 600);

    let timeline = scene.timeline("minutes", last, 10, None);
    let rate = timeline.summary.rate.unwrap();
    assert_eq!((rate.value, rate.range), (1.0, scene.range(now - 300, now - 40)));
    let (arrived, awaited) = timeline.series[0].rates.split_at(26);
    arrived.iter().for_each(|rate| assert_close(rate.unwrap(), 1.0, "a step that has arrived"));
    assert!(awaited.iter().all(Option::is_none), "{awaited:?}");

    // A window that has arrived is not waited for. These lie ahead, so the rate reaches up to now.
    scene.one_core("short", now - 60..now + 400, 2, &[], "serve");
    let rate = scene.graph("short", "", (now - 60, now + 600)).0.rate.unwrap();
    assert!(rate.range.to > scene.start + now, "{rate:?}");

    // A service that has stopped is not waited for.
    let clock = scene.node.store.clock();
    let asked = clock.now();
    let rate = scene.graph("ended", "", (now - 600, now + 600)).0.rate.unwrap();
    assert!((asked..=clock.now()).contains(&(rate.range.to + 15)), "{rate:?}");
    assert_close(rate.value, 300.0 / rate.range.seconds() as f64, "a service that has stopped");
    assert!(scene.graph("ended", "", (now + 500, now + 600)).0.rate.is_none());
}

#[test]
fn a_capture_and_a_dropped_file_have_their_rate_while_they_ran() {
    let scene = Scene::new("cpu");
    for (service, labels) in
        [("shop@capture-0123456789ab", [("host", "a")]), ("uploads", [("uploaded", "noon")])]
    {
        let windows = [(7, 5), (12, 5), (17, 2)];
        let window = |(from, seconds): (i64, i64)| {
            scene.profile(from, seconds, &labels, "serve", seconds as u128 * SECOND / 20)
        };
        scene.node.write(service, windows.map(window).into());
        let timeline = scene.timeline(service, (0, 30), 10, None);
        let rate = timeline.summary.rate.unwrap();
        assert_eq!((rate.while_running, rate.range), (true, scene.range(7, 19)));
        assert_close(rate.value, 0.05, service);
        assert_close(timeline.series[0].rates[0].unwrap(), 0.05, service);
    }
}

#[test]
fn hosts_that_ran_together_add_up_while_they_ran_whatever_their_pauses() {
    let scene = Scene::new("cpu");
    for (turn, host) in (0..).zip(["a", "b", "c"]) {
        for burst in [0, 50 * MINUTE] {
            scene.one_core(
                "shop",
                burst..burst + MINUTE,
                10,
                &[("host", host), ("version", "together")],
                "serve",
            );
        }
        let own = HOUR + turn * 10 * MINUTE;
        scene.one_core(
            "shop",
            own..own + 10 * MINUTE,
            10,
            &[("host", host), ("version", "in turn")],
            "serve",
        );
    }
    let (engine, range) = (&scene.node.engine, (0, 2 * HOUR));
    scene.in_tiers_to_hours(|tier| {
        let options = DeploymentOptions { limit: 9, compared: 0 };
        let all = scene.selection("shop", "", range);
        let listed = RUNTIME.block_on(engine.deployments(&all, options)).unwrap().deployments;
        let sides =
            ["in turn", "together"].map(|it| scene.selection("shop", &format!("version={it:?}"), range));
        let compared = RUNTIME.block_on(engine.compare(sides.each_ref(), Default::default())).unwrap();
        for ((deployment, side), cores) in listed.iter().zip(&compared.sides).zip([1.0, 3.0]) {
            assert_eq!((deployment.instances, side.instances), (3, 3));
            for cost in [deployment.cost, deployment.instances_at_once, side.running.cost] {
                assert_close(cost, cores, tier);
            }
            for cost in [deployment.instance_cost, side.running.instance_cost] {
                assert_close(cost, 1.0, tier);
            }
        }
    });
}
