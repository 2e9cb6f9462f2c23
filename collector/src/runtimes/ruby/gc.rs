//! The state of the garbage collector. Its place differs between patch releases and processors, so it is taken
//! from the instructions of two exported functions that do nothing but read it.

use crate::binary::{Binary, FileAddress};
use crate::process::Memory;
use crate::runtimes::fields::Fields;

const MODE: u8 = 3;
const IS_MARKING: u8 = 1;
/// Set before a process that exits gives up its sweep.
const IS_NOT_INCREMENTAL: u8 = 0x10;
const LONGEST_FUNCTION: u64 = 128;

/// Offsets in bytes: of the object space in the VM, and of two fields in that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gc {
    pub objspace: u64,
    pub flags: u64,
    pub count: u64,
}

/// The collector as a sample saw it.
#[derive(Clone, Copy)]
pub struct Epoch {
    pub objspace: u64,
    /// The collections that have found all their garbage, without one that is running.
    pub count: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Since {
    /// What was in use at the sample is still where it was.
    NoCollection,
    /// An object that is still there has all that it refers to.
    Swept,
    /// An object that is still there may be garbage, and refer to slots that new objects have taken.
    Sweeping,
}

impl Gc {
    pub fn of(binary: &Binary) -> Option<Self> {
        let code = |name| {
            let range = binary.exported_range(name)?;
            binary.code(FileAddress(range.start), (range.end - range.start).min(LONGEST_FUNCTION) as usize)
        };
        let decode = if binary.abi.call_pushes { from_x86_64 } else { from_aarch64 };
        decode(code("rb_during_gc")?, code("rb_gc_count")?)
    }

    pub fn since(&self, memory: &Memory, epoch: Epoch) -> Option<Since> {
        let length = self.flags.max(self.count) + 8;
        let objspace = memory.bytes(epoch.objspace, length, 1 << 16)?;
        let [flags] = objspace.array_at(self.flags)?;
        let mode = flags & MODE;
        Some(match objspace.u64_at(self.count)?.wrapping_sub((mode == IS_MARKING).into()) {
            count if count == epoch.count => Since::NoCollection,
            _ if mode > IS_MARKING || flags & IS_NOT_INCREMENTAL != 0 => Since::Sweeping,
            _ => Since::Swept,
        })
    }
}

fn from_x86_64(during_gc: &[u8], gc_count: &[u8]) -> Option<Gc> {
    // mov OFFSET(%any), %any
    let last_load = |code: &[u8]| {
        let is_load = |it: &&[u8]| matches!(it, [0x48, 0x8b, 0x80..=0xbf, _, _, 0, 0]);
        code.windows(7).rfind(is_load)?.u32_at(3).map(u64::from)
    };
    // A load from OFFSET(%any), and shr $5.
    let flags = during_gc.windows(6).find_map(|code| match *code {
        [0xb6 | 0xb7 | 0x8a | 0x8b, 0x40..=0x47, offset, 0xc0 | 0xc1, 0xe8, 5] => Some(offset.into()),
        _ => None,
    })?;
    let objspace = last_load(during_gc)?;
    Some(Gc { objspace, flags, count: last_load(gc_count).filter(|&count| count != objspace)? })
}

fn from_aarch64(during_gc: &[u8], gc_count: &[u8]) -> Option<Gc> {
    let words = |code: &[u8]| Vec::from_iter(code.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)));
    // The offsets of each ldr, ldrh and ldrb, the last first.
    let loads = |code: &[u32]| {
        let loads = code.iter().rev().filter(|&it| it & 0x3fc0_0000 == 0x3940_0000);
        Vec::from_iter(loads.map(|it| u64::from(it >> 10 & 0xfff) << (it >> 30)))
    };
    let during_gc = words(during_gc);
    // ubfx any, any, #5, #1
    let test = during_gc.iter().position(|it| it & 0x7fbf_fc00 == 0x5305_1400)?;
    let [flags, objspace] = *loads(&during_gc[..test]).first_chunk()?;
    Some(Gc { objspace, flags, count: *loads(&words(gc_count)).first().filter(|&&it| it != objspace)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The code is that of Debian's Ruby 3.3.8.
    #[test]
    fn the_offsets_are_read_from_the_code_of_either_processor() {
        let during_gc = b"\xf3\x0f\x1e\xfa\x48\x8d\x05\x7d\x2b\x37\0\x48\x8b\0\x48\x85\xc0\x74\x15\
            \x48\x8b\x80\x18\x05\0\0\x0f\xb6\x40\x10\xc0\xe8\x05\x83\xe0\x01\xc3";
        let gc_count =
            b"\x48\x8d\x05\x4d\x2b\x37\0\x48\x8b\0\x48\x8b\x80\x18\x05\0\0\x48\x8b\x80\x70\x05\0\0\xc3";
        assert_eq!(from_x86_64(during_gc, gc_count), Some(Gc { objspace: 1304, flags: 16, count: 1392 }));
        assert_eq!(from_x86_64(gc_count, gc_count), None);

        let code = |words: &[u32]| {
            let start = [0xf000_1ac0, 0xf945_d000, 0xf940_0000];
            Vec::from_iter(start.iter().chain(words).flat_map(|it| it.to_le_bytes()))
        };
        let during_gc = code(&[0xb400_00a0, 0xf942_9800, 0xf940_0800, 0x5305_1400, 0xd65f_03c0]);
        let gc_count = code(&[0xf942_9800, 0xf942_b800, 0xd65f_03c0]);
        assert_eq!(from_aarch64(&during_gc, &gc_count), Some(Gc { objspace: 1328, flags: 16, count: 1392 }));
        assert_eq!(from_aarch64(&gc_count, &gc_count), None);
    }
}
