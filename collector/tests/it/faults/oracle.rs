//! What a server must answer, by plain addition of the uploads that were acknowledged.

use std::collections::BTreeMap;

use flamekeep_profile::Amount;

use super::fleet::HOSTS;
use super::proxy::SHIFT;
use crate::support::{Recording, Server};

type Stacks = BTreeMap<String, Amount>;

pub struct Oracle {
    /// By service and host. The host "" has the sum of all.
    stacks: BTreeMap<String, BTreeMap<String, Stacks>>,
    /// The first and the last second of the stored windows.
    times: (i64, i64),
    pub dropped_windows: usize,
}

impl Oracle {
    /// Fails if a window never arrived, unless a collector has said that it dropped one.
    pub fn of(acknowledged: &BTreeMap<(u128, u32), Recording>) -> Self {
        let mut stacks: BTreeMap<String, BTreeMap<String, Stacks>> = BTreeMap::new();
        let mut runs: BTreeMap<u128, (usize, u32, &Recording)> = BTreeMap::new();
        for (&(stream, sequence), upload) in acknowledged {
            let arrived = runs.get(&stream).map_or(0, |run| run.0) + 1;
            runs.insert(stream, (arrived, sequence, upload));
            for stack in &upload.stacks {
                let names: Vec<_> = stack.frames.iter().map(|frame| frame.folded_name()).collect();
                for host in ["", &upload.head.collector["host"]] {
                    let of_host = stacks.entry(stack.service.clone()).or_default().entry(host.to_owned());
                    *of_host.or_default().entry(names.join(";")).or_default() += stack.amount;
                }
            }
        }
        let missing: usize = runs.values().map(|&(arrived, last, _)| last as usize + 1 - arrived).sum();
        let reports =
            runs.values().map(|(.., last)| last.head.collector["dropped_windows"].parse::<usize>().unwrap());
        let dropped_windows = reports.sum();
        assert_eq!(missing, dropped_windows, "windows that never arrived, and those reported as dropped");
        assert!(["shop", "cart"].iter().all(|&service| stacks[service].len() == HOSTS + 1));
        let sections = acknowledged.values().flat_map(|upload| &upload.sections);
        let starts = sections.map(|section| section.window.start.seconds() - SHIFT);
        // A request's time on its way moves its windows too.
        let times = (starts.clone().min().unwrap() - 10, starts.max().unwrap() + 120);
        Self { stacks, times, dropped_windows }
    }

    pub fn check_all(&self, server: &Server) {
        self.stacks.keys().for_each(|service| self.check(server, service));
    }

    /// In both chains, and in each of their tiers.
    pub fn check(&self, server: &Server, service: &str) {
        for (host, stacks) in &self.stacks[service] {
            let matchers =
                if host.is_empty() { String::new() } else { format!("&match=host%3D%22{host}%22") };
            for range in self.ranges() {
                let selection = format!("service={service}{matchers}&{range}");
                let total: Amount = stacks.values().copied().sum();
                let found = &server.get(&format!("top?limit=1&{selection}"))["total"];
                let found = ["samples", "weight"].map(|figure| u128::from(found[figure].as_u64().unwrap()));
                assert_eq!(found, [total.samples, total.weight], "{selection}");
                let expected = stacks.iter().map(|(stack, amount)| format!("{stack} {}", amount.weight));
                let mut expected: Vec<String> = expected.collect();
                expected.sort();
                assert_eq!(server.folded(&selection), expected, "{selection}");
            }
        }
    }

    pub fn weight(&self, service: &str) -> u128 {
        self.stacks[service][""].values().map(|amount| amount.weight).sum()
    }

    /// Ranges that hold all, in whole buckets of each length.
    pub fn ranges(&self) -> [String; 4] {
        let (first, last) = self.times;
        [10, 300, 3600, 86_400]
            .map(|step| format!("from={}&to={}", first / step * step, (last / step + 1) * step))
    }
}
