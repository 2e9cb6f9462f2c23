mod cgroup;
mod metrics;
mod mock_server;
mod recording;
mod server;
#[path = "../../../../scripts/skip.rs"]
mod skip;

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

pub use cgroup::TestCgroup;
pub use metrics::Metrics;
pub use mock_server::{MockServer, Request};
pub use recording::{Recording, Stack};
pub use server::{Server, server_binary};
pub use skip::skip;

pub const COLLECTOR: &str = env!("CARGO_BIN_EXE_flamekeep-collector");

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

pub fn paranoia() -> i32 {
    fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap().trim().parse().unwrap()
}

pub fn can_sample() -> bool {
    is_root() || paranoia() <= 2
}

pub fn succeeds(words: &[&str]) -> bool {
    Command::new(words[0]).args(&words[1..]).output().is_ok_and(|output| output.status.success())
}

/// Asks perf, so that a fault of the collector cannot pass for a lack of the machine. In place of
/// `cycles`, perf would take a timer.
pub fn has_hardware_counters() -> bool {
    succeeds(&["perf", "record", "-qN", "-e", "instructions:u", "-o", "/dev/null", "true"])
}

pub fn has_namespaces() -> bool {
    succeeds(&["unshare", "--mount", "--pid", "--fork", "true"])
}

/// The number of the line of a test program that holds `text`.
pub fn line_of(program: &str, text: &str) -> u32 {
    let source = fs::read_to_string(source(program)).unwrap();
    1 + source.lines().position(|line| line.contains(text)).unwrap() as u32
}

pub fn source(name: &str) -> String {
    format!("{}/tests/programs/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A folder in which programs are built and run.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        // Some tests run the collector as another user.
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
        Self(folder)
    }

    /// With `NAME.c` or `FOLDER/NAME.c` built as `NAME`, optimised and without frame pointers.
    pub fn with(path: &str) -> Self {
        let (scratch, name) = (Self::new(), path.rsplit('/').next().unwrap());
        scratch.shell(&format!(
            "cc -O2 -fomit-frame-pointer -pthread -Wl,--build-id -o {name} '{}.c'",
            source(path)
        ));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Nothing in the environment of whoever runs the tests reaches it as a setting.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        for (name, _) in
            std::env::vars().filter(|(name, _)| name.starts_with("FLAMEKEEP_") || name.starts_with("OTEL_"))
        {
            command.env_remove(name);
        }
        command
            .current_dir(self.0.path())
            .env("FLAMEKEEP_SPOOL_DIR", self.path("spool"))
            .stdin(Stdio::null());
        command
    }

    pub fn script(&self, script: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-ec", script]);
        command
    }

    pub fn shell(&self, script: &str) -> String {
        String::from_utf8(run(&mut self.script(script)).stdout).unwrap()
    }

    /// `options` are split at spaces.
    pub fn collector(&self, options: &str) -> Command {
        let mut command = self.command(COLLECTOR);
        command.env("FLAMEKEEP_EVENT", "cpu-clock").args(options.split_whitespace());
        command
    }

    pub fn record(&self, command: &[&str]) -> Recording {
        run(self.collector("--frequency 199 --output out --").args(command));
        self.recording()
    }

    pub fn recording(&self) -> Recording {
        Recording::of(&fs::read(self.path("out")).unwrap())
    }

    /// Starts a collector on something that is already there, and returns once it is sampling.
    pub fn watch(&self, collector: &mut Command) -> Running {
        let running = Running::start(collector.args(["--output", "out", "--interval", "200ms"]));
        self.wait_for_windows(1);
        running
    }

    /// Attaches the collector and perf to a program that waits for them, so that both see the same run.
    pub fn run_beside_perf(&self, server: &Server, program: &mut Command, options: &str, perf: &str) {
        let mut program = Running::ready(program);
        let pid = program.0.id();
        let mut collector =
            Running::start(&mut self.collector(&format!("--server {} {options} --pid {pid}", server.url)));
        let mut perf = Running::ready(
            &mut self.script(&format!("exec perf {perf} -p {pid} -- sh -c 'echo ready; cat'")),
        );
        wait_until("the collector has attached", || server.get("collectors")["collectors"][0].is_object());
        program.finish();
        perf.finish();
        collector.finish();
    }

    pub fn wait_for_windows(&self, count: usize) {
        let length = || fs::metadata(self.path("out")).map_or(0, |meta| meta.len());
        wait_until("the output exists", || length() > 0);
        for _ in 0..count {
            let before = length();
            wait_until("a window has closed", || length() > before);
        }
    }
}

/// Runs the rest as a user that has no other process.
pub fn as_user(scratch: &Scratch, user: u32, capabilities: &str, words: &str) -> Command {
    let mut command = scratch.command("setpriv");
    let identity = format!(
        "--reuid {user} --regid {user} --clear-groups --inh-caps {capabilities} --ambient-caps {capabilities}"
    );
    command.args(identity.split(' ').chain(words.split(' ')));
    command
}

pub fn run(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output
}

/// A process that does not outlive its test.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap_or_else(|error| panic!("{command:?}: {error}")),
        )
    }

    /// Returns once it has printed a line.
    pub fn ready(command: &mut Command) -> Self {
        let mut running = Self::start(command);
        assert_ne!(running.line(), "", "{command:?} ended early");
        running
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        BufReader::with_capacity(1, self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line.trim().to_owned()
    }

    /// Closes its input, and waits for its end.
    pub fn finish(&mut self) -> ExitStatus {
        drop(self.0.stdin.take());
        wait_until("the process has ended", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.id() as i32), signal).unwrap();
    }

    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.finish()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_near(what: &str, found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{what} is {found:.3}, not {expected:.3} ± {tolerance}");
}
