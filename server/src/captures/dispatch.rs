//! Gives orders to the collectors that wait for them. However many wait, a server asks the database
//! once a second, and a waiting collector costs only its connection.

use std::time::Duration;

use flamekeep_profile::capture::Order;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::OPEN_SECONDS;
use crate::store::{CaptureFilter, Store, StoredCapture};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const MOST_OPEN: usize = 1000;
/// In one answer. A collector remembers more than this.
const MOST_ORDERS: usize = 32;

pub struct Dispatch {
    store: Store,
    open: watch::Sender<Vec<StoredCapture>>,
    news: Notify,
    stop: CancellationToken,
}

impl Dispatch {
    /// With `stop`, every wait ends, so that none holds up the server's end.
    pub fn new(store: Store, stop: CancellationToken) -> Self {
        Self { store, open: watch::Sender::default(), news: Notify::new(), stop }
    }

    /// Never ends.
    pub async fn run(&self) {
        let mut is_failing = false;
        loop {
            let _ = timeout(LOOK_EVERY, self.news.notified()).await;
            if self.open.receiver_count() == 0 {
                continue;
            }
            let filter = CaptureFilter { since_ms: self.open_since_ms(), ..CaptureFilter::default() };
            let found = self.store.captures(filter, MOST_OPEN).await;
            if let Some(error) = found.as_ref().err().filter(|_| !is_failing) {
                tracing::error!("captures: {error}");
            }
            is_failing = found.is_err();
            if let Ok(found) = found {
                // Only a new capture is worth waking every collector for.
                self.open.send_if_modified(|open| {
                    let has_new =
                        found.iter().any(|capture| open.iter().all(|it| it.order.id != capture.order.id));
                    *open = found;
                    has_new
                });
            }
        }
    }

    pub fn look_now(&self) {
        self.news.notify_one();
    }

    pub fn waiting_collectors(&self) -> usize {
        self.open.receiver_count()
    }

    /// The open orders for `host` that `wants` accepts, oldest first; none if `patience` runs out before there are any.
    pub async fn orders(&self, host: &str, wants: impl Fn(&Order) -> bool, patience: Duration) -> Vec<Order> {
        let mut open = self.open.subscribe();
        let waiting = async {
            loop {
                let since_ms = self.open_since_ms();
                let is_for_host = |it: &&StoredCapture| {
                    it.created_at_ms >= since_ms
                        && it.hosts.iter().any(|name| name == host)
                        && wants(&it.order)
                };
                let orders: Vec<Order> = (open.borrow_and_update().iter().rev().filter(is_for_host))
                    .take(MOST_ORDERS)
                    .map(|capture| capture.order.clone())
                    .collect();
                if !orders.is_empty() || open.changed().await.is_err() {
                    return orders;
                }
            }
        };
        self.stop
            .run_until_cancelled(timeout(patience, waiting))
            .await
            .and_then(Result::ok)
            .unwrap_or_default()
    }

    fn open_since_ms(&self) -> i64 {
        self.store.clock().now_millis().0 - 1000 * OPEN_SECONDS
    }
}
