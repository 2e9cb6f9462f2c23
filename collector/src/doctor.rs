//! `flamekeep-collector doctor`: tries what a real run would need, and gives the fix for what fails.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use flamekeep_profile::upload::{UploadHead, UploadWriter};

use crate::binary::{BinaryCache, Symbols};
use crate::deliver::Outcome;
use crate::discovery::{Discovery, Facts, Naming, Rules};
use crate::host::clock;
use crate::host::procfs;
use crate::name::KernelSymbols;
use crate::options::Options;
use crate::process::{JitProcess, ProcessTable};
use crate::runtimes::Runtimes;
use crate::sources::perf::{Access, MAX_STACK_BYTES, Sampler};
use crate::sources::scrape::{Plan, Scraper, Search, check_namespaces};
use crate::sources::target::Target;
use crate::sources::wall::Threads;
use crate::{advice, setup};

const CAP_SYS_ADMIN: u32 = 21;
const CAP_CHECKPOINT_RESTORE: u32 = 40;
const CAP_DAC_OVERRIDE: u32 = 1;
const CAP_DAC_READ_SEARCH: u32 = 2;
const CAP_SYS_PTRACE: u32 = 19;

#[derive(Default)]
struct Report {
    has_failure: bool,
}

/// Returns the status to exit with: 1 where profiles would not arrive, 0 where they would be only poorer.
pub fn run(options: &Options) -> u8 {
    crate::sources::target::raise_file_limit();
    let mut report = Report::default();
    let rules = report.require("rules", options.rules(), |_| "valid".to_owned());
    let mut members = Vec::new();
    if !options.only_scrapes
        && let Some(access) = report.require("perf events", Access::probe(), |_| "allowed".to_owned())
    {
        check_permissions(&mut report, access);
        let describe =
            |sampler: &Sampler| format!("{} at {}", sampler.settings().event.name, sampler.settings().rate);
        let mut walkers = None;
        if let Some(sampler) =
            report.require("event", setup::settings(options, access).and_then(Sampler::new), describe)
        {
            let bytes = sampler.plan().stack_bytes;
            let fix = format!(
                "only {bytes} bytes of each stack are copied. Raise --ring-memory. {}",
                advice::RINGS
            );
            report.advise("stacks", bytes == MAX_STACK_BYTES, "64 KiB of each are copied", &fix);
            walkers = sampler.walkers();
        }
        match &walkers {
            Some(Ok(_)) => report.line("ok", "BPF", "can be loaded"),
            Some(Err(cause)) => report.line(
                "warn",
                "BPF",
                &format!("Python, Node, Ruby and PHP functions have no names: {cause}."),
            ),
            None => {}
        }
        if options.wall_frequency.is_some() {
            check_wall(&report, options);
        }
        if let Some(target) = report.require(
            "target",
            Target::choose(Vec::new(), options.cgroup.as_ref(), &options.pids, access),
            Target::describe,
        ) {
            let discovery = Discovery::new(Naming::default(), rules.unwrap_or_default(), &options.host_root);
            members = target.members();
            check_processes(&mut report, &members, discovery, Runtimes::new(walkers));
        }
    }
    if let Ok(rules) = options.rules()
        && let Err(error) = check_scraping(&mut report, options, rules, &members)
    {
        report.require("scraping", Err::<(), _>(error), |()| String::new());
    }
    if options.output.is_none() {
        let describe = |spool: &crate::deliver::Spool| {
            format!("{}, with {} windows waiting", spool.folder().display(), spool.len())
        };
        report.require("spool", options.spool(), describe);
        report.require("server", check_server(options), |()| format!("{} takes uploads", options.place()));
    }
    report.has_failure.into()
}

fn check_permissions(report: &mut Report, access: Access) {
    let has = procfs::has_capability;
    let reads_others = has(CAP_SYS_PTRACE) && (has(CAP_DAC_READ_SEARCH) || has(CAP_DAC_OVERRIDE));
    report.advise("whole host", access.whole_host, "can be sampled", advice::WHOLE_HOST);
    report.advise("pid namespace", procfs::sees_all_processes(), "the host's", advice::PID_NAMESPACE);
    report.advise("other users", reads_others, "their programs can be read", advice::OTHER_USERS);
    report.advise(
        "deleted files",
        has(CAP_CHECKPOINT_RESTORE) || has(CAP_SYS_ADMIN),
        "can be read",
        advice::DELETED_FILES,
    );
    report.advise("kernel stacks", access.kernel, "can be sampled", advice::KERNEL);
    report.advise("kernel names", KernelSymbols::are_visible(), "can be read", advice::KERNEL_NAMES);
}

fn check_wall(report: &Report, options: &Options) {
    match Threads::open(options.reads_runtimes).as_ref().map(Threads::lack_of_bpf) {
        Ok(None) => report.line("ok", "wall", "threads are listed by BPF"),
        Ok(Some(cause)) => {
            let effect =
                "Waiting threads have no kernel frames, some of their stacks are cut, and they cost more";
            report.line("warn", "wall", &format!("{effect}: BPF cannot list them ({cause})."));
        }
        Err(error) => report.line("warn", "wall", &format!("There are no wall profiles: {error:#}.")),
    }
    let most_scope = if procfs::has_capability(CAP_SYS_PTRACE) { 2 } else { 0 };
    if procfs::sysctl("yama/ptrace_scope").is_some_and(|scope| scope > most_scope) {
        report.line("warn", "wall", advice::WAITING_STACKS);
    }
}

fn check_processes(report: &mut Report, pids: &[u32], mut discovery: Discovery, mut runtimes: Runtimes) {
    let mut processes = ProcessTable::new(discovery.clone());
    let mut binaries = BinaryCache::new();
    let (mut seen, mut stripped, mut unread) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for &pid in pids {
        let Some(executable) = procfs::executable(pid) else { continue };
        let facts = Facts {
            cgroups: discovery.cgroups(&procfs::cgroups(pid).unwrap_or_default()),
            executable,
            is_kernel_thread: false,
        };
        if discovery.surely_ignores(&facts) {
            continue;
        }
        let name =
            facts.executable.file_name().unwrap_or_default().to_string_lossy().escape_debug().to_string();
        runtimes.prepare(pid, &mut processes);
        if runtimes.is_read(pid) {
            continue;
        }
        if let Some(fix) = advice::jit_flags(&name).filter(|_| !JitProcess::of(pid, None).has_map()) {
            unread.insert(format!("{name} (pid {pid}) writes no perf map. {fix}"));
        }
        if seen.insert(
            fs::metadata(format!("/proc/{pid}/exe")).map(|meta| (meta.dev(), meta.ino())).unwrap_or_default(),
        ) && let Some((line, _)) =
            procfs::maps(pid).into_iter().flatten().find(|(line, _)| line.name.path == facts.executable)
            && let Ok(binary) = binaries.open(&line.name, &line.range, [pid, pid])
            && binary.go.is_none()
            && !Symbols::load(&binary).are_full
        {
            stripped.insert(name);
        }
    }
    let names = stripped.iter().take(12).cloned().collect::<Vec<_>>().join(", ");
    let fix = format!(
        "{} of {} programs are stripped ({names}). Install their debug symbols (Debian: PACKAGE-dbgsym), or build them unstripped.",
        stripped.len(),
        seen.len()
    );
    report.advise(
        "symbols",
        stripped.is_empty(),
        &format!("none is missing from the {} programs found", seen.len()),
        &fix,
    );
    unread.extend(
        runtimes.close_window(&mut processes).iter().map(|trouble| trouble.escape_debug().to_string()),
    );
    if unread.is_empty() {
        report.line("ok", "runtimes", "none that was found lacks names");
    }
    unread.iter().take(12).for_each(|fix| report.line("warn", "runtimes", fix));
}

/// Scrapes each target once.
fn check_scraping(report: &mut Report, options: &Options, rules: Rules, pids: &[u32]) -> Result<()> {
    let naming = setup::naming(options, None);
    let plan = Plan::new(&options.scrape, &rules, &naming)?;
    if plan.has_ports() {
        match check_namespaces() {
            Ok(()) => report.line("ok", "containers", "their network namespaces can be entered"),
            Err(error) => report.line("warn", "containers", &error.to_string()),
        }
    }
    let Some(mut scraper) = Scraper::start(plan, Duration::from_secs(1))? else { return Ok(()) };
    let mut table = ProcessTable::new(Discovery::new(naming, rules, &options.host_root));
    let running = pids.iter().map(|&pid| (pid, None)).collect();
    scraper.close_window(Some(Search::new(&mut table, running, Duration::from_secs(600))));
    while !scraper.has_tried_all() {
        std::thread::sleep(Duration::from_millis(50));
    }
    let (successes, troubles) = (scraper.successes(), scraper.troubles());
    successes.iter().for_each(|success| report.line("ok", "scraping", success));
    troubles.iter().for_each(|trouble| report.line("warn", "scraping", trouble));
    if successes.is_empty() && troubles.is_empty() {
        report.line("warn", "scraping", "no process that listens is matched by a rule with scrape_port");
    }
    ensure!(!options.only_scrapes || !successes.is_empty(), "no target gives a profile");
    Ok(())
}

/// An upload without profiles or a host stores nothing, and tests the address and the token.
fn check_server(options: &Options) -> Result<()> {
    let empty = UploadWriter::new(Vec::new(), &UploadHead::default())?.finish()?;
    match options.client()?.upload(&zstd::encode_all(&empty[..], 1)?, clock::wall()) {
        Outcome::Stored => Ok(()),
        Outcome::Refused(cause) | Outcome::Failed { cause, .. } => bail!(cause),
    }
}

impl Report {
    fn require<T>(
        &mut self,
        subject: &str,
        outcome: Result<T>,
        describe: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        match &outcome {
            Ok(value) => self.line("ok", subject, &describe(value)),
            Err(error) => self.line("FAIL", subject, &format!("{error:#}")),
        }
        self.has_failure |= outcome.is_err();
        outcome.ok()
    }

    fn advise(&self, subject: &str, is_fine: bool, fine: &str, fix: &str) {
        if is_fine { self.line("ok", subject, fine) } else { self.line("warn", subject, fix) }
    }

    fn line(&self, verdict: &str, subject: &str, text: &str) {
        use std::io::Write;
        let _ = writeln!(std::io::stdout(), "{verdict:<5} {subject:<14} {text}");
    }
}
