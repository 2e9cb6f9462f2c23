//! A daemon that sets its title writes it over its arguments and its environment, which is all that
//! `/proc` shows of them. It first moves the environment elsewhere, so that can be read from its memory.

use std::fs;
use std::path::Path;

use nix::libc::AT_EXECFN;

use super::Memory;
use super::address_space::AddressSpace;
use crate::binary::{BinaryCache, is_c_library};
use crate::discovery::OwnSettings;

const WORD: usize = size_of::<u64>();
const MOST_VARIABLES: usize = 4096;
const LONGEST_TEXT: usize = 4096;

/// Takes `/proc/PID/environ`. A title is padded with NULs or spaces.
pub(super) fn is_overwritten(environment: &[u8]) -> bool {
    environment.split_inclusive(|&byte| byte == 0).any(|entry| !entry.contains(&b'='))
}

/// The variables that we want of those that the C library's `environ` leads to, as `/proc` would show them.
pub(super) fn environment(
    pid: u32,
    executable: &Path,
    space: &AddressSpace,
    binaries: &mut BinaryCache,
) -> Option<Vec<u8>> {
    let memory = Memory::of(pid)?;
    let list = memory.word(environ_address(pid, executable, space, binaries)?)?;
    let pointers =
        (0..MOST_VARIABLES).map_while(|index| memory.word(list.checked_add((index * WORD) as u64)?));
    let variables =
        pointers.take_while(|&pointer| pointer != 0).filter_map(|pointer| memory.text(pointer, LONGEST_TEXT));
    Some(variables.filter(|variable| OwnSettings::is_read(variable)).collect::<Vec<_>>().join(&0))
}

/// The path that was given to `execve`. The kernel keeps it beyond the environment, where no title reaches.
pub(super) fn executed_path(pid: u32) -> Option<String> {
    let vector = fs::read(format!("/proc/{pid}/auxv")).ok()?;
    let (pairs, _) = vector.as_chunks::<WORD>().0.as_chunks::<2>();
    let [_, address] = pairs.iter().find(|[kind, _]| u64::from_ne_bytes(*kind) == AT_EXECFN)?;
    String::from_utf8(Memory::of(pid)?.text(u64::from_ne_bytes(*address), LONGEST_TEXT)?).ok()
}

fn environ_address(
    pid: u32,
    executable: &Path,
    space: &AddressSpace,
    binaries: &mut BinaryCache,
) -> Option<u64> {
    // An executable that uses the variable may have a copy, which the library then uses too.
    let own = space.files().filter(|file| file.name.path == executable);
    own.chain(space.files().filter(|file| is_c_library(&file.name.file_name()))).find_map(|file| {
        let binary = file.binary(binaries, [pid, pid])?;
        Some(file.bias(binary)?.wrapping_add(binary.exported(&["environ", "__environ"])?.0))
    })
}
