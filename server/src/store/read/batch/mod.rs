//! Lets the queries of many services share their statements.
//!
//! Each query runs the code that it would run alone, and so gives the same figures. But it finds its
//! service's head already read, and its scans of totals wait until the others have asked for theirs.

mod rows;
mod scans;

use std::sync::Arc;

use futures_util::stream::FuturesOrdered;
use futures_util::{StreamExt, TryStreamExt, stream};
use hashbrown::HashMap;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::coop::unconstrained;

use super::select::ServiceHead;
use crate::clock::TimeRange;
use crate::store::{Result, Store};
use scans::Scan;

/// Enough to make a statement's own cost small. Each span's lookup searches a list of this length.
const SERVICES_IN_BATCH: usize = 256;

/// Postgres works on one while the server works on the other.
const BATCHES_AT_ONCE: usize = 2;

tokio::task_local! {
    static CURRENT: Arc<Batch>;
}

pub(super) struct Batch {
    heads: HashMap<String, ServiceHead>,
    scans: mpsc::UnboundedSender<Scan>,
}

/// Bounds the memory of the queries that are under way, which follows the number of their series.
#[derive(Clone, Copy, Debug)]
pub struct BatchLimit {
    /// Only series that may have data in it count.
    pub range: TimeRange,
    /// Of all the services that are read at once. Four are read at once in any case.
    pub series: usize,
}

impl Batch {
    /// The one in which the calling query runs.
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Arc::clone).ok()
    }

    pub fn head(&self, service: &str) -> Option<ServiceHead> {
        self.heads.get(service).cloned()
    }
}

impl Store {
    /// Runs `query` with the index of each of `services`, and gives the answers in that order. A scan that
    /// fails ends all of the queries.
    pub async fn query_each<Answer, Query>(
        &self,
        services: &[String],
        limit: BatchLimit,
        query: impl Fn(usize) -> Query,
    ) -> Result<Vec<Answer>>
    where
        Query: Future<Output = Result<Answer>>,
    {
        let limit = BatchLimit { series: limit.series / BATCHES_AT_ONCE, ..limit };
        let mut batches = Vec::new();
        for (number, services) in services.chunks(SERVICES_IN_BATCH).enumerate() {
            batches.push(self.run_batch(services, number * SERVICES_IN_BATCH, limit, &query));
        }
        stream::iter(batches).buffered(BATCHES_AT_ONCE).try_concat().await
    }

    async fn run_batch<Answer, Query>(
        &self,
        services: &[String],
        first_index: usize,
        limit: BatchLimit,
        query: &impl Fn(usize) -> Query,
    ) -> Result<Vec<Answer>>
    where
        Query: Future<Output = Result<Answer>>,
    {
        let heads = self.heads(services).await?;
        let largest_share = (limit.series / 2).clamp(1, usize::from(u16::MAX));
        let room = &Semaphore::new(2 * largest_share);
        let mut queries = FuturesOrdered::new();
        for (index, service) in (first_index..).zip(services) {
            let series = heads.get(service).map_or(0, |head| head.series_since(limit.range.from));
            queries.push_back(async move {
                let _share = room.acquire_many(series.clamp(1, largest_share) as u32).await;
                query(index).await
            });
        }
        let (scans, asked) = mpsc::unbounded_channel();
        let batch = Arc::new(Batch { heads, scans });
        tokio::select! {
            // Every query gets as far as it can before the next statement is sent. Tokio would otherwise
            // pause them after 128 steps in all.
            biased;
            answers = CURRENT.scope(batch, unconstrained(queries.try_collect())) => answers,
            Err(error) = self.serve_scans(asked) => Err(error),
        }
    }
}
