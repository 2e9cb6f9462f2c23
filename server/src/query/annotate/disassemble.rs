//! Machine code as text: x86-64 in AT&T syntax, as perf and objdump show it, and aarch64.

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Mnemonic, OpKind};
use yaxpeax_arch::{Decoder as _, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Decoded {
    pub length: usize,
    pub text: String,
    /// Of a direct jump or call.
    pub target: Option<u64>,
    /// Of one that takes its target from a fixed place in memory.
    pub slot: Option<u64>,
}

pub enum Disassembler {
    X86(Box<GasFormatter>),
    Arm(InstDecoder),
}

impl Disassembler {
    pub fn new(architecture: &str) -> Option<Self> {
        match architecture {
            "x86_64" => {
                let mut formatter = GasFormatter::new();
                let options = formatter.options_mut();
                options.set_first_operand_char_index(7);
                options.set_uppercase_hex(false);
                options.set_rip_relative_addresses(true);
                options.set_branch_leading_zeros(false);
                options.set_small_hex_numbers_in_decimal(false);
                Some(Self::X86(Box::new(formatter)))
            }
            "aarch64" => Some(Self::Arm(InstDecoder::default())),
            _ => None,
        }
    }

    /// The instruction at the start of `code`, which is not empty. Bytes that are none are shown as data.
    pub fn decode(&mut self, address: u64, code: &[u8]) -> Decoded {
        let decoded = match self {
            Self::X86(formatter) => x86(formatter, address, code),
            Self::Arm(decoder) => code.first_chunk().map(|word| arm(decoder, address, word)),
        };
        decoded.unwrap_or_else(|| Decoded {
            length: 1,
            text: format!(".byte  {:#04x}", code[0]),
            ..Decoded::default()
        })
    }
}

fn x86(formatter: &mut GasFormatter, address: u64, code: &[u8]) -> Option<Decoded> {
    let instruction = Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode();
    let mut text = String::new();
    formatter.format(Some(&instruction).filter(|it| !it.is_invalid())?, &mut text);
    let target = (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch_target());
    let is_branch = matches!(instruction.mnemonic(), Mnemonic::Call | Mnemonic::Jmp);
    let slot =
        (is_branch && instruction.is_ip_rel_memory_operand()).then(|| instruction.ip_rel_memory_address());
    Some(Decoded { length: instruction.len(), text, target, slot })
}

fn arm(decoder: &InstDecoder, address: u64, word: &[u8; 4]) -> Decoded {
    let Ok(instruction) = decoder.decode(&mut U8Reader::new(word)) else {
        return Decoded {
            length: 4,
            text: format!(".inst  {:#010x}", u32::from_le_bytes(*word)),
            ..Decoded::default()
        };
    };
    let (mut text, mut target) = (instruction.to_string(), None);
    for operand in instruction.operands {
        if let Operand::PCOffset(offset) = operand {
            let base = if instruction.opcode == Opcode::ADRP { address & !0xfff } else { address };
            let place = base.wrapping_add_signed(offset);
            text = text.replace(&operand.to_string(), &format!("{place:#x}"));
            // The group of branches, as against loads and `adr`.
            target = (word[3] >> 2 & 0b111 == 0b101).then_some(place);
        }
    }
    if let Some((mnemonic, operands)) = text.split_once(' ') {
        text = format!("{mnemonic:6} {operands}");
    }
    Decoded { length: 4, text, target, slot: None }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn instructions_read_as_objdump_has_them() {
        let cases: [(&str, &[u8], &str, Option<u64>); 11] = [
            ("x86_64", &[0x0f, 0xae, 0xf0], "mfence", None),
            ("x86_64", &[0x48, 0x83, 0xc0, 0x01], "add    $0x1,%rax", None),
            ("x86_64", &[0x8b, 0x05, 0xa4, 0x2e, 0, 0], "mov    0x2ea4(%rip),%eax", None),
            ("x86_64", &[0x75, 0xf0], "jne    0x1ff6", Some(0x1ff6)),
            ("x86_64", &[0xff, 0xd0], "call   *%rax", None),
            ("x86_64", &[0xe8], ".byte  0xe8", None),
            ("aarch64", &0xd503_3bbf_u32.to_le_bytes(), "dmb    ish", None),
            ("aarch64", &0x54ff_ffc1_u32.to_le_bytes(), "b.ne   0x1ffc", Some(0x1ffc)),
            ("aarch64", &0xb400_0040_u32.to_le_bytes(), "cbz    x0, 0x200c", Some(0x200c)),
            ("aarch64", &0xb000_0000_u32.to_le_bytes(), "adrp   x0, 0x3000", None),
            ("aarch64", &[0xff; 4], ".inst  0xffffffff", None),
        ];
        for (architecture, code, text, target) in cases {
            let decoded = Disassembler::new(architecture).unwrap().decode(0x2004, code);
            assert_eq!(decoded, Decoded { length: code.len(), text: text.to_owned(), target, slot: None });
        }
    }

    #[test]
    fn any_bytes_are_decoded_or_shown_as_data() {
        let mut random = StdRng::seed_from_u64(1);
        for architecture in ["x86_64", "aarch64"] {
            let mut disassembler = Disassembler::new(architecture).unwrap();
            for _ in 0..100_000 {
                let code: [u8; 15] = random.random();
                let code = &code[..random.random_range(1..=15)];
                let decoded = disassembler.decode(random.random(), code);
                assert!((1..=code.len()).contains(&decoded.length) && !decoded.text.is_empty(), "{code:x?}");
            }
        }
    }
}
