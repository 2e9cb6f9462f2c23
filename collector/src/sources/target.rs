//! What is being profiled, and when that has ended.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, geteuid, getpgrp, tcgetpgrp};

use crate::advice;
use crate::host::procfs;
use crate::process::CpuAccounting;
use crate::sources::perf::{Access, Rate, Sampler, Scope};

pub enum Target {
    Host,
    /// What is left of the host to a user without privileges.
    OwnProcesses,
    Cgroup(PathBuf, File),
    Processes(Vec<u32>),
    Command(Vec<OsString>, Option<Child>),
}

/// The command could not be started. Shells exit with 127 or 126 for that, and so do we.
#[derive(Debug, thiserror::Error)]
#[error("cannot run {0:?}: {1}")]
pub struct SpawnError(pub OsString, pub io::Error);

impl Target {
    pub fn choose(
        command: Vec<OsString>,
        cgroup: Option<&PathBuf>,
        pids: &[u32],
        access: Access,
    ) -> Result<Self> {
        if !command.is_empty() {
            return Ok(Self::Command(command, None));
        }
        if let Some(path) = cgroup {
            ensure!(access.whole_host, "this user may not sample a cgroup. {}", advice::WHOLE_HOST);
            let below_mounts = ["/sys/fs/cgroup", "/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified"]
                .map(|mount| Path::new(mount).join(path.strip_prefix("/").unwrap_or(path)));
            let folder =
                [path].into_iter().chain(&below_mounts).find(|folder| folder.join("cgroup.procs").exists());
            let folder =
                folder.ok_or_else(|| anyhow!("{} is no cgroup. {}", path.display(), advice::CGROUP))?;
            let handle = File::open(folder).with_context(|| format!("cannot open {}", folder.display()))?;
            return Ok(Self::Cgroup(folder.clone(), handle));
        }
        let process_of = |&id: &u32| {
            procfs::status(id, "Tgid")
                .and_then(|words| words.first()?.parse().ok())
                .with_context(|| format!("there is no process {id}"))
        };
        Ok(match pids {
            [] if access.whole_host => Self::Host,
            [] => Self::OwnProcesses,
            pids => Self::Processes(pids.iter().map(process_of).collect::<Result<_>>()?),
        })
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Host => "the whole host".to_owned(),
            Self::OwnProcesses => format!("the processes of user {}", geteuid()),
            Self::Cgroup(path, _) => format!("cgroup {}", path.display()),
            Self::Processes(pids) => {
                format!("pid {}", pids.iter().map(u32::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Command(..) => format!("the command {}", self.command_name().unwrap_or_default()),
        }
    }

    pub fn command_name(&self) -> Option<String> {
        let Self::Command(words, _) = self else { return None };
        Some(Path::new(&words[0]).file_name()?.to_string_lossy().into_owned())
    }

    /// Whether `--pid` gives this process.
    pub fn names(&self, pid: u32) -> bool {
        matches!(self, Self::Processes(pids) if pids.contains(&pid))
    }

    /// The processes that are in it now, as far as that can be told without having followed them.
    pub fn members(&self) -> Vec<u32> {
        match self {
            Self::Host => procfs::processes(),
            Self::OwnProcesses => own_processes(),
            Self::Cgroup(path, _) => cgroup_members(path),
            Self::Processes(pids) => pids.clone(),
            Self::Command(..) => Vec::new(),
        }
    }

    /// Starts sampling, or starts it anew. The first call starts the command.
    pub fn attach(
        &mut self,
        sampler: &mut Sampler,
        rate: Rate,
        accounting: &mut CpuAccounting,
    ) -> Result<()> {
        self.members().into_iter().chain(sampler.processes()).for_each(|pid| accounting.adopt(pid));
        match self {
            Self::Host => sampler.attach(&Scope::Host, rate),
            Self::Cgroup(_, handle) => sampler.attach(&Scope::Cgroup(handle), rate),
            Self::Command(words, child @ None) => {
                sampler.attach(&Scope::NextCommand, rate)?;
                accounting.born(child.insert(spawn(words)?).id(), None);
                Ok(())
            }
            // The accounting has heard of every child since.
            _ => sampler.attach(&Scope::Processes(&accounting.processes().collect::<Vec<_>>()), rate),
        }
    }

    /// Whether there is something to sample that has not inherited our events: a new login of the user,
    /// or the cgroup made anew by a restart of its service.
    pub fn has_grown(&mut self, accounting: &CpuAccounting) -> bool {
        match self {
            Self::OwnProcesses => {
                let known: foldhash::HashSet<u32> = accounting.processes().collect();
                own_processes().iter().any(|pid| !known.contains(pid))
            }
            Self::Cgroup(path, handle) => {
                let inode =
                    |file: &File| file.metadata().ok().map(|meta| std::os::unix::fs::MetadataExt::ino(&meta));
                let replacement = File::open(path).ok().filter(|current| inode(current) != inode(handle));
                replacement.map(|current| *handle = current).is_some()
            }
            _ => false,
        }
    }

    /// A command that has ended is not yet waited for, so that its CPU time can still be read.
    pub fn has_ended(&self) -> bool {
        match self {
            Self::Processes(pids) => {
                pids.iter().all(|&pid| procfs::stat(pid).is_none_or(|stat| stat.is_zombie))
            }
            Self::Command(_, Some(child)) => {
                let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
                waitid(Id::Pid(Pid::from_raw(child.id() as i32)), flags) != Ok(WaitStatus::StillAlive)
            }
            _ => false,
        }
    }

    /// Says whether there is a command, whose end is then to be awaited.
    pub fn pass_on(&self, signal: Signal) -> bool {
        let Self::Command(_, Some(child)) = self else { return false };
        let terminal_has_sent_it = signal == Signal::SIGINT
            && File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()));
        if !terminal_has_sent_it {
            let _ = kill(Pid::from_raw(child.id() as i32), signal);
        }
        true
    }

    /// The command's, as a shell would give it.
    pub fn exit_status(self) -> Result<u8> {
        let Self::Command(_, Some(mut child)) = self else { return Ok(0) };
        let status = child.wait().context("cannot wait for the command")?;
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
    }
}

fn cgroup_members(folder: &Path) -> Vec<u32> {
    let own = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
    let children = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path());
    own.lines().flat_map(str::parse).chain(children.flat_map(|child| cgroup_members(&child))).collect()
}

fn own_processes() -> Vec<u32> {
    let is_own = |&pid: &u32| pid != std::process::id() && procfs::owner(pid) == Some(geteuid().as_raw());
    procfs::processes().into_iter().filter(is_own).collect()
}

static ORIGINAL_FILE_LIMIT: std::sync::OnceLock<u64> = std::sync::OnceLock::new();

/// Events and open binaries take many descriptors.
pub fn raise_file_limit() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        ORIGINAL_FILE_LIMIT.get_or_init(|| soft);
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}

/// The command gets the limit that it would have had without us, and not our secrets.
fn spawn(words: &[OsString]) -> Result<Child, SpawnError> {
    if let (Some(&soft), Ok((_, hard))) = (ORIGINAL_FILE_LIMIT.get(), getrlimit(Resource::RLIMIT_NOFILE)) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft, hard);
    }
    let mut command = Command::new(&words[0]);
    // A URL may hold a password.
    command.env_remove("FLAMEKEEP_SCRAPE").env_remove("FLAMEKEEP_SCRAPE_TOKEN");
    let child = command.args(&words[1..]).env_remove("FLAMEKEEP_TOKEN").spawn();
    raise_file_limit();
    child.map_err(|error| SpawnError(words[0].clone(), error))
}
