//! Wall-clock profiles of real programs.

mod causes;
mod delivery;
mod incident;
mod weights;

use std::process::Command;

use flamekeep_profile::Amount;

use crate::support::{Recording, Running, Scratch, Stack, wait_until};

/// Looks at a program that says when it is ready, until `is_enough`. Only the later half of the windows count,
/// by which time it has settled.
fn watch(scratch: &Scratch, program: &mut Command, is_enough: impl Fn(&Recording) -> bool) -> Recording {
    let program = Running::ready(program);
    watch_with(scratch, &mut scratch.collector(&format!("--pid {}", program.0.id())), is_enough)
}

fn watch_with(
    scratch: &Scratch,
    collector: &mut Command,
    is_enough: impl Fn(&Recording) -> bool,
) -> Recording {
    let _collector = scratch.watch(collector.args(["--wall-frequency", "50"]));
    let later_half = || {
        let bytes = std::fs::read(scratch.path("out")).unwrap();
        // A window may be half written.
        let mut recording = Recording::try_of(&bytes).ok()?;
        let (first, last) = (recording.wall.first()?.window.start.0, recording.wall.last()?.window.start.0);
        recording.wall.retain(|stack| stack.window.start.0 > first.midpoint(last));
        Some(recording).filter(&is_enough)
    };
    let mut found = None;
    wait_until("there are enough samples", || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        found = later_half();
        found.is_some()
    });
    found.unwrap()
}

/// The script gets the collector's options as its arguments, and sees only its own processes.
fn in_namespace(scratch: &Scratch, script: &str) -> Command {
    let mut command = scratch.command("unshare");
    command.args(["--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", script, "sh"]);
    command
}

fn has(part: &str, samples: u128) -> impl Fn(&Recording) -> bool {
    move |recording| recording.wall_amount("", part).samples >= samples
}

impl Recording {
    /// In `state`, or in any for an empty one.
    fn waits<'a>(&'a self, state: &'a str, part: &'a str) -> impl Iterator<Item = &'a Stack> {
        self.wall.iter().filter(move |stack| stack.state.starts_with(state) && stack.path.contains(part))
    }

    fn wall_amount(&self, state: &str, part: &str) -> Amount {
        self.waits(state, part).map(|stack| stack.amount).sum()
    }

    fn wall_seconds(&self, state: &str, part: &str) -> f64 {
        self.wall_amount(state, part).weight as f64 / 1e9
    }

    /// Whenever a thread is blocked with `part` on its stack, that is in this state, and the stack is whole.
    #[track_caller]
    fn assert_waits(&self, state: &str, part: &str) {
        let is_fine = |stack: &&Stack| stack.state == state && !stack.path.contains("[truncated]");
        let blocked = self.waits("", part).filter(|stack| !stack.state.starts_with("run"));
        let (fine, others): (Vec<_>, Vec<_>) = blocked.partition(is_fine);
        let weight = |stacks: &[&Stack]| stacks.iter().map(|stack| stack.amount.weight).sum::<u128>();
        assert!(!fine.is_empty(), "nothing is {state} in {part}: {:?}", self.wall);
        assert!(weight(&others) <= weight(&fine) / 4, "{part} is not only {state}: {others:?}");
    }
}
