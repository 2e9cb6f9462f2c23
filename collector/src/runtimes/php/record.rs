//! The entries of the walker's record. A text comes before the function that has it, and that before its frames.

// As in `walk.bpf.c`. An entry's first word has its kind, flags, and in its upper half a number.
const TEXT: u8 = 0;
const FUNCTION: u8 = 1;
const FRAME: u8 = 2;
const REGISTER: u8 = 3;
const IS_TOP: u64 = 1 << 8;
const IS_DELEGATING: u64 = 1 << 9;

pub enum Entry<'a> {
    Text(u64, &'a [u8]),
    Function(u64, SeenFunction),
    Frame(SeenFrame),
    /// What may be a later instruction of the next frame than the one that it has saved.
    Register(u64),
}

/// The addresses of a function's strings. Each is 0 if it has none.
#[derive(Clone, Copy)]
pub struct SeenFunction {
    pub name: u64,
    pub class: u64,
    pub file: u64,
    pub start_line: u32,
}

pub struct SeenFrame {
    pub function: u64,
    pub instruction: u64,
    /// 0 if the function is in shared memory.
    pub line: u32,
    /// Whether native code has called it.
    pub is_top: bool,
    /// Whether it waits in `yield from`. A chain of such frames comes root first.
    pub is_delegating: bool,
}

pub fn entries(mut words: &[u64]) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let &[head, address] = words.split_off(..2)?.as_array()?;
        let number = (head >> 32) as u32;
        Some(match head as u8 {
            TEXT => {
                let text = words.split_off(..number.div_ceil(8) as usize)?;
                Entry::Text(address, &object::bytes_of_slice(text)[..number as usize])
            }
            FUNCTION => {
                let &[name, class, file] = words.split_off(..3)?.as_array()?;
                Entry::Function(address, SeenFunction { name, class, file, start_line: number })
            }
            FRAME => Entry::Frame(SeenFrame {
                function: address,
                instruction: *words.split_off_first()?,
                line: number,
                is_top: head & IS_TOP != 0,
                is_delegating: head & IS_DELEGATING != 0,
            }),
            REGISTER => Entry::Register(address),
            _ => return None,
        })
    })
}
