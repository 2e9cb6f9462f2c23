//! Simulates a fleet: what each host would upload for each window. The same settings give the same bytes.

mod ending;
mod workload;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use flamekeep_profile::upload::{SectionHead, StreamPosition, UploadHead, UploadWriter};
use flamekeep_profile::{Amount, Labels, ProfileType, Quality, UnixMillis, Window};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::time::{DAY, HOUR, Span};
use ending::Ending;
pub use workload::Workload;
use workload::{DAEMON, INTERRUPTS};

/// A collector's window, in seconds.
pub const WINDOW: i64 = 10;
/// What a busy service gives in one such window: a core, sampled at 100 Hz.
pub const SAMPLES: u32 = 1_000;
const PERIOD_NS: u128 = 10_000_000;

/// The uploads of a window differ for this many hosts of a service, so that a store gains nothing
/// by compressing them together.
const PREPARED_DRAWS: usize = 256;
const DAEMONS: [&str; 3] = ["log-shipper", "node-agent", "sshd"];
const DEPLOY_INTERVAL: i64 = 2 * DAY;
const ROLLOUT: i64 = 600;
const POD_LIFETIME: i64 = 6 * HOUR;
/// Of the samples in new stacks, one in this many is in code that the running version added.
const NEW_CODE_ODDS: u32 = 5;

/// What a busy service samples, with the costly part of its uploads made ahead.
pub struct Program {
    pub workload: Arc<Workload>,
    /// Samples of each upload that are drawn afresh, from the long tail.
    tail_samples: u32,
    /// Seconds. A longer window than a collector's has as many draws, and each counts more.
    window: i64,
    endings: Vec<Ending>,
}

impl Program {
    pub fn prepare(workload: &Arc<Workload>, tail_percent: f64, window: i64) -> io::Result<Arc<Self>> {
        let tail_samples = (f64::from(SAMPLES) * tail_percent / 100.0).round() as u32;
        let mut program = Self { workload: workload.clone(), tail_samples, window, endings: Vec::new() };
        let mut random = SmallRng::seed_from_u64(0);
        let mut text = Vec::new();
        for _ in 0..PREPARED_DRAWS {
            let mut counts = BTreeMap::new();
            for _ in tail_samples..SAMPLES {
                *counts.entry(workload.draw(&mut random)).or_insert(0) += 1;
            }
            text.clear();
            for (stack, draws) in counts {
                let Amount { samples, weight } = program.amount(draws);
                writeln!(text, "{} {samples} {weight}", workload.stack(stack))?;
            }
            writeln!(text, "# end")?;
            program.endings.push(Ending::compress(&text)?);
        }
        Ok(Arc::new(program))
    }

    fn amount(&self, draws: u32) -> Amount {
        let samples = u128::from(draws) * (self.window / WINDOW) as u128;
        Amount::new(samples, samples * PERIOD_NS)
    }
}

/// Each host runs one busy service, and perhaps the daemons.
pub struct Fleet {
    /// Hosts are dealt out to these in turn. Their programs have the same window.
    pub services: Vec<(String, Arc<Program>)>,
    pub hosts: u64,
    pub daemons: bool,
    pub span: Span,
}

impl Fleet {
    pub fn of_one_service(name: &str, program: &Arc<Program>, hosts: u64, span: Span) -> Self {
        Self { services: vec![(name.to_owned(), program.clone())], hosts, daemons: false, span }
    }

    pub fn uploads(&self) -> u64 {
        self.hosts * (self.span.seconds() / self.window()) as u64
    }

    /// The sum over the busy services.
    pub fn total(&self) -> Amount {
        let Amount { samples, weight } = self.services[0].1.amount(SAMPLES);
        Amount::new(samples * u128::from(self.uploads()), weight * u128::from(self.uploads()))
    }

    /// A request's body. Uploads are numbered by window, and within it by host.
    pub fn upload(&self, number: u64) -> io::Result<Vec<u8>> {
        let (host, sequence) = (number % self.hosts, (number / self.hosts) as u32);
        let (service, program) = &self.services[host as usize % self.services.len()];
        let start = self.span.from + i64::from(sequence) * self.window();
        let host_name = format!("{service}-{}", host as usize / self.services.len());
        let stream = xxh3_128(format!("{host_name} {} {}", self.span.from, self.window()).as_bytes());
        let mut random = SmallRng::seed_from_u64((stream as u64).wrapping_add(sequence.into()));
        let on_host = Labels::from([("host".to_owned(), host_name.clone())]);

        let head = UploadHead {
            position: Some(StreamPosition { stream, sequence }),
            collector: on_host.clone(),
            troubles: Vec::new(),
        };
        let mut beginning = Vec::new();
        let mut writer = UploadWriter::new(&mut beginning, &head)?;
        for daemon in DAEMONS.iter().filter(|_| self.daemons) {
            let draws =
                |sequence: u32| (xxh3_64(format!("{stream} {daemon} {sequence}").as_bytes()) % 4) as u32;
            if draws(sequence) == 0 {
                continue;
            }
            writer.section(&self.section(daemon, on_host.clone(), start, program.amount(draws(sequence))))?;
            if let Some(previous) = (0..sequence).rfind(|&earlier| draws(earlier) > 0) {
                writer.follows(previous)?;
            }
            for _ in 0..draws(sequence) {
                writer.stack([DAEMON.draw_stack(&mut random)], program.amount(1))?;
            }
        }

        let (version, pod) = placement(service, &host_name, start);
        let mut labels = on_host;
        labels.extend([("version".to_owned(), format!("1.{version}")), ("pod".to_owned(), pod)]);
        writer.section(&self.section(service, labels, start, program.amount(SAMPLES)))?;
        if let Some(previous) = sequence.checked_sub(1) {
            writer.follows(previous)?;
        }
        for sample in 0..program.tail_samples {
            let stack = program.workload.draw_stack(&mut random);
            if sample % NEW_CODE_ODDS == NEW_CODE_ODDS - 1 {
                let added = format!("added_in_{version}_{}", xxh3_64(stack.as_bytes()) % 50);
                writer.stack([stack, &added], program.amount(1))?;
            } else {
                writer.stack([stack, INTERRUPTS.draw_stack(&mut random)], program.amount(1))?;
            }
        }
        let window_offset = xxh3_64(&start.to_le_bytes()) as usize % PREPARED_DRAWS;
        let draw = (host as usize / self.services.len() + window_offset) % PREPARED_DRAWS;
        Ok(program.endings[draw].behind(&beginning))
    }

    fn window(&self) -> i64 {
        self.services[0].1.window
    }

    fn section(&self, service: &str, mut labels: Labels, start: i64, amount: Amount) -> SectionHead {
        labels.insert("source".to_owned(), "collector".to_owned());
        SectionHead {
            service: service.to_owned(),
            profile_type: ProfileType::cpu(),
            window: Window {
                start: UnixMillis::from_seconds(start),
                end: UnixMillis::from_seconds(start + self.window()),
            },
            labels,
            quality: Quality { charged_ns: amount.weight, ..Quality::default() },
            counters: Default::default(),
        }
    }
}

/// The version and the pod that a host runs at some time. Services deploy at their own times, a
/// rollout takes a while to reach every host, and pods are also replaced between deployments.
fn placement(service: &str, host: &str, time: i64) -> (i64, String) {
    let offset = |name: &str, below: i64| (xxh3_64(name.as_bytes()) % below as u64) as i64;
    let version = (time - offset(service, DEPLOY_INTERVAL) - offset(host, ROLLOUT)) / DEPLOY_INTERVAL % 1_000;
    let generation = (time - offset(host, POD_LIFETIME)) / POD_LIFETIME;
    (
        version,
        format!("{service}-{:010x}", xxh3_64(format!("{host} {version} {generation}").as_bytes()) >> 24),
    )
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use flamekeep_profile::Limits;
    use flamekeep_profile::upload::read_upload;

    use super::*;

    #[test]
    fn a_week_of_uploads_adds_up_and_has_deployments_and_new_pods() {
        let program = Program::prepare(&Arc::new(Workload::builtin()), 2.0, 6 * HOUR).unwrap();
        let span = Span { from: 20_000 * DAY, to: 20_007 * DAY };
        let fleet = Fleet { daemons: true, ..Fleet::of_one_service("shop", &program, 2, span) };
        let (mut total, mut positions, mut values) = (Amount::ZERO, HashSet::new(), HashSet::new());
        for number in 0..fleet.uploads() {
            assert_eq!(fleet.upload(number).unwrap(), fleet.upload(number).unwrap());
            let text = zstd::decode_all(&fleet.upload(number).unwrap()[..]).unwrap();
            let upload = read_upload(&text, &Limits::default()).unwrap();
            assert!(positions.insert(upload.head.position), "the server would take this for a retry");
            let busy = upload.sections.last().unwrap();
            total += busy.lines.iter().map(|line| line.amount).sum();
            values.extend(busy.head.labels.clone());
        }
        assert_eq!(total, fleet.total());
        assert_eq!(total.weight, 2 * 7 * DAY as u128 * 1_000_000_000, "two cores for a week");
        let distinct = |label: &str| values.iter().filter(|(name, _)| name == label).count();
        assert_eq!((distinct("host"), distinct("pod")), (2, 56));
        assert!((4..=5).contains(&distinct("version")));
    }
}
