//! Serves the scans that the queries of a batch wait for.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use sqlx::PgConnection;
use tokio::sync::{mpsc, oneshot};

use super::Batch;
use super::rows::{Spans, TotalsRow};
use crate::offload::offload;
use crate::store::connect::has_newer_schema;
use crate::store::damage::ensure_none_left_out;
use crate::store::lease::Lease;
use crate::store::read::Selected;
use crate::store::read::rows::{Reads, Row};
use crate::store::{Result, ServiceId, Store, StoreError, column};

/// Rows of totals are small, and this many repay their handing to another thread.
const PAGE_ROWS: usize = 1024;

pub(super) struct Scan {
    pub service: ServiceId,
    pub reads: Reads,
    service_name: Arc<str>,
    reader: Box<dyn Reader>,
}

/// Hides the type of a scan's state.
trait Reader: Send {
    fn add(&mut self, row: &Row) -> Result<()>;
    fn finish(self: Box<Self>);
}

struct Waiting<State> {
    state: State,
    add: fn(&mut State, &Row) -> Result<()>,
    done: oneshot::Sender<State>,
}

impl<State: Send> Reader for Waiting<State> {
    fn add(&mut self, row: &Row) -> Result<()> {
        (self.add)(&mut self.state, row)
    }

    fn finish(self: Box<Self>) {
        // The query may have given up on it.
        let _ = self.done.send(self.state);
    }
}

impl Batch {
    /// Adds the totals that `reads` names to `state`, once the next statement has read them.
    pub async fn scan<State: Send + 'static>(
        &self,
        (service, selected): (ServiceId, &Selected),
        reads: Reads,
        state: State,
        add: fn(&mut State, &Row) -> Result<()>,
    ) -> State {
        let (done, finished) = oneshot::channel();
        let reader = Box::new(Waiting { state, add, done });
        let _ = self.scans.send(Scan { service, reads, service_name: selected.service_name.clone(), reader });
        match finished.await {
            Ok(state) => state,
            // The batch is about to report why, and to drop the caller.
            Err(_) => std::future::pending().await,
        }
    }
}

impl Store {
    pub(super) async fn serve_scans(&self, mut asked: mpsc::UnboundedReceiver<Scan>) -> Result<()> {
        let mut scans = Vec::new();
        while asked.recv_many(&mut scans, usize::MAX).await > 0 {
            let mut connection = Lease::from(&self.queries).await?;
            match read(&mut connection, std::mem::take(&mut scans)).await {
                Ok(read) => read.into_iter().for_each(|scan| scan.reader.finish()),
                Err((StoreError::Damaged(_), _))
                    if has_newer_schema(&mut *self.lookups.acquire().await?).await? =>
                {
                    return Err(StoreError::Outdated);
                }
                Err((error, Some(service))) => return Err(self.query_error(error, &service)),
                Err((error, None)) => return Err(self.batch_error(error)),
            }
            connection.give_back();
        }
        Ok(())
    }

    /// Postgres does not say whose rows a damaged page of its own holds.
    pub(in crate::store) fn batch_error(&self, error: StoreError) -> StoreError {
        self.count_damage(&error);
        error.at(|| "the data of one of the services; see `flamekeep check --help`".to_owned())
    }
}

/// With the name of the service that it is about, if that is known.
type Failure = (StoreError, Option<Arc<str>>);

async fn read(connection: &mut PgConnection, mut scans: Vec<Scan>) -> Result<Vec<Scan>, Failure> {
    scans.sort_by_key(|scan| scan.service);
    let mut pages = Spans::of(&scans).read(connection).try_chunks(PAGE_ROWS);
    while let Some(page) = pages.next().await {
        let page = page.map_err(|error| (error.1.into(), None))?;
        scans = offload(move || add_page(&mut scans, page).map(|()| scans)).await?;
    }
    drop(pages);

    let damaged = sqlx::query_scalar!(
        "SELECT DISTINCT service_id FROM damaged_blocks WHERE service_id = ANY($1)",
        &column(&scans, |scan| scan.service.0),
    );
    let damaged = damaged.fetch_all(&mut *connection).await.map_err(|error| (error.into(), None))?;
    for Scan { service, reads, service_name, .. } in &mut scans {
        if damaged.contains(&service.0) {
            let checked = ensure_none_left_out(connection, *service, reads).await;
            checked.map_err(|error| (error, Some(service_name.clone())))?;
        }
    }
    Ok(scans)
}

fn add_page(scans: &mut [Scan], page: Vec<TotalsRow>) -> Result<(), Failure> {
    for found in page {
        let (scan, row) = (&mut scans[found.scan as usize], Row::from(found));
        if row.tier.is_some() || scan.reads.inbox_cohorts.binary_search(&row.owner_id).is_ok() {
            let added = scan.reader.add(&row);
            added.map_err(|error| (error.at(|| row.place().to_string()), Some(scan.service_name.clone())))?;
        }
    }
    Ok(())
}
