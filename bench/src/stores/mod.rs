//! The stores that are measured. All are given the same uploads.

mod baseline;
mod flamekeep;
mod http;
mod postgres;
mod pyroscope;
mod server;

use anyhow::Result;

use crate::time::Span;
pub use baseline::Baseline;
pub use flamekeep::Api;
pub use pyroscope::Pyroscope;
pub use server::Server;

/// The most nodes that a flame graph is asked for: the default of both Flamekeep and Pyroscope.
const MAX_NODES: i64 = 8_192;

/// Somewhere to send uploads.
pub trait Sink: Sync {
    fn name(&self) -> &'static str;

    /// How many calls of `send` keep it busy.
    fn connections(&self) -> usize;

    fn uploads_per_call(&self) -> u64 {
        1
    }

    /// Takes collectors' uploads, and returns once they are durable.
    fn send(&self, bodies: &[Vec<u8>]) -> Result<()>;
}

/// A sink that can be measured.
pub trait Store: Sink {
    /// Waits for the background work that the uploads caused.
    fn settle(&self) -> Result<()>;

    /// Asks for a service's flame graph, and gives its total weight.
    fn flame_graph(&self, service: &str, span: Span) -> Result<u128>;

    /// Spent so far, by every process that works for the store.
    fn cpu_seconds(&self) -> Result<f64>;
}
