//! How often the verdicts and intervals are right. `--nocapture` prints the rates.

use flamekeep_profile::compare::{Options, Verdict};

use super::rollout::{DESIGNS, Design, Rollout};
use super::{blamed, report, report_with};

const TRAFFIC: [f64; 4] = [1.0, 1.3, 0.8, 1.1];

#[derive(Debug, Default)]
struct Tally {
    rollouts: usize,
    false_alarms: usize,
    unchanged: usize,
    intervals: usize,
    /// Intervals that hold the truth: in percent, in cores, and of the whole service.
    covered: [usize; 3],
}

impl Tally {
    fn of_no_change(name: &str, rollouts: impl Iterator<Item = Rollout>) -> Self {
        let mut tally = Self::default();
        for (seed, rollout) in rollouts.enumerate() {
            let rollout = Rollout { traffic: TRAFFIC[seed % TRAFFIC.len()], ..rollout };
            let report = report_with(&rollout, seed as u64, &Options { limit: 1000, ..Options::default() });
            tally.rollouts += 1;
            tally.false_alarms +=
                usize::from(matches!(report.verdict, Verdict::Regressed | Verdict::Improved));
            tally.unchanged += usize::from(report.verdict == Verdict::Unchanged);
            tally.covered[2] += usize::from(report.change_percent.unwrap().contains(0.0));
            for function in &report.functions {
                tally.intervals += 1;
                tally.covered[0] +=
                    usize::from(function.change_percent.is_none_or(|change| change.contains(0.0)));
                tally.covered[1] += usize::from(function.change.contains(0.0));
            }
        }
        println!("{name}: {tally:?}, coverage {:.1}%", 100.0 * tally.coverage());
        tally
    }

    fn coverage(&self) -> f64 {
        self.covered[0] as f64 / self.intervals as f64
    }

    fn assert_few_false_alarms(&self) {
        assert!(self.false_alarms * 20 <= self.rollouts, "{self:?}");
        assert!(self.coverage() > 0.93, "{self:?}");
    }
}

#[test]
fn no_change_is_seldom_called_one_and_intervals_cover() {
    for design in DESIGNS {
        let tally =
            Tally::of_no_change(&format!("{design:?}"), std::iter::repeat_n(Rollout::typical(design), 200));
        tally.assert_few_false_alarms();
        assert!(tally.false_alarms * 100 <= tally.rollouts, "{tally:?}");
        assert!(tally.coverage() < 0.975, "the intervals are needlessly wide: {tally:?}");
        assert!(tally.covered[1] * 100 > tally.intervals * 93, "{tally:?}");
        assert!(tally.covered[2] * 100 > tally.rollouts * 90, "{tally:?}");
        // Half of the rollouts carry no more traffic than the base.
        assert!(tally.unchanged * 100 > tally.rollouts * 40, "{tally:?}");
    }
}

#[test]
fn harder_fleets_raise_no_more_false_alarms() {
    let small = |design| Rollout { hosts: [4, 4], slices: 12, ..Rollout::typical(design) };
    let cases: [(&str, &dyn Fn(Design) -> Rollout); 7] = [
        ("unlike hosts", &|design| Rollout { host_spread: 0.2, ..small(design) }),
        ("slow drift", &|design| Rollout { drift: 0.1, memory: 0.95, ..small(design) }),
        ("one canary", &|design| Rollout { hosts: [30, 1], ..small(design) }),
        ("one host", &|design| Rollout { hosts: [1, 1], ..small(design) }),
        ("one unlike host", &|design| Rollout { hosts: [1, 1], host_spread: 0.15, ..small(design) }),
        ("nearly idle", &|design| Rollout { cores: 0.01, ..small(design) }),
        ("two slices", &|design| Rollout { slices: 2, ..small(design) }),
    ];
    for (name, case) in cases {
        Tally::of_no_change(name, DESIGNS.into_iter().cycle().take(120).map(case)).assert_few_false_alarms();
    }
}

#[test]
fn half_a_point_is_found_on_ten_hosts_in_twenty_minutes() {
    let (mut found, mut covered) = (0, 0);
    for (seed, design) in DESIGNS.into_iter().cycle().take(90).enumerate() {
        let rollout = Rollout { traffic: TRAFFIC[seed % TRAFFIC.len()], ..Rollout::typical(design) };
        let report = report(&rollout.changing("fn10", 1.25), 1000 + seed as u64);
        found +=
            usize::from(report.verdict == Verdict::Regressed && blamed(&report).first() == Some(&"fn10"));
        let function = report.functions.iter().find(|function| function.name == "fn10").unwrap();
        covered += usize::from(function.change_percent.unwrap().contains(25.0));
    }
    println!("half a point: found {found} of 90, covered {covered}");
    assert!(found >= 81 && covered >= 80, "found {found}, covered {covered}");
}

/// Two processes on one host at a fifth of a core, in slices of ten seconds.
fn side_by_side(slices: usize) -> Rollout {
    let shares = [0.25, 0.2, 0.15, 0.12, 0.1, 0.08, 0.06, 0.04];
    let stacks = shares.iter().enumerate().map(|(index, &share)| (format!("main;fn{index}"), [share; 2]));
    let typical = Rollout::typical(Design::Canary);
    Rollout { hosts: [1, 1], slices, slice_seconds: 10.0, cores: 0.2, stacks: stacks.collect(), ..typical }
}

#[test]
fn one_host_shows_a_large_regression_within_seconds() {
    for slices in [2, 3, 12] {
        let rollout = side_by_side(slices).changing("fn5", 8.0);
        let reports = (0..200).map(|seed| report(&rollout, seed));
        let found = reports
            .filter(|report| report.verdict == Verdict::Regressed && blamed(report)[0] == "fn5")
            .count();
        println!("one host, {slices} slices: found {found} of 200");
        assert!(found >= 194, "{found} of 200 with {slices} slices");
        Tally::of_no_change("one host", std::iter::repeat_n(side_by_side(slices), 200))
            .assert_few_false_alarms();
    }
}

#[test]
fn the_change_that_is_said_to_be_detectable_is_detected() {
    let rollout = Rollout { hosts: [4, 4], slices: 12, ..Rollout::typical(Design::Canary) };
    let mut claims: Vec<f64> =
        (0..9).map(|seed| report(&rollout, seed).detectable_percent.unwrap()).collect();
    claims.sort_by(f64::total_cmp);
    // The heaviest function is the noisiest.
    let factor = 1.0 + claims[4] / 100.0 / rollout.stacks[0].1[0];
    let rollout = rollout.changing("fn1", factor);
    let found = (0..60).filter(|&seed| report(&rollout, seed).verdict == Verdict::Regressed).count();
    println!("detectable: {:.1}%, found {found} of 60", claims[4]);
    assert!(found >= 48, "{found} of 60 at {:.1}%", claims[4]);
}
