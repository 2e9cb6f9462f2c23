//! Reads rows, and parts of their pages, as they were at one moment.
//!
//! A reader learns which pages it needs as it goes, so this runs on its thread and waits for Postgres there.

use std::cell::RefCell;
use std::ops::Range;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::rows::{Reads, Row, load_rows, read_pages, read_parts};
use crate::store::damage::ensure_none_left_out;
use crate::store::lease::Lease;
use crate::store::{Result, ServiceId, StoreError};

pub(super) struct Snapshot {
    connection: RefCell<Lease>,
    service: ServiceId,
    runtime: Handle,
    given_up: CancellationToken,
}

impl Snapshot {
    pub async fn begin(
        mut connection: Lease,
        service: ServiceId,
        given_up: CancellationToken,
    ) -> Result<Self> {
        sqlx::raw_sql("BEGIN ISOLATION LEVEL REPEATABLE READ").execute(&mut *connection).await?;
        Ok(Self { connection: RefCell::new(connection), service, runtime: Handle::current(), given_up })
    }

    pub fn end(self, reads: &Reads) -> Result<()> {
        self.wait(ensure_none_left_out(&mut self.connection.borrow_mut(), self.service, reads))?;
        self.wait(sqlx::raw_sql("COMMIT").execute(&mut **self.connection.borrow_mut()))?;
        self.connection.into_inner().give_back();
        Ok(())
    }

    pub fn ensure_wanted(&self) -> Result<()> {
        if self.given_up.is_cancelled() { Err(StoreError::Interrupted) } else { Ok(()) }
    }

    pub fn wait<T>(&self, work: impl Future<Output = Result<T, impl Into<StoreError>>>) -> Result<T> {
        let outcome = self.runtime.block_on(self.given_up.run_until_cancelled(work));
        outcome.ok_or(StoreError::Interrupted)?.map_err(Into::into)
    }

    /// Those past [`Reads::most_bytes`] have to be loaded.
    pub fn rows(&self, reads: &Reads) -> Result<Vec<Row>> {
        let (mut connection, mut rows) = (self.connection.borrow_mut(), Vec::new());
        let mut pages = read_pages(&mut connection, self.service, reads);
        while let Some(page) = Some(self.wait(pages.next())?).filter(|page| !page.is_empty()) {
            rows.extend(page);
        }
        Ok(rows)
    }

    pub fn load(&self, rows: &mut [&mut Row], with_addresses: bool) -> Result<()> {
        self.wait(load_rows(&mut self.connection.borrow_mut(), self.service, rows, with_addresses))
    }

    pub fn parts(&self, wanted: &[(&Row, Range<usize>)]) -> Result<Vec<Vec<u8>>> {
        self.wait(read_parts(&mut self.connection.borrow_mut(), self.service, wanted))
    }
}
