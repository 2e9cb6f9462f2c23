//! What `walk.bpf.c` has seen of a thread.
//!
//! A record has three words of its own, three sites for the leaf, and a word for each frame. A site is four words,
//! for a function and an address in its code. It follows the first frame that has it, and others point there.

pub const CODE_BYTES: usize = 64;
const NAME_BYTES: usize = 32;
const UNKNOWN: u32 = 0xff_ffff;
const FIRST_FRAME: usize = 15;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub is_whole: bool,
    /// Each thread has its own heap, and numbers its own scripts. This is never that of an earlier thread.
    thread: u64,
    sp: u64,
    leaf: &'a [[u64; 4]],
    words: &'a [u64],
}

pub struct SeenFrame {
    pub fp: u64,
    pub code: SeenCode,
    pub kind: Kind,
    /// Where the next frame is.
    pub next: usize,
}

pub enum Kind {
    Script {
        function: Option<SeenFunction>,
        bytecode_offset: Option<u32>,
    },
    /// One of V8's own, by its type.
    Typed(u32),
}

#[derive(Clone, Copy, Hash)]
pub struct SeenCode {
    pub pc: u64,
    /// Of the `CODE_BYTES` before it.
    pub hash: u32,
    pub follows_call: bool,
}

#[derive(Clone, Copy)]
pub struct SeenFunction {
    /// Where its `SharedFunctionInfo` was.
    pub shared: u64,
    pub id: FunctionId,
    /// Of its script's name, or 0.
    pub name_hash: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FunctionId {
    pub thread: u64,
    /// 0 for a builtin, which has the lower half of its name's address as its literal.
    pub script: u32,
    pub literal: u32,
}

impl<'a> Record<'a> {
    pub fn of(words: &'a [u64]) -> Option<Self> {
        let (&[is_whole, thread, sp], leaf) = words.get(..FIRST_FRAME)?.split_first_chunk()?;
        Some(Self { is_whole: is_whole != 0, thread, sp, leaf: leaf.as_chunks().0, words })
    }

    /// The innermost is at 0.
    pub fn frame(&self, at: usize) -> Option<SeenFrame> {
        let word = *self.words.get(FIRST_FRAME + at)?;
        let (is_script, depth, detail) = (word >> 63 != 0, word << 1 >> 37, word as u32 & UNKNOWN);
        let site_at = (word >> 24 & 0xfff) as usize;
        let site = self.words.get(site_at..)?.first_chunk()?;
        let bytecode_offset = (detail != UNKNOWN).then_some(detail);
        let script = Kind::Script { function: self.function(site), bytecode_offset };
        Some(SeenFrame {
            fp: self.sp.wrapping_add(depth),
            code: code(site),
            kind: if is_script { script } else { Kind::Typed(detail) },
            next: at + 1 + if site_at > FIRST_FRAME + at { site.len() } else { 0 },
        })
    }

    /// Where the thread was, and the two words that may be the return address of a function with no frame.
    pub fn leaf_codes(&self) -> [SeenCode; 3] {
        [0, 1, 2].map(|index| code(&self.leaf[index]))
    }

    /// What that function may be.
    pub fn leaf_functions(&self) -> impl Iterator<Item = SeenFunction> {
        self.leaf.iter().filter_map(|site| self.function(site))
    }

    fn function(&self, &[_, shared, ids, hashes]: &[u64; 4]) -> Option<SeenFunction> {
        let id = FunctionId { thread: self.thread, script: (ids >> 32) as u32, literal: ids as u32 };
        (shared != 0).then_some(SeenFunction { shared, id, name_hash: hashes as u32 })
    }
}

fn code(&[pc, _, _, hashes]: &[u64; 4]) -> SeenCode {
    SeenCode { pc, hash: (hashes >> 32) as u32 & !2, follows_call: hashes >> 33 & 1 != 0 }
}

/// As `v8_hash`.
pub fn hash(bytes: &[u8]) -> u32 {
    let mix = |hash: u64, word: &[u8; 8]| {
        let product = (hash ^ u64::from_ne_bytes(*word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ product >> 32
    };
    bytes.as_chunks().0.iter().fold(0, mix) as u32 & !3 | 1
}

/// As `v8_name_hash`.
pub fn name_hash(name: &str) -> u32 {
    let mut end = Vec::from_iter(name.chars().rev().take(NAME_BYTES).map(|it| it as u8));
    end.reverse();
    end.resize(NAME_BYTES, 0);
    hash(&end)
}
