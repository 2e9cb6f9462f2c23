//! Comparisons whose trees are only samples. Each must hold for every one of several samples.

use std::sync::LazyLock;

use flamekeep_profile::compare::{
    FunctionChange, FunctionVerdict, Options, Presence, Report, Scope, Side, Verdict, compare,
};
use flamekeep_profile::{CallTree, FrameId};

use super::diverse::{COPY, FRESH, HASH, OTHER_HASH, function, run};
use super::{blamed, row};

static BASE: LazyLock<Vec<Side>> = LazyLock::new(|| run(0, |_| 1));

fn reports(base: &[Side], target: &[Side]) -> Vec<Report> {
    let options = Options { limit: 1000, ..Options::default() };
    base.iter().zip(target).map(|(base, target)| compare(base, target, &options).report).collect()
}

fn doubling(functions: &[FrameId], stack: &[FrameId]) -> u8 {
    1 + u8::from(functions.iter().any(|function| stack.contains(function)))
}

fn renaming(old: FrameId, stack: &mut [FrameId]) {
    stack.iter_mut().filter(|frame| **frame == old).for_each(|frame| *frame = FRESH);
}

/// The own or total samples of all frames of the row's name.
fn exact_samples(side: &Side, row: &FunctionChange) -> u64 {
    let costs = side.sampled.iter().flat_map(|sampled| &sampled.functions);
    let costs = costs.filter(|cost| *side.stacks.frame(cost.frame).name == row.name);
    costs.map(|cost| if row.scope == Scope::Own { cost.own } else { cost.total }.samples as u64).sum()
}

fn assert_exact(report: &Report, sides: [&Side; 2]) {
    assert!(report.functions.len() > 100, "{report:?}");
    for row in &report.functions {
        let exact = sides.map(|side| exact_samples(side, row));
        assert_eq!([row.base_samples, row.target_samples], exact.map(Some), "{row:?}");
        assert_eq!([row.base, row.target], exact.map(|samples| samples as f64 * 1e7), "{row:?}");
    }
}

#[test]
fn equal_sides_raise_no_alarm() {
    for seed in [1, 2] {
        let target = run(seed, |_| 1);
        for report in reports(&BASE, &target) {
            assert_eq!((report.verdict, blamed(&report)), (Verdict::Unchanged, vec![]));
            assert_exact(&report, [&BASE[0], &target[0]]);
        }
    }
}

#[test]
fn slowed_leaves_are_blamed_without_their_many_callers() {
    let target = run(3, |stack| doubling(&[HASH, COPY], stack));
    for report in reports(&BASE, &target) {
        assert_eq!((report.verdict, blamed(&report)), (Verdict::Regressed, vec!["hash", "copy"]));
        assert_exact(&report, [&BASE[0], &target[0]]);
    }
}

#[test]
fn a_function_that_is_called_twice_as_often_is_blamed_without_its_callees() {
    let target = run(4, |stack| doubling(&[function(3, 5)], stack));
    for (reports, verdict) in
        [(reports(&BASE, &target), Verdict::Regressed), (reports(&target, &BASE), Verdict::Improved)]
    {
        for report in reports {
            assert_eq!((report.verdict, blamed(&report)), (verdict, vec!["fn3_5"]));
            assert_eq!(report.functions[0].scope, Scope::Total);
        }
    }
    assert_exact(&reports(&BASE[..1], &target)[0], [&BASE[0], &target[0]]);
}

#[test]
fn a_second_change_is_found_in_the_stacks_that_are_left() {
    let target = run(5, |stack| doubling(&[HASH, function(3, 5)], stack));
    for report in reports(&BASE, &target) {
        assert_eq!(blamed(&report), ["hash", "fn3_5"]);
    }
}

#[test]
fn a_rename_is_a_move() {
    for (old, name) in [(COPY, "copy"), (function(8, 2), "fn8_2"), (function(15, 2), "fn15_2")] {
        let target = run(6, |stack| {
            renaming(old, stack);
            1
        });
        for report in reports(&BASE, &target) {
            assert_eq!((report.verdict, blamed(&report)), (Verdict::Unchanged, vec![]), "{name}");
            let old = row(&report, name);
            assert_eq!((old.verdict, old.counterpart.as_deref()), (FunctionVerdict::Moved, Some("fresh")));
            assert_eq!(old.base_samples, Some(exact_samples(&BASE[0], old)));
        }
    }
}

#[test]
fn a_replacement_is_charged_only_the_difference() {
    let target = run(7, |stack| {
        renaming(COPY, stack);
        doubling(&[FRESH], stack)
    });
    for report in reports(&BASE, &target) {
        assert_eq!(blamed(&report), ["fresh"]);
        assert_eq!(report.functions[0].counterpart.as_deref(), Some("copy"));
        assert!((report.functions[0].change_percent.unwrap().value - 100.0).abs() < 15.0);
    }
}

#[test]
fn inlining_into_many_callers_is_a_move() {
    // `fresh` is a leaf of 1% with twenty callers.
    let is_fresh = |stack: &[FrameId]| stack.len() == 13 && stack.ends_with(&[HASH]);
    let base = run(8, |stack| {
        if is_fresh(stack) {
            renaming(HASH, stack);
        }
        1
    });
    let target = run(12, |stack| {
        if is_fresh(stack) {
            stack.pop();
        }
        stack.retain(|&frame| frame != function(8, 2));
        1
    });
    for report in reports(&base, &target).into_iter().chain(reports(&target, &base)) {
        assert_eq!(blamed(&report), [""; 0]);
        assert_eq!(["fresh", "fn8_2"].map(|name| row(&report, name).verdict), [FunctionVerdict::Moved; 2]);
    }
}

#[test]
fn new_work_is_no_move() {
    for (new, name) in [(COPY, "copy"), (function(8, 2), "fn8_2")] {
        let without = run(9, |stack| u8::from(!stack.contains(&new)));
        for report in reports(&without, &BASE) {
            assert_eq!((report.verdict, blamed(&report)), (Verdict::Regressed, vec![name]));
            assert_eq!(report.functions[0].presence, Presence::New);
        }
    }
}

#[test]
fn frames_of_one_name_count_once_where_they_call_each_other() {
    let target = run(10, |stack| {
        if stack.ends_with(&[HASH]) {
            // A third of the calls each: as before, to the other module, and through one to the other.
            match stack.len() % 3 {
                0 => {}
                1 => *stack.last_mut().unwrap() = OTHER_HASH,
                _ => stack.push(OTHER_HASH),
            }
        }
        1
    });
    for report in reports(&BASE, &target) {
        assert_eq!((report.verdict, blamed(&report)), (Verdict::Unchanged, vec![]));
        assert_exact(&report, [&BASE[0], &target[0]]);
    }
}

#[test]
fn a_function_that_the_samples_lack_is_judged_by_its_exact_figures() {
    let without_copy = |side: &Side| {
        let mut stacks = CallTree::default();
        for frame in side.stacks.frames() {
            stacks.intern(frame.clone());
        }
        for (leaf, amount) in side.stacks.stacks() {
            let mut stack: Vec<FrameId> =
                side.stacks.ancestry(leaf).map(|node| side.stacks.frame_id(node)).collect();
            stack.retain(|&frame| frame != COPY);
            stacks.add_stack(stack.into_iter().rev(), amount);
        }
        Side { stacks, ..side.clone() }
    };
    let [base, target] = [&BASE[0], &run(11, |stack| doubling(&[COPY], stack))[0]].map(without_copy);
    let report = compare(&base, &target, &Options { limit: 1000, ..Options::default() }).report;
    assert_eq!((report.verdict, blamed(&report)), (Verdict::Regressed, vec!["copy"]));
    assert_eq!((report.functions[0].presence, report.functions[0].path.len()), (Presence::Both, 0));
    assert_exact(&report, [&base, &target]);
}
