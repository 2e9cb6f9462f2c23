//! The stores that are measured. All are given the same uploads.

mod baseline;
mod flamekeep;
mod http;
mod parca;
mod postgres;
mod pyroscope;
mod series;
mod server;

use anyhow::Result;

pub use self::postgres::Postgres;
use crate::fleet::PprofFile;
use crate::time::Span;
pub use baseline::Baseline;
pub use flamekeep::Api;
pub use http::unless_refused;
pub use parca::Parca;
pub use pyroscope::Pyroscope;
pub use server::Server;

/// The most nodes that a flame graph is asked for: the default of both Flamekeep and Pyroscope.
const MAX_NODES: i64 = 8_192;

pub trait Named: Sync {
    fn name(&self) -> &'static str;
}

/// Somewhere to send collectors' uploads.
pub trait Sink: Named {
    /// How many calls of `send` keep it busy.
    fn connections(&self) -> usize;

    fn uploads_per_call(&self) -> usize {
        1
    }

    /// Returns once they are durable.
    fn send(&self, bodies: &[Vec<u8>]) -> Result<()>;
}

/// What can be measured.
pub trait Store: Named {
    /// Waits for the background work that the uploads caused.
    fn settle(&self) -> Result<()>;

    /// Gives its total weight.
    fn flame_graph(&self, service: &str, span: Span) -> Result<u128>;

    /// A range's weight by the cheapest query, for where its flame graph is refused.
    fn weight(&self, service: &str, span: Span) -> Result<u128> {
        self.flame_graph(service, span)
    }

    /// Spent so far, by every process that works for the store.
    fn cpu_seconds(&self) -> Result<f64>;
}

/// A server that takes pprof files.
pub trait PprofStore: Store {
    /// How many calls of `send_pprof` keep it busy.
    fn pprof_connections(&self) -> usize;

    fn send_pprof(&self, file: &PprofFile) -> Result<()>;

    fn peak_memory_bytes(&self) -> Result<u64>;
}
