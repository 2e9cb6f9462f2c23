//! The few instruction sequences with which HotSpot builds frames and takes them down, on x86-64.

use memchr::memmem;

use crate::runtimes::fields::Fields;

// By their DWARF numbers.
pub(super) const RAX: usize = 0;
pub(super) const RBX: usize = 3;
pub(super) const RDI: usize = 5;
pub(super) const R11: usize = 11;
pub(super) const R13: usize = 13;

/// So many bytes are looked at on each side of an instruction.
pub(super) const REACH: usize = 64;
/// `push rbp; mov rbp, rsp; push r13`, with which the interpreter starts a frame.
pub(super) const INTERPRETER_ENTER: &[u8] = &[0x55, 0x48, 0x8b, 0xec, 0x41, 0x55];

const PUSH_RBP: u8 = 0x55;
const POP_RBP: u8 = 0x5d;
const LEAVE: u8 = 0xc9;
const RET: u8 = 0xc3;
const MOV_RBP_RSP: &[u8] = &[0x48, 0x8b, 0xec];
const ADD: u8 = 0xc4;
const SUB: u8 = 0xec;

/// How much of a compiled method's frame is on the stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Built {
    ReturnAddress,
    /// And the caller's frame pointer.
    Record,
    /// All of it, but the caller's frame pointer is still in its register.
    Reserved,
    Whole,
}

/// `after` starts with the next instruction, and `prologue` of its bytes are left of the prologue.
pub(super) fn built(before: &[u8], after: &[u8], prologue: u64, frame_bytes: u64) -> Built {
    // With the frame pointer pushed, and without.
    let [rest, all] = [16, 8].map(|pushed| frame_bytes.saturating_sub(pushed) as u32);
    let (reserve_rest, reserve_all) = (change_rsp(SUB, rest), with_long_operand(SUB, all));
    if after.strip_prefix(MOV_RBP_RSP).unwrap_or(after).starts_with(&reserve_rest)
        || after.first() == Some(&POP_RBP)
    {
        return Built::Record;
    }
    // A loop that was compiled while it ran has a prologue of its own, so those are known wherever they are.
    let prologue_ahead = after.get(..prologue as usize);
    let is_ahead = |code: &[u8]| {
        after.starts_with(code) || prologue_ahead.is_none_or(|ahead| memmem::find(ahead, code).is_some())
    };
    let is_stack_check = matches!(after, [0x89, 0x84, 0x24, _, _, _, 0xff, ..]);
    let has_left = before.strip_suffix(&[POP_RBP]).is_some_and(|it| it.ends_with(&change_rsp(ADD, rest)));
    if is_stack_check
        || after.first() == Some(&PUSH_RBP)
        || is_ahead(&reserve_rest)
        || is_ahead(&reserve_all)
        || has_left
        || only_returns(after)
    {
        return Built::ReturnAddress;
    }
    if before.ends_with(&reserve_all) { Built::Reserved } else { Built::Whole }
}

fn change_rsp(operation: u8, bytes: u32) -> Vec<u8> {
    match i8::try_from(bytes) {
        Ok(short) => vec![0x48, 0x83, operation, short as u8],
        Err(_) => with_long_operand(operation, bytes),
    }
}

/// A method's first instruction has room for the jump that may replace it.
fn with_long_operand(operation: u8, bytes: u32) -> Vec<u8> {
    [&[0x48, 0x81, operation], &bytes.to_le_bytes()[..]].concat()
}

/// Whether nothing but the poll for a safepoint comes before a `ret`.
fn only_returns(mut code: &[u8]) -> bool {
    loop {
        code = match code {
            [RET, ..] => return true,
            // `cmp rsp, [r15 + poll]; ja`
            [0x49, 0x3b, 0xa7, _, _, _, _, rest @ ..]
            | [0x49, 0x3b, 0x67, _, rest @ ..]
            | [0x0f, 0x87, _, _, _, _, rest @ ..]
            // In 11, `mov r10, [r15 + poll]; test [r10], eax`
            | [0x4d, 0x8b, 0x97, _, _, _, _, rest @ ..]
            | [0x41, 0x85, 0x02, rest @ ..] => rest,
            _ => return false,
        };
    }
}

/// An interpreted method that has taken its frame down, and not yet jumped to its caller.
#[derive(Debug, PartialEq)]
pub(super) struct Leaving {
    /// The register with the return address, once that has been popped.
    pub return_address: Option<usize>,
    /// The register with the caller's stack pointer.
    pub stack_pointer: usize,
}

/// `before` ends at the next instruction, with which `after` starts.
pub(super) fn leaving(before: &[u8], after: &[u8]) -> Option<Leaving> {
    // `pop r13; mov rsp, rbx` and `jmp r13`; or for a native method, the same with rdi and r11.
    let ways: [(&[u8], &[u8], usize, usize); 2] = [
        (&[0x41, 0x5d, 0x48, 0x8b, 0xe3], &[0x41, 0xff, 0xe5], R13, RBX),
        (&[0x5f, 0x49, 0x8b, 0xe3], &[0xff, 0xe7], RDI, R11),
    ];
    let (code, pc) = ([before, after].concat(), before.len());
    ways.into_iter().find_map(|(pop, jump, return_address, stack_pointer)| {
        let is_running = |&pop: &usize| {
            let start = match code[..pop] {
                // 25 clears a flag of the thread in between.
                [.., LEAVE, 0x41, 0xc6, 0x87, _, _, _, _, 0] => pop - 8,
                [.., LEAVE] => pop,
                _ => return false,
            };
            memmem::find(&code[pop..], jump).is_some_and(|jump| (start..=pop + jump).contains(&pc))
        };
        let pop = memmem::find_iter(&code, pop).find(is_running)?;
        Some(Leaving { return_address: (pc > pop).then_some(return_address), stack_pointer })
    })
}

/// What follows a call of a stub or of a garbage collector's barrier.
#[derive(Debug, PartialEq)]
pub(super) struct AfterCall {
    /// The bytes that the caller has put below its frame: arguments, saved registers or padding.
    pub pushed: u64,
    /// From the return address. A rare path is placed after all other code, and jumps back to where it belongs.
    pub jump: Option<i64>,
}

pub(super) fn after_call(code: &[u8]) -> AfterCall {
    let (mut rest, mut pushed, mut arguments) = (code, 0, 0);
    loop {
        let jump = |distance: i32, rest: &[u8]| AfterCall {
            pushed,
            jump: Some((code.len() - rest.len()) as i64 + i64::from(distance)),
        };
        let (freed, next) = match *rest {
            [0xe9, a, b, c, d, ref rest @ ..] => return jump(i32::from_le_bytes([a, b, c, d]), rest),
            [0xeb, short, ref rest @ ..] => return jump((short as i8).into(), rest),
            [0x58..0x60, ref next @ ..] | [0x41, 0x58..0x60, ref next @ ..] => {
                arguments += if arguments == pushed { 8 } else { 0 };
                (8, next)
            }
            [0x48, 0x83, ADD, short, ref next @ ..] => (short.into(), next),
            [0x48, 0x81, ADD, a, b, 0, 0, ref next @ ..] => (u16::from_le_bytes([a, b]).into(), next),
            // `vzeroupper`
            [0xc5, 0xf8, 0x77, ref next @ ..] => (0, next),
            _ => match after_load_from_stack(rest) {
                Some(next) => (0, next),
                // With no jump, the `add rsp` may have been that of the method's epilogue.
                None => return AfterCall { pushed: arguments, jump: None },
            },
        };
        (pushed, rest) = (pushed + freed, next);
    }
}

/// `mov r64, [rsp + n]`, or the same for a vector or mask register.
fn after_load_from_stack(code: &[u8]) -> Option<&[u8]> {
    let ([0x48 | 0x4c, 0x8b, operand @ ..]
    | [0xc5, _, _, operand @ ..]
    | [0xc4, _, _, _, operand @ ..]
    | [0x62, _, _, _, _, operand @ ..]) = code
    else {
        return None;
    };
    let [mode, 0x24, rest @ ..] = operand else { return None };
    match mode & 0xc7 {
        0x04 => Some(rest),
        0x44 => rest.get(1..),
        0x84 => rest.get(4..),
        _ => None,
    }
}

/// If the code is the end of a loop, or jumps: how long it is, and how far from its start it leads.
pub(super) fn jump(code: &[u8]) -> Option<(u64, i64)> {
    let unprefixed = if matches!(code, [0x40..0x50, ..]) { &code[1..] } else { code };
    let after_comparison = match unprefixed {
        [0x39 | 0x3b | 0x85, 0xc0..=0xff, rest @ ..]
        | [0x83, 0xf8..=0xff, _, rest @ ..]
        | [0x81, 0xf8..=0xff, _, _, _, _, rest @ ..] => rest,
        _ => code,
    };
    // A conditional jump counts only if it leads back.
    let (distance, rest) = match *after_comparison {
        [0xeb, short, ref rest @ ..] | [0x70..0x80, short @ 0x80..=0xff, ref rest @ ..] => {
            ((short as i8).into(), rest)
        }
        [0xe9, a, b, c, d, ref rest @ ..] | [0x0f, 0x80..0x90, a, b, c, d @ 0xff, ref rest @ ..] => {
            (i32::from_le_bytes([a, b, c, d]), rest)
        }
        _ => return None,
    };
    let length = code.len() - rest.len();
    Some((length as u64, length as i64 + i64::from(distance)))
}

/// Where the call that ends at `pc` leads, if the code says: `call rel32`, or `mov r10, imm64; call r10`.
pub(super) fn call_target(before: &[u8; 13], pc: u64) -> Option<u64> {
    match before {
        [0x49, 0xba, .., 0x41, 0xff, 0xd2] => before.u64_at(2),
        [.., 0xe8, _, _, _, _] => Some(pc.wrapping_add_signed((before.u32_at(9)? as i32).into())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Built::*;
    use super::*;

    /// Each instruction comes with what is built before it runs. The first `prologue` are the prologue.
    fn check(instructions: &[(&[u8], Built)], prologue: usize) {
        let mut code = Vec::from_iter(instructions.iter().flat_map(|it| it.0).copied());
        code.extend([0xf4; REACH]);
        let offset_of = |index: usize| instructions[..index].iter().map(|it| it.0.len()).sum::<usize>();
        for (index, &(instruction, expected)) in instructions.iter().enumerate() {
            let (before, after) = code.split_at(offset_of(index));
            let left = offset_of(prologue).saturating_sub(before.len()) as u64;
            assert_eq!(built(before, after, left, 0x30), expected, "{instruction:x?}");
        }
    }

    #[test]
    fn each_instruction_of_a_method_has_its_frame() {
        let body: &[u8] = &[0x8b, 0xc6];
        let checked = [
            (&[0x44, 0x8b, 0x56, 0x08][..], ReturnAddress),
            (&[0x89, 0x84, 0x24, 0x00, 0xc0, 0xfe, 0xff], ReturnAddress),
            (&[0x55], ReturnAddress),
            (&[0x48, 0x8b, 0xec], Record),
            (&[0x48, 0x83, 0xec, 0x20], Record),
            (&[0x41, 0x81, 0x7f, 0x20, 1, 0, 0, 0], Whole),
            (body, Whole),
            (&[0x48, 0x83, 0xc4, 0x20], Whole),
            (&[0x5d], Record),
            (&[0x49, 0x3b, 0x67, 0x28], ReturnAddress),
            (&[0x0f, 0x87, 1, 0, 0, 0], ReturnAddress),
            (&[0xc3], ReturnAddress),
        ];
        check(&checked, 6);
        let small = [
            (&[0x48, 0x81, 0xec, 0x28, 0, 0, 0][..], ReturnAddress),
            (&[0x48, 0x89, 0x6c, 0x24, 0x20], Reserved),
            (body, Whole),
            (&[0x48, 0x83, 0xc4, 0x20], Whole),
            (&[0x5d], Record),
            (&[0x4d, 0x8b, 0x97, 8, 1, 0, 0], ReturnAddress),
            (&[0x41, 0x85, 0x02], ReturnAddress),
            (&[0xc3], ReturnAddress),
        ];
        check(&small, 2);
    }

    #[test]
    fn the_interpreter_is_leaving_from_after_its_leave_to_its_jump() {
        let code = [0xc9, 0x41, 0x5d, 0x48, 0x8b, 0xe3, 0x41, 0xff, 0xe5, 0x50];
        let at = |offset| leaving(&code[..offset], &code[offset..]).map(|it| it.return_address);
        assert_eq!([0, 1, 3, 6, 9].map(at), [None, Some(None), Some(Some(R13)), Some(Some(R13)), None]);
        let code = [&code[..1], &[0x41, 0xc6, 0x87, 0xbe, 3, 0, 0, 0], &code[1..]].concat();
        let at = |offset| leaving(&code[..offset], &code[offset..]).map(|it| it.return_address);
        assert_eq!([0, 1, 9, 11].map(at), [None, Some(None), Some(None), Some(Some(R13))]);
    }

    #[test]
    fn the_end_of_a_loop_leads_to_its_start() {
        assert_eq!(jump(&[0x4d, 0x3b, 0xd3, 0x7c, 0xe0]), Some((5, -27)));
        assert_eq!(jump(&[0xe9, 0, 1, 0, 0]), Some((5, 261)));
        assert_eq!(jump(&[0x4d, 0x3b, 0xd3, 0x7c, 0x20]), None);
    }

    #[test]
    fn what_follows_a_call_tells_what_was_pushed_for_it() {
        let restore =
            [0x4c, 0x8b, 0x0c, 0x24, 0x4c, 0x8b, 0x44, 0x24, 8, 0xc5, 0xf8, 0x77, 0x48, 0x83, 0xc4, 0x10];
        for (code, pushed, jump) in [
            (&[0x5e, 0x41, 0x5a, 0x83, 0xfe, 0][..], 16, None),
            (&[0x48, 0x83, 0xc4, 8, 0xe9, 5, 0, 0, 0], 8, Some(14)),
            (&[&restore[..], &[0xeb, 0x80]].concat(), 16, Some(-110)),
            (&[&restore[..], &[0x5d, 0xc3]].concat(), 0, None),
        ] {
            assert_eq!(after_call(code), AfterCall { pushed, jump });
        }
    }
}
