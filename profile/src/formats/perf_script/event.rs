//! The names of perf events.

const GENERIC_EVENTS: [&[u8]; 16] = [
    b"cpu-clock",
    b"task-clock",
    b"cycles",
    b"cpu-cycles",
    b"ref-cycles",
    b"instructions",
    b"branches",
    b"branch-misses",
    b"cache-references",
    b"cache-misses",
    b"page-faults",
    b"faults",
    b"minor-faults",
    b"major-faults",
    b"context-switches",
    b"cpu-migrations",
];

/// The letters of `perf list`'s section on event modifiers.
const MODIFIERS: &[u8] = b"ukhIGHpPSDWebRX";

/// The event without what only says how it was sampled: `cycles:ppp` and `cycles/freq=99/` are
/// `cycles`, and `cpu_core/cycles/P` is `cpu_core/cycles/`.
pub fn event_name(event: &[u8]) -> &[u8] {
    let is_modifiers = |text: &[u8]| text.iter().all(|letter| MODIFIERS.contains(letter));
    let event = match event.iter().rposition(|byte| matches!(byte, b':' | b'/')) {
        Some(at) if at > 0 && is_modifiers(&event[at + 1..]) => &event[..at + usize::from(event[at] == b'/')],
        _ => event,
    };
    let before_terms = event.split(|byte| matches!(byte, b':' | b'/')).next().unwrap_or(event);
    let has_terms = event.ends_with(b"/") && GENERIC_EVENTS.contains(&before_terms);
    if has_terms { before_terms } else { event }
}

pub(super) fn is_generic(event: &[u8]) -> bool {
    let name = event_name(event);
    GENERIC_EVENTS.contains(&name) || (name.starts_with(b"cpu") && name.ends_with(b"/"))
}
