//! Simulated rollouts whose truth is known.

use flamekeep_profile::compare::{Replicate, Side};
use flamekeep_profile::{Amount, CallTree, Frame, FrameId};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

const PERIOD_NS: u128 = 10_000_000;

/// The server reads no more instances of a side than this.
const INSTANCES_READ: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Design {
    /// The target runs beside the base, on other hosts.
    Canary,
    /// The target runs after the base, on the same hosts.
    Replacement,
    /// The target runs after the base, on other hosts, so that no noise cancels.
    Fresh,
}

pub const DESIGNS: [Design; 3] = [Design::Canary, Design::Replacement, Design::Fresh];

#[derive(Clone, Debug)]
pub struct Rollout {
    pub design: Design,
    /// Of the base, then the target.
    pub hosts: [usize; 2],
    pub slices: usize,
    pub slice_seconds: f64,
    /// What a host uses, sampled at 100 Hz.
    pub cores: f64,
    /// Each stack with its share on the base and on the target.
    pub stacks: Vec<(String, [f64; 2])>,
    /// How far each function's cost differs between hosts.
    pub host_spread: f64,
    /// How far it drifts over time, and how much of that is left a slice later.
    pub drift: f64,
    pub memory: f64,
    /// How far the load differs between hosts, and drifts.
    pub load_spread: f64,
    /// The target's traffic over the base's.
    pub traffic: f64,
}

impl Rollout {
    /// Ten hosts for twenty minutes, with eighty functions whose shares fall off as 1/rank: `fn10` has 2%.
    pub fn typical(design: Design) -> Self {
        let harmonic: f64 = (1..=80).map(|rank| 1.0 / f64::from(rank)).sum();
        let stack =
            |rank: u32| (format!("main;group{};fn{rank}", rank % 7), [1.0 / f64::from(rank) / harmonic; 2]);
        Self {
            design,
            hosts: [10, 10],
            slices: 20,
            slice_seconds: 60.0,
            cores: 1.0,
            stacks: (1..=80).map(stack).collect(),
            host_spread: 0.05,
            drift: 0.03,
            memory: 0.5,
            load_spread: 0.05,
            traffic: 1.0,
        }
    }

    /// Makes the stacks through `function` cost `factor` times as much on the target.
    pub fn changing(mut self, function: &str, factor: f64) -> Self {
        for (_, shares) in
            self.stacks.iter_mut().filter(|(stack, _)| stack.split(';').any(|name| name == function))
        {
            shares[1] *= factor;
        }
        self
    }

    pub fn run(&self, seed: u64) -> [Side; 2] {
        let mut random = SmallRng::seed_from_u64(seed);
        // The last factor of each list is the load, which all functions share.
        let mut factors = |spread: f64| -> Vec<f64> {
            let spreads = std::iter::repeat_n(spread, self.stacks.len()).chain([self.load_spread]);
            spreads.map(|spread| spread * normal(&mut random)).collect()
        };
        let hosts: Vec<Vec<f64>> =
            (0..self.hosts[0] + self.hosts[1]).map(|_| factors(self.host_spread)).collect();
        let mut slices = vec![factors(self.drift)];
        for _ in 1..2 * self.slices {
            let steps = slices[slices.len() - 1].iter().zip(factors(self.drift));
            let fresh = (1.0 - self.memory.powi(2)).sqrt();
            slices.push(steps.map(|(before, step)| self.memory * before + fresh * step).collect());
        }
        let [hosts, slices] = [hosts, slices].map(|lists| {
            let with_load =
                |logs: &Vec<f64>| logs.iter().map(|log| (log + logs[self.stacks.len()]).exp()).collect();
            lists.iter().map(with_load).collect::<Vec<Vec<f64>>>()
        });
        [0, 1].map(|side| {
            let first_host = if self.design == Design::Replacement { 0 } else { side * self.hosts[0] };
            let first_slice = if self.design == Design::Canary { 0 } else { side * self.slices };
            let hosts = (first_host..first_host + self.hosts[side]).map(|key| (key, &hosts[key][..]));
            let slices = (first_slice..first_slice + self.slices).map(|key| (key, &slices[key][..]));
            self.side(side, &hosts.collect::<Vec<_>>(), &slices.collect::<Vec<_>>(), &mut random)
        })
    }

    fn side(
        &self,
        side: usize,
        hosts: &[(usize, &[f64])],
        slices: &[(usize, &[f64])],
        random: &mut SmallRng,
    ) -> Side {
        let mut stacks = CallTree::default();
        let replicate = |&(key, _): &(usize, &[f64]), parts: usize| Replicate {
            key: key as u64,
            exposure: parts as f64,
            ..Replicate::default()
        };
        let (read, unread) = hosts.split_at(hosts.len().min(INSTANCES_READ));
        let mut by_host: Vec<Replicate> = read.iter().map(|host| replicate(host, slices.len())).collect();
        let mut by_slice: Vec<Replicate> = slices.iter().map(|slice| replicate(slice, hosts.len())).collect();
        let samples = 100.0 * self.cores * self.slice_seconds * [1.0, self.traffic][side];
        for (index, (stack, shares)) in
            self.stacks.iter().enumerate().filter(|(_, (_, shares))| shares[side] > 0.0)
        {
            let frames: Vec<FrameId> =
                stack.split(';').map(|name| stacks.intern(Frame::named(name))).collect();
            let node = stacks.add_stack(frames.iter().copied(), Amount::ZERO);
            let rest: f64 = unread.iter().map(|(_, factors)| factors[index]).sum();
            let mut host_counts = vec![0; read.len()];
            for (slice, (_, factors)) in by_slice.iter_mut().zip(slices) {
                let mean = samples * shares[side] * factors[index];
                let mut count = poisson(mean * rest, random);
                for (host_count, (_, factors)) in host_counts.iter_mut().zip(read) {
                    let drawn = poisson(mean * factors[index], random);
                    *host_count += drawn;
                    count += drawn;
                }
                charge(slice, &frames, amount(count));
                stacks.add(node, amount(count));
            }
            for (host, count) in by_host.iter_mut().zip(host_counts) {
                charge(host, &frames, amount(count));
            }
        }
        Side {
            stacks,
            sampled: None,
            exposure: (hosts.len() * slices.len()) as f64,
            cost_per_weight: 1e-9 / (self.slice_seconds * slices.len() as f64),
            slices: by_slice,
            instances: by_host,
            instance_count: hosts.len(),
        }
    }
}

/// Adds a stack to a replicate, whose functions are in the order of their ids.
pub fn charge(replicate: &mut Replicate, stack: &[FrameId], amount: Amount) {
    let functions = &mut replicate.functions;
    replicate.weight += amount.weight as f64;
    for (depth, frame) in stack.iter().enumerate() {
        while functions.len() <= frame.index() {
            functions.push((FrameId(functions.len() as u32), [0.0; 2]));
        }
        let [own, total] = &mut functions[frame.index()].1;
        if depth + 1 == stack.len() {
            *own += amount.rough_weight();
        }
        if !stack[..depth].contains(frame) {
            *total += amount.rough_weight();
        }
    }
}

pub fn amount(samples: u128) -> Amount {
    Amount::new(samples, samples * PERIOD_NS)
}

pub fn normal(random: &mut SmallRng) -> f64 {
    let (radius, angle): (f64, f64) = (random.random(), random.random());
    (-2.0 * (1.0 - radius).ln()).sqrt() * (std::f64::consts::TAU * angle).cos()
}

pub fn poisson(mean: f64, random: &mut SmallRng) -> u128 {
    if mean > 15.0 {
        return (mean + mean.sqrt() * normal(random)).round() as u128;
    }
    let mut chance = (-mean).exp();
    let (mut count, mut left) = (0, random.random::<f64>() - chance);
    while left > 0.0 && count < 100 {
        count += 1;
        chance *= mean / count as f64;
        left -= chance;
    }
    count
}
