//! Why a thread waits, as far as its system call tells. Its stack may tell better, once that has names.

use std::fs;
use std::os::unix::ffi::OsStrExt;

use nix::libc;

use super::memory::read_some;
use super::thread::{Status, Thread};
use crate::sample::State;

/// A poll of more descriptors is an event loop. One call may watch a second, by which it can be woken.
const MOST_POLLED_BY_A_CALL: usize = 2;
/// The same on all processors, and too new for `libc`.
const SYS_EPOLL_PWAIT2: i64 = 441;
const SYS_FUTEX_WAIT: i64 = 455;
const CHANGE_ADDRESS_SPACE: [i64; 4] = [libc::SYS_mmap, libc::SYS_munmap, libc::SYS_mprotect, libc::SYS_brk];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Descriptor {
    Socket,
    Pipe,
    File,
    /// A terminal, a timer, or another source of events.
    Events,
}

/// Takes a thread that is blocked.
pub fn cause(thread: &Thread) -> State {
    let Some((number, arguments)) = thread.registers().and_then(|it| it.system_call()) else {
        // A fault of a page that has to be read.
        return if thread.status == Status::Uninterruptible { State::Disk } else { State::Other };
    };
    match (thread.status, of_call(thread.tid, with_modern_number(number), arguments)) {
        (Status::Stopped, _) => State::Other,
        (Status::Uninterruptible, None | Some(State::Idle)) => State::Disk,
        (_, state) => state.unwrap_or(State::Other),
    }
}

pub fn waits_for_address_space(thread: &Thread) -> bool {
    let call = thread.registers().and_then(|it| it.system_call());
    thread.status == Status::Uninterruptible
        && call.is_some_and(|(number, _)| CHANGE_ADDRESS_SPACE.contains(&number))
}

/// x86-64 also has calls that later ones have replaced, with the same arguments as far as they are read.
fn with_modern_number(number: i64) -> i64 {
    #[cfg(target_arch = "x86_64")]
    match number {
        libc::SYS_poll => return libc::SYS_ppoll,
        libc::SYS_select => return libc::SYS_pselect6,
        libc::SYS_epoll_wait => return libc::SYS_epoll_pwait,
        libc::SYS_pause => return libc::SYS_rt_sigsuspend,
        libc::SYS_vfork => return libc::SYS_clone,
        _ => {}
    }
    number
}

fn of_call(tid: u32, number: i64, [first, second, third, ..]: [u64; 6]) -> Option<State> {
    let transfer = |of_events| {
        descriptor(tid, first as i32).map(|kind| match kind {
            Descriptor::Socket => State::Network,
            Descriptor::File => State::Disk,
            Descriptor::Pipe => State::Other,
            Descriptor::Events => of_events,
        })
    };
    Some(match number {
        // glibc's mutexes wait plainly, and its condition variables, semaphores and joins with a mask.
        libc::SYS_futex if second as i32 & 0x7f == libc::FUTEX_WAIT_BITSET => State::Condition,
        libc::SYS_futex | libc::SYS_futex_waitv | SYS_FUTEX_WAIT => State::Lock,
        libc::SYS_flock | libc::SYS_fcntl | libc::SYS_semop | libc::SYS_semtimedop => State::Lock,
        _ if CHANGE_ADDRESS_SPACE.contains(&number) => State::Lock,
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => State::Sleep,
        libc::SYS_accept | libc::SYS_accept4 | libc::SYS_epoll_pwait | SYS_EPOLL_PWAIT2 => State::Idle,
        libc::SYS_io_uring_enter | libc::SYS_msgrcv | libc::SYS_mq_timedreceive => State::Idle,
        libc::SYS_rt_sigsuspend | libc::SYS_rt_sigtimedwait => State::Idle,
        libc::SYS_connect | libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_recvmmsg => State::Network,
        libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => State::Network,
        libc::SYS_read | libc::SYS_readv | libc::SYS_pread64 | libc::SYS_preadv2 => transfer(State::Idle)?,
        libc::SYS_write | libc::SYS_writev | libc::SYS_pwritev2 => transfer(State::Other)?,
        libc::SYS_io_getevents | libc::SYS_fsync | libc::SYS_fdatasync => State::Disk,
        libc::SYS_clone | libc::SYS_clone3 => State::Other,
        libc::SYS_ppoll => of_poll(tid, &polled(tid, first, second as u32)),
        libc::SYS_pselect6 => of_poll(tid, &selected(tid, first as u32, [second, third])),
        _ => return None,
    })
}

fn of_poll(tid: u32, descriptors: &[i32]) -> State {
    if descriptors.len() > MOST_POLLED_BY_A_CALL {
        return State::Idle;
    }
    match Vec::from_iter(descriptors.iter().filter_map(|&number| descriptor(tid, number)))[..] {
        [] => State::Sleep,
        [Descriptor::Socket, ..] | [_, Descriptor::Socket] => State::Poll,
        _ => State::Idle,
    }
}

/// The first few of an array of `pollfd`.
fn polled(tid: u32, address: u64, count: u32) -> Vec<i32> {
    let mut bytes = vec![0; size_of::<libc::pollfd>() * (count as usize).min(MOST_POLLED_BY_A_CALL + 1)];
    let length = read_some(tid, address, &mut bytes);
    bytes[..length].as_chunks().0.iter().step_by(2).copied().map(i32::from_ne_bytes).collect()
}

/// Those of the sets to read and to write.
fn selected(tid: u32, count: u32, sets: [u64; 2]) -> Vec<i32> {
    let count = (count as usize).min(libc::FD_SETSIZE);
    let sets = sets.map(|address| {
        let mut bits = [0; libc::FD_SETSIZE / 8];
        read_some(tid, address, &mut bits[..count.div_ceil(8)]);
        bits
    });
    let is_set = |&number: &usize| sets.iter().any(|bits| bits[number / 8] >> (number % 8) & 1 != 0);
    (0..count).filter(is_set).map(|number| number as i32).collect()
}

/// By its link. Asking the file itself could wait for the same server as the thread does.
fn descriptor(tid: u32, number: i32) -> Option<Descriptor> {
    let link = fs::read_link(format!("/proc/{tid}/fd/{number}")).ok()?;
    let starts = |start: &str| link.as_os_str().as_bytes().starts_with(start.as_bytes());
    Some(match () {
        () if starts("socket:") => Descriptor::Socket,
        () if starts("pipe:") => Descriptor::Pipe,
        () if starts("/") && !starts("/dev/") && !starts("/proc/") => Descriptor::File,
        () => Descriptor::Events,
    })
}
