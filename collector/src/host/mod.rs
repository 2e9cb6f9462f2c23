//! What the host tells any process: its clocks, `/proc`, and the files that other processes see.

pub mod clock;
pub mod procfs;
mod root_dir;

pub use root_dir::{Entry, FoundFile, RootDir};
