//! One piece of the code cache: the interpreter, a compiled method, or stubs.

use std::cell::Cell;
use std::ops::Range;

use super::frees::Seen;
use super::layout::{Layout, Place};
use super::nmethod::Nmethod;
use crate::process::Memory;
use crate::runtimes::fields::Fields;

/// A frame that is larger is not in the copy of the stack.
const MOST_FRAME_WORDS: u32 = 8192;
pub(super) const LONGEST_NAME: usize = 128;

/// Blobs that only pass a call on, by how their names start.
const DISPATCH: [&str; 7] = [
    "vtable chunks",
    "I2C/C2I adapters",
    "MethodHandles adapters",
    "InlineCacheBuffer",
    "native signature handlers",
    "nep_invoker_blob",
    "adapters",
];

pub(super) struct Blob {
    pub range: Range<u64>,
    /// With the return address. Zero where the blob has no frame of a fixed size.
    pub frame_bytes: u64,
    pub kind: Kind,
    /// `None` once something else has been found in its place.
    pub seen: Cell<Option<Seen>>,
    /// Tells it from another at the same address.
    identity: Identity,
}

#[derive(PartialEq)]
struct Identity {
    name: u64,
    size: u32,
    compile_id: u32,
}

pub(super) enum Kind {
    Interpreter,
    Compiled(Nmethod),
    Dispatch,
    /// Native code calls Java through it.
    Upcall,
    Stub(Box<str>),
}

/// The start of a blob, as far as a compiled method's fields go.
pub(super) struct Header {
    address: u64,
    pub bytes: Vec<u8>,
}

impl Header {
    pub fn read(layout: &Layout, memory: &Memory, block: u64) -> Option<Self> {
        let at = &layout.heap;
        let mut bytes = memory.bytes(block, at.block_size + layout.nmethod.size, usize::MAX)?;
        (bytes.array_at(at.block_is_used)? == [1]).then_some(())?;
        bytes.drain(..at.block_size as usize);
        Some(Self { address: block.checked_add(at.block_size)?, bytes })
    }

    pub fn place(&self, place: Place) -> Option<u64> {
        let from =
            |base: u64, offset| Some(base.wrapping_add_signed((self.bytes.u32_at(offset)? as i32).into()));
        match place {
            Place::Pointer(field) => self.bytes.u64_at(field),
            Place::Offset(offset) => from(self.address, offset),
            Place::Apart { base, offset } => from(self.bytes.u64_at(base)?, offset),
        }
    }

    fn identity(&self, layout: &Layout, is_compiled: bool) -> Option<Identity> {
        Some(Identity {
            name: self.bytes.u64_at(layout.blob.name)?,
            size: self.bytes.u32_at(layout.blob.size)?,
            compile_id: if is_compiled { self.bytes.u32_at(layout.nmethod.compile_id)? } else { 0 },
        })
    }
}

impl Blob {
    pub fn read(layout: &Layout, memory: &Memory, header: &Header) -> Option<Self> {
        let name = memory.text(header.bytes.u64_at(layout.blob.name)?, LONGEST_NAME)?;
        let kind = match std::str::from_utf8(&name).ok()? {
            "Interpreter" => Kind::Interpreter,
            "nmethod" => Kind::Compiled(Nmethod::read(layout, memory, header, false)?),
            "native nmethod" => Kind::Compiled(Nmethod::read(layout, memory, header, true)?),
            name if DISPATCH.iter().any(|start| name.starts_with(start)) => Kind::Dispatch,
            name if name.starts_with("upcall_stub") || name == "UpcallStub" => Kind::Upcall,
            name => Kind::Stub(name.into()),
        };
        let identity = header.identity(layout, matches!(kind, Kind::Compiled(_)))?;
        let frame_words = header.bytes.u32_at(layout.blob.frame_words).filter(|&it| it <= MOST_FRAME_WORDS);
        Some(Self {
            range: header.address..header.address.checked_add(identity.size.into())?,
            frame_bytes: 8 * u64::from(frame_words.unwrap_or(0)),
            kind,
            seen: None.into(),
            identity,
        })
    }

    pub fn is_still_there(&self, layout: &Layout, memory: &Memory) -> bool {
        let header = Header::read(layout, memory, self.range.start - layout.heap.block_size);
        let identity = header.and_then(|it| it.identity(layout, matches!(self.kind, Kind::Compiled(_))));
        identity.is_some_and(|identity| identity == self.identity)
    }

    /// Counts up as methods are queued for compilation. Zero for other code.
    pub fn compile_id(&self) -> u32 {
        self.identity.compile_id
    }

    pub fn bytes(&self) -> usize {
        64 + size_of::<Self>() + if let Kind::Compiled(nmethod) = &self.kind { nmethod.bytes() } else { 0 }
    }
}
