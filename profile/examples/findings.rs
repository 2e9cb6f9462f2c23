//! Prints how small a rise is found, how soon, and how often a finding is false, in simulated services of 5,000 functions.
//!
//!     cargo run --release -p flamekeep-profile --example findings [TRIALS [SERVICE_WEEKS]]

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/findings/simulation.rs"]
mod simulation;

use flamekeep_profile::findings::Scale;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use simulation::{DAY, HOUR, Moment, Service, Watcher};

const FUNCTIONS: usize = 5000;

fn main() {
    let number =
        |place: usize, default: u64| std::env::args().nth(place).map_or(default, |it| it.parse().unwrap());
    let (trials, weeks) = (number(1, 100), number(2, 300));
    for percent in [0.005, 0.01] {
        let found = (0..trials).filter(|&seed| is_found_in_a_day(percent / 100.0, seed)).count();
        println!("A rise of {percent}% on 100 hosts: found within a day in {found} of {trials}");
    }
    for (among, name) in [(FUNCTIONS, "any function"), (10, "one of the ten heaviest")] {
        let mut minutes = Vec::from_iter((0..trials).filter_map(|seed| minutes_to_find(among, seed)));
        minutes.sort_unstable();
        let in_time = minutes.iter().filter(|&&minutes| minutes <= 30).count();
        let median = minutes.get(trials as usize / 2).map_or("none".to_owned(), i64::to_string);
        println!(
            "A rise of 2% in {name} on 10 hosts: found within 30 minutes in {in_time} of {trials}, median {median}"
        );
    }
    let watchers = Vec::from_iter((0..weeks).map(quiet_week));
    let false_ones: usize = watchers.iter().map(|watcher| watcher.found.len()).sum();
    let [looks, deep] =
        [0, 1].map(|kind| watchers.iter().map(|it| it.looks[kind] as u64).sum::<u64>() / weeks.max(1));
    println!("False findings in {weeks} service-weeks: {false_ones}");
    println!("Looks in such a week: {looks}, of which {deep} read older steps");
}

/// A function among the heaviest, and a time on the fifth day.
fn draw(among: usize, step_seconds: i64, seed: u64) -> (usize, i64) {
    let mut random = SmallRng::seed_from_u64(!seed);
    (random.random_range(0..among), 4 * DAY + random.random_range(0..DAY / step_seconds) * step_seconds)
}

fn is_found_in_a_day(share: f64, seed: u64) -> bool {
    let (index, at) = draw(FUNCTIONS, HOUR, seed);
    let story = |moment: &mut Moment| moment.cores[index] += if moment.time >= at { share } else { 0.0 };
    let service = Service::new(FUNCTIONS, &[], 100, seed).run(0..at + DAY, HOUR, story);
    let mut watcher = Watcher::default();
    watcher.watch(&service, Scale::HOURS, at - at % (6 * HOUR) + 6 * HOUR..at + DAY + 1);
    watcher.names() == [format!("fn{}", index + 1)]
}

/// From the rise to the look that finds it, which comes up to two minutes after its last step has ended.
fn minutes_to_find(among: usize, seed: u64) -> Option<i64> {
    let (index, at) = draw(among, 60, seed);
    let part = |moment: &Moment| ((moment.time + 300 - at) as f64 / 300.0).clamp(0.0, 1.0);
    let story = |moment: &mut Moment| moment.cores[index] += 0.02 * part(moment);
    let step = at - at % 300;
    let service = Service::new(FUNCTIONS, &[], 10, seed).run(step - DAY - 4 * HOUR..step + HOUR, 300, story);
    let mut watcher = Watcher::default();
    watcher.watch_minutes(&service, step - HOUR..step + HOUR);
    (watcher.names() == [format!("fn{}", index + 1)]).then(|| (watcher.found[0].at - at) / 60 + 2)
}

/// In the third week of a service on 1 to 100 hosts, with a nightly job, a weekly one, a timer, quiet weekends, and
/// new hosts every other day.
fn quiet_week(seed: u64) -> Watcher {
    let story = |moment: &mut Moment| {
        let (day, hour) = (moment.time / DAY, moment.time % DAY / HOUR);
        moment.traffic *= if day % 7 >= 5 { 0.6 } else { 1.0 };
        moment.version = ((moment.time + 13 * HOUR) / (2 * DAY)) as u32;
        let jobs = [0.3 * f64::from(hour == 3), 0.2 * f64::from(day % 7 == 6 && hour >= 12), 0.02];
        for (index, cores) in jobs.into_iter().enumerate() {
            moment.cores[FUNCTIONS + index] = cores / moment.traffic;
        }
    };
    let (extra, hosts) = (["main;nightly", "main;weekly", "main;timer"], [1, 3, 10, 100][seed as usize % 4]);
    let service = Service::new(FUNCTIONS, &extra, hosts, seed).run(3 * DAY..21 * DAY, 300, story);
    let (mut watcher, week) = (Watcher::default(), 14 * DAY..21 * DAY);
    watcher.watch_minutes(&service, week.clone());
    watcher.watch(&service, Scale::HOURS, week.clone());
    watcher.watch(&service, Scale::DAYS, week);
    watcher.found.iter().for_each(|found| eprintln!("seed {seed}, at {}: {:?}", found.at, found.cause));
    watcher
}
