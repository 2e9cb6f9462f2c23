//! Which service the counts of a process tree or a cgroup belong to.

use std::sync::Arc;
use std::time::Duration;

use flamekeep_profile::Labels;
use flamekeep_profile::counters::{Counter, Reading};

use super::Readings;
use crate::discovery::Identity;
use crate::process::{Activity, WRAPPER_FRACTION};

/// Identities that agree on this go into one profile, but for two builds of one program.
pub type SeriesKey<'a> = (&'a str, &'a Labels);

pub fn series_of(identity: &Identity) -> SeriesKey<'_> {
    (&identity.service, &identity.labels)
}

/// The busiest of the processes, if all go into one profile with it, but for a wrapper's few instants.
pub fn sole_owner(processes: &[&Activity]) -> Option<Arc<Identity>> {
    let owner = processes.iter().max_by_key(|process| (process.weight, process.time))?.identity.clone()?;
    let goes_with_it = |other: &Identity| {
        // A process that ended too soon to tell its build takes the version of the others.
        let is_same_build =
            [other, &owner].iter().any(|it| it.build_id.is_empty()) || other.build_id == owner.build_id;
        series_of(other) == series_of(&owner) && (other.program != owner.program || is_same_build)
    };
    let others: Vec<&Activity> =
        processes.iter().copied().filter(|it| !it.identity.as_deref().is_some_and(goes_with_it)).collect();
    let time = |some: &[&Activity]| some.iter().map(|process| process.time).sum::<Duration>();
    let are_wrappers =
        others.iter().all(|other| other.weight == 0) && time(&others) * WRAPPER_FRACTION < time(processes);
    (others.is_empty() || are_wrappers).then_some(owner)
}

/// Gives the counts of `processes` to their sole owner. A wrapper of another service keeps its CPU time.
pub fn share_out(
    owner: Arc<Identity>,
    mut readings: Readings,
    processes: &[&Activity],
) -> Vec<(Arc<Identity>, Readings)> {
    let mut counted = Vec::new();
    for process in processes {
        if let Some(wrapper) = process.identity.as_ref().filter(|it| series_of(it) != series_of(&owner))
            && let Some(total) = readings.get_mut(&Counter::TASK_CLOCK)
        {
            let nanoseconds = total.value.min(process.time.as_nanos() as u64);
            total.value -= nanoseconds;
            counted.push((wrapper.clone(), [(Counter::TASK_CLOCK, Reading::exact(nanoseconds))].into()));
        }
    }
    counted.push((owner, readings));
    counted
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each process is its service, its weight and its microseconds. Gives each service's task-clock.
    fn counted(processes: &[(&str, u64, u64)]) -> Option<Vec<(String, u64)>> {
        let activity = |&(service, weight, microseconds): &(&str, u64, u64)| Activity {
            pid: 7,
            identity: Some(Arc::new(Identity { service: service.to_owned(), ..Identity::default() })),
            weight,
            time: Duration::from_micros(microseconds),
        };
        let processes: Vec<Activity> = processes.iter().map(activity).collect();
        let processes: Vec<&Activity> = processes.iter().collect();
        let readings = [(Counter::TASK_CLOCK, Reading::exact(1_000_000))].into();
        let shares = share_out(sole_owner(&processes)?, readings, &processes).into_iter();
        Some(
            shares.map(|(it, readings)| (it.service.clone(), readings[&Counter::TASK_CLOCK].value)).collect(),
        )
    }

    #[test]
    fn counts_have_an_owner_unless_another_service_had_a_sample_or_a_real_part_of_the_time() {
        assert_eq!(counted(&[("shop", 0, 500), ("shop", 0, 500)]), Some(vec![("shop".into(), 1_000_000)]));
        assert_eq!(
            counted(&[("sh", 0, 10), ("shop", 0, 990)]),
            Some(vec![("sh".into(), 10_000), ("shop".into(), 990_000)])
        );
        assert_eq!(counted(&[("mail", 0, 100), ("shop", 5, 900)]), None);
        assert_eq!(counted(&[("mail", 1, 10), ("shop", 5, 990)]), None);
        assert_eq!(counted(&[("mail", 0, 0), ("shop", 0, 0)]), None);
    }
}
