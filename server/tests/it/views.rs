//! Flame graphs and function costs take a shortcut past the whole call tree, and must agree with it.

use flamekeep::clock::{Clock, TimeRange};
use flamekeep::query::{Detail, Selection, View};
use flamekeep::store::{Stacks, StoreOptions};
use flamekeep_profile::view::{FunctionCost, flame, function_costs, matching_total};
use flamekeep_profile::{Amount, CallTree, Frame, SourceLine};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::database::{Database, RUNTIME};
use crate::support::store::{Folded, Node, entry};

fn random_stacks(random: &mut StdRng, with_lines: bool) -> CallTree {
    let mut tree = CallTree::default();
    for _ in 0..60 {
        let frames: Vec<Frame> = (0..random.random_range(0..6))
            .map(|_| Frame {
                source: with_lines
                    .then(|| SourceLine { line: random.random_range(1..3), ..Default::default() }),
                ..Frame::named(format!("f{}", random.random_range(0..3)))
            })
            .collect();
        tree.add_frames(frames, Amount::new(1, random.random_range(0..1000)));
    }
    tree
}

fn named(tree: &CallTree, costs: &[FunctionCost]) -> Vec<(Frame, Amount, Amount)> {
    costs.iter().map(|cost| (tree.frame(cost.frame).clone(), cost.own, cost.total)).collect()
}

#[test]
fn shortcuts_agree_with_the_whole_tree() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions { dictionary_bytes: 2000, ..Default::default() });
    let mut random = StdRng::seed_from_u64(1);
    for (service, uploads, with_lines) in [("one", 1, false), ("lines", 1, true), ("several", 6, true)] {
        for _ in 0..uploads {
            let mut profile = entry(clock.now(), &[], &Folded::new());
            profile.stacks = Stacks::Tree(random_stacks(&mut random, with_lines));
            node.write(service, vec![profile]);
        }
        let selection = Selection {
            service: service.into(),
            type_name: "cpu".into(),
            matchers: Default::default(),
            range: TimeRange::EVER,
        };
        let summed = || RUNTIME.block_on(node.engine.summed(&selection)).unwrap();
        for (max_nodes, focus) in
            [(1, ""), (4, ""), (15, ""), (9999, ""), (6, "f1"), (9999, "f1;f2"), (5, "none")]
        {
            let view =
                View { focus: focus.split_terminator(';').map(str::to_owned).collect(), ..View::default() };
            let whole = view.apply(summed().into_answer(Detail::Functions).unwrap().tree, 0);
            let totals = whole.totals();
            let finds = |frame: &Frame| &*frame.name == "f0";

            let (answer, matched) = summed().into_view(&view, max_nodes, Some(finds)).unwrap();
            let bars = flame(&answer.tree, max_nodes);
            assert_eq!(matched, Some(matching_total(&whole, finds)));
            assert_eq!((bars[0].total, bars.len()), (whole.total(), flame(&whole, max_nodes).len()));
            for bar in &bars[1..] {
                let same: Vec<_> =
                    whole.nodes().filter(|&it| whole.stack(it) == answer.tree.stack(bar.node)).collect();
                assert_eq!(same.len(), 1);
                assert_eq!((bar.total, bar.own), (totals[same[0].index()], whole.self_amount(same[0])));
            }
            if service == "one" {
                let weight = |bars: &[flamekeep_profile::view::Bar]| {
                    bars.iter().map(|bar| bar.total.weight).sum::<u128>()
                };
                assert_eq!(weight(&bars), weight(&flame(&whole, max_nodes)));
            }

            let (answer, costs) = summed().into_costs(&view).unwrap();
            assert_eq!(named(&answer.tree, &costs), named(&whole, &function_costs(&whole)));
        }
    }
    assert!(database.count("dictionaries") > 4);
}
