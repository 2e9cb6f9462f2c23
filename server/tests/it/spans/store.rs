use flamekeep::clock::{Clock, DAY, TimeRange};
use flamekeep::query::{Extent, Selection, SpanCosts, View};
use flamekeep::store::{Entry, Result, SpanFilter, Stacks, StoreOptions};
use flamekeep_profile::{Amount, CallTree, Frame, SpanContext, SpanSample};

use crate::support::database::{Database, RUNTIME};
use crate::support::server::flamekeep;
use crate::support::store::{Node, entry, stacks};

/// Each sample is a span's id, a function that `main` calls, and a weight.
fn in_spans(at: i64, samples: impl IntoIterator<Item = (u64, u32, u128)>) -> Entry {
    let mut tree = CallTree::default();
    let sample = |(span, function, weight): (u64, u32, u128)| {
        let amount = Amount::new(1, weight);
        let stack = tree.add_frames([Frame::named("main"), Frame::named(format!("f{function}"))], amount);
        SpanSample { context: SpanContext::new(span, 0), stack, amount }
    };
    let spans = samples.into_iter().map(sample).collect();
    Entry { spans, stacks: Stacks::Tree(tree), ..entry(at, &[], &stacks(&[])) }
}

fn selection(spans: impl IntoIterator<Item = u64>) -> Selection {
    let spans = spans.into_iter().filter_map(|id| SpanContext::new(id, 0).span).collect();
    Selection {
        service: "shop".into(),
        type_name: "cpu".into(),
        matchers: Default::default(),
        range: TimeRange::EVER,
        spans: Some(SpanFilter { spans, ..SpanFilter::default() }),
    }
}

fn weight_of(node: &Node, spans: impl IntoIterator<Item = u64>) -> Result<u128> {
    let answer = RUNTIME.block_on(node.engine.stacks(&selection(spans), &View::default(), Extent::Whole))?;
    assert_eq!(answer.tree.total().weight, answer.summary.total.weight);
    Ok(answer.summary.total.weight)
}

fn open() -> (Database, Node, i64) {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions::default());
    (database, node, clock.now() - 600)
}

#[test]
fn spans_outlast_rollups_and_go_with_the_finest_tier_or_their_service() {
    let (database, node, start) = open();
    node.write("shop", vec![entry(start, &[], &stacks(&[("main", 1)]))]);
    assert_eq!(database.count("span_blocks"), 0);
    node.write("shop", vec![in_spans(start, [(1, 0, 10), (2, 0, 20)]), in_spans(start + 400, [(1, 1, 5)])]);
    node.pass(DAY);
    assert_eq!(weight_of(&node, [1]).unwrap(), 15);
    node.write("shop", vec![in_spans(start + DAY, [(1, 2, 100)])]);
    node.pass(DAY + DAY / 4);
    assert_eq!((weight_of(&node, [1]).unwrap(), database.count("span_blocks")), (100, 1));
    assert_eq!(node.all("shop", "").1.total.weight, 136);
    RUNTIME.block_on(node.store.delete_service("shop")).unwrap();
    assert_eq!(database.count("span_blocks"), 0);
}

#[test]
fn a_span_may_have_pages_of_stacks_and_a_query_many_ids() {
    let (_database, node, start) = open();
    let large = |span: u64| (0..5000).map(move |function| (span, function, span.into()));
    node.write(
        "shop",
        vec![in_spans(start, large(1).chain(large(2)).chain((3..100).map(|span| (span, 0, 1))))],
    );
    assert_eq!(weight_of(&node, [2]).unwrap(), 10_000);
    assert_eq!(weight_of(&node, 3..60).unwrap(), 57);
}

#[test]
fn the_costliest_spans_are_exact_though_there_are_too_many_to_sum_at_once() {
    let (_database, node, start) = open();
    // The first is too light to be remembered until its second profile.
    let crowd =
        in_spans(start + 10, (100..40_000).map(|span| (span, 0, if span == 30_000 { 70 } else { 5 })));
    node.write("shop", vec![in_spans(start, [(1, 0, 1)]), crowd, in_spans(start + 20, [(1, 0, 90)])]);
    let SpanCosts { spans, .. } = RUNTIME.block_on(node.engine.span_costs(&selection([]), None, 2)).unwrap();
    let found = spans.iter().map(|it| (it.context, it.amount.weight));
    assert_eq!(Vec::from_iter(found), [(SpanContext::new(1, 0), 91), (SpanContext::new(30_000, 0), 70)]);
}

#[test]
fn damaged_spans_fail_their_queries_until_they_are_discarded() {
    let (database, node, start) = open();
    node.write("shop", vec![in_spans(start, [(1, 0, 10)]), in_spans(start + 10, [(1, 0, 5)])]);
    database.sql("UPDATE span_blocks SET stacks = stacks || '\\x00'::bytea WHERE bucket = (SELECT min(bucket) FROM span_blocks)");
    assert!(weight_of(&node, [1]).unwrap_err().to_string().contains("the spans at"));
    let output = flamekeep().args(["check", "--discard", "--database-url", &database.url]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("in the spans at"), "{output:?}");
    assert_eq!((weight_of(&node, [1]).unwrap(), node.all("shop", "").1.total.weight), (5, 15));
}
