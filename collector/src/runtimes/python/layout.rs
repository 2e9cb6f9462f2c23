//! Where CPython keeps what we read. Up to 3.12 that is fixed for each minor version, and the figures are
//! those of its headers. Later ones describe themselves in `_Py_DebugOffsets`, at the start of `_PyRuntime`.

use crate::runtimes::fields::Fields;

pub const VERSIONS: std::ops::RangeInclusive<u8> = 9..=15;
/// More than any version's `_Py_DebugOffsets` has.
pub const DEBUG_OFFSETS_BYTES: usize = 1024;
/// No flag of a frame reaches it.
const NEVER: u64 = 256;
/// The two of the global lock come before `running_thread`. Each has 40 bytes on x86-64, and 48 on aarch64.
const MUTEX_BYTES: u64 = size_of::<nix::libc::pthread_mutex_t>() as u64;

/// Offsets in bytes.
#[derive(Clone, Default)]
pub struct Layout {
    pub minor: u8,
    // In `_PyRuntime`.
    first_interpreter: u64,
    running_thread: Option<u64>,
    // In an interpreter.
    next_interpreter: u64,
    first_thread: u64,
    is_collecting: u64,
    // In a thread's state. A `cframe` is a local variable of the loop, so it shows which native frame that is.
    pthread: u64,
    top_frame: u64,
    status: u64,
    cframe: u64,
    frame_in_cframe: Option<u64>,
    pub previous_cframe: Option<u64>,
    // In a frame.
    previous: u64,
    code: u64,
    instruction: u64,
    flag: u64,
    shim_flag: u64,
    entry_flag: u64,
    // In a code object.
    pub name: u64,
    pub file: u64,
    pub first_line: u64,
    pub line_table: u64,
    pub instructions: u64,
    pub objects: Objects,
}

/// Those of strings and bytes.
#[derive(Clone, Default)]
pub struct Objects {
    pub object_type: u64,
    pub type_flags: u64,
    pub length: u64,
    pub bytes: u64,
    pub state: u64,
    /// In bits, within `state`.
    pub kind: u32,
    pub ascii_text: u64,
    pub wide_text: u64,
}

impl Layout {
    /// `runtime` is the start of `_PyRuntime`, as the file has it.
    pub fn of(minor: u8, runtime: Option<&[u8]>) -> Option<Self> {
        if minor <= 12 { Some(Self::fixed(minor)) } else { Self::described(minor, runtime?) }
    }

    fn fixed(minor: u8) -> Self {
        let objects = Objects {
            object_type: 8,
            type_flags: 168,
            length: 16,
            bytes: 32,
            state: 32,
            kind: 2,
            ascii_text: 48,
            wide_text: 72,
        };
        let v3_9 = Self {
            minor,
            first_interpreter: 32,
            running_thread: Some(488 + 2 * MUTEX_BYTES),
            first_thread: 8,
            is_collecting: 816,
            pthread: 176,
            top_frame: 24,
            previous: 24,
            code: 32,
            instruction: 104,
            shim_flag: NEVER,
            name: 112,
            file: 104,
            first_line: 40,
            line_table: 120,
            objects,
            ..Self::default()
        };
        let v3_11 = Self {
            first_interpreter: 40,
            running_thread: Some(496 + 2 * MUTEX_BYTES),
            first_thread: 16,
            is_collecting: 848,
            pthread: 152,
            top_frame: 56,
            cframe: 56,
            frame_in_cframe: Some(8),
            previous_cframe: Some(16),
            previous: 48,
            instruction: 56,
            flag: 68,
            entry_flag: 1,
            name: 128,
            file: 112,
            first_line: 72,
            line_table: 136,
            instructions: 184,
            ..v3_9.clone()
        };
        match minor {
            9 => v3_9,
            10 => Self { instruction: 96, cframe: 48, previous_cframe: Some(8), ..v3_9 },
            11 => v3_11,
            _ => Self {
                running_thread: None,
                first_thread: 72,
                is_collecting: 312,
                pthread: 136,
                status: 24,
                cframe: 0,
                frame_in_cframe: Some(0),
                previous_cframe: None,
                previous: 8,
                code: 0,
                flag: 70,
                shim_flag: 3,
                entry_flag: NEVER,
                first_line: 68,
                instructions: 192,
                objects: Objects { ascii_text: 40, wide_text: 56, ..v3_9.objects },
                ..v3_11
            },
        }
    }

    fn described(minor: u8, offsets: &[u8]) -> Option<Self> {
        offsets.starts_with(b"xdebugpy").then_some(())?;
        // Each field's place among the offsets in 3.13, 3.14 and 3.15.
        let at = |places: [u64; 3]| {
            offsets.u64_at(*places.get(usize::from(minor) - 13)?).filter(|&it| it < 1 << 20)
        };
        let is_free_threaded = at([16; 3])? != 0;
        let ascii_text = at([560, 640, 736])?;
        let objects = Objects {
            object_type: at([360, 408, 472])?,
            type_flags: at([392, 440, 504])?,
            length: at([552, 632, 728])?,
            bytes: at([528, 608, 704])?,
            state: at([544, 624, 720])?,
            kind: if is_free_threaded && minor >= 14 { 8 } else { 2 },
            ascii_text,
            wide_text: ascii_text + 16,
        };
        Some(Self {
            minor,
            first_interpreter: at([40; 3])?,
            next_interpreter: at([64; 3])?,
            first_thread: at([72; 3])?,
            is_collecting: at([80, 88, 88])? + at([576, 656, 760])?,
            pthread: at([192, 216, 240])?,
            top_frame: at([184, 208, 208])?,
            status: at([216, 240, 264])?,
            previous: at([232, 256, 320])?,
            code: at([240, 264, 328])?,
            instruction: at([248, 272, 336])?,
            flag: at([264, 288, 352])?,
            shim_flag: 3,
            entry_flag: NEVER,
            name: at([296, 336, 400])?,
            file: at([280, 320, 384])?,
            first_line: at([312, 352, 416])?,
            line_table: at([304, 344, 408])?,
            instructions: at([344, 384, 448])?,
            objects,
            ..Self::default()
        })
    }

    /// How much of a code object holds the fields that are read.
    pub fn code_bytes(&self) -> u64 {
        self.line_table + 8
    }

    /// As `python_settings` in `walk.bpf.c`. `runtime` is the address of `_PyRuntime`.
    pub fn settings(&self, runtime: u64) -> Vec<u64> {
        // The same in every version.
        let (next_thread, interpreter) = (8, 16);
        [
            &[runtime.wrapping_add(self.first_interpreter), self.next_interpreter, self.first_thread][..],
            &[self.is_collecting, next_thread, interpreter, self.pthread, self.top_frame],
            &[self.frame_in_cframe.unwrap_or(u64::MAX), self.cframe],
            &[self.running_thread.map_or(0, |offset| runtime.wrapping_add(offset)), self.status],
            &[
                (self.instruction + 8).max(self.flag + 1),
                self.previous,
                self.code,
                self.instruction,
                self.flag,
            ],
            &[self.shim_flag, self.entry_flag],
            &[self.code_bytes(), self.name, self.file, self.first_line, self.objects.ascii_text],
        ]
        .concat()
    }
}
