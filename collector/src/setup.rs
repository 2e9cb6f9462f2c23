//! From the command line to a running session: what may be sampled, with which event, and where to.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use flamekeep_profile::{Labels, SOURCE_LABEL};
use tracing::{info, warn};

use crate::always_on::{AlwaysOn, Governor, Signals};
use crate::captures::{Captures, Inheritance};
use crate::deliver::BinaryOffers;
use crate::discovery::{Discovery, Naming, command_service};
use crate::host::procfs;
use crate::name::KernelSymbols;
use crate::options::Options;
use crate::session::{Session, Tracker, Wall, Worker};
use crate::sources::counters::Counting;
use crate::sources::perf::{Access, Event, Rate, Sampler, Settings};
use crate::sources::scrape::{Plan, Scraper};
use crate::sources::target::{self, Target};
use crate::sources::wall::Threads;
use crate::{advice, metrics};

/// The kernel's timer will not fire more often.
const SHORTEST_CLOCK_PERIOD: u64 = 10_000;

pub fn start(options: &Options, command: Vec<OsString>) -> Result<(AlwaysOn, Session)> {
    let signals = Signals::catch()?;
    target::raise_file_limit();
    let rules = options.rules()?;
    ensure!(options.host_root.is_dir(), "--host-root {} is no folder", options.host_root.display());
    let access = Access::probe()?;
    let naming = naming(options, command_service(&command));
    let plan = Plan::new(&options.scrape, &rules, &naming)?;
    let target = Target::choose(command, options.cgroup.as_ref(), &options.pids, access)?;
    let settings = settings(options, access)?;
    let destination = options.destination()?;
    let offers = if options.upload_binaries { Some(BinaryOffers::start(options.client()?)?) } else { None };
    if let Some(address) = options.metrics_listen {
        metrics::serve(address)?;
    }
    let sampler = Sampler::new(settings)?;

    let host = naming.host().to_owned();
    let labels = naming.defaults.clone().into_iter().chain(naming.labels.clone()).collect();
    let counting = Counting::new(&options.counters, access, labels);
    let mut facts = facts(options, &naming, &target.describe());
    facts.extend(pairs([
        ("event", settings.event.name),
        ("counters", &counting.describe()),
        ("max_captures", &options.captures.max_captures.to_string()),
    ]));

    let why = match (options.event, settings.event) {
        (None, Event::CPU_CLOCK) => " (this machine does not count cycles)",
        _ => "",
    };
    let place = options.place();
    info!(
        "sampling {} with {}{why} at {}, for {place}",
        target.describe(),
        settings.event.name,
        settings.rate
    );
    let mut troubles = lasting_troubles(&target, access);
    troubles.extend(one_service_trouble(&target, options.is_service_from_variable));
    let wall = options.wall_frequency.and_then(|hertz| {
        let threads = Threads::open(options.reads_runtimes);
        let threads =
            threads.inspect_err(|error| troubles.push(format!("There are no wall profiles: {error:#}.")));
        Some(Wall::new(threads.ok()?, hertz, settings.event))
    });
    troubles.iter().for_each(|trouble| warn!("{trouble}"));

    let discovery = Discovery::new(naming, rules, &options.host_root);
    let keeps_addresses = options.keeps_addresses;
    let captures = (options.output.is_none() && options.captures.max_captures > 0).then(|| {
        let inheritance =
            Inheritance { host, discovery: discovery.clone(), settings, access, keeps_addresses };
        Captures::listen(options.client()?, options.captures, inheritance)
    });
    let mut tracker = Tracker::new(discovery, settings.event);
    (tracker.counting, tracker.wall) = (counting, wall);

    let worker = Worker::start(keeps_addresses, destination, offers)?;
    let always_on = AlwaysOn {
        signals,
        captures: captures.transpose()?,
        scraper: Scraper::start(plan, options.interval)?,
        governor: options.max_overhead.map(Governor::new),
        configured_rate: settings.rate,
        facts,
        troubles,
        has_logged_full_cache: false,
        stop_reason: None,
    };
    Ok((always_on, Session::new(target, sampler, tracker, worker, options.interval)))
}

pub fn naming(options: &Options, command: Option<String>) -> Naming {
    let labels = options.labels.clone();
    let own_name = || nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let host = labels.get("host").filter(|host| !host.is_empty()).cloned().unwrap_or_else(own_name);
    let defaults = pairs([("host", &host), (SOURCE_LABEL, "collector")]);
    Naming { service: options.service.clone(), command, defaults, labels }
}

/// What every collector tells the server of itself.
pub fn facts(options: &Options, naming: &Naming, target: &str) -> Labels {
    let mut facts = pairs([
        ("host", naming.host()),
        ("version", env!("CARGO_PKG_VERSION")),
        ("target", target),
        ("interval", &humantime::format_duration(options.interval).to_string()),
        ("architecture", std::env::consts::ARCH),
    ]);
    facts.extend(options.service.clone().map(|service| ("service".to_owned(), service)));
    facts
}

pub fn settings(options: &Options, access: Access) -> Result<Settings> {
    let event = match options.event {
        Some(event) => event,
        None if access.check(Event::CYCLES).is_ok() => Event::CYCLES,
        None => Event::CPU_CLOCK,
    };
    access.check(event)?;
    let rate = options.rate;
    match (rate, procfs::sysctl("perf_event_max_sample_rate")) {
        (Rate::Frequency(hertz), Some(most)) => ensure!(
            hertz <= most.unsigned_abs(),
            "the kernel allows {most} Hz at most: lower --frequency, or run `sysctl kernel.perf_event_max_sample_rate={hertz}`"
        ),
        (Rate::Period(nanoseconds), _) if event.is_clock() => ensure!(
            nanoseconds >= SHORTEST_CLOCK_PERIOD,
            "a period of {} is in nanoseconds, and the shortest is {SHORTEST_CLOCK_PERIOD}",
            event.name
        ),
        _ => {}
    }
    let precision = if options.wants_precise_addresses { access.precision(event, rate) } else { 0 };
    Ok(Settings {
        event,
        rate,
        precision,
        with_kernel: access.kernel,
        with_runtimes: options.reads_runtimes,
        ring_budget: options.ring_memory as usize,
    })
}

fn lasting_troubles(target: &Target, access: Access) -> Vec<String> {
    let mut troubles = Vec::new();
    if matches!(target, Target::OwnProcesses) {
        troubles.push(format!("Only this user's processes are sampled. {}", advice::WHOLE_HOST));
    }
    if matches!(target, Target::Host) && !procfs::sees_all_processes() {
        troubles.push(format!("Processes outside this container are not sampled. {}", advice::PID_NAMESPACE));
    }
    if !access.kernel {
        troubles.push(format!("Only user space is sampled. {}", advice::KERNEL));
    } else if !KernelSymbols::are_visible() {
        troubles.push(format!("Kernel frames have no names. {}", advice::KERNEL_NAMES));
    }
    troubles
}

/// Programs name themselves with the same variable, so the collector may have inherited it by mistake.
fn one_service_trouble(target: &Target, is_service_from_variable: bool) -> Option<String> {
    (is_service_from_variable && matches!(target, Target::Host | Target::OwnProcesses)).then(|| {
        "Every process goes into one service, because the collector has FLAMEKEEP_SERVICE in its \
         environment. Unset it, or give --service if that is meant."
            .to_owned()
    })
}

fn pairs<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_host_is_warned_of_a_service_from_the_environment() {
        let cases = [(Target::Host, true), (Target::Host, false), (Target::Processes(vec![7]), true)];
        let warned = cases.map(|(target, is_variable)| one_service_trouble(&target, is_variable).is_some());
        assert_eq!(warned, [true, false, false]);
    }
}
