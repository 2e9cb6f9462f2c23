//! A compiled method, and the methods and lines that its addresses stand for.

use std::sync::Arc;

use super::blob::Header;
use super::compressed::Stream;
use super::layout::Layout;
use super::methods::Methods;
use crate::location::Function;
use crate::process::Memory;
use crate::runtimes::fields::Fields;
use crate::runtimes::reader::Thread;

/// A `PcDesc` starts with the offsets of an instruction and of its scope.
const PC_DESC_BYTES: usize = 16;
const MOST_PC_DESCS: usize = 1 << 16;
/// HotSpot's default is 15, and method handles may go to 100.
const MOST_INLINED: usize = 256;
/// A scope starts with three numbers.
const SCOPE_BYTES: usize = 15;

/// Functions and their lines, innermost first. All but the last are inlined.
pub(super) type Inlined = Box<[(Arc<Function>, u32)]>;

pub(super) struct Nmethod {
    /// It calls a native method, or is a method handle's link to its target.
    pub is_wrapper: bool,
    /// Where its prologue ends.
    pub frame_complete: u64,
    /// Where its code ends, and the stubs through which it calls interpreted methods start.
    pub stubs: u64,
    /// A deoptimised frame returns to one of these, and keeps its own address at `original_pc` in the frame.
    pub deopt_handlers: [u64; 2],
    pub original_pc: u64,
    method: u64,
    code: u64,
    metadata: u64,
    scopes: u64,
    /// By the first, the offset at which an instruction ends and that of its scope.
    pc_descs: Box<[(u32, u32)]>,
}

impl Nmethod {
    pub fn read(layout: &Layout, memory: &Memory, header: &Header, is_wrapper: bool) -> Option<Self> {
        let at = &layout.nmethod;
        let code = header.place(layout.blob.code)?;
        let (start, end) = (header.place(at.pc_descs[0])?, header.place(at.pc_descs[1])?);
        let table = match is_wrapper {
            true => Vec::new(),
            false => memory.bytes(start, end.checked_sub(start)?, MOST_PC_DESCS * PC_DESC_BYTES)?,
        };
        let pc_descs = table.chunks_exact(PC_DESC_BYTES).filter_map(|it| it.u32_at(0).zip(it.u32_at(4)));
        // The first, at -1, only marks the start.
        let pc_descs: Box<[_]> = pc_descs.filter(|&(offset, _)| offset != u32::MAX).collect();
        pc_descs.is_sorted_by_key(|&(offset, _)| offset).then_some(())?;
        let frame_complete = header.bytes.u16_at(at.frame_complete)? as i16;
        Some(Self {
            is_wrapper,
            frame_complete: code.wrapping_add_signed(frame_complete.into()),
            stubs: header.place(at.stubs)?,
            deopt_handlers: [header.place(at.deopt_handlers[0])?, header.place(at.deopt_handlers[1])?],
            original_pc: header.bytes.u32_at(at.original_pc)?.into(),
            method: header.bytes.u64_at(at.method)?,
            code,
            metadata: header.place(at.metadata)?,
            scopes: header.place(at.scopes)?,
            pc_descs,
        })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.pc_descs)
    }

    /// The first address from `pc` on that the compiler has described, and its scope. By default it describes
    /// only calls and safepoints, and each stands for the code that leads up to it.
    pub fn described_from(&self, pc: u64) -> Option<(u64, u32)> {
        let offset = u32::try_from(pc.checked_sub(self.code)?).ok()?;
        let &(offset, scope) = self.pc_descs.get(self.pc_descs.partition_point(|it| it.0 < offset))?;
        Some((self.code.checked_add(offset.into())?, scope))
    }

    /// Scope 0 is the method itself, at no line.
    pub fn frames(
        &self,
        layout: &Layout,
        methods: &mut Methods,
        thread: &mut Thread<'_>,
        mut scope: u32,
    ) -> Option<Inlined> {
        if scope == 0 {
            return Some([(methods.get(thread, self.method)?.function, 0)].into());
        }
        let memory = &thread.process.memory;
        let mut frames = Vec::new();
        while frames.len() < MOST_INLINED {
            let bytes: [u8; SCOPE_BYTES] = memory.array(self.scopes.checked_add(scope.into())?)?;
            let mut stream = Stream::new(&bytes, layout.excludes_zero);
            // The last two count from 1. Bytecode 0 is the method's entry, where a synchronised one locks.
            let (caller, method, bytecode) = (stream.number()?, stream.number()?, stream.number()?);
            let address = memory.word(self.metadata.checked_add(8 * u64::from(method.checked_sub(1)?))?)?;
            let found = methods.get(thread, address)?;
            let line =
                u16::try_from(bytecode.saturating_sub(1)).map_or(0, |index| found.method.line_at(index));
            frames.push((found.function, line));
            if caller == 0 {
                return (address == self.method).then(|| frames.into());
            }
            scope = caller;
        }
        None
    }
}
