//! One target while it is scraped: its threads, and whose profiles it gives.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use flamekeep_profile::display::printable;

use super::endpoint::Endpoint;
use super::fetch::Fetcher;
use super::results::{Outcome, Reader, Results};
use super::socket::Socket;
use crate::discovery::{Identity, ProfileKind};

/// Targets take turns over an interval, or over this if that is longer.
const LONGEST_DELAY: Duration = Duration::from_secs(10);
/// The multiples of the golden ratio lie evenly in an interval, however many there are.
const STEP: f64 = 0.618_033_988_7;

pub struct Job {
    pub endpoint: Arc<Endpoint>,
    pub identity: Arc<Identity>,
    /// The value of the label that tells it from the other targets of its service.
    pub instance: String,
    pub results: Arc<Results>,
    _stops: Vec<Sender<Infallible>>,
}

/// What all jobs share.
pub struct Jobs {
    pub reader: Reader,
    pub interval: Duration,
    pub started: u32,
}

impl Jobs {
    pub fn start(
        &mut self,
        endpoint: Arc<Endpoint>,
        socket: Option<&Socket>,
        identity: Arc<Identity>,
        instance: String,
    ) -> Job {
        let delay = self.interval.min(LONGEST_DELAY).mul_f64((f64::from(self.started) * STEP).fract());
        self.started = self.started.wrapping_add(1);
        let (results, mut stops) = (Arc::<Results>::default(), Vec::new());
        let (cpu, others): (Vec<_>, Vec<_>) =
            endpoint.kinds.iter().partition(|&&kind| kind == ProfileKind::Cpu);
        for kinds in [others, cpu].into_iter().filter(|kinds| !kinds.is_empty()) {
            let (sender, stop) = channel();
            stops.push(sender);
            let fetcher = Fetcher {
                endpoint: endpoint.clone(),
                socket: socket.cloned(),
                kinds: kinds.clone(),
                interval: self.interval,
                delay,
                results: results.clone(),
                reader: self.reader.clone(),
                stop,
            };
            if let Err(error) = std::thread::Builder::new().name("scrape".into()).spawn(|| fetcher.run()) {
                let outcome = Outcome::Failed(format!("the collector cannot start a thread ({error})"));
                kinds.into_iter().for_each(|kind| results.note(kind, outcome.clone()));
            }
        }
        Job { endpoint, identity, instance, results, _stops: stops }
    }
}

impl Job {
    pub fn has_tried_all(&self) -> bool {
        self.results.outcomes().len() == self.endpoint.kinds.len()
    }

    /// What it gives, if anything.
    pub fn success(&self) -> Option<String> {
        let read = self.results.outcomes().into_iter().filter(|(_, outcome)| *outcome == Outcome::Read);
        let names: Vec<&str> = read.map(|(kind, _)| kind.name()).collect();
        (!names.is_empty()).then(|| format!("{} gives {}", self.describe(), names.join(", ")))
    }

    pub fn troubles(&self) -> Vec<String> {
        let outcomes = self.results.outcomes();
        if self.has_tried_all() && outcomes.values().all(|outcome| *outcome == Outcome::Absent) {
            return vec![format!("Cannot scrape {}: it serves no profiles there.", self.describe())];
        }
        let mut by_cause: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (kind, outcome) in outcomes {
            if let Outcome::Failed(cause) = outcome {
                by_cause.entry(cause).or_default().push(kind.name());
            }
        }
        let sentence = |(cause, names): (String, Vec<&str>)| {
            let cause = printable(cause.trim_end_matches('.'));
            format!("Cannot scrape {} for {}: {cause}.", self.describe(), names.join(", "))
        };
        by_cause.into_iter().map(sentence).collect()
    }

    fn describe(&self) -> String {
        let Identity { service, labels, .. } = &*self.identity;
        let place = labels.get("pod").or(labels.get("container")).map(|name| format!(" in {name}"));
        printable(&format!("{service}{} at {}", place.unwrap_or_default(), self.endpoint.describe()))
            .into_owned()
    }
}
