//! Simulates a fleet: what each host would upload for each window. The same settings give the same bytes.

mod host;
mod pprof;
mod truth;

use std::sync::Arc;

use flamekeep_profile::Amount;

use crate::time::Span;
use crate::workload::Workload;
pub use pprof::PprofFile;
pub use truth::{FunctionWeights, Truth};

/// A collector's window, in seconds.
pub const WINDOW: i64 = 10;
/// What a busy service gives in one such window: a core, sampled at 100 Hz.
pub const SAMPLES: u32 = 1_000;

/// Each host keeps one core busy with one service, and perhaps runs the daemons.
#[derive(Clone)]
pub struct Fleet {
    pub workload: Arc<Workload>,
    /// Hosts are dealt out to these in turn.
    pub services: Vec<String>,
    pub hosts: u64,
    pub has_daemons: bool,
    pub span: Span,
    /// The seconds that an upload covers.
    pub window: i64,
    /// Of an upload's busy service. They share the window's time, however long that is.
    pub samples: u32,
}

impl Fleet {
    /// With a collector's own windows, and no daemons.
    pub fn of_one_service(name: &str, workload: &Arc<Workload>, hosts: u64, span: Span) -> Self {
        Self {
            workload: workload.clone(),
            services: vec![name.to_owned()],
            hosts,
            has_daemons: false,
            span,
            window: WINDOW,
            samples: SAMPLES,
        }
    }

    pub fn during(&self, span: Span) -> Self {
        Self { span, ..self.clone() }
    }

    /// They are numbered by window, and within it by host.
    pub fn uploads(&self) -> u64 {
        self.hosts * (self.span.seconds() / self.window) as u64
    }

    /// The sum over the busy services.
    pub fn total(&self) -> Amount {
        self.amount(u64::from(self.samples) * self.uploads())
    }

    fn amount(&self, samples: u64) -> Amount {
        let period_ns = self.window as u128 * 1_000_000_000 / u128::from(self.samples);
        Amount::new(samples.into(), u128::from(samples) * period_ns)
    }
}

#[cfg(test)]
mod tests;
