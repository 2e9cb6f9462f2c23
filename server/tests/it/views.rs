//! Every view of stored stacks, against a plain reading of what was sent.

use std::collections::{BTreeMap, BTreeSet};

use flamekeep::clock::{Clock, DAY, HOUR, TimeRange, floor_to};
use flamekeep::query::{Extent, FunctionName, Inlined, Selection, View};
use flamekeep::store::{Stacks, StoreOptions};
use flamekeep_profile::view::{Grouping, flame};
use flamekeep_profile::{Amount, CallTree, CodeAddress, Frame, FrameKind, SourceLine};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use regex::Regex;

use crate::support::database::{Database, RUNTIME};
use crate::support::store::{Folded, Node, entry, stacks};

/// Stacks as the numbers of their functions. Function `n` is in module `n % 7`.
type Sent = BTreeMap<Vec<u16>, Amount>;

/// Most calls go one way, so there are heavy nodes and a long tail. A function may call itself.
fn draw(random: &mut StdRng, samples: usize, root: u16, samples_each: u128) -> Sent {
    let mut sent = Sent::new();
    for _ in 0..samples {
        let mut stack = vec![root];
        for _ in 0..random.random_range(0..12) {
            let turn = if random.random_bool(0.6) { 0 } else { random.random_range(0..9) };
            let last = stack[stack.len() - 1];
            stack.push(if turn == 1 { last } else { (last * 5 + 3 + turn * 11) % 200 });
        }
        let samples = if random.random_bool(0.001) { samples_each } else { 1 };
        *sent.entry(stack).or_default() += Amount::new(samples, 10 * samples);
    }
    sent
}

/// Most functions are inlined by some callers and called by others, and at one depth but not the next.
fn is_inlined(stack: &[u16], depth: usize) -> bool {
    depth > 0 && (usize::from(stack[depth - 1] + stack[depth]) + depth).is_multiple_of(3)
}

fn send(node: &Node, at: i64, labels: &[(&str, &str)], sent: &Sent, all: &mut Sent) {
    let mut tree = CallTree::default();
    let frame = |number: u16| Frame {
        source: Some(SourceLine {
            line: (number / 200 % 2).into(),
            is_inlined: number >= 400,
            ..Default::default()
        }),
        ..Frame::new(FrameKind::Function, format!("f{}", number % 200), format!("m{}", number % 200 % 7))
    };
    let frames: Vec<_> = (0..800).map(|number| tree.intern(frame(number))).collect();
    for (stack, &amount) in sent {
        let variant = |depth| stack.len() % 2 * 200 + usize::from(is_inlined(stack, depth)) * 400;
        tree.add_stack((0..stack.len()).map(|depth| frames[stack[depth] as usize + variant(depth)]), amount);
        *all.entry(stack.clone()).or_default() += amount;
    }
    let mut profile = entry(at, labels, &Folded::new());
    profile.stacks = Stacks::Tree(tree);
    node.write("shop", vec![profile]);
}

fn selection(matchers: &str) -> Selection {
    let matchers = matchers.parse().unwrap();
    Selection {
        service: "shop".into(),
        type_name: "cpu".into(),
        matchers,
        range: TimeRange::EVER,
        spans: None,
    }
}

fn viewed(sent: &Sent, view: &View) -> Sent {
    let mut shown = Sent::new();
    for (stack, _, amount) in viewed_with_leaves(sent, view) {
        *shown.entry(stack).or_default() += amount;
    }
    shown
}

/// Each with the function that ran, which is not the last of an inverted stack.
fn viewed_with_leaves(sent: &Sent, view: &View) -> Vec<(Vec<u16>, u16, Amount)> {
    let number = |name: &String| name[1..].parse::<u16>().unwrap();
    let mut shown = Vec::new();
    for (stack, &amount) in sent {
        let is_kept = |&depth: &usize| view.inlined == Inlined::Show || !is_inlined(stack, depth);
        let mut stack: Vec<u16> = (0..stack.len()).filter(is_kept).map(|depth| stack[depth]).collect();
        match view.grouping {
            Grouping::Module | Grouping::Package => stack.iter_mut().for_each(|number| *number %= 7),
            Grouping::Process => stack.truncate(1),
            Grouping::Function => {}
        }
        if view.collapse_recursion || matches!(view.grouping, Grouping::Module | Grouping::Package) {
            stack.dedup();
        }
        let leaf = stack[stack.len() - 1];
        if let Some(function) = &view.function {
            let Some(at) = stack.iter().position(|&it| it == number(&function.name)) else { continue };
            stack = if view.invert { stack[..=at].to_vec() } else { stack[at..].to_vec() };
        }
        if view.invert {
            stack.reverse();
        }
        if stack.starts_with(&Vec::from_iter(view.focus.iter().map(number))) {
            shown.push((stack, leaf, amount));
        }
    }
    shown
}

fn node_totals(stacks: &Sent) -> BTreeMap<&[u16], Amount> {
    let mut totals: BTreeMap<&[u16], Amount> = BTreeMap::new();
    for (stack, &amount) in stacks {
        (0..=stack.len()).for_each(|length| *totals.entry(&stack[..length]).or_default() += amount);
    }
    totals
}

fn number(frame: &Frame) -> u16 {
    frame.name[1..].parse().unwrap()
}

fn check_functions(node: &Node, matchers: &str, view: &View, sent: &Sent) {
    let mut expected: BTreeMap<u16, [Amount; 2]> = BTreeMap::new();
    for (stack, leaf, amount) in viewed_with_leaves(sent, view) {
        if stack.contains(&leaf) {
            expected.entry(leaf).or_default()[0] += amount;
        }
        BTreeSet::from_iter(stack).into_iter().for_each(|it| expected.entry(it).or_default()[1] += amount);
    }
    let (answer, costs) = RUNTIME.block_on(node.engine.functions(&selection(matchers), view)).unwrap();
    let costs = costs.iter().map(|cost| (number(answer.tree.frame(cost.frame)), [cost.own, cost.total]));
    assert_eq!(BTreeMap::from_iter(costs), expected, "{view:?}");
    assert_eq!(answer.summary.quality.thinned_weight, 0);
}

fn check_graph(node: &Node, matchers: &str, view: &View, max_nodes: usize, shown: &Sent) {
    let (selection, search) = (selection(matchers), Regex::new("^[fm](3|77)$").ok());
    let asked = node.engine.searched_stacks(&selection, view, Extent::Heaviest(max_nodes), search);
    let (answer, matched) = RUNTIME.block_on(asked).unwrap();
    let found = shown.iter().filter(|(stack, _)| stack.contains(&3) || stack.contains(&77));
    assert_eq!(matched, Some(found.map(|(_, &amount)| amount).sum()), "{view:?}");

    let (totals, bars) = (node_totals(shown), flame(&answer.tree, max_nodes));
    for bar in &bars {
        let stack: Vec<u16> = answer.tree.stack(bar.node).into_iter().map(number).collect();
        let truth = (
            totals.get(&*stack).copied().unwrap_or_default(),
            shown.get(&stack).copied().unwrap_or_default(),
        );
        assert_eq!((bar.total, bar.own), truth, "{stack:?} of {view:?}");
    }
    let mut weights: Vec<u128> = totals.values().map(|total| total.weight).collect();
    weights.sort_unstable_by(|a, b| b.cmp(a));
    weights.truncate(max_nodes);
    assert!(bars.len() >= weights.len() * 3 / 4, "{} bars of {view:?}", bars.len());
    // Only nodes that are about as light as the lightest one shown may be missing.
    let clearly_heavy = 2 * weights.last().unwrap_or(&0);
    let count = bars.iter().filter(|bar| bar.total.weight > clearly_heavy).count();
    assert_eq!(count, weights.iter().filter(|&&weight| weight > clearly_heavy).count(), "{view:?}");
}

fn views() -> Vec<View> {
    let (plain, names) = (View::default, |path: &str| path.split(';').map(str::to_owned).collect());
    let function = || Some(FunctionName { name: "f18".into(), module: None });
    vec![
        plain(),
        View { focus: names("f0;f3"), ..plain() },
        View { focus: names("f0;f25;f150;f175"), ..plain() },
        View { focus: names("f9"), ..plain() },
        View { grouping: Grouping::Module, ..plain() },
        View { grouping: Grouping::Package, ..plain() },
        View { grouping: Grouping::Process, ..plain() },
        View { collapse_recursion: true, focus: names("f0;f3"), ..plain() },
        View { function: function(), ..plain() },
        View { function: function(), invert: true, ..plain() },
        View { invert: true, ..plain() },
        View { invert: true, focus: names("f18;f3"), ..plain() },
        View { inlined: Inlined::Fold, ..plain() },
        View { inlined: Inlined::Fold, function: function(), invert: true, ..plain() },
    ]
}

fn check_views(node: &Node, matchers: &str, sent: &Sent, sizes: &[usize]) {
    for view in views() {
        let shown = viewed(sent, &view);
        sizes.iter().for_each(|&max_nodes| check_graph(node, matchers, &view, max_nodes, &shown));
        if !view.invert || !view.keeps_every_stack() {
            check_functions(node, matchers, &view, sent);
        }
    }
}

#[test]
fn small_blocks_of_several_dictionaries_give_every_view() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions { dictionary_bytes: 2000, ..Default::default() });
    let (mut random, mut all) = (StdRng::seed_from_u64(1), Sent::new());
    (0..5).for_each(|_| send(&node, clock.now(), &[], &draw(&mut random, 60, 0, 1), &mut all));
    assert_eq!(database.count("dictionaries"), 5);
    check_views(&node, "", &all, &[1, 15, 9999]);
}

#[test]
fn stacks_that_seldom_repeat_give_every_view_exactly_from_every_tier() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions::default());
    let (mut random, mut all, mut of_host) = (StdRng::seed_from_u64(1), Sent::new(), Sent::new());
    // What is heavy in one block is light in another, and one is small.
    for (days, host, root, samples) in
        [(70, "a", 0, 150_000), (6, "b", 0, 4000), (6, "a", 3, 45_000), (0, "a", 0, 500)]
    {
        let (sent, version) = (draw(&mut random, samples, root, 1), days.to_string());
        send(&node, clock.now() - days * DAY, &[("host", host), ("version", &version)], &sent, &mut all);
        sent.into_iter()
            .filter(|_| host == "a")
            .for_each(|(stack, amount)| *of_host.entry(stack).or_default() += amount);
    }
    check_graph(&node, "", &View::default(), 300, &all);
    node.pass(0);
    assert_eq!(
        ["tier = 7", "tier = 9"].map(|tier| database.count(&format!("blocks WHERE {tier}")) > 0),
        [true; 2]
    );
    check_views(&node, "", &all, &[300]);
    for (matchers, sent) in [(r#"{version=~".+"}"#, &all), (r#"{host="a"}"#, &of_host)] {
        check_graph(&node, matchers, &View::default(), 40_000, sent);
        check_functions(&node, matchers, &View::default(), sent);
    }
    assert_eq!(database.count("diverse_days"), 0);
}

#[test]
fn frames_that_are_shown_as_one_function_count_each_stack_once() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions::default());
    let unnamed = |build_id: &str, is_file_offset| {
        Frame::unnamed("lib.so", Some(CodeAddress { build_id: build_id.into(), offset: 16, is_file_offset }))
    };
    for (service, other, is_nested) in [
        ("two deployments", unnamed("bb", false), false),
        ("one build", unnamed("aa", true), true),
        ("two libraries of one name", unnamed("bb", false), true),
    ] {
        let mut tree = CallTree::default();
        for (stack, amount) in draw(&mut StdRng::seed_from_u64(1), 30_000, 0, 1) {
            tree.add_frames(stack.iter().map(|number| Frame::named(format!("f{number}"))), amount);
        }
        tree.add_frames([unnamed("aa", false)], Amount::new(1, 3));
        tree.add_frames(
            is_nested.then(|| unnamed("aa", false)).into_iter().chain([other]),
            Amount::new(1, 4),
        );
        let mut profile = entry(clock.now() - HOUR, &[], &Folded::new());
        profile.stacks = Stacks::Tree(tree);
        node.write(service, vec![profile]);
        node.pass(0);
        let selection = Selection { service: service.into(), ..selection("") };
        let (answer, costs) = RUNTIME.block_on(node.engine.functions(&selection, &View::default())).unwrap();
        let found = costs.iter().find(|cost| &*answer.tree.frame(cost.frame).name == "lib.so+0x10").unwrap();
        assert_eq!([found.own, found.total], [Amount::new(2, 7); 2], "{service}");
    }
}

#[test]
fn a_very_diverse_service_is_thinned_in_coarse_tiers_and_keeps_exact_functions() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions::default());
    let (mut random, mut all, mut of_host) = (StdRng::seed_from_u64(1), Sent::new(), Sent::new());
    let at = floor_to(clock.now(), HOUR) - 3 * HOUR;
    for host in ["b", "a"] {
        of_host = draw(&mut random, 170_000, 0, 30_000);
        send(&node, at, &[("host", host)], &of_host, &mut all);
    }
    assert!(of_host.len() < 100_000 && all.len() > 100_000);
    node.pass(0);

    for (matchers, sent, error_share) in [("", &all, 1 << 21), (r#"{host="a"}"#, &of_host, 4096)] {
        for view in [View::default(), View { grouping: Grouping::Module, ..View::default() }] {
            check_functions(&node, matchers, &view, sent);
        }
        let (kept, summary) = node.all("shop", matchers);
        let parse = |stack: &String| stack.split(';').map(|name| name[1..].parse().unwrap()).collect();
        let kept: Sent = kept.iter().map(|(stack, &amount)| (parse(stack), amount)).collect();
        assert!(kept.len() < sent.len() / 2 && kept.keys().all(|stack| sent.contains_key(stack)));
        assert!(summary.quality.statement.contains("thinned"), "{}", summary.quality.statement);
        let (truth, totals) = (node_totals(sent), node_totals(&kept));
        assert_eq!(totals[&[][..]], truth[&[][..]]);
        let mut errors =
            truth.iter().map(|(node, it)| totals.get(node).map_or(0, |kept| kept.weight).abs_diff(it.weight));
        assert!(errors.all(|error| error < 2 * summary.total.weight / error_share));
    }
    let fold = View { inlined: Inlined::Fold, ..View::default() };
    let (answer, costs) = RUNTIME.block_on(node.engine.functions(&selection(""), &fold)).unwrap();
    assert!(answer.summary.quality.statement.contains("thinned"));
    assert_eq!(costs.iter().map(|cost| cost.own).sum::<Amount>(), all.values().copied().sum());
    for (names, is_estimate) in [(&["f3"][..], false), (&["f3", "f77"], true)] {
        let (selection, matches) = (selection(""), move |frame: &Frame| names.contains(&&*frame.name));
        let (summary, weight) = RUNTIME.block_on(node.engine.matching_weight(&selection, matches)).unwrap();
        let holds = |stack: &[u16]| stack.iter().any(|number| names.contains(&&*format!("f{number}")));
        let truth: u128 = all.iter().filter(|(stack, _)| holds(stack)).map(|(_, amount)| amount.weight).sum();
        assert_eq!(summary.quality.thinned_weight > 0, is_estimate);
        assert!(weight.abs_diff(truth) <= if is_estimate { truth / 1000 } else { 0 });
    }
    let (summary, weight) =
        RUNTIME.block_on(node.engine.matching_weight(&selection(r#"{host="a"}"#), |_| true)).unwrap();
    assert_eq!(weight, summary.total.weight);

    // A little late data is added to the rollup as it is.
    let (mut expected, late) = (node.all("shop", r#"{host="a"}"#).0, stacks(&[("late", 2_000_000)]));
    node.write("shop", vec![entry(at + 60, &[("host", "a")], &late)]);
    node.pass(HOUR);
    expected.extend(late);
    assert!(node.all("shop", r#"{host="a"}"#).0 == expected);

    let (recent, summary) =
        RUNTIME.block_on(node.ask("shop", "", TimeRange { from: at, to: at + 10 })).unwrap();
    assert_eq!((recent.len(), summary.quality.thinned_weight), (all.len(), 0));
}

#[test]
fn an_instances_snapshots_are_thinned_no_more_than_a_sum_is() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions::default());
    let name = |number: u32| format!("f{};g{}", number / 400, number % 400);
    let sent: Folded = (0..110_000).map(|number| (name(number), Amount::new(1, 64))).collect();
    let mut profile = entry(floor_to(clock.now(), HOUR) - 3 * HOUR, &[("host", "a")], &sent);
    profile.quality.snapshots = 1;
    let mut sampled = entry(floor_to(clock.now(), HOUR) - 3 * HOUR, &[("host", "b")], &sent);
    sampled.quality.snapshots = 0;
    node.write("shop", vec![profile, sampled]);
    node.pass(0);
    let kept = |matchers| node.all("shop", matchers).0.len();
    assert_eq!(kept(r#"{host="a"}"#), sent.len());
    assert!(kept(r#"{host="b"}"#) < 5000);
}
