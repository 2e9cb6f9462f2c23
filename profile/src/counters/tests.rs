use super::*;

fn profile(readings: &[(&str, u64)]) -> Counters {
    Counters::of(readings.iter().map(|&(name, value)| (name.parse().unwrap(), Reading::exact(value))))
}

#[test]
fn names_and_ids_come_back() {
    for (name, shown) in
        [("cache-misses", "cache-misses"), ("r01A8", "r1a8"), ("r0", "r0"), ("ref-cycles", "ref-cycles")]
    {
        let counter: Counter = name.parse().unwrap();
        assert_eq!((counter.to_string().as_str(), Counter::from_id(counter.id())), (shown, Some(counter)));
    }
    assert_eq!("rffffffffffffffff".parse::<Counter>().unwrap().raw_code(), Some(u64::MAX));
    for name in ["", "r", "r+1", "rxyz", "r10000000000000000", "bogomips"] {
        assert!(name.parse::<Counter>().unwrap_err().contains("task-clock"), "{name}");
    }
    assert_eq!([Counter::from_id(200), Counter::from_id(1 << 65)], [None, None]);
}

#[test]
fn hosts_without_a_counter_lower_its_share_and_not_its_rate() {
    let mut sum = profile(&[("task-clock", 3_000_000_000), ("page-faults", 0)]);
    assert_eq!((sum.get(Counter::CYCLES), sum.rate(Counter::CYCLES, 1.0)), (None, None));
    sum += &profile(&[
        ("task-clock", 1_000_000_000),
        ("page-faults", 400),
        ("cycles", 2_500_000_000),
        ("instructions", 5_000_000_000),
        ("branches", 1_000_000_000),
        ("branch-misses", 62_500_000),
        ("cache-misses", 7),
    ]);
    let rates = Counter::standard().map(|counter| sum.rate(counter, 2.0).map(|rate| rate as f32));
    let expected =
        [Some(2.0), None, None, Some(100.0), Some(2.5), Some(2.0), Some(1e9), Some(6.25), None, None];
    assert_eq!(Vec::from_iter(rates), expected);
    let shares = [Counter::PAGE_FAULTS, Counter::CYCLES, Counter::CPU_MIGRATIONS].map(|it| sum.share(it));
    assert_eq!((shares, sum.profiles), ([1.0, 0.25, 0.0], 2));
}

#[test]
fn sums_pass_64_bits() {
    let mut sum = profile(&[("cycles", u64::MAX)]);
    sum += &sum.clone();
    assert_eq!(sum.get(Counter::CYCLES).unwrap().value, 2 * u128::from(u64::MAX));
    assert_eq!(sum.rate(Counter::CYCLES, 1.0), None, "there is no CPU time to divide by");
}
