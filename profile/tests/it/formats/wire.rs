//! Laws that the protocols of other systems keep.

use std::collections::BTreeMap;

use flamekeep_profile::formats::pprof::proto as pprof;
use flamekeep_profile::formats::pyroscope::push::{self, PushRequest};
use flamekeep_profile::formats::pyroscope::querier::{FlameGraph, SelectMergeStacktracesRequest};
use flamekeep_profile::formats::pyroscope::{IngestFormat, Name, Parts, Sides, parse_time};
use flamekeep_profile::formats::wire::{Delivery, Encoding};
use flamekeep_profile::formats::{FormatError, otlp};
use flamekeep_profile::{Amount, CallTree, Frame, Limits, NodeId, Unit, UnixMillis, export};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::export::info;
use super::pyroscope::{parts, request};
use super::{fixture, folded_text, summary};

/// Each profile with its service and stacks, then the warnings; or the error.
pub fn dump(outcome: Result<Delivery, FormatError>) -> String {
    outcome.map_or_else(
        |error| error.to_string(),
        |delivery| {
            let profiles = delivery.profiles.iter();
            let profiles = profiles
                .map(|(service, it)| format!("{service}: {}\n{}", summary(it), folded_text(&it.stacks)));
            profiles.chain(delivery.warnings).collect()
        },
    )
}

fn trees() -> impl Strategy<Value = CallTree> {
    vec((vec("[a-c\"é]{1,2}", 1..5), 1..1_u128 << 32), 1..20).prop_map(|stacks| {
        let mut tree = CallTree::default();
        for (names, weight) in stacks {
            tree.add_frames(names.into_iter().map(Frame::named), Amount::new(0, weight));
        }
        tree
    })
}

/// One side's stacks, read as Grafana reads them: a bar's parent is the one above that contains it.
fn tree_of(graph: &FlameGraph, side: usize, sides: usize) -> CallTree {
    let mut tree = CallTree::default();
    let mut above = BTreeMap::from([(0, NodeId::ROOT)]);
    for level in &graph.levels[1..] {
        let (mut end, mut bars) = (0, BTreeMap::new());
        for bar in level.values.chunks(3 * sides + 1) {
            let [gap, total, own] = bar[3 * side..][..3] else { unreachable!() };
            assert!(gap >= 0);
            end += gap + total;
            if total > 0 {
                let frame = tree.intern(Frame::named(graph.names[bar[3 * sides] as usize].as_str()));
                let node = tree.child(*above.range(..=end - total).next_back().unwrap().1, frame);
                tree.add(node, Amount::new(0, own as u128));
                bars.insert(end - total, node);
            }
        }
        above = bars;
    }
    tree
}

fn encode_tree(tree: &CallTree, node: NodeId, out: &mut Vec<u8>) {
    let name = if node == NodeId::ROOT { "" } else { &tree.frame_at(node).name };
    let children: Vec<NodeId> = tree.nodes().filter(|&child| tree.parent(child) == node).collect();
    out.extend([&[name.len() as u8], name.as_bytes()].concat());
    prost::encoding::encode_varint(tree.self_amount(node).weight as u64, out);
    out.push(children.len() as u8);
    children.into_iter().for_each(|child| encode_tree(tree, child, out));
}

#[test]
fn json_is_read_in_every_spelling_and_written_in_one() {
    let read = |text: &str| {
        Encoding::Json.decode::<SelectMergeStacktracesRequest>(text.as_bytes(), &Limits::default())
    };
    let request = read(
        r#"{"profileTypeID": "a", "max_nodes": 1e3, "start": "-5", "end": null, "new": [],
                           "format": "PROFILE_FORMAT_PPROF"}"#,
    );
    let written = Encoding::Json.encode(&request.unwrap());
    assert_eq!(
        written,
        br#"{"profileTypeID":"a","start":"-5","maxNodes":"1000","format":"PROFILE_FORMAT_PPROF"}"#
    );
    let error = read(r#"{"stackTraceSelector": {"callSite": 1.5}}"#).unwrap_err().to_string();
    assert!(error.contains("stackTraceSelector.callSite: invalid type: floating point `1.5`"), "{error}");
}

#[test]
fn a_small_request_cannot_take_much_memory() {
    let limits = Limits { decompressed_bytes: 10_000, ..Limits::default() };
    let json = format!(r#"{{"series": [{}{{}}]}}"#, "{},".repeat(1000));
    for (encoding, body) in
        [(Encoding::Protobuf, b"\x0a\x00".repeat(1000)), (Encoding::Json, json.into_bytes())]
    {
        assert!(encoding.decode::<PushRequest>(&body, &limits).unwrap_err().is_too_large());
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_diff_keeps_both_sides(left in trees(), right in trees()) {
        let graph = Sides::two(left.clone(), &right).flame_graph(1000).unwrap().unwrap();
        prop_assert_eq!(folded_text(&tree_of(&graph, 0, 2)), folded_text(&left));
        prop_assert_eq!(folded_text(&tree_of(&graph, 1, 2)), folded_text(&right));
    }

    #[test]
    fn a_pruned_graph_keeps_the_total_of_each_bar(tree in trees(), max_nodes in 1..12_usize) {
        let pruned = tree_of(&Sides::one(tree.clone()).flame_graph(max_nodes).unwrap().unwrap(), 0, 1);
        let totals = |tree: &CallTree| -> BTreeMap<Vec<Frame>, Amount> {
            let totals = tree.totals();
            let named = tree.nodes().filter(|&node| &*tree.frame_at(node).name != "other");
            named.map(|node| (tree.stack(node).into_iter().cloned().collect(), totals[node.index()])).collect()
        };
        let (kept, all) = (totals(&pruned), totals(&tree));
        prop_assert_eq!((kept.len(), pruned.total()), (max_nodes.min(all.len()), tree.total()));
        prop_assert!(kept.iter().all(|(stack, total)| all[stack] == *total));
    }

    #[test]
    fn the_tree_format_keeps_names_and_weights(tree in trees()) {
        let mut body = Vec::new();
        encode_tree(&tree, NodeId::ROOT, &mut body);
        let delivery = request("shop.bytes", IngestFormat::Tree).read(&parts(body), &Limits::default()).unwrap();
        prop_assert_eq!(folded_text(&delivery.profiles[0].1.stacks), folded_text(&tree));
    }

    #[test]
    fn json_keeps_a_message(tree in trees()) {
        let message = export::pprof_message(&tree, &info("cpu", Unit::Nanoseconds));
        let back: pprof::Profile = Encoding::Json.decode(&Encoding::Json.encode(&message), &Limits::default()).unwrap();
        prop_assert_eq!(back, message);
    }

    #[test]
    fn no_name_or_time_panics(text in "(now[-+ ]?)?([0-9]{0,19}[smMyé{}=,]?){0,4}") {
        parse_time(&text, UnixMillis(0));
        prop_assert!(text.parse::<Name>().map_or(true, |name| !name.app.is_empty() && !name.labels.contains_key("")));
    }

    #[test]
    fn a_damaged_request_gives_profiles_or_a_printable_error(
        edits in vec((any::<Index>(), any::<u8>()), 1..4),
        encoding in select(&[Encoding::Protobuf, Encoding::Json][..]),
        format in select(&IngestFormat::ALL[..]),
        tree in trees(),
    ) {
        let damaged = |mut bytes: Vec<u8>| {
            edits.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
            bytes
        };
        let limits = Limits::default();
        let batch: otlp::proto::ExportRequest = Encoding::Json.decode(&fixture("batch.otlp.json"), &limits).unwrap();
        let raw_profile = Encoding::Protobuf.encode(&export::pprof_message(&tree, &info("cpu", Unit::Nanoseconds)));
        let samples = vec![push::RawSample { raw_profile: raw_profile.into(), id: "1".into() }];
        let pushed = PushRequest { series: vec![push::RawProfileSeries { labels: Vec::new(), samples }] };
        let mut nodes = Vec::new();
        encode_tree(&tree, NodeId::ROOT, &mut nodes);
        let parts = Parts { labels: nodes.clone().into(), ..parts(damaged(nodes)) };
        for outcome in [
            otlp::read(&damaged(encoding.encode(&batch)), encoding, &limits),
            encoding.decode(&damaged(encoding.encode(&pushed)), &limits).and_then(|it| push::read(&it, &limits)),
            request("shop", format).read(&parts, &limits),
        ] {
            let messages = outcome.map_or_else(|error| error.to_string(), |delivery| delivery.warnings.concat());
            prop_assert!(!messages.contains(char::is_control));
        }
    }
}
