//! What a comparison says about one known change.

use flamekeep_profile::compare::{
    CommonCause, FunctionVerdict, Load, Options, Presence, Scope, Side, Verdict, compare,
};

use super::rollout::{Design, Rollout, amount, charge};
use super::{blamed, report, report_with, row};

/// The typical service and some more stacks, each with its share on the base and on the target.
fn with_stacks(stacks: &[(&str, f64, f64)]) -> Rollout {
    let mut rollout = Rollout::typical(Design::Canary);
    rollout.stacks.extend(stacks.iter().map(|&(stack, base, target)| (stack.to_owned(), [base, target])));
    rollout
}

#[test]
fn a_large_change_blames_neither_callers_nor_bystanders() {
    for (factor, verdict) in [(3.0, Verdict::Regressed), (0.3, Verdict::Improved)] {
        for traffic in [0.8, 1.3] {
            let report = report(&Rollout { traffic, ..with_stacks(&[]) }.changing("fn1", factor), 1);
            assert_eq!((report.verdict, blamed(&report)), (verdict, vec!["fn1"]), "{}", report.sentence);
            let function = &report.functions[0];
            assert_eq!(
                (function.scope, &function.path[..]),
                (Scope::Own, &["main", "group1", "fn1"].map(String::from)[..])
            );
            // Ten hosts use a core each, of which fn1 has a fifth.
            assert!((function.base - 2.0).abs() < 0.2, "{function:?}");
            assert!(
                (function.change.value / (traffic * 2.0 * (factor - 1.0)) - 1.0).abs() < 0.15,
                "{function:?}"
            );
        }
    }
}

#[test]
fn a_function_that_is_called_more_is_blamed_for_its_callees() {
    let report = report(&with_stacks(&[]).changing("group3", 2.0), 2);
    assert_eq!((blamed(&report), report.functions[0].scope), (vec!["group3"], Scope::Total));
    assert!(report.functions[0].change_percent.unwrap().contains(100.0));
}

#[test]
fn a_function_that_grew_with_its_interrupts_is_named_once() {
    let interrupts = ["timer", "network", "disk", "reschedule"].map(|name| format!("main;slow;{name}"));
    let mut stacks = vec![("main;slow", 0.05, 0.35)];
    stacks.extend(interrupts.iter().map(|stack| (stack.as_str(), 0.0001, 0.0007)));
    let report = report(&with_stacks(&stacks), 2);
    assert_eq!(blamed(&report), ["slow"], "{}", report.sentence);
    let slow = &report.functions[0];
    assert_eq!(slow.scope, Scope::Total);
    assert!(
        (slow.base - 0.5).abs() < 0.05 && (6.0..8.0).contains(&(slow.target / slow.expected)),
        "{slow:?}"
    );
}

#[test]
fn separate_changes_are_ranked_by_cost() {
    let report = report(&with_stacks(&[]).changing("fn9", 2.0).changing("fn2", 1.8).changing("fn20", 0.2), 3);
    assert_eq!((report.verdict, blamed(&report)), (Verdict::Regressed, vec!["fn2", "fn9", "fn20"]));
    assert_eq!(row(&report, "fn20").verdict, FunctionVerdict::Improved);
}

#[test]
fn a_regression_is_blamed_on_a_function_that_got_costlier() {
    let rollout =
        with_stacks(&[]).changing("fn1", 0.2).changing("fn2", 2.2).changing("fn3", 2.5).changing("fn4", 3.0);
    let report = report(&rollout, 3);
    assert_eq!((report.verdict, &*report.blamed_function().unwrap().name), (Verdict::Regressed, "fn2"));
    assert_eq!(blamed(&report).last(), Some(&"fn1"));
}

#[test]
fn recursion_counts_once() {
    let stacks = [("main;walk;walk;walk;left", 0.02, 0.04), ("main;walk;walk;right", 0.02, 0.04)];
    let report = report(&with_stacks(&stacks), 4);
    assert_eq!(blamed(&report), ["walk"]);
    assert!((row(&report, "walk").base - 0.4).abs() < 0.04);
}

#[test]
fn new_and_gone_functions_are_named() {
    let stacks = [
        ("main;group1;audit", 0.0, 0.01),
        ("main;group1;audit;fn2", 0.0, 0.02),
        ("main;group2;log", 0.01, 0.0),
    ];
    let report = report(&with_stacks(&stacks), 5);
    assert_eq!((report.verdict, blamed(&report)), (Verdict::Regressed, vec!["audit", "log"]));
    assert_eq!((row(&report, "audit").presence, row(&report, "audit").change_percent), (Presence::New, None));
    assert_eq!(row(&report, "log").presence, Presence::Gone);
    assert!(report.sentence.contains("audit is new"), "{}", report.sentence);
}

#[test]
fn cost_that_only_moved_is_no_change() {
    let renamed = [
        ("main;a;old", 0.05, 0.0),
        ("main;a;old;fn3", 0.05, 0.0),
        ("main;a;new", 0.0, 0.05),
        ("main;a;new;fn3", 0.0, 0.05),
    ];
    let inlined = [
        ("main;a;old", 0.05, 0.0),
        ("main;a;old;fn3", 0.05, 0.0),
        ("main;a", 0.02, 0.07),
        ("main;a;fn3", 0.0, 0.05),
    ];
    let partly_inlined = [("main;a;old", 0.08, 0.03), ("main;a", 0.02, 0.07)];
    let two_renamed = [
        ("main;a;old", 0.05, 0.0),
        ("main;a;older", 0.02, 0.0),
        ("main;a;new", 0.0, 0.05),
        ("main;a;newer", 0.0, 0.02),
    ];
    for (stacks, counterpart) in
        [(&renamed[..], "new"), (&inlined, "a"), (&partly_inlined, "a"), (&two_renamed, "a")]
    {
        let report = report(&with_stacks(stacks), 6);
        assert_eq!((report.verdict, blamed(&report)), (Verdict::Unchanged, vec![]), "{stacks:?}");
        let old = row(&report, "old");
        assert_eq!((old.verdict, old.counterpart.as_deref()), (FunctionVerdict::Moved, Some(counterpart)));
    }
}

#[test]
fn a_program_inlined_into_one_function_is_no_rise_in_traffic() {
    let stacks = [
        ("main;contend", [0.003, 1.0]),
        ("main;contend;lock", [0.9, 0.0]),
        ("main;contend;unlock", [0.097, 0.0]),
    ];
    let stacks = stacks.map(|(stack, shares)| (stack.to_owned(), shares)).into();
    let report = report(&Rollout { stacks, ..with_stacks(&[]) }, 6);
    assert!(report.common.unwrap().change_percent.value.abs() < 30.0, "{}", report.sentence);
    assert_eq!((blamed(&report), row(&report, "lock").verdict), (vec![], FunctionVerdict::Moved));
}

#[test]
fn a_replacement_is_charged_only_the_difference() {
    let report =
        report(&with_stacks(&[("main;a;quick_sort", 0.02, 0.0), ("main;a;bubble_sort", 0.0, 0.06)]), 7);
    assert_eq!(blamed(&report), ["bubble_sort"]);
    assert_eq!(report.functions[0].counterpart.as_deref(), Some("quick_sort"));
    assert!(report.functions[0].change_percent.unwrap().contains(200.0));
}

#[test]
fn a_slowdown_of_everything_is_not_hidden_as_traffic() {
    let slower = Rollout { load_spread: 0.0, ..with_stacks(&[]) }.changing("main", 1.3);
    let unknown = report(&slower, 8);
    assert_eq!((unknown.verdict, blamed(&unknown)), (Verdict::Inconclusive, vec![]));
    assert!(unknown.sentence.contains("slowdown of everything"), "{}", unknown.sentence);
    assert!(unknown.common.unwrap().change_percent.contains(30.0));

    let with_load = |load| report_with(&slower, 8, &Options { load, ..Options::default() });
    for load in [Load::Equal, Load::Requests { base: 1e6, target: 1e6 }] {
        let known = with_load(load);
        assert_eq!((known.verdict, known.common.unwrap().cause), (Verdict::Regressed, CommonCause::Code));
        assert!(known.change_percent.unwrap().contains(30.0), "{}", known.sentence);
    }
    let busier = with_load(Load::Requests { base: 1e6, target: 1.3e6 });
    assert_eq!(busier.verdict, Verdict::Unchanged, "{}", busier.sentence);
    assert!(busier.per_request.unwrap().change_percent.abs() < 6.0);
}

#[test]
fn a_function_that_the_rest_makes_up_for_is_no_regression_of_the_service() {
    // fn1 has a fifth of the service, so the cost per request stays.
    for (rest, own, verdict) in
        [(0.7, 2.2, FunctionVerdict::Regressed), (1.2, 0.2, FunctionVerdict::Improved)]
    {
        let rollout = with_stacks(&[]).changing("main", rest).changing("fn1", own / rest);
        let load = Load::Requests { base: 1e6, target: 1e6 };
        let report = report_with(&rollout, 8, &Options { load, ..Options::default() });
        assert!(matches!(report.verdict, Verdict::Unchanged | Verdict::Inconclusive), "{}", report.sentence);
        assert!(report.sentence.contains("but the total does not show it"), "{report:?}");
        assert_eq!(row(&report, "fn1").verdict, verdict);
    }
}

#[test]
fn a_rise_of_everything_that_may_be_noise_is_still_not_unchanged() {
    let few = Rollout { hosts: [3, 3], ..with_stacks(&[]) }.changing("main", 1.12);
    let risen = (0..20).map(|seed| report(&few, seed)).filter(|report| {
        report.common.is_some_and(|common| !common.significant && common.change_percent.value > 5.0)
    });
    let verdicts: Vec<Verdict> = risen.map(|report| report.verdict).collect();
    assert!(!verdicts.is_empty() && !verdicts.contains(&Verdict::Unchanged), "{verdicts:?}");
}

#[test]
fn a_slowdown_of_most_functions_is_no_improvement_of_the_rest() {
    let most = with_stacks(&[]).changing("main", 2.0).changing("group1", 0.5);
    assert_eq!(report(&most, 9).verdict, Verdict::Inconclusive);
    let known = report_with(&most, 9, &Options { load: Load::Equal, ..Options::default() });
    assert_eq!((known.verdict, blamed(&known)), (Verdict::Regressed, vec![]));
}

#[test]
fn a_burst_in_one_slice_on_one_host_is_not_a_regression() {
    let [base, mut target] = with_stacks(&[]).run(10);
    let burst =
        ["main", "nightly_report"].map(|name| target.stacks.intern(flamekeep_profile::Frame::named(name)));
    target.stacks.add_stack(burst, amount(30_000));
    charge(&mut target.slices[7], &burst, amount(30_000));
    charge(&mut target.instances[3], &burst, amount(30_000));
    let report = compare(&base, &target, &Options::default()).report;
    assert_eq!(blamed(&report), [""; 0]);
    assert_eq!(row(&report, "nightly_report").verdict, FunctionVerdict::Inconclusive);
}

#[test]
fn a_rise_that_begins_late_is_a_regression_only_if_it_lasts() {
    for (slices, found) in [(13..20, vec!["late"]), (6..13, vec![])] {
        let [base, mut target] = with_stacks(&[]).run(10);
        let stack = ["main", "late"].map(|name| target.stacks.intern(flamekeep_profile::Frame::named(name)));
        for slice in slices {
            target.stacks.add_stack(stack, amount(20_000));
            charge(&mut target.slices[slice], &stack, amount(20_000));
            target.instances.iter_mut().for_each(|host| charge(host, &stack, amount(2000)));
        }
        assert_eq!(blamed(&compare(&base, &target, &Options::default()).report), found);
    }
}

#[test]
fn thin_data_is_inconclusive_and_says_what_would_have_shown() {
    let report = report(
        &Rollout { hosts: [1, 1], slices: 2, cores: 0.02, ..with_stacks(&[]) }.changing("fn10", 1.25),
        11,
    );
    assert_eq!(report.verdict, Verdict::Inconclusive);
    assert!(report.detectable_percent.unwrap() > 10.0);
    assert!(report.sentence.contains("would have shown"), "{}", report.sentence);
}

#[test]
fn two_single_profiles_give_a_lead_but_no_verdict() {
    let report = report(&Rollout { hosts: [1, 1], slices: 1, ..with_stacks(&[]) }.changing("fn4", 4.0), 12);
    assert_eq!((report.verdict, blamed(&report)), (Verdict::Inconclusive, vec!["fn4"]));
    assert_eq!(report.functions[0].verdict, FunctionVerdict::Inconclusive);
}

#[test]
fn two_single_profiles_are_headed_by_the_change_of_their_total() {
    let single = Rollout { hosts: [1, 1], slices: 1, ..with_stacks(&[]) };
    let [base, target] = single.changing("main", 1.4).changing("fn1", 0.07).run(12);
    let report = compare(&base, &target, &Options::default()).report;
    let [before, after] = [base, target].map(|side| side.stacks.total().weight as f64);
    assert!(
        (report.change_percent.unwrap().value - 100.0 * (after / before - 1.0)).abs() < 1e-9,
        "{report:?}"
    );
}

#[test]
fn an_empty_side_is_inconclusive() {
    let [base, _] = with_stacks(&[]).run(13);
    let report = compare(&base, &Side::default(), &Options::default()).report;
    assert_eq!(report.sentence, "Inconclusive: there is no data for the target.");
}
