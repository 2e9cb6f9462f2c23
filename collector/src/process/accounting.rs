//! The CPU time that the kernel charged to each process in each window, whether it was sampled or not.
//!
//! A living process has a clock. One that has ended leaves its time in the total of whoever waited for
//! it, so what its clock had not yet shown is recovered from its nearest living ancestor.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::account::{Account, WindowUsage};
use crate::discovery::Identity;
use crate::host::clock;
use crate::host::procfs;

/// The kernel shows the time of ended children in ticks, so a sample can come before its time does. Up to
/// this much is then taken off what the kernel shows later. More is time of which it keeps no record.
const MOST_AHEAD_OF_RECORD: Duration = Duration::from_millis(100);
/// Fewer may well have taken less than a tick together.
const MANY_CHILDREN: usize = 16;

#[derive(Default)]
pub struct CpuAccounting {
    accounts: HashMap<u32, Account>,
    /// Accounts whose pid has been taken by another process.
    displaced: Vec<Account>,
}

impl CpuAccounting {
    /// For a process that was running before we began: its past is not counted.
    pub fn adopt(&mut self, pid: u32) {
        // One outside our pid namespace is 0, and that clock would be our own.
        if pid != 0 {
            self.account(pid);
        }
    }

    fn account(&mut self, pid: u32) -> &mut Account {
        self.accounts.entry(pid).or_insert_with(|| {
            let (parent, children) =
                procfs::stat(pid).map(|stat| (stat.parent, stat.children_cpu)).unwrap_or_default();
            let mut account = Account::new(pid, parent);
            (account.own, account.children) = (clock::process_cpu(pid).unwrap_or_default(), children);
            account
        })
    }

    /// For a cgroup, which processes enter and leave without a record.
    pub fn set_members(&mut self, members: &HashSet<u32>) {
        members.iter().for_each(|&pid| self.adopt(pid));
        for (pid, account) in &mut self.accounts {
            account.is_outside = !members.contains(pid);
        }
    }

    pub fn born(&mut self, pid: u32, parent: Option<u32>) {
        if let Some(parent) = parent {
            self.adopt(parent);
        }
        let account = Account::new(pid, parent.unwrap_or(0));
        self.displaced
            .extend(self.accounts.insert(pid, account).filter(|old| old.weight > 0 || !old.own.is_zero()));
    }

    /// An orphan's time goes to the process that has adopted it, which `parent` is by then.
    pub fn exited(&mut self, pid: u32, parent: u32) {
        if let Some(account) = self.accounts.get_mut(&pid) {
            account.parent = parent;
        }
    }

    pub fn sampled(&mut self, pid: u32, identity: Option<&Arc<Identity>>, weight: u64) {
        self.account(pid).sampled(identity, weight);
    }

    pub fn processes(&self) -> impl Iterator<Item = u32> {
        self.accounts.values().filter(|account| !account.is_outside).map(|account| account.pid)
    }

    /// Each with what it was when it last ran, if it has.
    pub fn identities(&self) -> Vec<(u32, Option<Arc<Identity>>)> {
        let inside = self.accounts.values().filter(|account| !account.is_outside);
        inside.map(|account| (account.pid, account.identity.clone())).collect()
    }

    /// Whether a living process has run as this service.
    pub fn has_seen(&self, service: &str) -> bool {
        self.accounts
            .values()
            .flat_map(|account| &account.identity)
            .any(|identity| identity.service == service)
    }

    /// `identify` is for the processes that ran without a sample.
    ///
    /// Where nobody waited for a process, the kernel keeps no record, and its samples stand in:
    /// `nanoseconds_per_weight` gets that ratio among the living, and returns the one to use.
    pub fn close_window(
        &mut self,
        mut identify: impl FnMut(u32) -> Option<Arc<Identity>>,
        nanoseconds_per_weight: impl Fn(f64) -> f64,
    ) -> WindowUsage {
        let (mut living_time, mut living_weight) = (Duration::ZERO, 0.0);
        let ended: HashMap<u32, Account> = self
            .accounts
            .extract_if(|&pid, account| {
                let Some(total) = clock::process_cpu(pid) else { return true };
                account.time = total.saturating_sub(std::mem::replace(&mut account.own, total));
                if account.weight > 0 {
                    living_time += account.unsampled + account.time;
                    living_weight += account.weight as f64;
                }
                false
            })
            .collect();
        let ratio = nanoseconds_per_weight(living_time.as_nanos() as f64 / living_weight.max(1.0));

        let parents: HashMap<u32, u32> = ended.values().map(|dead| (dead.pid, dead.parent)).collect();
        let mut by_ancestor: HashMap<u32, Vec<Account>> = HashMap::default();
        for account in ended.into_values().chain(self.displaced.drain(..)) {
            let ancestors = std::iter::successors(Some(account.parent), |pid| parents.get(pid).copied());
            by_ancestor.entry(ancestors.take(64).last().unwrap_or(0)).or_default().push(account);
        }
        let mut usage = WindowUsage::default();
        for (pid, mut descendants) in by_ancestor {
            let recorded = recover_time(&mut descendants, self.accounts.get_mut(&pid), ratio);
            usage.has_uncharged_children |= recorded.is_zero() && descendants.len() >= MANY_CHILDREN;
            for dead in descendants.iter_mut().filter(|dead| dead.weight > 0) {
                dead.close_window(&mut identify, &mut usage);
            }
        }
        self.accounts.values_mut().for_each(|account| account.close_window(&mut identify, &mut usage));
        usage
    }
}

/// Shares the last time of `ended` out among those that have samples. If none has, `ancestor` gets it.
/// Returns how much of it the kernel has recorded.
fn recover_time(
    ended: &mut [Account],
    ancestor: Option<&mut Account>,
    nanoseconds_per_weight: f64,
) -> Duration {
    let record = ancestor.and_then(|ancestor| Some((procfs::stat(ancestor.pid)?.children_cpu, ancestor)));
    let handed_out: Duration = ended.iter().map(|dead| dead.own + dead.children).sum();
    let recorded = record
        .as_ref()
        .map_or(Duration::ZERO, |(total, ancestor)| total.saturating_sub(ancestor.children + handed_out));
    let unsampled: Duration = ended.iter().map(|dead| dead.unsampled).sum();
    let weight: f64 = ended.iter().map(|dead| dead.weight as f64).sum();
    let sampled = Duration::from_nanos((weight * nanoseconds_per_weight) as u64);
    let time = if recorded + unsampled < sampled / 2 { sampled - unsampled } else { recorded };

    for dead in ended.iter_mut().filter(|dead| dead.weight > 0) {
        let share = dead.weight as f64 / weight;
        (dead.time, dead.unsampled) = (time.mul_f64(share), unsampled.mul_f64(share));
    }
    if let Some((total, ancestor)) = record {
        ancestor.children = (ancestor.children + handed_out + time).min(total + MOST_AHEAD_OF_RECORD);
        if weight == 0.0 {
            ancestor.time += time;
            ancestor.unsampled += unsampled;
        }
    }
    recorded
}
