//! Rates, sources and snapshots have their right values on every route and in every tier.

mod fleet;
mod rates;
mod routes;
mod snapshots;
mod sources;

use flamekeep::clock::{Clock, DAY, HOUR, TimeRange, floor_to};
use flamekeep::query::compare::{Fleet, FleetSelection};
use flamekeep::query::{Extent, Selection, Summary, Timeline, TimelineOptions, View};
use flamekeep::store::{Entry, StoreOptions};
use flamekeep_profile::{ProfileType, Unit, UnixMillis, Window};

use crate::support::database::{Database, RUNTIME};
use crate::support::store::{Node, entry, stacks};

const SECOND: u128 = 1_000_000_000;

type Labels<'a> = &'a [(&'a str, &'a str)];

/// A store whose clock stands six hours after `start`, a midnight.
struct Scene {
    node: Node,
    start: i64,
    type_name: &'static str,
    database: Database,
}

impl Scene {
    fn new(type_name: &'static str) -> Self {
        Self::on(Database::for_store(), type_name)
    }

    fn on(database: Database, type_name: &'static str) -> Self {
        let clock = Clock::default();
        let start = floor_to(clock.now(), DAY) + DAY;
        clock.advance(start + 6 * HOUR - clock.now());
        Self { node: Node::open(&database, &clock, StoreOptions::default()), start, type_name, database }
    }

    /// Times are seconds after `start`.
    fn profile(&self, from: i64, seconds: i64, labels: Labels, function: &str, weight: u128) -> Entry {
        let mut profile = entry(0, labels, &stacks(&[(function, weight)]));
        let [start, end] = [from, from + seconds].map(|time| UnixMillis::from_seconds(self.start + time));
        profile.window = Window { start, end };
        if self.type_name != "cpu" {
            profile.profile_type = ProfileType::new(self.type_name, Unit::Bytes);
            profile.quality.snapshots = 1;
        }
        profile
    }

    /// One busy core in `function`, in windows of `seconds` that start within `during`.
    fn one_core(
        &self,
        service: &str,
        during: std::ops::Range<i64>,
        seconds: i64,
        labels: Labels,
        function: &str,
    ) {
        let window = |from| self.profile(from, seconds, labels, function, seconds as u128 * SECOND);
        self.node.write(service, during.step_by(seconds as usize).map(window).collect());
    }

    fn range(&self, from: i64, to: i64) -> TimeRange {
        TimeRange { from: self.start + from, to: self.start + to }
    }

    fn selection(&self, service: &str, matchers: &str, (from, to): (i64, i64)) -> Selection {
        Selection {
            service: service.into(),
            type_name: self.type_name.into(),
            matchers: matchers.parse().unwrap(),
            range: self.range(from, to),
            spans: None,
        }
    }

    /// With the weight of each function, by name.
    fn graph(&self, service: &str, matchers: &str, range: (i64, i64)) -> (Summary, Vec<(String, u128)>) {
        let selection = self.selection(service, matchers, range);
        let answer =
            RUNTIME.block_on(self.node.engine.stacks(&selection, &View::default(), Extent::Whole)).unwrap();
        let name = |leaf| answer.tree.frame_at(leaf).name.to_string();
        let mut weights = Vec::from_iter(answer.tree.stacks().map(|(leaf, it)| (name(leaf), it.weight)));
        weights.sort();
        (answer.summary, weights)
    }

    fn rate(&self, service: &str, matchers: &str, range: (i64, i64)) -> f64 {
        self.graph(service, matchers, range).0.rate.unwrap().value
    }

    fn timeline(&self, service: &str, range: (i64, i64), step: i64, by: Option<&str>) -> Timeline {
        let options = TimelineOptions {
            step_seconds: Some(step),
            by: by.map(str::to_owned),
            limit: 10,
            ..TimelineOptions::default()
        };
        RUNTIME.block_on(self.node.engine.timeline(&self.selection(service, "", range), &options)).unwrap()
    }

    fn fleet_selection(&self, (from, to): (i64, i64)) -> FleetSelection {
        FleetSelection {
            services: Default::default(),
            type_name: self.type_name.into(),
            matchers: Default::default(),
            range: self.range(from, to),
        }
    }

    fn fleet(&self, range: (i64, i64)) -> Fleet {
        RUNTIME.block_on(self.node.engine.fleet(&self.fleet_selection(range), false)).unwrap()
    }

    /// Checks the data in the inbox, then rolled up, then when only the tiers of 5 minutes and of an hour are left.
    fn in_tiers_to_hours(&self, check: impl Fn(&str)) {
        check("the inbox");
        for (tier, seconds) in [("10 s", HOUR), ("5 min", 4 * DAY), ("1 h", 20 * DAY)] {
            self.node.pass(seconds);
            check(tier);
        }
    }

    /// A range of whole days is needed for the last.
    fn in_every_tier(&self, check: impl Fn(&str)) {
        self.in_tiers_to_hours(&check);
        self.node.pass(110 * DAY);
        check("1 day");
    }
}

#[track_caller]
fn assert_close(value: f64, expected: f64, what: &str) {
    assert!((value - expected).abs() <= 0.002 * expected + 1e-9, "{what}: {value} is not {expected}");
}

fn named(weights: &[(&str, u128)]) -> Vec<(String, u128)> {
    weights.iter().map(|&(name, weight)| (name.to_owned(), weight)).collect()
}
