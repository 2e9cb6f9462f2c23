//! The time over which two versions are compared.

use flamekeep_profile::VERSION_LABEL;
use flamekeep_profile::compare::Load;

use super::versions::{RUNNING_SECONDS, Version};
use super::warm_up::LONGEST_WARM_UP;
use crate::clock::{DAY, HOUR, TimeRange, ceil_to, floor_to, seconds_in};
use crate::query::{Engine, Selection, round_step};
use crate::store::{Result, Selected};

/// Instances that start later than this after the first are not waited for to warm up.
const LONGEST_ROLLOUT: i64 = HOUR;

/// Two versions, each over the time in which it is to be compared. The base comes first.
pub struct Pairing {
    pub sides: [Selection; 2],
    /// How much of each one's start is left out.
    pub warm_up_seconds: [i64; 2],
}

/// What the older version did during the life of the newer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Company {
    /// It ran all along, as beside a canary.
    Always,
    /// The two took turns, or it ended late in the other's life.
    Partly,
    /// It ran at most while the newer was rolled out or back.
    AtTheEnds,
}

impl Engine {
    /// The time in which both ran, if the newer has never run alone; else the life of each. `all` selects the
    /// service, and `is_capped` keeps each side to its last day.
    pub async fn pairing(
        &self,
        all: &Selection,
        versions: [&Version; 2],
        is_capped: bool,
        load: Load,
    ) -> Result<Pairing> {
        let selected = self.select(&all.with_versions()).await?;
        let (mut ranges, mut warm_up_seconds) = (versions.map(|version| version.seen), [0; 2]);
        // A run counts only whole.
        if load != Load::Runs {
            let (older, newer) =
                if versions[0].first_seen <= versions[1].first_seen { (0, 1) } else { (1, 0) };
            let company = self.company(&selected, versions[older], versions[newer]).await?;
            let (old, new) = (ranges[older], ranges[newer]);
            match company {
                Company::Always => ranges = [old.within(new); 2],
                Company::Partly => ranges[older].to = old.to.min(new.to + RUNNING_SECONDS),
                // The newer was rolled back.
                Company::AtTheEnds if old.from < new.from && new.to < old.to => ranges[older].to = new.from,
                Company::AtTheEnds => {}
            }
            for range in ranges.iter_mut().filter(|_| is_capped) {
                range.from = range.from.max(ceil_to(range.to - DAY, HOUR));
            }
            // Request counts are of a whole range, and a heap that keeps growing is a leak.
            let may_cut = !matches!(load, Load::Requests { .. })
                && !selected.profile_type(&all.type_name).is_snapshot();
            for side in [older, newer] {
                if may_cut && ranges[side].from <= versions[side].first_seen {
                    let is_replacing = side == newer && company != Company::Always;
                    let rollout =
                        if is_replacing { (old.to - new.from).clamp(0, LONGEST_ROLLOUT) } else { 0 };
                    warm_up_seconds[side] = self
                        .warm_up(&selected, versions[side], ranges[side], rollout + LONGEST_WARM_UP)
                        .await?;
                }
            }
            if company == Company::Always {
                let longer = warm_up_seconds[0].max(warm_up_seconds[1]);
                ranges.iter_mut().for_each(|range| range.from += longer);
            } else {
                ranges.iter_mut().zip(warm_up_seconds).for_each(|(range, seconds)| range.from += seconds);
            }
        }
        let sides = [0, 1].map(|side| {
            let resolution = selected.coverage(ranges[side], false).resolution_seconds;
            Selection {
                matchers: all.matchers.clone().and_equal(VERSION_LABEL, &versions[side].name),
                range: TimeRange {
                    from: floor_to(ranges[side].from, resolution).max(all.range.from),
                    to: ranges[side].to.min(all.range.to),
                },
                ..all.clone()
            }
        });
        Ok(Pairing { sides, warm_up_seconds })
    }

    async fn company(&self, selected: &Selected, older: &Version, newer: &Version) -> Result<Company> {
        let (life, shared) = (newer.seen, older.seen.within(newer.seen));
        if shared.is_empty() {
            return Ok(Company::AtTheEnds);
        }
        // Two lives can overlap although the versions took turns, so each step is looked at.
        let range = TimeRange { from: shared.from - older.totals.window_seconds().ceil() as i64, ..shared };
        let coverage = selected.coverage(range, selected.is_instance_label(VERSION_LABEL));
        let range = TimeRange { from: floor_to(range.from, coverage.resolution_seconds), ..range };
        let steps = self.version_steps(selected, range, round_step(coverage, 100)).await?;
        let [of_older, of_newer] = [older, newer].map(|version| {
            let own = steps.iter().filter(|((name, _), _)| *name == version.name);
            Vec::from_iter(own.filter_map(|(_, totals)| Some(totals.seen?.within(shared))))
        });
        let in_turns =
            seconds_in(of_older.iter().chain(&of_newer).copied()) - seconds_in(of_older.iter().copied());
        let (alone, quarter) = (life.seconds() - shared.seconds() + in_turns, life.seconds() / 4);
        let middle = TimeRange { from: life.from + quarter, to: life.to - quarter };
        Ok(if alone <= quarter.min(RUNNING_SECONDS) {
            Company::Always
        } else if of_older.iter().any(|seen| !seen.within(middle).is_empty()) {
            Company::Partly
        } else {
            Company::AtTheEnds
        })
    }
}
