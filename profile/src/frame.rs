use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// One level of a stack: a function and its module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Frame {
    /// What a reader sees, so an unnamed frame has a name too (`libz.so.1+0x4a10`).
    pub name: Arc<str>,
    /// The binary's file name without its directory; empty where the source gives none.
    pub module: Arc<str>,
    pub kind: FrameKind,
    pub source: Option<SourceLine>,
    /// Kept for an unnamed frame, so that symbols which arrive later can name it.
    pub address: Option<CodeAddress>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum FrameKind {
    #[default]
    Function,
    Kernel,
    /// Code that a runtime compiled while it ran.
    Jit,
    /// Code that no symbol covers.
    Unnamed,
    /// The thread's name, at the root of a stack.
    Thread,
    /// Not code, but a statement about the stack, such as `[truncated]`.
    Marker,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceLine {
    pub file: Arc<str>,
    /// Zero where unknown.
    pub line: u32,
    /// Where the function begins; zero where unknown.
    pub start_line: u32,
    /// Whether the compiler inlined this call into its caller.
    pub is_inlined: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CodeAddress {
    /// Lower-case hex; empty for a binary that has none.
    pub build_id: Arc<str>,
    /// Where the function starts, as an address of the binary's own symbol table.
    pub offset: u64,
    /// Whether it is an offset in the file instead, which is all that a process's mappings tell.
    pub is_file_offset: bool,
}

impl Frame {
    /// The modules of code that has no file. Every source spells them so, or its frames would not merge.
    pub const KERNEL_MODULE: &str = "[kernel]";
    pub const JIT_MODULE: &str = "[jit]";

    pub fn new(kind: FrameKind, name: impl Into<Arc<str>>, module: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), module: module.into(), kind, source: None, address: None }
    }

    /// A function whose module is unknown, as in a folded file.
    pub fn named(name: impl Into<Arc<str>>) -> Self {
        Self::new(FrameKind::Function, name, Arc::default())
    }

    pub fn thread(name: impl Into<Arc<str>>) -> Self {
        Self::new(FrameKind::Thread, name, Arc::default())
    }

    pub fn marker(name: &str) -> Self {
        Self::new(FrameKind::Marker, name, Arc::default())
    }

    /// Is a whole stack, with no samples: CPU time that the kernel charged and no sample stands for.
    pub fn unattributed() -> Self {
        Self::marker("[unattributed]")
    }

    /// Stands below the thread's name where the outer frames of a stack could not be had.
    pub fn truncated() -> Self {
        Self::marker("[truncated]")
    }

    /// Stands for the part of a view that was too large to build.
    pub fn trimmed() -> Self {
        Self::marker("[trimmed]")
    }

    pub fn unnamed(module: &str, address: Option<CodeAddress>) -> Self {
        let name = match (&address, module) {
            (Some(address), "") => format!("{:#x}", address.offset),
            (Some(address), _) => format!("{module}+{:#x}", address.offset),
            (None, "") => "[unknown]".to_owned(),
            (None, _) if module.starts_with('[') => module.to_owned(),
            (None, _) => format!("[{module}]"),
        };
        Self { address, ..Self::new(FrameKind::Unnamed, name, module) }
    }

    /// Where it has no name, and the symbols of its build could give it one.
    pub fn nameable_address(&self) -> Option<&CodeAddress> {
        self.address.as_ref().filter(|it| self.kind == FrameKind::Unnamed && crate::is_build_id(&it.build_id))
    }

    /// The frame without what differs inside one function. Trees merge by this.
    pub fn function(&self) -> Self {
        Self::new(self.kind, self.name.clone(), self.module.clone())
    }

    /// The name as folded text spells it, where `;` and line ends have a meaning.
    pub fn folded_name(&self) -> Cow<'_, str> {
        folded(&self.name)
    }

    pub fn folded_module(&self) -> Cow<'_, str> {
        folded(&self.module)
    }
}

fn folded(text: &str) -> Cow<'_, str> {
    if text.contains([';', '\n', '\r']) {
        text.replace(';', ":").replace(['\n', '\r'], " ").into()
    } else {
        Cow::Borrowed(text)
    }
}
