//! What `walk.bpf.c` has copied.

use super::gc::Epoch;

// The kinds of frame are the top byte of Ruby's own numbers for them.
pub const CLASS: u8 = 0x33;
pub const TOP: u8 = 0x44;
pub const C_METHOD: u8 = 0x55;
pub const C_BLOCK: u8 = 0x66;
pub const RESCUE: u8 = 0x78;
pub const DUMMY: u8 = 0x79;

const IS_WHOLE: u64 = 1;
const IS_COLLECTING: u64 = 2;
const ENDS_RUN: u64 = 1 << 21;
const HAS_METHOD: u64 = 1 << 22;
const HAS_TEXTS: u64 = 1 << 23;
const SAME_TEXT: u64 = u64::MAX;

/// Gives its frames, leaf first.
pub struct Record<'a> {
    pub is_whole: bool,
    pub is_collecting: bool,
    pub epoch: Epoch,
    words: &'a [u64],
    label: Text<'a>,
    path: Text<'a>,
}

pub struct ControlFrame<'a> {
    pub kind: u8,
    /// Whether its native call of the loop returns when it does.
    pub ends_run: bool,
    /// How many blocks deep it is in its scope.
    pub blocks: u8,
    pub pc: u64,
    /// The address of its instruction sequence.
    pub code: u64,
    pub scope: Scope<'a>,
}

pub enum Scope<'a> {
    Method { serial: u64, entry: u64, owner: u64 },
    Other(Toplevel<'a>),
    Unknown,
}

/// The body of a file or a class, or evaluated code.
#[derive(Hash)]
pub struct Toplevel<'a> {
    pub kind: u8,
    pub instructions: u64,
    pub size: u32,
    /// As its body has it.
    pub first_line: u64,
    pub label: Text<'a>,
    pub path: Text<'a>,
}

#[derive(Clone, Copy, Default)]
pub struct Text<'a> {
    words: &'a [u64],
    length: usize,
}

impl<'a> Record<'a> {
    pub fn of(walked: &'a [u64]) -> Option<Self> {
        let (&[flags, count, objspace], words) = walked.split_first_chunk()?;
        Some(Self {
            is_whole: flags & IS_WHOLE != 0,
            is_collecting: flags & IS_COLLECTING != 0,
            epoch: Epoch { objspace, count },
            words,
            label: Text::default(),
            path: Text::default(),
        })
    }

    fn text(&mut self, last: Text<'a>) -> Option<Text<'a>> {
        Some(match *self.words.split_off_first()? {
            SAME_TEXT => last,
            length => {
                Text { words: self.words.split_off(..length.div_ceil(8) as usize)?, length: length as usize }
            }
        })
    }
}

impl<'a> Iterator for Record<'a> {
    type Item = ControlFrame<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let [head, pc, code, fourth, fifth] = *self.words.split_off(..5)?.first_chunk()?;
        let scope = if head & HAS_TEXTS != 0 {
            (self.label, self.path) = (self.text(self.label)?, self.text(self.path)?);
            let (kind, size, label, path) = ((head >> 8) as u8, (head >> 24) as u32, self.label, self.path);
            Scope::Other(Toplevel { kind, instructions: fourth, size, first_line: fifth, label, path })
        } else if head & HAS_METHOD != 0 {
            Scope::Method { serial: head >> 24, entry: fourth, owner: fifth }
        } else {
            Scope::Unknown
        };
        let (kind, blocks) = (head as u8, (head >> 16) as u8 & 0x1f);
        Some(ControlFrame { kind, ends_run: head & ENDS_RUN != 0, blocks, pc, code, scope })
    }
}

impl Text<'_> {
    /// `None` for one that could not be read.
    pub fn decode(&self) -> Option<String> {
        let bytes = Vec::from_iter(self.words.iter().flat_map(|it| it.to_ne_bytes()).take(self.length));
        (self.length > 0).then(|| String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// The last word ends in what an earlier record left there.
impl std::hash::Hash for Text<'_> {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        let (whole, rest) = self.words.split_at(self.length / 8);
        (whole, rest.first().map(|last| last & ((1 << (self.length % 8 * 8)) - 1))).hash(hasher);
    }
}
