//! What is known of the profiled processes: their code, their threads' names, their service, and the
//! CPU time that the kernel charged them.

mod account;
mod address_space;
mod ledger;
pub mod procfs;
mod root_dir;
mod table;

pub use account::{Activity, WRAPPER_FRACTION, WindowUsage};
#[cfg(test)]
pub use address_space::AddressSpace;
pub use ledger::Ledger;
pub use root_dir::{FoundFile, RootDir};
pub use table::ProcessTable;
