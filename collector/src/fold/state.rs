//! Settles why a thread waits, and whether it only waits for work. `docs/wall.md` gives the rules.

use crate::name::Role;
use crate::sample::State;

/// With at most so many of the program's functions on its stack, a thread is at the top of its loop: one
/// that runs the loop, and one that takes the next piece of work.
const IDLE_DEPTH: usize = 2;

/// `by_call` is what the system call has told. `roles` are leaf first.
pub fn state_of(
    by_call: State,
    roles: impl Iterator<Item = Role>,
    has_runtime: bool,
    is_whole: bool,
) -> State {
    let mut state = match by_call {
        State::Running | State::Runnable | State::Disk => return by_call,
        // A runtime builds its locks from condition variables, and its timeouts from polls.
        State::Condition if has_runtime => State::Lock,
        State::Poll if has_runtime => State::Network,
        _ => by_call,
    };
    let is_extension = |role: &Role| matches!(role, Role::Program { is_in_shared_library: true, .. });
    let mut roles = roles.filter(|role| !(has_runtime && is_extension(role))).peekable();
    // Up to the program's own code, each caller knows better than what it has called.
    while let Some(role) = roles.next_if(|role| !matches!(role, Role::Program { .. })) {
        match role {
            Role::NativeCondition if !has_runtime => state = State::Condition,
            Role::Waits(known) => state = known,
            _ => {}
        }
    }
    let acquires = matches!(roles.peek(), Some(Role::Program { acquires: true, .. }));
    let depth = roles.filter(|role| matches!(role, Role::Program { .. })).take(IDLE_DEPTH + 1).count();
    match state {
        State::Condition if is_whole && depth <= IDLE_DEPTH && !acquires => State::Idle,
        State::Condition => State::Lock,
        State::Poll if is_whole && depth < IDLE_DEPTH => State::Idle,
        State::Poll => State::Network,
        _ => state,
    }
}
