//! A server's store and queries in this process, on a clock that the test moves.

use std::collections::BTreeMap;

use flamekeep::budget::Budget;
use flamekeep::clock::{Clock, MINUTE, TimeRange};
use flamekeep::query::{Engine, Extent, Selection, Summary, View};
use flamekeep::store::{Entry, Granularity, Piece, Result, Stacks, Store, StoreOptions, Written};
use flamekeep_profile::{Amount, CallTree, Frame, HotAddresses, ProfileType, Quality, UnixMillis, Window};

use super::database::{Database, RUNTIME};

pub type Folded = BTreeMap<String, Amount>;

pub struct Node {
    pub store: Store,
    pub engine: Engine,
}

pub fn entry(at: i64, labels: &[(&str, &str)], stacks: &Folded) -> Entry {
    let mut tree = CallTree::default();
    for (stack, &amount) in stacks {
        tree.add_frames(stack.split(';').map(Frame::named), amount);
    }
    Entry {
        profile_type: ProfileType::cpu(),
        labels: labels.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect(),
        window: Window { start: UnixMillis::from_seconds(at), end: UnixMillis::from_seconds(at + 10) },
        counted: Default::default(),
        quality: Quality::default(),
        counters: Default::default(),
        stacks: Stacks::Tree(tree),
        spans: Vec::new(),
        addresses: Default::default(),
        estimates_cpu: false,
    }
}

/// One sample of each stack.
pub fn stacks(weights: &[(&str, u128)]) -> Folded {
    weights.iter().map(|&(stack, weight)| (stack.to_owned(), Amount::new(1, weight))).collect()
}

impl Node {
    pub fn open(database: &Database, clock: &Clock, options: StoreOptions) -> Self {
        let store = RUNTIME.block_on(Store::open(&database.url, options, clock.clone())).unwrap();
        Self { engine: Engine::new(store.clone(), Budget::new(256 << 20)), store }
    }

    pub fn write(&self, service: &str, entries: Vec<Entry>) -> Written {
        RUNTIME.block_on(async { self.store.write(service, entries, None).await }).unwrap()
    }

    pub async fn ask(&self, service: &str, matchers: &str, range: TimeRange) -> Result<(Folded, Summary)> {
        let selection = Selection {
            service: service.into(),
            type_name: "cpu".into(),
            matchers: matchers.parse().unwrap(),
            range,
            spans: None,
        };
        let answer = self.engine.stacks(&selection, &View::default(), Extent::Whole).await?;
        let name =
            |leaf| answer.tree.stack(leaf).iter().map(|frame| &*frame.name).collect::<Vec<_>>().join(";");
        Ok((answer.tree.stacks().map(|(leaf, amount)| (name(leaf), amount)).collect(), answer.summary))
    }

    /// With the range that they cover.
    pub async fn addresses(&self, selection: &Selection) -> Result<(HotAddresses, TimeRange)> {
        let selected = self.engine.select(selection).await?.with_addresses();
        let add = |sums: &mut HotAddresses, piece: Piece<'_>| piece.addresses.add_to(sums, |_| true);
        let (sums, coverage) =
            selected.scan(selection.range, Granularity::TOTALS, HotAddresses::default(), add).await?;
        Ok((sums, coverage.range()))
    }

    pub fn all(&self, service: &str, matchers: &str) -> (Folded, Summary) {
        RUNTIME.block_on(self.ask(service, matchers, TimeRange::EVER)).unwrap()
    }

    /// Moves the clock on, and does all the upkeep and rollups that fall due.
    pub fn pass(&self, seconds: i64) {
        self.store.clock().advance(seconds);
        RUNTIME.block_on(async {
            // Each tier waits a little for late data, and each step of retention for running queries.
            for _ in 0..7 {
                self.store.keep_up().await.unwrap();
                loop {
                    let pass = self.store.roll_up().await;
                    pass.outcome.unwrap();
                    if !pass.has_more {
                        break;
                    }
                }
                self.store.clock().advance(7 * MINUTE);
            }
        });
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // A crash closes nothing in good order either; this only gives the connections back.
        let store = self.store.clone();
        RUNTIME.spawn(async move { store.close().await });
    }
}
