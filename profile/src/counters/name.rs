use std::fmt;
use std::str::FromStr;

/// perf's generic names. Stored blocks rely on the order: only ever append.
const GENERIC: [&str; 18] = [
    "task-clock",
    "context-switches",
    "cpu-migrations",
    "page-faults",
    "cycles",
    "instructions",
    "branches",
    "branch-misses",
    "cache-references",
    "cache-misses",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "bus-cycles",
    "ref-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
];

/// perf has a second name for some events.
pub fn usual_event_name(name: &str) -> &str {
    match name {
        "cpu-cycles" => "cycles",
        "faults" => "page-faults",
        "cs" => "context-switches",
        "migrations" => "cpu-migrations",
        "branch-instructions" => "branches",
        "idle-cycles-frontend" => "stalled-cycles-frontend",
        "idle-cycles-backend" => "stalled-cycles-backend",
        name => name,
    }
}

/// Something that the kernel or the processor counts. They sort as `perf stat` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Counter(u128);

impl Counter {
    /// CPU time, in nanoseconds.
    pub const TASK_CLOCK: Self = Self(0);
    pub const CONTEXT_SWITCHES: Self = Self(1);
    pub const CPU_MIGRATIONS: Self = Self(2);
    pub const PAGE_FAULTS: Self = Self(3);
    pub const CYCLES: Self = Self(4);
    pub const INSTRUCTIONS: Self = Self(5);
    pub const BRANCHES: Self = Self(6);
    pub const BRANCH_MISSES: Self = Self(7);
    pub const CACHE_REFERENCES: Self = Self(8);
    pub const CACHE_MISSES: Self = Self(9);

    const FIRST_RAW: u128 = 256;

    /// Those that a collector counts unless told otherwise, and that every answer lists.
    pub fn standard() -> impl Iterator<Item = Self> {
        (0..=Self::CACHE_MISSES.0).map(Self)
    }

    /// By its usual name.
    pub fn generic(name: &str) -> Option<Self> {
        GENERIC.iter().position(|&known| known == name).map(|index| Self(index as u128))
    }

    /// The processor's own code for a raw event.
    pub fn raw_code(self) -> Option<u64> {
        self.0.checked_sub(Self::FIRST_RAW).map(|code| code as u64)
    }

    /// The number that stands for it in stored blocks.
    pub fn id(self) -> u128 {
        self.0
    }

    /// `None` for a counter of a later release.
    pub fn from_id(id: u128) -> Option<Self> {
        let is_raw = id.checked_sub(Self::FIRST_RAW).is_some_and(|code| u64::try_from(code).is_ok());
        (is_raw || id < GENERIC.len() as u128).then_some(Self(id))
    }
}

impl FromStr for Counter {
    type Err = String;

    /// A generic name, or `r` and a code in hex.
    fn from_str(name: &str) -> Result<Self, String> {
        let digits = name.strip_prefix('r').filter(|digits| !digits.starts_with('+'));
        let raw = || u64::from_str_radix(digits?, 16).ok().map(|code| Self::FIRST_RAW + u128::from(code));
        Self::generic(name).or_else(|| raw().map(Self)).ok_or_else(|| {
            format!("{name:?} is neither a raw event, such as r1a8, nor one of {}", GENERIC.join(", "))
        })
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.raw_code() {
            Some(code) => write!(formatter, "r{code:x}"),
            None => formatter.write_str(GENERIC[self.0 as usize]),
        }
    }
}
