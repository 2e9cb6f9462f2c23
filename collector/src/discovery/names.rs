//! The server refuses a whole upload over one bad name. So what the operator gives is checked at the
//! start, and what any user of the host can choose is mended.

use anyhow::{Result, ensure};
use flamekeep_profile::capture::captured_service;
use flamekeep_profile::{HOST_SERVICE, Limits};

const LONGEST_FOUND: usize = 200;

pub fn check_service(name: &str) -> Result<()> {
    let most = Limits::default().label_bytes;
    ensure!((1..=most).contains(&name.len()), "a service's name has 1 to {most} bytes");
    ensure!(name != HOST_SERVICE, "the name {name} is kept for the counters of a host");
    ensure!(captured_service(name).is_none(), "names such as {name} are kept for the results of captures");
    Ok(())
}

pub fn check_label(name: &str, value: &str) -> Result<()> {
    let most = Limits::default().label_bytes;
    ensure!(!name.is_empty(), "a label needs a name");
    ensure!(name.len().max(value.len()) <= most, "a label's name or value has at most {most} bytes");
    Ok(())
}

/// For a name that comes from a process or its container.
pub(super) fn found(text: &str) -> String {
    cut(text, LONGEST_FOUND)
}

pub(super) fn sendable(text: &str) -> String {
    cut(text, Limits::default().label_bytes)
}

pub(super) fn sendable_service(name: &str) -> String {
    let name = sendable(name);
    match captured_service(&name) {
        Some(service) => format!("{service}_{}", &name[service.len() + 1..]),
        None if name == HOST_SERVICE => "(host)".to_owned(),
        None => name,
    }
}

fn cut(text: &str, most_bytes: usize) -> String {
    let mut text = text.replace('\0', "\u{fffd}");
    text.truncate(text.floor_char_boundary(most_bytes));
    text
}
