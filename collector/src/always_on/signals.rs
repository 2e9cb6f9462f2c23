//! Signals, as something that `poll` can wait for.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::sys::signal::Signal;

use crate::host::procfs;

pub struct Signals {
    wakeups: UnixStream,
    stop: Arc<AtomicUsize>,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let (wakeups, waker) = UnixStream::pair()?;
        wakeups.set_nonblocking(true)?;
        let stop = Arc::new(AtomicUsize::new(0));
        let ignored = procfs::status(std::process::id(), "SigIgn")
            .and_then(|words| u64::from_str_radix(words.first()?, 16).ok());
        let is_under_nohup = ignored.is_some_and(|mask| mask & 1 << (Signal::SIGHUP as u32 - 1) != 0);
        for signal in
            [Signal::SIGTERM, Signal::SIGINT].into_iter().chain((!is_under_nohup).then_some(Signal::SIGHUP))
        {
            signal_hook::flag::register_usize(signal as i32, stop.clone(), signal as usize)?;
            signal_hook::low_level::pipe::register(signal as i32, waker.try_clone()?)?;
        }
        signal_hook::low_level::pipe::register(Signal::SIGCHLD as i32, waker)?;
        Ok(Self { wakeups, stop })
    }

    /// The signal that has asked us to stop since the last call.
    pub fn take_stop(&mut self) -> Option<Signal> {
        let _ = self.wakeups.read(&mut [0; 256]);
        Signal::try_from(self.stop.swap(0, Ordering::SeqCst) as i32).ok()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.wakeups.as_fd()
    }
}
