//! Why a binary cannot be read, in words for the log and the Fleet page.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Flaw {
    #[default]
    #[error(
        "it could not be opened. Its process had ended, or the collector lacks a permission that `doctor` names"
    )]
    Unreachable,
    #[error("too many binaries are open")]
    NoRoom,
    #[error("it is no ELF file, or a damaged one")]
    NotElf,
    #[error("it is not built for x86-64, i386 or aarch64")]
    OtherProcessor,
    #[error("it has more than 8 GiB or 256 segments")]
    TooLarge,
    #[error("it was overwritten while it ran")]
    Overwritten,
    #[error("its table of Go functions is obfuscated, damaged, or of a newer Go than this collector knows")]
    UnknownGoTable,
    #[error("its debug information is too large, or cannot be unpacked")]
    LargeDebugInfo,
    #[error("its debug information takes too long to read")]
    SlowDebugInfo,
    #[error("the debug information of other binaries has taken too long to read")]
    Busy,
}

impl Flaw {
    /// What the binary's frames go without.
    pub fn lack(self) -> &'static str {
        match self {
            Self::LargeDebugInfo | Self::SlowDebugInfo | Self::Busy => "lines and inlined calls",
            _ => "names or callers",
        }
    }
}
