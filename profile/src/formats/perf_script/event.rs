//! The names of perf events.

use crate::counters::{Counter, usual_event_name};

/// The letters of `perf list`'s section on event modifiers.
const MODIFIERS: &[u8] = b"ukhIGHpPSDWebRX";

/// The event without what only says how it was sampled: `cycles:ppp` and `cpu-cycles/freq=99/` are
/// `cycles`, and `cpu_core/cycles/P` is `cpu_core/cycles/`.
pub fn event_name(event: &[u8]) -> &[u8] {
    let is_modifiers = |text: &[u8]| text.iter().all(|letter| MODIFIERS.contains(letter));
    let event = match event.iter().rposition(|byte| matches!(byte, b':' | b'/')) {
        Some(at) if at > 0 && is_modifiers(&event[at + 1..]) => &event[..at + usize::from(event[at] == b'/')],
        _ => event,
    };
    let before_terms = event.split(|byte| matches!(byte, b':' | b'/')).next().unwrap_or(event);
    generic_name(if event.ends_with(b"/") { before_terms } else { event }).unwrap_or(event)
}

pub(super) fn is_generic(event: &[u8]) -> bool {
    let name = event_name(event);
    generic_name(name).is_some() || (name.starts_with(b"cpu") && name.ends_with(b"/"))
}

fn generic_name(event: &[u8]) -> Option<&[u8]> {
    let name = usual_event_name(str::from_utf8(event).ok()?);
    (name == "cpu-clock" || Counter::generic(name).is_some()).then_some(name.as_bytes())
}
