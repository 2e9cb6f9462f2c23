//! Simulated services whose truth is known, and a watcher that looks at them as the server does.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::ops::Range;

use flamekeep_profile::findings::{Baseline, Cause, History, Label, Memo, Scale, Series, Standing, Watched};
use flamekeep_profile::view::{FunctionSums, StackSink, WholeStack};
use flamekeep_profile::{Amount, CallTree, Frame, FrameId, Labels, ProfileType};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;
const SAMPLE_NANOSECONDS: u128 = 10_000_000;

/// What a story may change in one step of time.
pub struct Moment {
    pub time: i64,
    /// Cores on each host at a traffic of 1, by stack.
    pub cores: Vec<f64>,
    pub traffic: f64,
    /// A change of this gives the service other hosts.
    pub version: u32,
}

/// A service on hosts of one core each, sampled at 100 Hz. Its functions' shares fall off as 1/rank.
pub struct Service {
    pub names: CallTree,
    stacks: Vec<Vec<FrameId>>,
    shares: Vec<f64>,
    hosts: f64,
    random: SmallRng,
    /// By start: the version, and each stack's samples.
    steps: BTreeMap<i64, (u32, Vec<u32>)>,
    step_seconds: i64,
}

impl Service {
    /// `fn1` is the first stack. Those of `extra` follow the last, and cost nothing until a story says so.
    pub fn new(functions: usize, extra: &[&str], hosts: u32, seed: u64) -> Self {
        let (mut names, harmonic) =
            (CallTree::default(), (1..=functions).map(|rank| 1.0 / rank as f64).sum::<f64>());
        let paths = (1..=functions).map(|rank| format!("main;group{};part{};fn{rank}", rank % 7, rank % 49));
        let paths = paths.chain(extra.iter().map(|&path| path.to_owned()));
        let stacks: Vec<Vec<FrameId>> = paths
            .map(|path| path.split(';').map(|name| names.intern(Frame::named(name))).collect())
            .collect();
        let mut shares = Vec::from_iter((1..=functions).map(|rank| 1.0 / rank as f64 / harmonic));
        shares.resize(stacks.len(), 0.0);
        let random = SmallRng::seed_from_u64(seed);
        Self { names, stacks, shares, hosts: hosts.into(), random, steps: BTreeMap::new(), step_seconds: 0 }
    }

    /// Traffic swings by 40% over the day, and every third function by up to 20% more at an hour of its own. Each
    /// function differs by 5% between hosts, and drifts by 3%, of which half is left a step later.
    pub fn run(mut self, times: Range<i64>, step_seconds: i64, story: impl Fn(&mut Moment)) -> Self {
        let random = &mut self.random;
        let patterns: Vec<(f64, f64)> = (0..self.stacks.len())
            .map(|index| (if index % 3 == 2 { 0.2 * random.random::<f64>() } else { 0.0 }, random.random()))
            .collect();
        let (mut drifts, mut biases) = (vec![0.0; self.stacks.len()], BTreeMap::<u32, Vec<f64>>::new());
        for time in times.step_by(step_seconds as usize) {
            let wave = |phase: f64| (TAU * (time as f64 / DAY as f64 + phase)).sin();
            let mut moment =
                Moment { time, cores: self.shares.clone(), traffic: 1.0 + 0.4 * wave(0.0), version: 1 };
            story(&mut moment);
            let spread = 0.05 / self.hosts.sqrt();
            let new_hosts = || drifts.iter().map(|_| spread * normal(random)).collect();
            let bias = biases.entry(moment.version).or_insert_with(new_hosts);
            let mut counts = Vec::with_capacity(drifts.len());
            for (index, drift) in drifts.iter_mut().enumerate() {
                *drift = 0.5 * *drift + 0.03 * 0.75_f64.sqrt() * normal(random);
                let (size, phase) = patterns[index];
                let cores = moment.cores[index] * moment.traffic * (1.0 + size * wave(phase));
                let mean = 100.0 * step_seconds as f64 * self.hosts * cores * (*drift + bias[index]).exp();
                counts.push(poisson(mean, random));
            }
            self.steps.insert(time, (moment.version, counts));
        }
        Self { step_seconds, ..self }
    }

    fn feed(&self, counts: &[u32], sink: &mut impl StackSink) -> Amount {
        let amount = |count: u32| Amount::new(count.into(), u128::from(count) * SAMPLE_NANOSECONDS);
        for (frames, &count) in self.stacks.iter().zip(counts).filter(|(_, count)| **count > 0) {
            sink.add(&mut WholeStack { frames, shared: 0, names: |id| self.names.frame(id) }, amount(count));
        }
        counts.iter().map(|&count| amount(count)).sum()
    }

    fn read(&self, history: &mut History, times: Range<i64>, seconds: i64) {
        let mut sums = FunctionSums::default();
        for start in times.step_by(seconds as usize) {
            let (mut all, mut labels, mut length) = (vec![0; self.stacks.len()], BTreeMap::new(), 0);
            for (version, counts) in self.steps.range(start..start + seconds).map(|(_, step)| step) {
                all.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
                let label = Label { name: "version".into(), value: version.to_string() };
                let samples = counts.iter().sum::<u32>();
                *labels.entry(label).or_default() += f64::from(samples) * SAMPLE_NANOSECONDS as f64;
                length += self.step_seconds;
            }
            if length > 0 {
                let amount = self.feed(&all, &mut sums);
                let step = history.add(start, amount, &sums.take());
                (step.seconds, step.per_weight) = (length, 1e-9 / length as f64);
                (step.instances, step.labels) = (self.hosts, labels);
            }
        }
    }
}

#[derive(Debug)]
pub struct Found {
    pub cause: Cause,
    pub baseline: Baseline,
    pub at: i64,
    pub resolved: Option<i64>,
}

#[derive(Default)]
pub struct Watcher {
    memo: Memo,
    /// How many looks there were, and how many of them read older steps.
    pub looks: [usize; 2],
    pub found: Vec<Found>,
}

impl Watcher {
    /// Glances at the newest step every ten minutes, and every five while that is unusual.
    pub fn watch_minutes(&mut self, service: &Service, times: Range<i64>) {
        let scale = Scale::MINUTES;
        for end in times.step_by(scale.step_seconds as usize) {
            let mut is_due = end % scale.interval_seconds == 0;
            if self.memo.is_unusual() || end % 600 == 0 {
                let mut newest = History::new(scale);
                service.read(&mut newest, end - scale.step_seconds..end, scale.step_seconds);
                is_due |= self.memo.glance(&newest, &service.names);
            }
            if is_due {
                self.look(service, scale, end);
            }
        }
    }

    pub fn watch(&mut self, service: &Service, scale: Scale, times: Range<i64>) {
        times.step_by(scale.interval_seconds as usize).for_each(|end| self.look(service, scale, end));
    }

    pub fn look(&mut self, service: &Service, scale: Scale, end: i64) {
        let (mut history, watched) = (History::new(scale), Watched::of(&ProfileType::cpu()).unwrap());
        service.read(&mut history, scale.window(end), scale.step_seconds);
        let series = Series::new(&history, &service.names, watched, end);
        for found in self.found.iter_mut().filter(|found| found.resolved.is_none() && found.at < end) {
            if let Some(Standing::Returned { at }) = series.standing(&found.baseline, found.cause.rise.began)
            {
                found.resolved = Some(at);
            }
        }
        self.looks[0] += 1;
        if !self.memo.has_news(&series, &series.rises(), end) {
            return;
        }
        self.looks[1] += 1;
        for (times, seconds) in scale.earlier(end) {
            service.read(&mut history, times, seconds);
        }
        let series = Series::new(&history, &service.names, watched, end);
        let open = self.found.iter().filter(|found| found.resolved.is_none());
        let Some(mut inquiry) = series.inquiry(series.rises(), open.map(|found| &found.baseline)) else {
            return;
        };
        for (time, (version, counts)) in
            inquiry.ranges.clone().into_iter().flat_map(|it| service.steps.range(it))
        {
            let labels = Labels::from([("version".to_owned(), version.to_string())]);
            if let Some(sink) = inquiry.sink(time - time % scale.step_seconds, &labels) {
                service.feed(counts, sink);
            }
        }
        for cause in inquiry.causes() {
            let is_same = |it: &Found| it.resolved.is_none() && it.cause.rise.function == cause.rise.function;
            if !self.found.iter().any(is_same) {
                self.found.push(Found {
                    baseline: series.baseline(&cause.rise),
                    cause,
                    at: end,
                    resolved: None,
                });
            }
        }
    }

    pub fn names(&self) -> Vec<&str> {
        self.found.iter().map(|found| &*found.baseline.function.name).collect()
    }
}

fn normal(random: &mut SmallRng) -> f64 {
    (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt() * (TAU * random.random::<f64>()).cos()
}

fn poisson(mean: f64, random: &mut SmallRng) -> u32 {
    if mean > 20.0 {
        return (mean + mean.sqrt() * normal(random)).round() as u32;
    }
    let arrivals = std::iter::successors(Some(0.0), |time| Some(time - (1.0 - random.random::<f64>()).ln()));
    arrivals.skip(1).take_while(|&time| time < mean).count() as u32
}
