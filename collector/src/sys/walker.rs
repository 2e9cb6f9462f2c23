//! Calls the runtimes' walkers, as `build.rs` has compiled them into the collector.

use std::ffi::c_void;
use std::slice;

/// As in `walker.h`.
pub const MOST_SETTINGS: usize = 32;
/// Enough for the `pt_regs` of any processor, as far as they are read.
pub const REGISTER_WORDS: usize = 36;

/// As in `in_collector.h`. Its ids are those of the host's pid namespace, as BPF gets them.
#[derive(Clone)]
#[repr(C)]
pub struct WaitingThread {
    pub pid_and_tid: u64,
    pub start_time: u64,
    pub thread_pointer: u64,
    pub registers: [u64; REGISTER_WORDS],
}

#[repr(C)]
struct Call {
    thread: *const WaitingThread,
    name: *const u8,
    name_bytes: usize,
    settings: *const [u64; MOST_SETTINGS],
    attachment: u64,
    caller: *mut c_void,
    read: unsafe extern "C" fn(*mut c_void, *mut u8, usize, u64) -> bool,
    keep_record: unsafe extern "C" fn(*mut c_void, *const u64, usize),
}

struct Caller<'a> {
    read: &'a mut dyn FnMut(u64, &mut [u8]) -> bool,
    record: &'a mut Vec<u64>,
}

unsafe extern "C" {
    fn flamekeep_run_walker(call: *const Call);
}

/// Adds to `record` what the walker of this name would have written at a sample. `read` fills a buffer
/// from an address of the thread's process, and says whether it could.
pub fn run_walker(
    (name, settings, attachment): (&str, &[u64], u64),
    thread: &WaitingThread,
    read: &mut dyn FnMut(u64, &mut [u8]) -> bool,
    record: &mut Vec<u64>,
) {
    unsafe extern "C" fn read_into(caller: *mut c_void, to: *mut u8, size: usize, from: u64) -> bool {
        // SAFETY: `caller` is the `Caller` below. A walker passes a buffer of its own, with its size, which
        // is given a value here before it is seen as bytes.
        unsafe {
            to.write_bytes(0, size);
            ((*caller.cast::<Caller<'_>>()).read)(from, slice::from_raw_parts_mut(to, size))
        }
    }

    unsafe extern "C" fn keep_record(caller: *mut c_void, words: *const u64, count: usize) {
        // SAFETY: `caller` is the `Caller` below, and `send` has checked `count` against the scratch space.
        unsafe { (*caller.cast::<Caller<'_>>()).record.extend(slice::from_raw_parts(words, count)) }
    }

    let (mut caller, mut padded) = (Caller { read, record }, [0; MOST_SETTINGS]);
    padded[..settings.len()].copy_from_slice(settings);
    let call = Call {
        thread,
        name: name.as_ptr(),
        name_bytes: name.len(),
        settings: &padded,
        attachment,
        caller: (&raw mut caller).cast(),
        read: read_into,
        keep_record,
    };
    // SAFETY: all that `call` points to outlives the call, and the walkers' state is local to this thread.
    // They stay within their buffers whatever they read: the kernel's verifier proves that of the same source.
    unsafe { flamekeep_run_walker(&call) }
}
