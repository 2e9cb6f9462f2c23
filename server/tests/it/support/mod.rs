pub mod database;
pub mod receiver;
pub mod server;
#[path = "../../../../scripts/skip.rs"]
mod skip;
pub mod store;

pub use skip::skip;
