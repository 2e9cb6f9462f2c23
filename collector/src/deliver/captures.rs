//! The requests of captures. All go out from the collector, to the server that gets its uploads.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use flamekeep_profile::capture::{Order, Orders, Report, is_id};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Client;

/// A capture is not spooled: whoever waits for it has no use for it later.
const PAUSES_SECONDS: [u64; 5] = [1, 2, 4, 8, 8];

#[derive(Clone)]
pub struct CaptureClient(Arc<Client>);

impl CaptureClient {
    pub fn new(client: Client) -> Self {
        Self(Arc::new(client))
    }

    /// The server answers when it has an order that is not among `known`, or else after `wait`.
    pub fn orders(&self, host: &str, known: &[String], wait: Duration) -> Result<Vec<Order>> {
        let (host, known) = (utf8_percent_encode(host, NON_ALPHANUMERIC), known.join(","));
        let route = format!("captures/orders?host={host}&known={known}&wait={}", wait.as_secs());
        let (status, body) = self.0.call(&route, None)?;
        ensure!(status == 200, "the server answered {status}");
        let Orders { orders } = serde_json::from_slice(&body)?;
        // An id goes into URLs and the log.
        ensure!(orders.iter().all(|order| is_id(&order.id)), "an order has no proper id");
        Ok(orders)
    }

    pub fn report(&self, report: &Report) -> Result<()> {
        self.post("captures/reports", "application/json", &serde_json::to_vec(report)?)
    }

    pub fn upload(&self, id: &str, body: &[u8]) -> Result<()> {
        self.post(&format!("captures/profiles?id={id}"), "application/zstd", body)
    }

    fn post(&self, route: &str, content_type: &str, body: &[u8]) -> Result<()> {
        let mut pauses = PAUSES_SECONDS.into_iter();
        loop {
            let error = match self.0.call(route, Some((content_type, body))) {
                Ok((204, _)) => return Ok(()),
                Ok((404, _)) => bail!("It has been deleted."),
                Ok((status @ (408 | 429 | 500..), _)) => anyhow!("The server answered {status}."),
                Ok((status, _)) => bail!("The server refused it with {status}."),
                Err(error) => anyhow!("The server cannot be reached ({error})."),
            };
            std::thread::sleep(Duration::from_secs(pauses.next().ok_or(error)?));
        }
    }
}
