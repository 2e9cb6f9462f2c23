//! The CPU time that the kernel charged to each service, to set beside what was sampled.
//!
//! A living process has a clock. One that has ended leaves its time in the total of whoever waited for
//! it, so what its clock had not yet shown is recovered from its nearest living ancestor.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::procfs;
use crate::clock;
use crate::discovery::Identity;

/// A longer pause counts as not running, or every sleeping daemon would be in every upload.
const LONGEST_REST_WINDOWS: u32 = 30;
const MOST_EARLIER: usize = 16;
const WRAPPER_FRACTION: u64 = 50;

#[derive(Default)]
pub struct Ledger {
    accounts: HashMap<u32, Account>,
    /// Accounts whose pid has been taken by another process.
    displaced: Vec<Account>,
}

#[derive(Default)]
struct Account {
    parent: u32,
    /// How much of its own time, and of its ended descendants', has been handed out.
    own: Duration,
    children: Duration,
    identity: Option<Arc<Identity>>,
    /// Sampled in this window.
    weight: u64,
    /// The parts of `weight` that it had as something else, before an exec or a move.
    earlier: Vec<(Option<Arc<Identity>>, u64)>,
    /// For how many more windows without a sample it is reported.
    rest_windows: u32,
}

/// A process that has had samples in this window.
pub struct Sampled {
    pub pid: u32,
    /// `None` for one that is ignored.
    pub identity: Option<Arc<Identity>>,
    pub weight: u64,
}

impl Account {
    /// `weight`, by what the process was at the time.
    fn parts(&self) -> impl Iterator<Item = (&Option<Arc<Identity>>, u64)> {
        let latest = self.earlier.iter().fold(self.weight, |left, (_, weight)| left.saturating_sub(*weight));
        let earlier = self.earlier.iter().map(|(identity, weight)| (identity, *weight));
        earlier.chain([(&self.identity, latest)]).filter(|&(_, weight)| weight > 0)
    }
}

impl Ledger {
    /// For a process that was running before we began: its past is not counted.
    pub fn adopt(&mut self, pid: u32) {
        self.account(pid);
    }

    fn account(&mut self, pid: u32) -> &mut Account {
        self.accounts.entry(pid).or_insert_with(|| {
            let (parent, children) =
                procfs::stat(pid).map(|stat| (stat.parent, stat.children_cpu)).unwrap_or_default();
            Account {
                parent,
                children,
                own: clock::process_cpu(pid).unwrap_or_default(),
                ..Account::default()
            }
        })
    }

    pub fn born(&mut self, pid: u32, parent: Option<u32>) {
        if let Some(parent) = parent {
            self.adopt(parent);
        }
        let account = Account { parent: parent.unwrap_or(0), ..Account::default() };
        self.displaced
            .extend(self.accounts.insert(pid, account).filter(|old| old.weight > 0 || !old.own.is_zero()));
    }

    pub fn sampled(&mut self, pid: u32, identity: Option<&Arc<Identity>>, weight: u64) {
        let account = self.account(pid);
        if account.identity.as_ref() != identity {
            account.earlier = account.parts().map(|(identity, weight)| (identity.clone(), weight)).collect();
            // A program may exec itself under new names without end.
            account.earlier.truncate(MOST_EARLIER);
        }
        // Even an equal one, which each window makes anew: the next sample then compares only pointers.
        account.identity = identity.cloned();
        account.rest_windows = LONGEST_REST_WINDOWS;
        account.weight = account.weight.saturating_add(weight);
    }

    pub fn processes(&self) -> impl Iterator<Item = u32> {
        self.accounts.keys().copied()
    }

    /// Whether a living process has been sampled as this service.
    pub fn has_sampled(&self, service: &str) -> bool {
        self.accounts
            .values()
            .flat_map(|account| &account.identity)
            .any(|identity| identity.service == service)
    }

    /// One that changed is there as each thing that it was, but for a wrapper's few instants.
    pub fn sampled_processes(&self) -> Vec<Sampled> {
        let parts = self.accounts.iter().flat_map(|(&pid, account)| {
            let parts = account.parts().filter(|&(_, weight)| weight >= account.weight / WRAPPER_FRACTION);
            parts.map(move |(identity, weight)| Sampled { pid, identity: identity.clone(), weight })
        });
        parts.collect()
    }

    /// Those that had no sample in this window, but had one lately. Their empty profiles tell a service
    /// that works in bursts from one that is always busy.
    pub fn resting(&mut self) -> Vec<Arc<Identity>> {
        let quiet = self.accounts.values_mut().filter(|account| account.weight == 0);
        quiet
            .filter_map(|account| {
                account.rest_windows = account.rest_windows.checked_sub(1)?;
                account.identity.clone()
            })
            .collect()
    }

    /// A process that had no sample keeps its time for the next window in which it has one.
    ///
    /// Where nobody waited for a process, the kernel keeps no record, and its samples stand in:
    /// `nanoseconds_per_weight` gets that ratio among the living, and returns the one to use.
    pub fn close_window(
        &mut self,
        nanoseconds_per_weight: impl Fn(f64) -> f64,
    ) -> HashMap<Arc<Identity>, Duration> {
        let mut charges = HashMap::default();
        let mut charge = |identity: &Option<Arc<Identity>>, time: Duration| {
            if let Some(identity) = identity {
                *charges.entry(identity.clone()).or_default() += time;
            }
        };
        let (mut living_time, mut living_weight) = (Duration::ZERO, 0.0);
        let ended: HashMap<u32, Account> = self
            .accounts
            .extract_if(|&pid, account| {
                let Some(total) = clock::process_cpu(pid) else { return true };
                if account.weight > 0 {
                    let time = total.saturating_sub(std::mem::replace(&mut account.own, total));
                    for (identity, weight) in account.parts() {
                        charge(identity, time.mul_f64(weight as f64 / account.weight as f64));
                    }
                    account.earlier.clear();
                    living_time += time;
                    living_weight += std::mem::take(&mut account.weight) as f64;
                }
                false
            })
            .collect();
        let ratio = nanoseconds_per_weight(living_time.as_nanos() as f64 / living_weight.max(1.0));

        let displaced = std::mem::take(&mut self.displaced);
        let mut by_heir: HashMap<u32, Vec<&Account>> = HashMap::default();
        for account in ended.values().chain(&displaced) {
            let ancestors =
                std::iter::successors(Some(account.parent), |pid| ended.get(pid).map(|dead| dead.parent));
            by_heir.entry(ancestors.take(64).last().unwrap_or(0)).or_default().push(account);
        }
        for (pid, estate) in by_heir {
            let mut recorded = Duration::ZERO;
            if let Some((heir, stat)) = self.accounts.get_mut(&pid).zip(procfs::stat(pid)) {
                let gained = stat
                    .children_cpu
                    .saturating_sub(std::mem::replace(&mut heir.children, stat.children_cpu));
                recorded = gained.saturating_sub(estate.iter().map(|dead| dead.own + dead.children).sum());
            }
            let weight: f64 = estate.iter().map(|dead| dead.weight as f64).sum();
            if weight == 0.0 {
                charge(&self.accounts.get(&pid).and_then(|heir| heir.identity.clone()), recorded);
                continue;
            }
            let (recorded, sampled) = (recorded.as_nanos() as f64, weight * ratio);
            let nanoseconds = if recorded < sampled / 2.0 { sampled } else { recorded };
            for (identity, part) in estate.iter().flat_map(|dead| dead.parts()) {
                charge(identity, Duration::from_nanos((nanoseconds * part as f64 / weight) as u64));
            }
        }
        charges
    }
}
