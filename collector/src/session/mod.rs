//! The stages that always-on sampling and captures share.

mod schedule;
mod tracker;
mod worker;

pub use schedule::OpenWindow;
pub use tracker::Tracker;
pub use worker::Worker;
