//! Memory and waiting, whose profiles have no sample counts and do not vary as CPU time does.

use flamekeep_profile::compare::{FunctionVerdict, Options, Replicate, Report, Side, Verdict, compare};
use flamekeep_profile::{Amount, Frame, FrameId, ProfileType, Unit};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::rollout::{charge, normal, poisson};
use super::{assert_consistent, blamed};

const SLICES: u64 = 12;
const MIB: f64 = 1024.0 * 1024.0;

type Stacks = Vec<(String, f64)>;

/// One host runs the base and then the target. `stacks` gets the side and the slice.
fn judge(type_name: &str, mut stacks: impl FnMut(usize, u64) -> Stacks) -> Report {
    let [base, target] = [0, 1].map(|index| {
        let mut side = Side {
            exposure: SLICES as f64,
            cost_per_weight: 1.0 / SLICES as f64,
            instances: vec![Replicate::default()],
            instance_count: 1,
            ..Side::default()
        };
        for number in 0..SLICES {
            let mut slice =
                Replicate { key: index as u64 * SLICES + number, exposure: 1.0, ..Replicate::default() };
            for (stack, weight) in stacks(index, number) {
                let frames: Vec<FrameId> =
                    stack.split(';').map(|name| side.stacks.intern(Frame::named(name))).collect();
                charge(&mut slice, &frames, Amount::new(0, weight as u128));
                side.stacks.add_stack(frames, Amount::new(0, weight as u128));
            }
            side.slices.push(slice);
        }
        side
    });
    let unit = if type_name.ends_with("_space") { Unit::Bytes } else { Unit::Nanoseconds };
    let options = Options { profile_type: ProfileType::new(type_name, unit), ..Options::default() };
    let report = compare(&base, &target, &options).report;
    assert_consistent(&report, &options);
    report
}

fn steady(count: usize, weight: f64, random: &mut SmallRng) -> Stacks {
    (0..count).map(|rank| (format!("main;steady{rank}"), weight * random.random_range(0.9..1.1))).collect()
}

fn with(mut stacks: Stacks, stack: &str, weight: f64) -> Stacks {
    stacks.push((stack.to_owned(), weight));
    stacks
}

fn is_alarm(report: &Report) -> bool {
    matches!(report.verdict, Verdict::Regressed | Verdict::Improved)
}

#[test]
fn one_function_that_grows_many_times_over_is_blamed() {
    let leak: fn(u64) -> f64 = |slice| 2e6 * (slice + 1) as f64;
    for (type_name, usual, grown) in [
        ("inuse_space", 1e6, leak),
        ("alloc_space", 1e6, |_| 3e7),
        ("alloc_space", 1e3, |_| 3e4),
        ("mutex_duration", 2e6, |_| 29e9),
        ("mutex_duration", 2e6, |slice| 1e8 * 2f64.powi(slice as i32 / 2)),
    ] {
        // Alone, allocations cannot be told from traffic.
        let others: &[usize] = if type_name == "alloc_space" { &[4] } else { &[0, 4] };
        for (seed, &others) in (0..40).zip(others.iter().cycle()) {
            let mut random = SmallRng::seed_from_u64(seed);
            let report = judge(type_name, |side, slice| {
                with(steady(others, usual, &mut random), "main;culprit", [usual, grown(slice)][side])
            });
            assert_eq!(
                (report.verdict, blamed(&report)),
                (Verdict::Regressed, vec!["culprit"]),
                "{report:#?}"
            );
            assert!(report.blamed_percent > 200.0, "{}", report.sentence);
        }
    }
}

#[test]
fn a_leak_or_a_wait_that_is_fixed_is_an_improvement() {
    let usual = 1e6;
    for type_name in ["inuse_space", "mutex_duration"] {
        for seed in 0..20 {
            let mut random = SmallRng::seed_from_u64(seed);
            let report = judge(type_name, |side, slice| {
                with(steady(4, usual, &mut random), "main;culprit", [4e6 * (slice + 3) as f64, usual][side])
            });
            assert_eq!(
                (report.verdict, blamed(&report)),
                (Verdict::Improved, vec!["culprit"]),
                "{report:#?}"
            );
        }
    }
}

#[test]
fn a_heap_that_has_shrunk_has_not_regressed_although_one_function_grew() {
    for seed in 0..20 {
        let mut random = SmallRng::seed_from_u64(seed);
        let report = judge("inuse_space", |side, _| {
            with(
                steady(20, [400.0, 200.0][side] * MIB, &mut random),
                "main;cache",
                [400.0, 900.0][side] * MIB,
            )
        });
        assert_ne!(report.verdict, Verdict::Regressed, "{report:#?}");
    }
}

#[test]
fn heaps_that_differ_only_in_which_objects_were_sampled_raise_few_alarms() {
    let alarms = (0..300).filter(|&seed| {
        let mut random = SmallRng::seed_from_u64(seed);
        // A sample stays for the life of its process, so no slice shows this noise.
        let heaps = [(); 2].map(|()| {
            let held = |rank: u32| poisson(40.0 / f64::from(rank), &mut random) as f64 * MIB / 2.0;
            Stacks::from_iter((1..=20).map(|rank| format!("main;fn{rank}")).zip((1..=20).map(held)))
        });
        is_alarm(&judge("inuse_space", |side, _| heaps[side].clone()))
    });
    let alarms = alarms.count();
    println!("heaps: {alarms} false verdicts in 300");
    assert!(alarms <= 3, "{alarms} of 300");
}

#[test]
fn rare_long_waits_raise_few_alarms() {
    let alarms = (0..300).filter(|&seed| {
        let mut random = SmallRng::seed_from_u64(seed);
        is_alarm(&judge("mutex_duration", |_, _| {
            let mut waited = |rank: u32| -> f64 {
                let waits = poisson(3.0 / f64::from(rank), &mut random);
                (0..waits).map(|_| 1e6 * (1.5 * normal(&mut random)).exp()).sum()
            };
            (1..=10).map(|rank| (format!("main;fn{rank}"), waited(rank))).collect()
        }))
    });
    let alarms = alarms.count();
    println!("waits: {alarms} false verdicts in 300");
    assert!(alarms <= 3, "{alarms} of 300");
}

#[test]
fn a_wait_is_blamed_on_the_caller_of_the_primitive() {
    let mut random = SmallRng::seed_from_u64(1);
    let report = judge("block_duration", |side, _| {
        with(steady(4, 1e6, &mut random), "main;flush;sync.(*Mutex).Lock;runtime.gopark", [1e7, 1e8][side])
    });
    assert_eq!(blamed(&report), ["flush"]);
}

#[test]
fn a_longer_wait_is_found_although_threads_live_as_long_as_before() {
    let mut random = SmallRng::seed_from_u64(2);
    // Busy threads: the wait takes its time from everything else, its own caller most of all.
    let report = judge("wall", |side, _| {
        let (wait, rest) = [(2e10, 1.0), (6e10, 0.5)][side];
        let stacks = with(steady(4, 5e9 * rest, &mut random), "main;serve", 6e10 * rest);
        with(with(stacks, "main;serve;query", wait), "main;rare", 1e8)
    });
    assert_eq!((report.verdict, blamed(&report)), (Verdict::Regressed, vec!["query"]), "{}", report.sentence);

    // Where nothing says which threads are idle, the exchange is still neither a move nor no change.
    let report = judge("wall", |side, _| {
        let stacks = with(steady(4, 5e9, &mut random), "main;serve", [6e10, 2e10][side]);
        with(with(stacks, "main;serve;query", [2e10, 6e10][side]), "main;rare", 1e8)
    });
    let query = super::row(&report, "query");
    assert_eq!((report.verdict, query.verdict), (Verdict::Inconclusive, FunctionVerdict::Regressed));
    assert!(report.sentence.contains("query takes"), "{}", report.sentence);
}

#[test]
fn a_wait_that_grew_a_hundredfold_is_blamed_although_the_other_functions_scatter() {
    let found = (0..100).filter(|&seed| {
        let mut random = SmallRng::seed_from_u64(seed);
        let shifts = Vec::from_iter((0..12).map(|_| (0.4 * normal(&mut random)).exp()));
        let report = judge("wall", |side, _| {
            let mut stacks = steady(shifts.len(), 1e8, &mut random);
            stacks.iter_mut().zip(&shifts).for_each(|(stack, shift)| stack.1 *= [1.0, *shift][side]);
            with(with(stacks, "main;rare", 1e5), "main;reserve", [1e8, 1e10][side])
        });
        (report.verdict, blamed(&report)) == (Verdict::Regressed, vec!["reserve"])
    });
    let found = found.count();
    println!("a hundredfold wait amid scatter: {found} of 100");
    assert!(found >= 88, "{found} of 100");
}
