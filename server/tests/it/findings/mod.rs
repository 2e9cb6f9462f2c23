//! The watcher on stored profiles, with a clock that the test moves.

mod routes;

use std::ops::Range;
use std::sync::Arc;

use flamekeep::clock::{Clock, DAY, HOUR, MINUTE, TimeRange, floor_to};
use flamekeep::findings::{Finding, FindingQuery, FindingState, Findings, Watcher};
use flamekeep::metrics::Metrics;
use flamekeep::store::{Entry, ReceiverKey, StoreError, StoreOptions};
use flamekeep::tokens::Services;
use flamekeep_profile::findings::Shape;
use flamekeep_profile::{Amount, ProfileType, Unit, UnixMillis};

use crate::support::database::{Database, RUNTIME};
use crate::support::store::{Folded, Node, entry};

const MEBIBYTE: f64 = (1 << 20) as f64;

struct Site {
    node: Node,
    watcher: Watcher,
    metrics: Arc<Metrics>,
    /// The start of the hour in which the test began.
    start: i64,
}

/// Ten functions that each cost a tenth of `whole`, and `extra`.
fn profile(
    kind: &ProfileType,
    times: Range<i64>,
    labels: &[(&str, &str)],
    whole: f64,
    extra: &[(&str, f64)],
) -> Entry {
    let per_cost = if kind.is_snapshot() { 1.0 } else { 1e9 * (times.end - times.start) as f64 };
    let usual = (0..10).map(|number| (format!("main;fn{number}"), whole / 10.0));
    let costs = usual.chain(extra.iter().map(|&(stack, cost)| (stack.to_owned(), cost)));
    let amount = |weight: f64| {
        Amount::new(if kind.is_snapshot() { 0 } else { (weight / 1e7) as u128 }, weight as u128)
    };
    let stacks: Folded =
        costs.filter(|it| it.1 > 0.0).map(|(stack, cost)| (stack, amount(cost * per_cost))).collect();
    let mut entry = Entry { profile_type: kind.clone(), ..entry(times.start, labels, &stacks) };
    entry.window.end = UnixMillis::from_seconds(times.end);
    entry
}

impl Site {
    /// Its clock is just past a whole hour.
    fn open(database: &Database) -> Self {
        let clock = Clock::default();
        let start = floor_to(clock.now(), HOUR);
        clock.advance(start + MINUTE - clock.now());
        let (node, metrics) =
            (Node::open(database, &clock, StoreOptions::default()), Arc::new(Metrics::new().unwrap()));
        RUNTIME.block_on(node.store.register_receiver(&ReceiverKey::of("nowhere"))).unwrap();
        Self {
            watcher: Watcher::new(node.store.clone(), node.engine.clone(), metrics.clone()),
            node,
            metrics,
            start,
        }
    }

    /// `profiles` gets each hour's number and times.
    fn write_hours(
        &self,
        service: &str,
        hours: Range<i64>,
        profiles: impl Fn(i64, Range<i64>) -> Vec<Entry>,
    ) {
        let times = |hour: i64| self.start + hour * HOUR..self.start + (hour + 1) * HOUR;
        self.node.write(service, hours.flat_map(|hour| profiles(hour, times(hour))).collect());
    }

    /// A core, and a tenth of one in `parse`, which doubles with version 2 in the hours of `slow`.
    fn write_cpu(&self, service: &str, hours: Range<i64>, slow: Range<i64>) {
        self.write_hours(service, hours, |hour, times| {
            let (version, cores) = if slow.contains(&hour) { ("2", 0.2) } else { ("1", 0.1) };
            vec![profile(
                &ProfileType::cpu(),
                times,
                &[("version", version)],
                1.0,
                &[("main;serve;parse", cores)],
            )]
        });
    }

    /// Rolls up what has been written, and has the watcher do what is due `seconds` later.
    fn watch_after(&self, seconds: i64) {
        self.try_watching_after(seconds).unwrap();
    }

    fn try_watching_after(&self, seconds: i64) -> Result<(), StoreError> {
        self.node.store.clock().advance(seconds - 20);
        RUNTIME.block_on(async {
            while self.node.store.roll_up().await.has_more {}
            self.node.store.clock().advance(20);
            loop {
                let pass = self.watcher.pass().await;
                pass.outcome?;
                if !pass.has_more {
                    return Ok(());
                }
            }
        })
    }

    fn findings(&self) -> Vec<Finding> {
        let (services, range) = (Services::default(), TimeRange::EVER);
        let query = FindingQuery { services, type_name: None, state: None, range, limit: 100 };
        RUNTIME.block_on(Findings::new(self.node.store.clone()).list(&query)).unwrap().findings
    }

    #[track_caller]
    fn only_finding(&self) -> Finding {
        let [finding] = self.findings().try_into().unwrap();
        finding
    }

    fn looks(&self, name: &str) -> u64 {
        self.metrics.look_seconds.with_label_values(&[name]).get_sample_count()
    }
}

#[track_caller]
fn assert_near(value: f64, wanted: f64) {
    assert!((value - wanted).abs() <= 0.03 * wanted, "{value} is not {wanted}");
}

#[test]
fn a_regression_is_stored_with_one_notice_and_resolves_when_it_is_rolled_back() {
    let database = Database::for_store();
    let site = Site::open(&database);
    site.write_cpu("shop", -60..0, -20..0);
    site.watch_after(30);
    let Finding { id, state, began, report, .. } = site.only_finding();
    assert_eq!((state, began, report.shape), (FindingState::Open, site.start - 20 * HOUR, Shape::Jump));
    assert_eq!((report.path.join(";"), &*report.cost_unit), ("main;serve;parse".to_owned(), "cores"));
    assert_eq!(report.label.map(|label| label.value).as_deref(), Some("2"));
    [(report.before, 0.1), (report.rise, 0.1), (report.share_percent, 100.0 / 12.0)]
        .into_iter()
        .for_each(|(value, wanted)| assert_near(value, wanted));
    assert!(report.rise_low < 0.1 && report.rise_high > 0.1);

    site.write_cpu("shop", 0..7, 0..7);
    site.watch_after(7 * HOUR);
    assert_eq!((site.only_finding().id, site.only_finding().last_seen), (id, site.start + 7 * HOUR));
    assert_eq!(database.count("notices"), 1);

    site.write_cpu("shop", 7..14, 0..0);
    site.watch_after(7 * HOUR);
    let finding = site.only_finding();
    assert_eq!((finding.state, finding.resolved), (FindingState::Resolved, Some(site.start + 7 * HOUR)));

    RUNTIME.block_on(site.node.store.delete_service("shop")).unwrap();
    assert_eq!(["findings", "watches", "late_ranges"].map(|table| database.count(table)), [0; 3]);
}

#[test]
fn a_second_server_repeats_nothing_and_a_quiet_service_is_not_read_again() {
    let database = Database::for_store();
    let sites = [(); 2].map(|()| Site::open(&database));
    sites[0].write_cpu("shop", -60..0, -20..0);
    sites.iter().for_each(|site| site.watch_after(30));
    assert_eq!((database.count("findings"), database.count("notices")), (1, 1));

    let before = ["glance", "minutes", "hours"].map(|name| sites[0].looks(name));
    database.sql(&format!("UPDATE watches SET looked_at = {}", sites[0].start + DAY));
    sites[0].watch_after(2 * DAY);
    assert_eq!(["glance", "minutes", "hours"].map(|name| sites[0].looks(name)), before);
}

#[test]
fn imported_history_is_examined_and_what_was_mended_long_ago_gives_no_notice() {
    let database = Database::for_store();
    let site = Site::open(&database);
    site.write_cpu("shop", -24..0, 0..0);
    site.watch_after(30);
    assert!(site.findings().is_empty());

    site.write_cpu("shop", -400..-24, -340..-240);
    site.watch_after(30);
    let finding = site.only_finding();
    assert_eq!((finding.began, finding.resolved), (site.start - 340 * HOUR, Some(site.start - 240 * HOUR)));
    assert_eq!((database.count("notices"), database.count("late_ranges")), (0, 0));
}

#[test]
fn a_large_rise_is_found_after_twenty_minutes_and_glances_spare_the_looks_until_then() {
    let database = Database::for_store();
    let site = Site::open(&database);
    let step = |number: i64| {
        let times = site.start + number * 300..site.start + (number + 1) * 300;
        profile(
            &ProfileType::cpu(),
            times,
            &[],
            10.0,
            &[("main;parse", if number >= 12 { 0.4 } else { 0.2 })],
        )
    };
    site.node.write("shop", (-36..0).map(step).collect());
    site.watch_after(30);
    for number in 0..16 {
        assert!(site.findings().is_empty());
        assert!(number > 12 || site.looks("minutes") <= 2, "only the first look and a regular one");
        site.node.write("shop", vec![step(number)]);
        // By the clock, so that a slow machine does not skip a step.
        site.watch_after(site.start + (number + 1) * 300 + MINUTE - site.node.store.clock().now());
    }
    let finding = site.only_finding();
    assert_eq!((&*finding.report.function, finding.began), ("parse", site.start + HOUR));
    assert_near(finding.report.rise, 0.2);
}

#[test]
fn a_leak_is_found_with_the_bytes_of_all_instances() {
    let database = Database::for_store();
    let site = Site::open(&database);
    site.write_hours("shop", -60..0, |hour, times| {
        let leaked = [("main;cache;insert", (5.0 + (hour + 31).max(0) as f64) * MEBIBYTE)];
        let heap = |pod| {
            let kind = ProfileType::new("inuse_space", Unit::Bytes);
            profile(&kind, times.clone(), &[("pod", pod)], 100.0 * MEBIBYTE, &leaked)
        };
        vec![heap("a"), heap("b")]
    });
    site.watch_after(30);
    let Finding { type_name, began, report, .. } = site.only_finding();
    assert_eq!((&*type_name, &*report.function, report.shape), ("inuse_space", "insert", Shape::Growth));
    assert_eq!((began, &*report.cost_unit), (site.start - 30 * HOUR, "bytes"));
    assert_near(report.before, 10.0 * MEBIBYTE);
    assert_near(report.rise, 60.0 * MEBIBYTE);
}

#[test]
fn waiting_counts_but_not_idle_time_nor_what_cpu_time_shows() {
    let database = Database::for_store();
    let site = Site::open(&database);
    let [wall, mutex] = ["wall", "mutex_duration"].map(|name| ProfileType::new(name, Unit::Nanoseconds));
    site.write_hours("shop", -60..0, |hour, times| {
        let cost = if hour >= -20 { 0.5 } else { 0.1 };
        let state =
            |state, whole, stack| profile(&wall, times.clone(), &[("state", state)], whole, &[(stack, cost)]);
        vec![
            profile(&ProfileType::cpu(), times.clone(), &[], 1.0, &[("main;parse", cost)]),
            state("running", 1.0, "main;parse"),
            state("runnable", 0.1, "main;parse"),
            state("idle", 5.0, "main;poll"),
            state("disk", 0.0, "main;flush"),
            state("network", 4.0, "main;fn0"),
            state("lock", 0.0, "main;take"),
            // Before, it never waited for a lock.
            profile(&mutex, times.clone(), &[], 0.0, &[("main;take", cost - 0.1)]),
        ]
    });
    site.watch_after(30);
    let name = |it: &Finding| {
        let label = it.report.label.as_ref().map_or("", |label| &label.value);
        format!("{} {} {label}", it.type_name, it.report.function)
    };
    let mut names = Vec::from_iter(site.findings().iter().map(name));
    names.sort();
    assert_eq!(names, ["cpu parse ", "mutex_duration take ", "wall flush disk", "wall fn0 network"]);
}

#[test]
fn a_rename_amid_a_rollout_is_no_finding() {
    let database = Database::for_store();
    let site = Site::open(&database);
    site.write_hours("shop", -60..0, |hour, times| {
        let host = |number: i64| {
            let (version, stack) =
                if number == 0 && hour >= -20 { ("2", "main;parse_v2") } else { ("1", "main;parse") };
            let name = format!("web-{number}");
            let labels = [("version", version), ("host", &*name)];
            profile(&ProfileType::cpu(), times.clone(), &labels, 1.0, &[(stack, 0.2)])
        };
        (0..6).map(host).collect()
    });
    site.watch_after(30);
    assert!(site.findings().is_empty(), "{:#?}", site.findings());
}

#[test]
fn damage_in_one_type_hides_no_finding_of_another() {
    let database = Database::for_store();
    let site = Site::open(&database);
    let mutex = ProfileType::new("mutex_duration", Unit::Nanoseconds);
    site.write_hours("shop", -60..0, |_, times| vec![profile(&mutex, times, &[], 1.0, &[])]);
    site.watch_after(30);
    database.sql("UPDATE blocks SET stacks = set_byte(stacks, 2, get_byte(stacks, 2) # 1)");

    site.write_cpu("shop", -60..0, -20..0);
    assert!(matches!(site.try_watching_after(30), Err(StoreError::Damaged(_))));
    assert_eq!(site.only_finding().report.function, "parse");
}

#[test]
fn a_dismissed_jump_does_not_excuse_the_next_one() {
    let database = Database::for_store();
    let site = Site::open(&database);
    site.write_cpu("shop", -60..0, -20..0);
    site.watch_after(30);
    let first = site.only_finding().id;
    let findings = Findings::new(site.node.store.clone());
    RUNTIME.block_on(findings.dismiss(&Services::default(), &[first], true)).unwrap();

    site.write_cpu("shop", 0..150, 0..150);
    site.watch_after(150 * HOUR);
    assert_eq!(site.only_finding().state, FindingState::Dismissed);

    site.write_hours("shop", 150..162, |_, times| {
        vec![profile(&ProfileType::cpu(), times, &[("version", "3")], 1.0, &[("main;serve;parse", 0.26)])]
    });
    site.watch_after(12 * HOUR);
    let open = Vec::from_iter(site.findings().into_iter().filter(|it| it.state == FindingState::Open));
    let [second] = open.try_into().unwrap();
    assert_eq!((&*second.report.function, second.began), ("parse", site.start + 150 * HOUR));
    assert_near(second.report.rise, 0.06);
}
