//! Where PHP keeps what we read. That is fixed for each minor version, and the same on x86-64 and aarch64.

use crate::binary::Binary;

// Offsets in bytes that no version has changed, as in `walk.bpf.c`.
pub const NAME: u64 = 8;
pub const CLASS: u64 = 16;
pub const CLASS_NAME: u64 = 8;
pub const TEXT_LENGTH: u64 = 16;
pub const TEXT: u64 = 24;
pub const LINE: u64 = 24;
pub const INSTRUCTION_BYTES: u64 = 32;

/// Offsets in bytes.
#[derive(Clone, Copy)]
pub struct Layout {
    /// In `executor_globals`.
    pub top_frame: u64,
    // In a function. Its first and last line follow its file.
    pub instruction_count: u64,
    pub instructions: u64,
    pub file: u64,
}

impl Layout {
    pub fn of(binary: &Binary) -> Result<Self, String> {
        let name = &binary.name;
        let (top_frame, instruction_count, instructions, file) = match build_id(binary.bytes()) {
            Some("20210902,NTS") => (488, 68, 72, 144),  // 8.1
            Some("20220829,NTS") => (488, 80, 88, 152),  // 8.2
            Some("20230831,NTS") => (488, 76, 80, 144),  // 8.3
            Some("20240924,NTS") => (488, 96, 104, 168), // 8.4
            Some("20250925,NTS") => (512, 96, 104, 168), // 8.5
            Some(id) if id.contains(",TS") => return Err(format!("{name} is a thread-safe (ZTS) build")),
            Some(id) if id.contains(",debug") => return Err(format!("{name} is a debug build")),
            _ => return Err(format!("only versions 8.1 to 8.5 are read, and {name} is another")),
        };
        Ok(Self { top_frame, instruction_count, instructions, file })
    }
}

/// From the text that an extension must match to be loaded, such as `API20220829,NTS`.
fn build_id(file: &[u8]) -> Option<&str> {
    memchr::memmem::find_iter(file, b"API20").find_map(|start| {
        let rest = &file[start + 3..file.len().min(start + 64)];
        let id = str::from_utf8(&rest[..memchr::memchr(0, rest)?]).ok()?;
        (id.find(',') == Some(8)).then_some(id)
    })
}
