//! Where CRuby keeps what we read, by its headers. Only fields that come before any type of the C library are
//! listed, so they are the same on each 64-bit processor, and in each patch release.

use super::gc::Gc;

pub const VERSIONS: &str = "3.1 to 3.4 and 4.0";

/// Offsets in bytes.
#[derive(Clone, Copy)]
pub struct Layout {
    frame_bytes: u64,
    // In a thread. Without a native thread, it holds the `pthread_t` itself.
    thread_context: u64,
    native_thread: u64,
    pthread: u64,
    // In an object's flags.
    /// From 3.3 on, they only say whether it is old.
    pub age: u64,
    pub singleton: u64,
    /// Where it is 0, a string has its length in a field.
    pub embedded_length_mask: u64,
    pub embedded_count_mask: u64,
    pub embedded_text: u64,
    pub class_names: ClassNames,
    // In the body of an instruction sequence.
    pub is_first_line_tagged: bool,
    pub line_table: u64,
    pub local_code: u64,
    /// IDs up to this one are their own serial numbers.
    pub last_operator: u64,
}

/// Where a class has its name, and a singleton class its object.
#[derive(Clone, Copy)]
pub enum ClassNames {
    /// Among its instance variables, in a hash table.
    InTable,
    /// Among its instance variables, in the order of its shape.
    ByShape,
    InFields {
        name: u64,
        attached: u64,
    },
}

impl Layout {
    pub fn of(major: u32, minor: u32) -> Option<Self> {
        let v3_1 = Self {
            frame_bytes: 64,
            thread_context: 40,
            native_thread: 0,
            pthread: 80,
            age: 0x60,
            singleton: 0x1000,
            embedded_length_mask: 0x1f,
            embedded_count_mask: 3,
            embedded_text: 16,
            class_names: ClassNames::InTable,
            is_first_line_tagged: true,
            line_table: 120,
            local_code: 176,
            last_operator: 169,
        };
        let v3_2 = Self {
            thread_context: 48,
            native_thread: 40,
            pthread: 8,
            embedded_length_mask: 0,
            embedded_count_mask: 0x7f,
            embedded_text: 24,
            class_names: ClassNames::ByShape,
            is_first_line_tagged: false,
            line_table: 112,
            local_code: 168,
            ..v3_1
        };
        let class_names = ClassNames::InFields { name: 152, attached: 128 };
        let v3_3 = Self { frame_bytes: 56, pthread: 16, age: 0x20, class_names, ..v3_2 };
        let v3_4 = Self { singleton: 0x2000, last_operator: 170, ..v3_3 };
        let class_names = ClassNames::InFields { name: 152, attached: 136 };
        match (major, minor) {
            (3, 1) => Some(v3_1),
            (3, 2) => Some(v3_2),
            (3, 3) => Some(v3_3),
            (3, 4) => Some(v3_4),
            (4, 0) => Some(Self { class_names, local_code: 176, last_operator: 171, ..v3_4 }),
            _ => None,
        }
    }

    /// From the word of a body that holds it. Evaluated code may claim a line below 1.
    pub fn first_line(&self, word: u64) -> u32 {
        u32::try_from((word >> u32::from(self.is_first_line_tagged)) as i32).unwrap_or(0)
    }

    /// As `ruby_settings` in `walk.bpf.c`.
    pub fn settings(&self, gc: &Gc) -> Vec<u64> {
        [
            &[self.frame_bytes, self.thread_context, self.native_thread, self.pthread][..],
            &[self.embedded_text, self.embedded_length_mask],
            &[gc.objspace, gc.flags, gc.count],
        ]
        .concat()
    }
}
