//! The fleet's services share their statements, and each still gets the figures that it has alone.

use flamekeep::budget::Budget;
use flamekeep::clock::{DAY, HOUR, MINUTE};
use flamekeep::query::Engine;
use flamekeep::query::compare::FleetService;
use flamekeep::store::{StoreError, StoreOptions};
use flamekeep_profile::ProfileType;

use super::{SECOND, Scene, assert_close};
use crate::support::database::{Database, RUNTIME};
use crate::support::store::Node;

/// Service `n` has `n % 3 + 1` hosts, each with `n + 1` busy cores, and changes its version after a minute.
fn write_services(scene: &Scene, numbers: impl Iterator<Item = usize>, from: i64) {
    let writes = numbers.map(|number| {
        let mut entries = Vec::new();
        for host in &["a", "b", "c"][..=number % 3] {
            for (minute, version) in [(0, format!("old{number}")), (1, format!("new{number}"))] {
                let labels = [("host", *host), ("version", &version)];
                let weight = 60 * (number as u128 + 1) * SECOND;
                entries.push(scene.profile(from + minute * MINUTE, MINUTE, &labels, "work", weight));
            }
        }
        let mut of_other_type = scene.profile(from, MINUTE, &[], "work", SECOND);
        of_other_type.profile_type = ProfileType::of_event("cycles");
        entries.push(of_other_type);
        async move { scene.node.store.write(&format!("s{number}"), entries, None).await.unwrap() }
    });
    RUNTIME.block_on(futures_util::future::join_all(writes));
}

fn number_of(service: &FleetService) -> usize {
    service.name[1..].parse().unwrap()
}

#[test]
fn each_of_hundreds_of_services_gets_its_own_figures_from_a_server_that_has_cached_nothing() {
    let scene = Scene::new("cpu");
    write_services(&scene, 0..300, HOUR);
    let other = Node::open(&scene.database, scene.node.store.clock(), StoreOptions::default());
    let selection = scene.fleet_selection((HOUR, HOUR + 2 * MINUTE));
    // With this little memory, only a few are read at once.
    for engine in [&other.engine, &Engine::new(other.store.clone(), Budget::new(100_000))] {
        let fleet = RUNTIME.block_on(engine.fleet(&selection, false)).unwrap();
        assert_eq!(fleet.services.len(), 300);
        assert!(fleet.services.is_sorted_by(|a, b| a.cost >= b.cost));
        for service in &fleet.services {
            let (number, hosts) = (number_of(service), number_of(service) % 3 + 1);
            let cores = (hosts * (number + 1)) as f64;
            assert_close(service.cost, cores, &service.name);
            service.sparkline.iter().for_each(|point| assert_close(point.unwrap(), cores, &service.name));
            assert_eq!(
                (service.hosts, &service.previous_version, &service.version),
                (hosts, &Some(format!("old{number}")), &Some(format!("new{number}")))
            );
        }
    }
}

#[test]
fn forty_services_take_as_many_statements_as_two() {
    let scene = Scene::on(Database::plain(), "cpu");
    write_services(&scene, 0..40, HOUR);
    // Each selection reads the first table and each scan the second. The views count those statements.
    for table in ["retention", "damaged_blocks"] {
        scene.database.sql(&format!(
            "CREATE SEQUENCE IF NOT EXISTS statements; ALTER TABLE {table} RENAME TO counted_{table};
             CREATE VIEW {table} AS SELECT * FROM counted_{table} WHERE (SELECT nextval('statements')) > 0"
        ));
    }
    let count = || scene.database.sql("SELECT nextval('statements')")[0].parse::<u32>().unwrap();
    let [few, many] = [2, 40].map(|services| {
        let (mut selection, before) = (scene.fleet_selection((0, DAY)), count());
        selection.services = Some(Vec::from_iter((0..services).map(|number| format!("s{number}")))).into();
        assert_eq!(
            RUNTIME.block_on(scene.node.engine.fleet(&selection, false)).unwrap().services.len(),
            services
        );
        count() - before - 1
    });
    assert!(few > 0 && many == few, "{few} and {many}");
}

#[test]
fn a_rate_is_the_services_own_wherever_its_data_lies() {
    let scene = Scene::new("cpu");
    write_services(&scene, 0..4, HOUR);
    let check = |when: &str, count: usize| {
        for matchers in ["", r#"{host="a"}"#] {
            let mut selection = scene.fleet_selection((0, DAY));
            selection.matchers = matchers.parse().unwrap();
            let fleet = RUNTIME.block_on(scene.node.engine.fleet(&selection, false)).unwrap();
            assert_eq!(fleet.services.len(), count, "{when}");
            for FleetService { name, cost, cost_range, .. } in &fleet.services {
                // The clock runs on between the two answers.
                let own = scene.graph(name, matchers, (0, DAY)).0.rate.unwrap();
                let [one, other] = [(cost, cost_range), (&own.value, &own.range)];
                let [one, other] = [one, other].map(|(rate, range)| rate * range.seconds() as f64);
                assert!(one > 0.0 && (one - other).abs() < 1e-9 * one, "{when}, {name}: {one}, {other}");
            }
        }
    };
    check("the inbox", 4);
    scene.node.pass(HOUR);
    // Late data, which each rollup leaves pending in another tier.
    write_services(&scene, 2..6, 2 * HOUR);
    for pass in 0..4 {
        check(&format!("after {pass} rollups"), 6);
        scene.node.store.clock().advance(20);
        RUNTIME.block_on(scene.node.store.roll_up()).outcome.unwrap();
    }
    scene.in_every_tier(|tier| check(tier, 6));
}

#[test]
fn one_services_damage_fails_the_fleet_of_those_who_reach_it() {
    let scene = Scene::new("cpu");
    write_services(&scene, 0..3, HOUR);
    scene.database.sql(
        "UPDATE inbox SET totals = set_byte(totals, 2, get_byte(totals, 2) # 1)
         WHERE service_id = (SELECT service_id FROM services WHERE name = 's1')",
    );
    // So that it is still in the fleet once a rollup has left the rest out.
    write_services(&scene, 1..2, 2 * HOUR);
    for when in ["read", "left out"] {
        let mut selection = scene.fleet_selection((0, DAY));
        scene.node.store.take_damage_count();
        match RUNTIME.block_on(scene.node.engine.fleet(&selection, false)) {
            Err(StoreError::Damaged(what)) => {
                assert!(
                    what.contains("the inbox block") && what.contains(r#"the service "s1""#),
                    "{when}: {what}"
                )
            }
            other => panic!("{when}: {other:?}"),
        }
        assert_eq!(scene.node.store.take_damage_count(), 1, "{when}");
        selection.services = Some(vec!["s0".to_owned(), "s2".to_owned()]).into();
        let fleet = RUNTIME.block_on(scene.node.engine.fleet(&selection, false)).unwrap();
        assert_eq!(Vec::from_iter(fleet.services.iter().map(number_of)), [2, 0], "{when}");
        scene.node.pass(HOUR);
    }
}

#[test]
fn measuring_finds_the_totals_of_just_the_profiles_that_start_in_the_range() {
    let scene = Scene::new("cpu");
    let starts = [(5 * HOUR - 30, 1), (5 * HOUR, 20), (6 * HOUR + 2 * MINUTE, 300)];
    let entries = starts.map(|(from, weight)| scene.profile(from, MINUTE, &[], "work", weight));
    scene.node.write("shop", entries.into());
    let engine = &scene.node.engine;
    for (to, weight) in [(6 * HOUR, 20), (7 * HOUR, 320)] {
        let measured =
            RUNTIME.block_on(engine.measure(&scene.selection("shop", "", (5 * HOUR, to)), &[])).unwrap();
        assert_eq!(RUNTIME.block_on(engine.started_totals(&measured)).unwrap().amount.weight, weight);
    }
}
