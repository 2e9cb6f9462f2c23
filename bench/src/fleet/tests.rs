use std::collections::HashSet;
use std::fs;

use flamekeep_profile::counters::Counter;
use flamekeep_profile::formats::{self, ReadOptions};
use flamekeep_profile::upload::read_upload;
use flamekeep_profile::{HOST_SERVICE, Limits};

use super::*;
use crate::time::{DAY, HOUR};
use crate::workload::StackSource;

fn week(workload: Workload) -> Fleet {
    let span = Span::starting(20_000 * DAY, 7 * DAY);
    let fleet = Fleet::of_one_service("shop", &Arc::new(workload), 2, span);
    Fleet { has_daemons: true, window: 6 * HOUR, samples: 100, ..fleet }
}

fn text(fleet: &Fleet, number: u64) -> Vec<u8> {
    zstd::decode_all(&fleet.upload(number).unwrap()[..]).unwrap()
}

#[test]
fn a_week_of_uploads_adds_up_and_has_deployments_and_new_pods() {
    let fleet = week(Workload::diverse());
    let (mut total, mut positions, mut values) = (Amount::ZERO, HashSet::new(), HashSet::new());
    for number in 0..fleet.uploads() {
        let text = text(&fleet, number);
        let upload = read_upload(&text, &Limits::default()).unwrap();
        assert!(positions.insert(upload.head.position), "the server would take this for a retry");
        total += upload.sections[0].lines.iter().map(|line| line.amount).sum();
        values.extend(upload.sections[0].head.labels.clone());
    }
    assert_eq!(total, fleet.total());
    assert_eq!(total.weight, 2 * 7 * DAY as u128 * 1_000_000_000, "two cores for a week");
    let distinct = |label: &str| values.iter().filter(|(name, _)| name == label).count();
    assert_eq!((distinct("host"), distinct("pod")), (2, 56));
    assert!((4..=5).contains(&distinct("version")));
    assert!(fleet.upload(5).unwrap() == week(Workload::diverse()).upload(5).unwrap());
}

#[test]
fn an_upload_has_hot_addresses_and_counters_and_those_of_its_host() {
    let text = text(&Fleet { samples: SAMPLES, ..week(Workload::diverse()) }, 0);
    let sections = read_upload(&text, &Limits::default()).unwrap().sections;
    let [busy, .., host] = &sections[..] else { panic!("too few sections") };
    assert!((700..800).contains(&busy.addresses.total().samples));
    assert_eq!(busy.head.counters.iter().len(), 4);
    assert!(busy.head.counters.get(Counter::CONTEXT_SWITCHES).unwrap().estimated.is_some());
    assert_eq!((host.head.service.as_str(), host.lines.len()), (HOST_SERVICE, 0));
    assert!(host.head.counters.get(Counter::CONTEXT_SWITCHES).unwrap().estimated.is_none());
}

#[test]
fn a_pprof_file_has_the_stacks_of_the_upload() {
    let (fleet, limits) = (week(Workload::diverse()), Limits::default());
    let file = fleet.pprof_file(3);
    let bytes = formats::decompress(&file.gzipped, &limits).unwrap();
    let parsed = formats::read(&bytes, &ReadOptions::default(), &limits).unwrap();
    let text = text(&fleet, 3);
    let uploaded = read_upload(&text, &limits).unwrap().sections[0].to_profile().stacks;
    let in_file = &parsed.profiles[0].stacks;
    assert_eq!(
        (in_file.total().weight, in_file.node_count()),
        (uploaded.total().weight, uploaded.node_count())
    );
}

#[test]
fn the_truth_counts_a_recursive_function_once_for_each_sample() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "main;walk;walk;leaf 1\nmain;walk 1\n").unwrap();
    let (fleet, mut truth) =
        (week(Workload::read(file.path(), StackSource::Replayed).unwrap()), Truth::default());
    truth.add(&fleet);
    let weights = |name: &str| truth.functions[&(String::new(), name.to_owned())];
    let (all, [leaf, _]) = (fleet.total().weight, weights("leaf"));
    assert!(leaf > all / 3 && leaf < all / 3 * 2);
    assert_eq!(
        [weights("main"), weights("walk"), weights("leaf")],
        [[0, all], [all - leaf, all], [leaf, leaf]]
    );
    assert_eq!(truth.distinct_stacks(), 2);
}
