//! Captures on demand: who is asked, and how far they are. All of it is in the database, so any server
//! can take the request, hand out the order and receive the result.

mod dispatch;
mod request;
mod status;

use flamekeep_profile::capture::{ID_DIGITS, Order, Report};

use crate::query::Engine;
use crate::store::{CaptureFilter, Result, Store, StoredCapture};
use crate::tokens::{Services, random_bytes};
pub use dispatch::Dispatch;
pub use request::{CaptureRequest, RequestError};
pub use status::{Capture, CaptureState, HostCapture, HostState};

/// For how long collectors are given an order. One that comes later has missed the moment.
const OPEN_SECONDS: i64 = 15;

pub struct Captures {
    store: Store,
    engine: Engine,
    keep_seconds: i64,
    pub dispatch: Dispatch,
}

impl Captures {
    pub fn new(store: Store, engine: Engine, keep_seconds: i64, dispatch: Dispatch) -> Self {
        Self { store, engine, keep_seconds, dispatch }
    }

    pub async fn start(&self, request: CaptureRequest) -> Result<Capture, RequestError> {
        request.check()?;
        let hosts = request.hosts(&self.engine).await?;
        let CaptureRequest { service, event, frequency, seconds, .. } = request;
        let id = random_bytes()[..ID_DIGITS / 2].iter().map(|byte| format!("{byte:02x}")).collect();
        let store = &self.store;
        let now = store.clock().now_millis();
        let capture = StoredCapture {
            order: Order { id, service, event, frequency, seconds },
            hosts,
            created_at_ms: now.0,
            expires_at: now.seconds() + i64::from(seconds) + self.keep_seconds,
        };
        store.add_capture(&capture).await?;
        self.dispatch.look_now();
        Ok(Capture::new(capture, &[], now.seconds(), store.widening().await?))
    }

    pub async fn list(&self, filter: CaptureFilter<'_>, limit: usize) -> Result<Vec<Capture>> {
        let store = &self.store;
        let captures = store.captures(filter, limit).await?;
        let ids: Vec<String> = captures.iter().map(|capture| capture.order.id.clone()).collect();
        let (runs, widen) = (store.capture_runs(&ids).await?, store.widening().await?);
        let now = store.clock().now();
        Ok(captures.into_iter().map(|capture| Capture::new(capture, &runs, now, &widen)).collect())
    }

    /// `None` also for a capture of a service that is not among these.
    pub async fn find(&self, id: &str, among: &Services) -> Result<Option<StoredCapture>> {
        let found =
            self.store.captures(CaptureFilter { id: Some(id), ..CaptureFilter::default() }, 1).await?;
        Ok(found.into_iter().find(|capture| among.include(&capture.order.service)))
    }

    /// Notes how far one of the capture's hosts is.
    pub async fn report(&self, capture: &StoredCapture, mut report: Report) -> Result<(), RequestError> {
        if !capture.hosts.contains(&report.host) {
            return Err(RequestError::Invalid(format!("the capture is not of the host {:?}", report.host)));
        }
        report.seconds = report.seconds.min(capture.order.seconds);
        Ok(self.store.save_capture_report(&report).await?)
    }

    /// Its profiles go with it.
    pub async fn delete(&self, capture: &StoredCapture) -> Result<()> {
        self.store.delete_capture(&capture.order).await
    }
}
