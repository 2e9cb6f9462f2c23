//! What a process was started with, as far as that names it.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::address_space::AddressSpace;
use super::titled;
use crate::binary::BinaryCache;
use crate::discovery::{Digests, FoundProgram, Interpreter, Launch, OwnSettings};
use crate::host::{clock, procfs};

/// A start time is in ticks, and a file's time is from a coarse clock.
const TIME_MARGIN: Duration = Duration::from_secs(1);

pub(super) struct Reader<'a> {
    pub pid: u32,
    pub executable: &'a Path,
    /// Whether we saw it start its program.
    pub has_execed: bool,
    pub space: Option<&'a AddressSpace>,
    pub binaries: &'a mut BinaryCache,
    pub digests: &'a mut Digests,
}

/// What a process itself still shows.
pub(super) struct OwnLaunch {
    launch: Launch,
    lacks_settings: bool,
    lacks_program: bool,
}

impl Reader<'_> {
    /// `None` while the process is starting its program, and once it is ending.
    pub fn read(self) -> Option<OwnLaunch> {
        let Self { pid, executable, has_execed, space, binaries, digests } = self;
        let shown = procfs::environment(pid)?;
        let has_title = titled::is_overwritten(&shown);
        let environment = if has_title {
            space.and_then(|it| titled::environment(pid, executable, it, binaries))
        } else {
            Some(shown)
        };
        let settings = environment.as_deref().map(OwnSettings::parse).unwrap_or_default();
        // nginx empties its workers' environment.
        let is_fork = || procfs::stat(pid).is_some_and(|stat| stat.is_fork);
        let lacks_settings =
            has_title && settings == OwnSettings::default() && (environment.is_none() || is_fork());

        let interpreter = Interpreter::of(executable);
        let program = interpreter
            .and_then(|interpreter| find_program(pid, interpreter))
            .map(|found| found.read(digests, if has_execed { None } else { start_time(pid) }));
        // Python's `multiprocessing` starts its workers with `-c`. A shell's `-c` is just some command.
        let lacks_program = program.is_none() && interpreter.is_some_and(|it| it != Interpreter::Shell);
        Some(OwnLaunch { launch: Launch { settings, program }, lacks_settings, lacks_program })
    }
}

impl OwnLaunch {
    pub fn is_whole(&self) -> bool {
        !self.lacks_settings && !self.lacks_program
    }

    /// `earlier` is what was read of this process before, or of its parent.
    pub fn completed_by(mut self, earlier: Option<&Launch>) -> Launch {
        if let Some(earlier) = earlier {
            if self.lacks_settings {
                self.launch.settings = earlier.settings.clone();
            }
            if self.lacks_program {
                self.launch.program = earlier.program.clone();
            }
        }
        self.launch
    }
}

fn find_program(pid: u32, interpreter: Interpreter) -> Option<FoundProgram> {
    let arguments = procfs::arguments(pid)?;
    let words = arguments.split('\0');
    if Interpreter::of(Path::new(words.clone().next()?)) == Some(interpreter) {
        FoundProgram::in_arguments(pid, words)
    } else {
        FoundProgram::in_executed_file(pid, interpreter, &titled::executed_path(pid)?)
    }
}

fn start_time(pid: u32) -> Option<SystemTime> {
    let age = clock::since_boot().saturating_sub(procfs::stat(pid)?.started_since_boot);
    Some(SystemTime::now() - age + TIME_MARGIN)
}
