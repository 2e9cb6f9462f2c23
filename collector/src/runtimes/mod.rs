//! The functions of runtimes, read from outside their processes.
//!
//! A runtime is one folder, and takes three steps: it recognises a binary and works out its layout, once;
//! it attaches to a process; and that reader turns the process's frames into functions.

mod fields;
mod functions;
mod hotspot;
mod interpreter;
mod php;
mod python;
mod reader;
mod ruby;
mod table;
#[cfg(test)]
mod tests;
mod v8;

pub use reader::{Cursor, Sampled, Step};
pub use table::Runtimes;

use reader::Runtime;

const RUNTIMES: &[Runtime] = &[
    hotspot::RUNTIME,
    v8::RUNTIME,
    python::RUNTIME,
    ruby::RUNTIME,
    php::RUNTIME,
    // A process that holds two is read as the first.
];
