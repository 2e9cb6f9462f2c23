//! Stories of a simulated service, and what must be found in each.

mod simulation;

use flamekeep_profile::findings::{Scale, Shape};
use simulation::{DAY, HOUR, Moment, Service, Watcher};

/// `fn10` has 2% of the service.
const FUNCTIONS: usize = 80;
const FN10: usize = 9;
const AT: i64 = 9 * DAY + 5 * HOUR;

type Story<'a> = dyn Fn(&mut Moment) + 'a;

/// Twelve days by the hour, of which the last four are watched.
fn watch_hours(extra: &[&str], seed: u64, story: impl Fn(&mut Moment)) -> (Service, Watcher) {
    let service = Service::new(FUNCTIONS, extra, 4, seed).run(0..12 * DAY, HOUR, story);
    let mut watcher = Watcher::default();
    watcher.watch(&service, Scale::HOURS, 8 * DAY..12 * DAY + 1);
    (service, watcher)
}

fn from_then_on(change: impl Fn(&mut Moment)) -> impl Fn(&mut Moment) {
    move |moment| {
        if moment.time >= AT {
            change(moment);
        }
    }
}

#[test]
fn a_jump_is_found_once_with_its_time_size_path_and_version() {
    for seed in 0..4 {
        let story =
            from_then_on(|moment| (moment.cores[FN10], moment.version) = (1.5 * moment.cores[FN10], 2));
        let (service, watcher) = watch_hours(&[], seed, story);
        assert_eq!(watcher.names(), ["fn10"], "seed {seed}");
        let (found, rise) = (&watcher.found[0], &watcher.found[0].cause.rise);
        assert_eq!((rise.shape, rise.began, found.resolved), (Shape::Jump, AT, None), "seed {seed}");
        assert!((rise.rise / rise.before - 0.5).abs() < 0.2 && (rise.share - 0.01).abs() < 0.004, "{rise:?}");
        assert!(found.at <= AT + 12 * HOUR);
        let path = Vec::from_iter(found.cause.path.iter().map(|&id| &*service.names.frame(id).name));
        assert_eq!(path, ["main", "group3", "part10", "fn10"]);
        assert_eq!(found.cause.label.as_ref().map(|label| &*label.value), Some("2"));
    }
}

#[test]
fn slow_growth_is_found_by_the_hour_and_slower_growth_by_the_day() {
    let grows = |days: f64| {
        move |it: &mut Moment| it.cores[FN10] *= 1.0 + (it.time - AT).max(0) as f64 / (days * DAY as f64)
    };
    assert_eq!(watch_hours(&[], 1, grows(5.0)).1.names(), ["fn10"]);

    let service = Service::new(FUNCTIONS, &[], 4, 2).run(0..60 * DAY, HOUR, grows(100.0));
    let mut watcher = Watcher::default();
    watcher.look(&service, Scale::DAYS, 60 * DAY);
    assert_eq!(watcher.names(), ["fn10"]);
    assert_eq!(watcher.found[0].cause.rise.shape, Shape::Growth);
}

#[test]
fn a_function_that_is_called_more_often_is_blamed_and_not_its_callees() {
    let extra = ["main;render;escape", "main;render;layout", "main;render;fn1", "main;render"];
    let (_, watcher) = watch_hours(&extra, 3, |moment| {
        moment.cores[FUNCTIONS..].fill(if moment.time >= AT { 0.02 } else { 0.01 });
    });
    assert_eq!(watcher.names(), ["render"]);
}

#[test]
fn two_causes_make_two_findings() {
    let story = from_then_on(|moment| [FN10, 30].into_iter().for_each(|index| moment.cores[index] *= 2.0));
    assert_eq!(watch_hours(&[], 4, story).1.names(), ["fn10", "fn31"]);
}

#[test]
fn what_passes_repeats_follows_traffic_or_only_moved_is_no_finding() {
    let extra = ["main;job", "main;group3;part10;fn10_v2", "main;group3;part10", "main;elsewhere;fn10"];
    let [job, renamed, caller, elsewhere] = [0, 1, 2, 3].map(|index| FUNCTIONS + index);
    let moves_to = |index: usize| from_then_on(move |moment| moment.cores.swap(FN10, index));
    let stories: [(&str, &Story<'_>); 10] = [
        ("an incident", &|it| {
            it.cores[FN10] *= if (AT..AT + 3 * HOUR).contains(&it.time) { 4.0 } else { 1.0 }
        }),
        ("a long nightly job", &|it| it.cores[job] = if it.time % DAY < 8 * HOUR { 0.3 } else { 0.0 }),
        ("a weekend job", &|it| {
            it.cores[job] = if (2..4).contains(&(it.time / DAY % 7)) { 0.3 } else { 0.0 }
        }),
        ("twice the traffic", &from_then_on(|it| it.traffic *= 2.0)),
        ("a timer, and half the traffic", &|it| {
            it.traffic *= if it.time >= AT { 0.5 } else { 1.0 };
            it.cores[job] = 0.05 / it.traffic;
        }),
        ("new hosts each day", &|it| it.version = (it.time / DAY) as u32),
        ("a rename", &moves_to(renamed)),
        ("inlining", &moves_to(caller)),
        ("another caller", &moves_to(elsewhere)),
        ("an improvement", &from_then_on(|it| it.cores[0] /= 4.0)),
    ];
    for (seed, (name, story)) in (0..).zip(stories) {
        let (_, watcher) = watch_hours(&extra, seed, story);
        assert!(watcher.found.is_empty(), "{name}: {:#?}", watcher.found);
    }
}

#[test]
fn a_finding_resolves_when_the_cost_returns_and_not_when_traffic_falls() {
    let until = AT + DAY + 3 * HOUR;
    let (_, watcher) = watch_hours(&[], 5, |moment| {
        moment.cores[FN10] *= if (AT..until).contains(&moment.time) { 2.0 } else { 1.0 };
        moment.traffic *= if moment.time >= AT + 15 * HOUR { 0.4 } else { 1.0 };
    });
    assert_eq!((watcher.names(), watcher.found[0].resolved), (vec!["fn10"], Some(until)));
}

#[test]
fn a_large_rise_is_found_within_half_an_hour_unless_it_came_yesterday_too() {
    let extra = ["main;job"];
    let service = Service::new(FUNCTIONS, &extra, 10, 6).run(AT - 2 * DAY..AT + 2 * HOUR, 300, |moment| {
        moment.cores[FN10] *= if moment.time >= AT { 2.0 } else { 1.0 };
        let is_running = (moment.time - AT + HOUR).rem_euclid(DAY) < 2400;
        moment.cores[FUNCTIONS] = if is_running { 0.3 } else { 0.0 };
    });
    let mut watcher = Watcher::default();
    watcher.watch_minutes(&service, AT - 3 * HOUR..AT + 2 * HOUR);
    assert_eq!(watcher.names(), ["fn10"]);
    assert_eq!((watcher.found[0].cause.rise.began, watcher.found[0].at), (AT, AT + 1200));
}
