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
    // Native calls that were inlined do not count, or a host with debug information would decide otherwise.
    let counts = |role: &Role| match *role {
        Role::Program { is_in_shared_library, .. } if has_runtime => !is_in_shared_library,
        Role::Program { is_inlined, .. } => !is_inlined,
        _ => true,
    };
    let mut roles = roles.filter(counts).peekable();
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

#[cfg(test)]
mod tests {
    use flamekeep_profile::{Frame, FrameKind, SourceLine};

    use super::*;

    /// Frames are root first, as `module`name` or a name. `J.` stands for `java.util.concurrent.`, and a name
    /// in the module `inlined` is that.
    fn state(by_call: State, has_runtime: bool, stack: &str) -> State {
        let role = |text: &str| {
            let (module, name) = text.split_once('`').unwrap_or(("", text));
            let frame = Frame::new(FrameKind::Function, name.replace("J.", "java.util.concurrent."), module);
            let source = Some(SourceLine { is_inlined: module == "inlined", ..SourceLine::default() });
            Role::of(&Frame { source, ..frame })
        };
        state_of(by_call, stack.rsplit(';').map(role), has_runtime, !stack.starts_with("[truncated]"))
    }

    #[test]
    fn a_runtimes_wait_is_idle_only_at_the_top_of_its_thread() {
        const TAKE: &str = "J.LinkedBlockingQueue.take;J.locks.LockSupport.park;libc.so.6`pthread_cond_wait";
        const WAIT: &str = "threading.Condition.wait;libc.so.6`sem_wait";
        for (expected, stack) in [
            (State::Idle, format!("J.ThreadPoolExecutor.runWorker;J.ThreadPoolExecutor.getTask;{TAKE}")),
            (
                State::Idle,
                format!("java.lang.Thread.run;a.B$$Lambda.run;a.B.lambda$0;a.conn.B.consume;{TAKE}"),
            ),
            (State::Lock, format!("a.Server.run;a.Shop.handle;a.Shop.query;{TAKE}")),
            (State::Lock, format!("a.Shop.run;a.Pool.getConnection;{TAKE}")),
            (State::Lock, "a.Shop.run;J.FutureTask.get;J.locks.LockSupport.park".into()),
            (State::Lock, "a.Shop.run;libjvm.so`ObjectMonitor::enter;libc.so.6`pthread_cond_wait".into()),
            (State::Sleep, "a.Shop.run;java.lang.Thread.sleep;libc.so.6`pthread_cond_timedwait".into()),
            (State::Idle, format!("threading.Thread.run;__main__.consume;queue.Queue.get;{WAIT}")),
            (State::Lock, format!("__main__.serve;__main__.handle;__main__.ask;queue.Queue.get;{WAIT}")),
            (State::Lock, format!("shop.handle;concurrent.futures._base.Future.result;{WAIT}")),
            (State::Lock, "concurrent.futures.thread._worker;shop.handle;libc.so.6`sem_wait".into()),
            (State::Idle, "concurrent.futures.thread._worker;_queue.so`get;libc.so.6`sem_wait".into()),
            (State::Idle, "block in Puma::ThreadPool#spawn_thread;Thread::ConditionVariable#wait".into()),
        ] {
            assert_eq!(state(State::Condition, true, &stack), expected, "{stack}");
        }
    }

    #[test]
    fn native_waits_go_by_their_call_and_their_depth() {
        for (expected, by_call, stack) in [
            (State::Idle, State::Lock, "worker;pop;ld-musl-x86_64.so.1`pthread_cond_timedwait"),
            (State::Lock, State::Condition, "[truncated];libc.so.6`pthread_cond_wait"),
            (State::Lock, State::Condition, "main;libc.so.6`pthread_rwlock_wrlock"),
            (State::Lock, State::Condition, "shop::main;std::sys::sync::mutex::futex::Mutex::lock_contended"),
            (
                State::Lock,
                State::Idle,
                "LockAcquire;ProcSleep;WaitLatch;WaitEventSetWait;libc.so.6`epoll_wait",
            ),
            (State::Idle, State::Idle, "PostgresMain;secure_read;WaitEventSetWait;libc.so.6`epoll_wait"),
            (
                State::Network,
                State::Idle,
                "CommitTransaction;SyncRepWaitForLSN;WaitLatch;libc.so.6`epoll_wait",
            ),
            (State::Other, State::Idle, "shop.view;subprocess.run;selectors.select;libc.so.6`poll"),
            (
                State::Lock,
                State::Condition,
                "shop::serve;shop::handle;shop::ask;tokio::runtime::park::CachedParkThread::park;tokio::runtime::park::Inner::park",
            ),
            (
                State::Idle,
                State::Condition,
                "inlined`do_call;shop::work;inlined`wait_while;inlined`wait;libc.so.6`syscall",
            ),
            (
                State::Lock,
                State::Condition,
                "shop::main;<std::sys::sync::mutex::futex::Mutex>::lock_contended",
            ),
            (State::Runnable, State::Runnable, "worker;libc.so.6`pthread_cond_wait"),
        ] {
            assert_eq!(state(by_call, false, stack), expected, "{stack}");
        }
    }
}
