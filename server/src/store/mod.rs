//! Profiles in Postgres. Only this module knows SQL.
//!
//! An upload is written to the inbox ([`write`]), summed into tiers of blocks ([`rollup`]), read from
//! whichever of those holds it ([`read`]), and in the end dropped ([`upkeep`]).

mod builds;
mod cache;
mod captures;
mod catalog;
mod citus;
mod codec;
mod collectors;
mod connect;
mod damage;
mod dictionary;
mod error;
mod findings;
mod ids;
mod lease;
mod outbox;
mod read;
mod readiness;
mod rollup;
mod rule_results;
mod services;
mod sessions;
mod stacks;
mod status;
mod tiers;
mod tokens;
mod turns;
mod upgrade;
mod upkeep;
mod verdicts;
mod watches;
mod write;

use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use flamekeep_profile::INSTANCE_LABELS;
use ring::digest::{Context, SHA256};
use sqlx::PgPool;

use crate::clock::Clock;
use crate::tokens::Services;
pub use builds::{
    Audience, Build, BuildHead, BuildIds, BuildWriter, OfferAnswer, Purpose, Runs, ServedBuild, SourceFile,
};
pub use captures::{CaptureFilter, CaptureRun, StoredCapture};
pub use catalog::{Cohort, Series};
pub use citus::enable_citus;
pub use codec::{PackedAddresses, Page, PageWriter, Part, Place, Run, SeriesSet, Totals};
pub use collectors::{Collector, CollectorReport, TooManyCollectors};
pub use connect::{OLDEST_POSTGRES, OpenError, recognize};
pub use damage::{Fate, Finding, check};
pub use dictionary::{Dictionary, TextHash};
pub use error::{Result, StoreError};
pub use findings::{FindingFilter, FindingRow, OpenFindings, WeeklyRow};
pub use ids::{CohortId, Generation, SERIES_GROUP_SIZE, SeriesId, ServiceId};
pub use outbox::{Delivery, Notice, NoticeKind, ReceiverKey};
pub use read::{
    BatchLimit, Granularity, HOST_LABELS, LeftOut, Need, Piece, Reading, ScanPart, Selected, SpanFilter,
};
pub use readiness::Readiness;
pub use rollup::{Backlog, Pass};
pub use services::{Service, ServiceType, TooManyServices};
pub use sessions::HEARTBEAT;
pub use stacks::{Depth, Figures, StoredStacks};
pub use status::Status;
pub use tiers::{Coverage, FINEST_STEP, STEPS};
pub use tokens::{Token, TokenCounts, TokenError, TokenStore};
pub use turns::Turn;
pub use verdicts::{PendingVerdicts, VerdictUpdate};
pub use watches::{LateRange, Seen, Watch};
pub use write::{Entry, KeyBinding, Line, Receipt, Stacks, Written};

#[derive(Clone, Debug)]
pub struct StoreOptions {
    /// Seconds to keep the tiers of each of [`STEPS`]; `None` leaves what the database has.
    pub retention: [Option<i64>; 4],
    pub instance_labels: Vec<String>,
    pub max_services: usize,
    /// Of those that have reported within an hour.
    pub max_collectors: usize,
    /// Of one service, within three days.
    pub max_series: usize,
    pub max_cohorts: usize,
    pub cache_bytes: usize,
    /// The size at which a dictionary is closed.
    pub dictionary_bytes: usize,
    pub query_timeout: Duration,
    pub query_connections: u32,
    /// How many services commit uploads at once.
    pub write_connections: u32,
    /// How long one commit of uploads may take, should the database go silent.
    pub write_timeout: Duration,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            retention: [None; 4],
            instance_labels: INSTANCE_LABELS.iter().map(|&name| name.to_owned()).collect(),
            max_services: 20_000,
            max_collectors: 100_000,
            max_series: 200_000,
            max_cohorts: 2_000,
            cache_bytes: 128 << 20,
            dictionary_bytes: 32 << 20,
            query_timeout: Duration::from_secs(60),
            query_connections: 6,
            write_connections: 4,
            write_timeout: Duration::from_secs(60),
        }
    }
}

/// A handle that is cheap to clone. It holds nothing that matters: any number share one database.
#[derive(Clone)]
pub struct Store(Arc<Shared>, Services);

pub struct Shared {
    /// What its sessions are called, by which other servers know it.
    name: String,
    options: StoreOptions,
    clock: Clock,
    /// Separate pools, so that neither queries nor rollups can take an upload's connection.
    writes: PgPool,
    queries: PgPool,
    background: PgPool,
    /// For the short lookups that a query makes while its own connection streams blocks.
    lookups: PgPool,
    tokens: TokenStore,
    probe: readiness::Probe,
    /// The start of Postgres and the copy of the tables that the caches are of.
    incarnation: Mutex<String>,
    damage_count: AtomicU64,
    cache: cache::Cache,
    writer: write::Writer,
    retention: Mutex<upkeep::Retention>,
    build_notes: Mutex<builds::Notes>,
    earlier_builds_turn: tokio::sync::Mutex<()>,
    roster: Mutex<collectors::Roster>,
    status_turn: tokio::sync::Mutex<()>,
    /// The services that could not be upgraded when this server started.
    left_behind: Mutex<Vec<ServiceId>>,
}

impl Deref for Store {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Store {
    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    pub fn tokens(&self) -> &TokenStore {
        &self.tokens
    }

    pub fn cache_bytes(&self) -> usize {
        self.cache.bytes()
    }
}

/// The first key of each advisory lock; the second is a service's id, or 0.
#[derive(Clone, Copy)]
enum Lock {
    /// Makes a service's rollups serial.
    Rollup = 0x464b_0001,
    /// Shared by rollups, so that the write horizon cannot move under one.
    WriteHorizon = 0x464b_0002,
    /// Elects the server that does the upkeep.
    Upkeep = 0x464b_0003,
}

/// Nothing here leaves a value half changed, so a panic elsewhere need not spread.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// SHA-256, so that nobody can choose a prefix or names that give another's hash. A name has no U+0000.
fn hash_of_names<'a>(prefix: &[u8], names: impl Iterator<Item = &'a str>) -> Vec<u8> {
    let mut hash = Context::new(&SHA256);
    hash.update(&(prefix.len() as u64).to_be_bytes());
    hash.update(prefix);
    for name in names {
        hash.update(name.as_bytes());
        hash.update(&[0]);
    }
    hash.finish().as_ref().to_vec()
}

/// One field of each row, to bind as an array.
fn column<'a, Row, T>(rows: &'a [Row], field: impl Fn(&'a Row) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}
