//! One host's upload for one window, with all that a collector sends by default.

use std::io;
use std::sync::LazyLock;

use flamekeep_profile::counters::{Counter, Counters, Reading};
use flamekeep_profile::upload::{SectionHead, StreamPosition, UploadHead, UploadWriter};
use flamekeep_profile::{Code, HOST_SERVICE, HotAddresses, Labels, ProfileType, Quality, UnixMillis, Window};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};
use zstd::zstd_safe::CParameter;

use super::Fleet;
use crate::time::{DAY, HOUR};
use crate::workload::{Counts, Workload};

const DAEMONS: [&str; 3] = ["log-shipper", "node-agent", "sshd"];
const DEPLOY_INTERVAL: i64 = 2 * DAY;
const ROLLOUT: i64 = 600;
const POD_LIFETIME: i64 = 6 * HOUR;
/// The samples that have a hot address, as in Postgres. The others are in the kernel.
const ADDRESS_CHANCE: f64 = 0.75;
/// The instructions of a function at which samples land.
const INSTRUCTIONS: u64 = 64;
/// Each counter, its events in a CPU second, and the events that a collector of a whole host takes as one mark.
const EVENTS: [(Counter, f64, u64); 3] = [
    (Counter::CONTEXT_SWITCHES, 2_000.0, 61),
    (Counter::CPU_MIGRATIONS, 50.0, 13),
    (Counter::PAGE_FAULTS, 1_000.0, 251),
];

static DAEMON: LazyLock<Workload> = LazyLock::new(Workload::daemon);

pub(super) struct HostWindow<'a> {
    fleet: &'a Fleet,
    pub service: &'a str,
    host: String,
    position: StreamPosition,
    start: i64,
    random: SmallRng,
    /// Of the busy service.
    pub stacks: Counts,
}

impl Fleet {
    /// A request's body, compressed as a collector does.
    pub fn upload(&self, number: u64) -> io::Result<Vec<u8>> {
        let mut compressor = zstd::bulk::Compressor::new(1)?;
        compressor.set_parameter(CParameter::ChecksumFlag(true))?;
        let mut body = compressor.compress(&HostWindow::draw(self, number).text()?)?;
        body.shrink_to_fit();
        Ok(body)
    }
}

impl<'a> HostWindow<'a> {
    pub fn draw(fleet: &'a Fleet, number: u64) -> Self {
        let (host, sequence) = ((number % fleet.hosts) as usize, (number / fleet.hosts) as u32);
        let service = &fleet.services[host % fleet.services.len()];
        let host = format!("{service}-{}", host / fleet.services.len());
        let stream = xxh3_128(format!("{host} {} {}", fleet.span.from, fleet.window).as_bytes());
        let start = fleet.span.from + i64::from(sequence) * fleet.window;
        let mut random = SmallRng::seed_from_u64(xxh3_64(format!("{host} {start}").as_bytes()));
        let stacks = fleet.workload.draw(fleet.samples, &mut random);
        Self { fleet, service, host, position: StreamPosition { stream, sequence }, start, random, stacks }
    }

    pub fn window(&self) -> Window {
        Window {
            start: UnixMillis::from_seconds(self.start),
            end: UnixMillis::from_seconds(self.start + self.fleet.window),
        }
    }

    /// Of the busy service. Services deploy at their own times, a rollout takes a while to reach every
    /// host, and pods are also replaced between deployments.
    pub fn labels(&self) -> Labels {
        let Self { service, host, start, .. } = self;
        let offset = |name: &str, below: i64| (xxh3_64(name.as_bytes()) % below as u64) as i64;
        let version =
            (start - offset(service, DEPLOY_INTERVAL) - offset(host, ROLLOUT)) / DEPLOY_INTERVAL % 1_000;
        let generation = (start - offset(host, POD_LIFETIME)) / POD_LIFETIME;
        let pod = xxh3_64(format!("{host} {version} {generation}").as_bytes()) >> 24;
        let mut labels = self.host_label();
        labels.insert("version".to_owned(), format!("1.{version}"));
        labels.insert("pod".to_owned(), format!("{service}-{pod:010x}"));
        labels
    }

    fn host_label(&self) -> Labels {
        Labels::from([("host".to_owned(), self.host.clone())])
    }

    fn text(mut self) -> io::Result<Vec<u8>> {
        let head =
            UploadHead { position: Some(self.position), collector: self.host_label(), troubles: Vec::new() };
        let mut writer = UploadWriter::new(Vec::new(), &head)?;
        let (fleet, mut host_samples) = (self.fleet, self.fleet.samples);

        let stacks = std::mem::take(&mut self.stacks);
        self.start_profile(&mut writer, self.service, self.labels(), fleet.samples)?;
        self.write_stacks(&mut writer, &fleet.workload, &stacks, &self.labels()["version"])?;

        // One that has no sample still has counters.
        for daemon in DAEMONS.iter().filter(|_| fleet.has_daemons) {
            let samples = self.random.random_range(0..4);
            self.start_profile(&mut writer, daemon, self.host_label(), samples)?;
            let stacks = DAEMON.draw(samples, &mut self.random);
            self.write_stacks(&mut writer, &DAEMON, &stacks, daemon)?;
            host_samples += samples;
        }

        self.start_profile(&mut writer, HOST_SERVICE, self.host_label(), host_samples)?;
        writer.finish()
    }

    /// The counters are those of a virtual machine, which has none in hardware.
    fn start_profile(
        &mut self,
        writer: &mut UploadWriter<Vec<u8>>,
        service: &str,
        mut labels: Labels,
        samples: u32,
    ) -> io::Result<()> {
        labels.insert("source".to_owned(), "collector".to_owned());
        let is_host = service == HOST_SERVICE;
        let cpu_ns = self.fleet.amount(1).weight as f64 * (f64::from(samples) + self.random.random::<f64>());
        let events = EVENTS.map(|(counter, per_second, mark)| {
            let value = (cpu_ns / 1e9 * per_second * self.random.random_range(0.8..1.2)) as u64;
            let estimated = Reading { value: value - value % mark, is_estimated: true };
            (counter, if is_host { Reading::exact(value) } else { estimated })
        });
        writer.section(&SectionHead {
            service: service.to_owned(),
            profile_type: ProfileType::cpu(),
            window: self.window(),
            labels,
            quality: Quality { charged_ns: if is_host { 0 } else { cpu_ns as u128 }, ..Quality::default() },
            counters: Counters::of(
                events.into_iter().chain([(Counter::TASK_CLOCK, Reading::exact(cpu_ns as u64))]),
            ),
        })?;
        self.position.sequence.checked_sub(1).map_or(Ok(()), |previous| writer.follows(previous))
    }

    /// Each `build` is one binary, in which a function's first instructions take most of its samples.
    fn write_stacks(
        &mut self,
        writer: &mut UploadWriter<Vec<u8>>,
        workload: &Workload,
        stacks: &Counts,
        build: &str,
    ) -> io::Result<()> {
        // A collector sorts them, so that they compress.
        let (mut stacks, mut sampled) = (Vec::from_iter(stacks), Vec::new());
        stacks.sort_unstable();
        for (stack, &count) in stacks {
            writer.stack(workload.spell(stack), self.fleet.amount(count.into()))?;
            let (root, leaf) = (stack[0], u64::from(stack[stack.len() - 1]));
            for _ in 0..count {
                if self.random.random_bool(ADDRESS_CHANCE) {
                    let instruction = (self.random.random::<f64>().powi(3) * INSTRUCTIONS as f64) as u64;
                    sampled.push((root, 4 * (leaf * INSTRUCTIONS + instruction)));
                }
            }
        }
        sampled.sort_unstable();
        let (mut addresses, one) = (HotAddresses::default(), self.fleet.amount(1));
        let build_id = format!("{:040x}", xxh3_128(format!("{} {build}", workload.name).as_bytes()));
        for of_process in sampled.chunk_by(|a, b| a.0 == b.0) {
            let amounts = addresses.of(Code {
                build_id: build_id.as_str().into(),
                module: "app".into(),
                process: workload.frames[of_process[0].0 as usize].name.clone(),
                is_exact: false,
            });
            of_process.iter().for_each(|&(_, address)| *amounts.entry(address).or_default() += one);
        }
        writer.addresses(&addresses)
    }
}
