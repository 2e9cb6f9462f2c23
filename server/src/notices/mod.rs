//! Posts notices to the receivers of `--notify`.
//!
//! A notice is stored with its cause ([`Store::add_notice`]), and deleted once its receiver has taken it.
//! Any server that names the receiver may post it, but only one at a time.

mod formats;
mod receiver;

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::clock::MINUTE;
use crate::metrics::Metrics;
use crate::store::{Delivery, Result, Store};
pub use crate::store::{Notice, NoticeKind};
pub use receiver::Receiver;

const PAUSE: Duration = Duration::from_secs(1);
const REGISTER_EVERY: Duration = Duration::from_secs(600);

/// After this, the server that was posting a notice is taken to have died.
const CLAIM_SECONDS: i64 = 2 * receiver::TIMEOUT.as_secs() as i64;

/// Under five minutes, so that the alert on failing tasks stays on while a receiver is away.
const LONGEST_BACKOFF_SECONDS: i64 = 4 * MINUTE;

pub struct Notifier {
    store: Store,
    receivers: Vec<Receiver>,
    /// Where people reach the page, with no slash at the end.
    page_url: String,
}

impl Notifier {
    /// Notices are queued for `receivers` once this has returned.
    pub async fn open(store: Store, receivers: Vec<Receiver>, page_url: String) -> Result<Self> {
        for receiver in &receivers {
            store.register_receiver(&receiver.key).await?;
        }
        Ok(Self { store, receivers, page_url })
    }

    /// Ends after `stop`, but not in the middle of a post: the next server would repeat that one.
    pub async fn run(&self, metrics: &Metrics, stop: &CancellationToken) {
        join_all(self.receivers.iter().map(|receiver| self.serve(receiver, metrics, stop))).await;
    }

    async fn serve(&self, receiver: &Receiver, metrics: &Metrics, stop: &CancellationToken) {
        let errors = metrics.background_errors.with_label_values(&["notices"]);
        let mut registered = Instant::now();
        while !stop.is_cancelled() {
            if registered.elapsed() > REGISTER_EVERY
                && self.store.register_receiver(&receiver.key).await.is_ok()
            {
                registered = Instant::now();
            }
            match self.post_next(receiver, stop).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => {
                    errors.inc();
                    tracing::error!("notices for {receiver}: {error}");
                }
            }
            stop.run_until_cancelled(sleep(PAUSE)).await;
        }
    }

    /// Says whether there was one.
    async fn post_next(&self, receiver: &Receiver, stop: &CancellationToken) -> anyhow::Result<bool> {
        let claim = stop.run_until_cancelled(self.store.claim_notice(&receiver.key, CLAIM_SECONDS));
        let Some(delivery) = claim.await.transpose()?.flatten() else { return Ok(false) };
        let body = receiver.format.body(&delivery, &self.page_url, self.store.clock().now());
        if let Err(refusal) = receiver.post(&delivery.id, body.to_string()).await {
            let seconds = refusal.retry_after_seconds.max(backoff_seconds(delivery.attempts));
            self.store.postpone_notice(&delivery, seconds).await?;
            anyhow::bail!("{}; trying again in {seconds} s", refusal.cause);
        }
        self.finish(&delivery).await;
        Ok(true)
    }

    /// Outwaits a database that is away, since the notice would be posted again.
    async fn finish(&self, delivery: &Delivery) {
        while let Err(error) = self.store.finish_notice(delivery).await {
            tracing::error!("cannot record that a notice was delivered: {error}");
            sleep(PAUSE).await;
        }
    }
}

fn backoff_seconds(attempts: i32) -> i64 {
    2_i64.saturating_pow(attempts.unsigned_abs()).min(LONGEST_BACKOFF_SECONDS)
}
