//! What is known of the profiled processes: their code, their threads' names, their service, and the
//! CPU time that the kernel charged them.

mod account;
mod accounting;
mod address_space;
mod jit;
mod launch;
mod memory;
mod moved_code;
mod table;
mod thread_name;
mod titled;

pub use account::{Activity, WRAPPER_FRACTION, WindowUsage};
pub use accounting::CpuAccounting;
#[cfg(test)]
pub use address_space::AddressSpace;
pub use address_space::Code;
pub use jit::{JitProcess, MapFile};
pub use memory::Memory;
#[cfg(test)]
pub use memory::damage;
pub use table::ProcessTable;
