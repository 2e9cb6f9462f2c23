//! Faults under load. Real collectors upload through a proxy that notes what was acknowledged, and in the
//! end the servers must have exactly that.

mod connections;
mod damage;
mod database;
mod disks;
mod fleet;
mod kills;
mod oracle;
mod proxy;

use crate::support::{Server, wait_until};

#[track_caller]
fn wait_for_readiness(server: &Server, status: u16, text: &str) {
    wait_until(&format!("/readyz says {text:?}"), || {
        server.reply("/readyz") == (status, format!("{text}\n"))
    });
}
