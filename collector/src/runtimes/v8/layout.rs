//! Where V8 keeps what we read. Its `v8dbg_*` symbols give the numbers of its types, which vary from build to
//! build, but leave out half of the offsets. Those are from the source of each version.

use foldhash::HashMap;

use crate::arch::X86_64;
use crate::binary::{Binary, FileAddress};
use crate::runtimes::fields::Fields;

/// Node's major version, and that of its V8.
const VERSIONS: [(u8, [u32; 2]); 5] =
    [(20, [11, 3]), (22, [12, 4]), (24, [13, 6]), (25, [14, 1]), (26, [14, 6])];

/// Offsets in bytes, from the start of an object.
pub struct Layout {
    pub node: u8,
    pub types: Types,
    pub frames: FrameTypes,
    shared_in_function: u64,
    // In a `SharedFunctionInfo`.
    pub name: u64,
    pub script: u64,
    pub literal: u64,
    // In a `BytecodeArray`.
    pub bytecode_positions: u64,
    pub bytecodes: u64,
    // In a `Code`, and in its `InstructionStream`.
    pub code_data: u64,
    pub code_positions: u64,
    pub code_flags: u64,
    pub code_size: u64,
    pub baseline_kind: u32,
    pub instructions: u64,
    // Indices in the deoptimisation data.
    pub literals: u64,
    pub inlinings: u64,
}

pub struct Types {
    pub shared: u16,
    pub script: u16,
    /// Only where it may stand in place of a function's script.
    pub debug_info: Option<u16>,
    pub scope_info: u16,
    pub bytecode: u16,
    pub interpreter_data: u16,
    pub code: u16,
    pub instruction_stream: u16,
    pub byte_arrays: Vec<u16>,
}

/// Sets, with a bit for each type.
pub struct FrameTypes {
    entry: u64,
    trampoline: u64,
    exit: u64,
    pub regexp: u64,
    pub wasm: u64,
}

impl Layout {
    pub fn of(binary: &Binary) -> Result<Self, String> {
        let number = |address| binary.code(address, 4)?.u32_at(0);
        let part = |name| number(binary.exported(&[&format!("_ZN2v88internal7Version6{name}_E")])?);
        let version = ["major", "minor"].map(|name| part(name).unwrap_or(0));
        let Some(&(node, _)) = VERSIONS.iter().find(|&&(_, known)| known == version) else {
            let (known, [major, minor]) = (VERSIONS.map(|(node, _)| node.to_string()).join(", "), version);
            return Err(format!("only Node {known} are read, and {} has V8 {major}.{minor}", binary.name));
        };
        if !std::ptr::eq(binary.abi, &X86_64) {
            return Err("they are read only on x86-64".into());
        }
        let constants = binary.exports_starting("v8dbg_").filter_map(|(name, range)| {
            let name = &name[..memchr::memchr(0, name.get(..128).unwrap_or(name))?];
            Some((str::from_utf8(name).ok()?, number(FileAddress(range.start)).unwrap_or(0)))
        });
        Self::described(node, &constants.collect()).ok_or_else(|| {
            format!("{} is an unusual build, such as one with compressed pointers", binary.name)
        })
    }

    fn described(node: u8, constants: &HashMap<&str, u32>) -> Option<Self> {
        let constant = |name: &str| constants.get(name).copied();
        let offset = |name: &str| constant(name).filter(|&it| it < 128).map(u64::from);
        let object_type = |name: &str| u16::try_from(constant(&format!("type_{name}_TYPE"))?).ok();
        let frame_types = |is_wanted: &dyn Fn(&str) -> bool| {
            let wanted =
                constants.iter().filter(|(name, _)| name.strip_prefix("frametype_").is_some_and(is_wanted));
            wanted.fold(0, |set, (_, &number)| set | 1u64.checked_shl(number).unwrap_or(0))
        };
        let shared_flags = offset("class_SharedFunctionInfo__flags__int")?;
        let is_usual = constant("TaggedSize")? == 8 && shared_flags == if node < 24 { 48 } else { 56 };
        let byte_arrays = ["ByteArray__BYTE_ARRAY", "TrustedByteArray__TRUSTED_BYTE_ARRAY"];
        is_usual.then_some(Self {
            node,
            types: Types {
                shared: object_type("SharedFunctionInfo__SHARED_FUNCTION_INFO")?,
                script: object_type("Script__SCRIPT")?,
                debug_info: object_type("DebugInfo__DEBUG_INFO").filter(|_| node == 20),
                scope_info: object_type("ScopeInfo__SCOPE_INFO")?,
                bytecode: object_type("BytecodeArray__BYTECODE_ARRAY")?,
                interpreter_data: object_type("InterpreterData__INTERPRETER_DATA")?,
                code: object_type("Code__CODE")?,
                instruction_stream: object_type("InstructionStream__INSTRUCTION_STREAM")?,
                byte_arrays: byte_arrays.into_iter().filter_map(object_type).collect(),
            },
            frames: FrameTypes {
                entry: frame_types(&|name| matches!(name, "EntryFrame" | "ConstructEntryFrame")),
                trampoline: frame_types(&|name| matches!(name, "InternalFrame" | "StubFrame")),
                exit: frame_types(&|name| name.ends_with("ExitFrame")),
                regexp: frame_types(&|name| name == "IrregexpFrame"),
                wasm: frame_types(&|name| name == "WasmFrame"),
            },
            shared_in_function: offset("class_JSFunction__shared__SharedFunctionInfo")?,
            name: shared_flags.checked_sub(32)?,
            script: shared_flags.checked_sub(16)?,
            literal: shared_flags + 4,
            bytecode_positions: if node == 20 { 32 } else { 24 },
            bytecodes: offset("class_BytecodeArray__data__uintptr_t")?,
            code_data: if node == 20 { 16 } else { 8 },
            code_positions: if node == 20 { 24 } else { 16 },
            code_flags: offset("class_Code__flags__uint32_t").unwrap_or(48),
            code_size: offset("class_Code__instruction_size__int").unwrap_or(56),
            baseline_kind: constant("CodeKindBaseline")?,
            instructions: offset("class_InstructionStream__instruction_start__uintptr_t")?,
            literals: offset("DeoptimizationDataLiteralArrayIndex")?,
            inlinings: offset("DeoptimizationDataInliningPositionsIndex").filter(|&it| it > 0)?,
        })
    }

    /// As `v8_settings` in `walk.bpf.c`.
    pub fn settings(&self) -> Vec<u64> {
        let (Self { types, frames, .. }, never) = (self, u64::MAX);
        [
            &[self.shared_in_function, self.name, self.script, self.literal][..],
            &[types.shared.into(), types.script.into(), types.debug_info.map_or(never, u64::from)],
            &[frames.entry, frames.trampoline, frames.exit, frames.regexp, frames.wasm],
        ]
        .concat()
    }
}
