//! Fuzzes a reader on a real process, by spoiling some of what it reads.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::Runtimes;
use crate::binary::testing::skip;
use crate::discovery::{Discovery, Naming, Rules};
use crate::host::clock;
use crate::location::Location;
use crate::process::damage;
use crate::sample::{Sample, UserState};
use crate::session::Tracker;
use crate::sources::perf::{Event, Rate, Record, Sampler, Scope, Settings};

const SAMPLES: usize = 40;
/// Of each sample. `FUZZ_ROUNDS` asks for more.
const ROUNDS: u64 = 20;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The command runs until it is ended, mostly in functions whose names hold `expected`. Each of its samples
/// is read many times, with empty caches, and with damage to the memory, the stack and the walker's record.
pub fn read_with_damage(command: &[&str], expected: &str) {
    let (event, rate) = (Event::CPU_CLOCK, Rate::Frequency(99));
    let settings = Settings {
        event,
        rate,
        precision: 0,
        with_kernel: false,
        with_runtimes: true,
        ring_budget: 16 << 20,
    };
    let Some(mut sampler) =
        Sampler::new(settings).ok().filter(|it| it.walkers().is_some_and(|it| it.is_ok()))
    else {
        return skip::skip("BPF");
    };
    let mut tracker = Tracker::new(Discovery::new(Naming::default(), Rules::default(), "/".as_ref()), event);
    tracker.runtimes = Runtimes::new(sampler.walkers());
    sampler.attach(&Scope::NextCommand, rate).unwrap();
    let Ok(_running) =
        Command::new(command[0]).args(&command[1..]).stdout(Stdio::null()).spawn().map(Running)
    else {
        return skip::skip(command[0]);
    };

    let rounds = std::env::var("FUZZ_ROUNDS").map_or(ROUNDS, |text| text.parse().unwrap());
    let (mut named, deadline) = (0, clock::monotonic() + Duration::from_secs(120));
    while named < SAMPLES {
        let now = clock::monotonic();
        assert!(now < deadline, "only {named} samples had {expected}");
        sampler.drain(now, |record| {
            let Record::Sample(sample) = record else { return tracker.take(record, now) };
            if named < SAMPLES && has_name(&mut tracker, &sample, expected) {
                named += 1;
                (0..rounds)
                    .for_each(|round| read_damaged(&mut tracker, &sample, named as u64 * rounds + round));
            }
        });
        tracker.finish_drain(now);
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn has_name(tracker: &mut Tracker, sample: &Sample<'_>, expected: &str) -> bool {
    damage::start(0, 0.0);
    tracker.runtimes.clear_caches();
    tracker.take(Record::Sample(*sample), Duration::ZERO);
    let frames = std::mem::take(&mut tracker.batch).frames;
    frames
        .iter()
        .any(|it| matches!(it, Location::Runtime { function, .. } if function.frame.name.contains(expected)))
}

fn read_damaged(tracker: &mut Tracker, sample: &Sample<'_>, seed: u64) {
    let Some(user) = sample.user else { return };
    damage::start(seed, [0.02, 0.2, 0.6][seed as usize % 3]);
    let mut stack = user.stack.to_vec();
    stack.chunks_mut(256).for_each(damage::apply);
    let mut words = Vec::from_iter(sample.walked.iter().map(|word| word.to_ne_bytes()));
    words.iter_mut().skip(1).for_each(|word| damage::apply(word));
    let walked = &Vec::from_iter(words.into_iter().map(u64::from_ne_bytes));
    let damaged = match seed % 4 {
        0 => Sample { user: Some(UserState { stack: &stack, ..user }), ..*sample },
        1 => Sample { walked, ..*sample },
        _ => *sample,
    };
    tracker.runtimes.clear_caches();
    tracker.take(Record::Sample(damaged), Duration::ZERO);
    tracker.batch = Default::default();
}
