//! Any interleaving of uploads, retries, late data, rollups, retention and crashes, on two servers,
//! gives the answers of plain addition, for stacks and for hot addresses.

use std::time::Duration;

use flamekeep::clock::{Clock, DAY, HOUR, MINUTE, TimeRange, floor_to};
use flamekeep::query::{Selection, TimelineOptions};
use flamekeep::store::{Entry, Receipt, Result, Store, StoreOptions};
use flamekeep_profile::upload::StreamPosition;
use flamekeep_profile::{Amount, Code, HotAddresses};
use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sqlx::{Connection, PgConnection};

use crate::support::database::{Database, RUNTIME};
use crate::support::store::{Folded, Node, entry};

const SERVICES: [&str; 2] = ["shop", "search"];
const KEEP: [i64; 4] = [3 * HOUR, DAY, 4 * DAY, 20 * DAY];

struct Upload {
    service: &'static str,
    at: i64,
    host: u32,
    version: u32,
    stacks: Folded,
    addresses: HotAddresses,
    position: StreamPosition,
}

type Selects = fn(&Upload) -> bool;

const MATCHERS: [(&str, Selects); 4] = [
    ("{}", |_| true),
    (r#"{version="1"}"#, |upload| upload.version == 1),
    (r#"{host="web-3"}"#, |upload| upload.host == 3),
    (r#"{host=~"web-[1-3].?",version!="1"}"#, |upload| {
        upload.version != 1 && upload.host.to_string().starts_with(['1', '2', '3'])
    }),
];

struct World {
    random: StdRng,
    clock: Clock,
    nodes: [Node; 2],
    acknowledged: Vec<Upload>,
    answers_with_data: usize,
    database: Database,
}

fn open(database: &Database, clock: &Clock, cache_bytes: usize) -> Node {
    // Small enough that dictionaries close often.
    let options =
        StoreOptions { retention: KEEP.map(Some), dictionary_bytes: 6000, cache_bytes, ..Default::default() };
    Node::open(database, clock, options)
}

/// What a client does about an error.
async fn retried<T, Attempt: Future<Output = Result<T>>>(mut attempt: impl FnMut(usize) -> Attempt) -> T {
    for number in 0.. {
        match attempt(number).await {
            Ok(value) => return value,
            Err(error) => assert!(error.is_transient() && number < 100, "{error}"),
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    unreachable!()
}

async fn send(store: &Store, upload: &Upload) -> Result<()> {
    let (host, version) = (format!("web-{}", upload.host), upload.version.to_string());
    let entries = vec![Entry {
        addresses: upload.addresses.clone(),
        ..entry(upload.at, &[("host", &host), ("version", &version)], &upload.stacks)
    }];
    store.write(upload.service, entries, Some(Receipt::of_stream(upload.position, None))).await.map(drop)
}

impl World {
    fn new_upload(&mut self, sequence: usize) -> Upload {
        let random = &mut self.random;
        let reach = *[MINUTE, MINUTE, HOUR, DAY, 19 * DAY].choose(random).unwrap();
        let period = *[0, 0, 10_101_010].choose(random).unwrap();
        let mut stack = || {
            let frames: Vec<String> =
                (0..random.random_range(1..5)).map(|_| format!("f{}", random.random_range(0..4))).collect();
            let samples = random.random_range(1..4);
            let weight = if period > 0 { samples * period } else { random.random_range(1..1u128 << 70) };
            (frames.join(";"), Amount::new(samples, weight))
        };
        let stacks: Folded = (0..5).map(|_| stack()).collect();
        // Some uploads have none, so that rows hold members with and without.
        let mut addresses = HotAddresses::default();
        for &amount in stacks.values().take(random.random_range(0..4)) {
            let build_id = ["aa", "bb"].choose(random).copied().unwrap().into();
            let code = Code { build_id, is_exact: random.random(), ..Code::default() };
            *addresses.of(code).entry(random.random_range(0..6) << 31).or_default() += amount;
        }
        Upload {
            service: SERVICES.choose(random).unwrap(),
            at: self.clock.now() - random.random_range(0..reach),
            // More than one series group holds.
            host: random.random_range(0..40),
            version: random.random_range(1..3),
            stacks,
            addresses,
            position: StreamPosition { stream: random.random_range(0..3), sequence: sequence as u32 },
        }
    }

    /// New uploads and repeats on both servers, while both roll up and tidy, perhaps cut short.
    fn upload(&mut self) {
        let new: Vec<Upload> =
            (0..12).map(|index| self.new_upload(self.acknowledged.len() + index)).collect();
        let oldest = self.clock.now() - KEEP[3];
        let old = self.acknowledged.sample(&mut self.random, 3).filter(|upload| upload.at > oldest);
        let sends = new.iter().chain(&new[..3]).chain(old).enumerate().map(|(index, upload)| {
            let nodes = &self.nodes;
            retried(move |attempt| send(&nodes[(index + attempt) % 2].store, upload))
        });
        let (background, chaos) =
            (background(&self.nodes, &mut self.random), chaos(&self.database, &mut self.random));
        RUNTIME.block_on(async { tokio::join!(join_all(sends), background, chaos) });
        self.acknowledged.extend(new);
    }

    /// Queries, while the same goes on.
    fn check(&mut self) {
        let now = self.clock.now();
        let random = &mut self.random;
        let questions: Vec<_> = (0..4)
            .map(|_| {
                let mut edge = || {
                    now + 20 - {
                        let reach = *[MINUTE, HOUR, DAY, 25 * DAY].choose(random).unwrap();
                        random.random_range(0..reach)
                    }
                };
                let (a, b) = (edge(), edge());
                (
                    *SERVICES.choose(random).unwrap(),
                    *MATCHERS.choose(random).unwrap(),
                    TimeRange { from: a.min(b), to: a.max(b) },
                )
            })
            .collect();
        let (nodes, acknowledged) = (&self.nodes, &self.acknowledged);
        let checks = questions.into_iter().enumerate().map(
            |(index, (service, (matchers, selects), asked))| async move {
                let node = &nodes[index % 2];
                let sum = |range: TimeRange| {
                    let mut sums = Folded::new();
                    let wanted = acknowledged.iter().filter(|it| it.service == service && selects(it));
                    for upload in wanted.filter(|it| (range.from..range.to).contains(&it.at)) {
                        upload
                            .stacks
                            .iter()
                            .for_each(|(stack, &amount)| *sums.entry(stack.clone()).or_default() += amount);
                    }
                    sums
                };
                let (got, summary) = retried(|_| node.ask(service, matchers, asked)).await;
                assert_eq!(
                    got,
                    sum(summary.range.range()),
                    "{service} {matchers} {asked:?} {:?}",
                    summary.range
                );
                for (asked, covered) in [(asked.from, summary.range.from), (asked.to, summary.range.to)] {
                    // Each edge is served at least as finely as retention promises.
                    let step = [(KEEP[0], 10), (KEEP[2], HOUR), (KEEP[3], DAY)]
                        .into_iter()
                        .find(|(keep, _)| asked > now - keep);
                    assert!(
                        step.is_none_or(|(_, step)| (0..step).contains(&(covered - asked))),
                        "{asked} {covered}"
                    );
                }

                let selection = Selection {
                    service: service.into(),
                    type_name: "cpu".into(),
                    matchers: matchers.parse().unwrap(),
                    range: asked,
                    spans: None,
                };
                let (addresses, range) = retried(|_| node.addresses(&selection)).await;
                let mut expected = HotAddresses::default();
                let wanted = acknowledged.iter().filter(|it| it.service == service && selects(it));
                for upload in wanted.filter(|it| (range.from..range.to).contains(&it.at)) {
                    for (code, amounts) in &upload.addresses.0 {
                        let sums = expected.of(code.clone());
                        amounts
                            .iter()
                            .for_each(|(&address, &amount)| *sums.entry(address).or_default() += amount);
                    }
                }
                assert_eq!(addresses, expected, "{service} {matchers} {range:?}");

                let options = TimelineOptions::default();
                let timeline = retried(|_| node.engine.timeline(&selection, &options)).await;
                let range = timeline.summary.range;
                for (&time, &weight) in timeline.times.iter().zip(&timeline.series[0].weights) {
                    let step = TimeRange {
                        from: time.max(range.from),
                        to: range.to.min(time + timeline.step_seconds),
                    };
                    assert_eq!(
                        weight,
                        sum(step).into_values().sum::<Amount>().weight,
                        "{service} {matchers} {step:?}"
                    );
                }
                !got.is_empty()
            },
        );
        let (background, chaos) = (background(nodes, random), chaos(&self.database, random));
        let (answers, ..) = RUNTIME.block_on(async { tokio::join!(join_all(checks), background, chaos) });
        self.answers_with_data += answers.into_iter().filter(|&has_data| has_data).count();
    }
}

/// Rollups and upkeep on both servers, each perhaps dropped at some point as in a crash.
fn background<'a>(nodes: &'a [Node; 2], random: &mut StdRng) -> impl Future + use<'a> {
    let mut patience =
        || Duration::from_millis(*[random.random_range(0..40), 60_000].choose(random).unwrap());
    let passes = nodes.each_ref().map(|node| (node, patience(), patience())).map(
        |(node, for_rollup, for_upkeep)| async move {
            let rollup = tokio::time::timeout(for_rollup, async { node.store.roll_up().await.outcome });
            let (rollup, upkeep) =
                tokio::join!(rollup, tokio::time::timeout(for_upkeep, node.store.keep_up()));
            for error in [rollup, upkeep].into_iter().flatten().filter_map(Result::err) {
                // The clock jumps past the partitions that were made ahead; the next pass makes them.
                assert!(error.is_transient() || error.to_string().contains("no partition"), "{error}");
            }
        },
    );
    join_all(passes)
}

/// Now and then, cuts every connection of both servers.
fn chaos<'a>(database: &'a Database, random: &mut StdRng) -> impl Future + use<'a> {
    let delay = random.random_bool(0.15).then(|| Duration::from_millis(random.random_range(0..30)));
    async move {
        let Some(delay) = delay else { return };
        let mut connection = PgConnection::connect(&database.url).await.unwrap();
        tokio::time::sleep(delay).await;
        let cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                   WHERE application_name LIKE 'flamekeep%' AND datname = current_database()";
        sqlx::raw_sql(cut).execute(&mut connection).await.unwrap();
    }
}

fn run(seed: u64) {
    println!("seed {seed}");
    let (database, clock) = (Database::for_store(), Clock::default());
    // Every run starts at the same time of the same day of the partitions' cycle.
    clock.advance(floor_to(clock.now(), 192 * DAY) + 192 * DAY - clock.now());
    let nodes = [open(&database, &clock, 1 << 20), open(&database, &clock, 30_000)];
    let random = StdRng::seed_from_u64(seed);
    let mut world = World { random, clock, nodes, acknowledged: Vec::new(), answers_with_data: 0, database };
    let first_partitions = world.database.sql("SELECT tier || ' ' || starts_at FROM block_partitions");
    for _ in 0..30 {
        world.upload();
        world
            .clock
            .advance(*[10, 40, 40, 7 * MINUTE, HOUR, 11 * HOUR, 3 * DAY].choose(&mut world.random).unwrap());
        world.check();
        if world.random.random_bool(0.15) {
            world.nodes[0] = open(&world.database, &world.clock, 1 << 20);
        }
    }
    world.nodes = [open(&world.database, &world.clock, 1 << 20), open(&world.database, &world.clock, 30_000)];
    world.nodes[0].pass(0);
    assert_eq!(RUNTIME.block_on(world.nodes[1].store.backlog()).unwrap().inbox_rows, 0);
    (0..5).for_each(|_| world.check());

    // The run reached what it is meant to test.
    assert!(world.answers_with_data > 40);
    assert_eq!(
        world.database.count("(SELECT DISTINCT tier FROM blocks WHERE tier IN (2, 3, 5, 6, 7)) AS tiers"),
        5
    );
    assert!(world.database.count("blocks WHERE tier IN (3, 6) AND addresses IS NOT NULL") > 0);
    let partitions = world.database.sql("SELECT tier || ' ' || starts_at FROM block_partitions");
    assert!(first_partitions.iter().any(|partition| !partitions.contains(partition)));
}

#[test]
fn any_interleaving_gives_the_answers_of_plain_addition() {
    let seeds = std::env::var("FLAMEKEEP_TEST_SEEDS").map_or(2, |count| count.parse().unwrap());
    (1..=seeds).for_each(run);
}
