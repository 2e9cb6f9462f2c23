use std::fmt;
use std::str::FromStr;

use super::FormatError;

/// What the caller knows about a file that the file may not say.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Skips recognition by content.
    pub format: Option<Format>,
    /// Names the type. Of a file with several types, it picks one.
    pub type_name: Option<String>,
    /// The unit of values that come without one: `milliseconds`, `bytes`, `samples`, ….
    pub unit: Option<String>,
    /// Says that values without a unit count samples taken this often.
    pub rate_hz: Option<f64>,
    /// What to add to the names of `perf script` frames.
    pub detail: PerfDetail,
}

impl ReadOptions {
    pub(super) fn states_unit(&self) -> bool {
        self.rate_hz.is_some() || self.unit.as_deref().is_some_and(|unit| !unit.is_empty())
    }
}

/// Details of `perf script` text that are left out unless asked for, since they split stacks.
#[derive(Clone, Copy, Debug, Default)]
pub struct PerfDetail {
    /// Roots become `name-PID`.
    pub pid: bool,
    /// Roots become `name-PID/TID`.
    pub tid: bool,
    /// A frame with no symbol is named by its address, not only by its module.
    pub addresses: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Folded,
    PerfScript,
    Pprof,
    Speedscope,
    Jfr,
    /// Also Chrome's traces, which hold such profiles.
    CpuProfile,
    HeapProfile,
    /// The Firefox Profiler's, which samply writes too.
    Firefox,
    Bpftrace,
    /// Also BCC's, whose tools print stacks the same way.
    Dtrace,
    /// Go's `?debug=1`, and the heap files of gperftools and jemalloc.
    PprofText,
    /// What a collector uploads and spools.
    Upload,
}

impl Format {
    pub const ALL: [Self; 12] = [
        Self::Folded,
        Self::PerfScript,
        Self::Pprof,
        Self::Speedscope,
        Self::Jfr,
        Self::CpuProfile,
        Self::HeapProfile,
        Self::Firefox,
        Self::Bpftrace,
        Self::Dtrace,
        Self::PprofText,
        Self::Upload,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Folded => "folded",
            Self::PerfScript => "perf-script",
            Self::Pprof => "pprof",
            Self::Speedscope => "speedscope",
            Self::Jfr => "jfr",
            Self::CpuProfile => "cpuprofile",
            Self::HeapProfile => "heapprofile",
            Self::Firefox => "firefox",
            Self::Bpftrace => "bpftrace",
            Self::Dtrace => "dtrace",
            Self::PprofText => "pprof-text",
            Self::Upload => "flamekeep",
        }
    }

    pub(super) const fn is_binary(self) -> bool {
        matches!(self, Self::Pprof | Self::Jfr)
    }
}

impl FromStr for Format {
    type Err = FormatError;

    fn from_str(name: &str) -> Result<Self, FormatError> {
        match name.to_ascii_lowercase().as_str() {
            "collapsed" => Ok(Self::Folded),
            "perf" | "perf_script" => Ok(Self::PerfScript),
            "samply" => Ok(Self::Firefox),
            "bcc" => Ok(Self::Dtrace),
            "gperftools" | "jemalloc" => Ok(Self::PprofText),
            name => Self::ALL.into_iter().find(|format| format.name() == name).ok_or_else(|| {
                FormatError::new(format!(
                    "{name:?} is not a format: use {}",
                    Self::ALL.map(Self::name).join(", ")
                ))
            }),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
