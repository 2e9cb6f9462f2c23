//! The functions of all processes, each kept once, so that a server's workers share them.

use std::sync::Arc;

use flamekeep_profile::symbols::shortened;
use flamekeep_profile::{Frame, FrameKind, SourceLine};
use foldhash::HashMap;

use crate::location::{Function, Location};

/// All of it must be the same from run to run, and from host to host.
pub(super) struct Declaration<'a> {
    /// Qualified by its class and module.
    pub name: &'a str,
    pub package: &'a str,
    /// Without the folder in which the package is installed. May be empty.
    pub file: &'a str,
    pub start_line: u32,
}

/// Work that a runtime does for itself.
#[derive(Clone, Copy)]
pub(super) enum Marker {
    Collection,
    Compilation,
}

#[derive(Default)]
pub(super) struct Functions {
    by_frame: HashMap<Frame, Arc<Function>>,
    next_id: u64,
    bytes: usize,
}

impl Functions {
    pub fn declared(
        &mut self,
        Declaration { name, package, file, start_line }: Declaration<'_>,
    ) -> Arc<Function> {
        let text = |text: &str| Arc::<str>::from(shortened(text.to_owned()));
        let source =
            (!file.is_empty()).then(|| SourceLine { file: text(file), start_line, ..SourceLine::default() });
        self.intern(Frame { source, ..Frame::new(FrameKind::Function, text(name), text(package)) })
    }

    /// For a frame that has failed a check. `module` is the runtime in brackets, such as `[python]`.
    pub fn unnamed(&mut self, module: &str) -> Location {
        Location::at_line(self.intern(Frame::unnamed(module, None)), 0)
    }

    pub fn marker(&mut self, marker: Marker) -> Location {
        let name = match marker {
            Marker::Collection => "[gc]",
            Marker::Compilation => "[compile]",
        };
        Location::at_line(self.intern(Frame::marker(name)), 0)
    }

    fn intern(&mut self, frame: Frame) -> Arc<Function> {
        let make = |frame: &Frame| {
            self.next_id += 1;
            self.bytes += bytes_of(frame);
            Arc::new(Function { id: self.next_id, frame: frame.clone() })
        };
        self.by_frame.entry(frame).or_insert_with_key(make).clone()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn drop_unused(&mut self) {
        self.by_frame.retain(|_, function| Arc::strong_count(function) > 1);
        self.bytes = self.by_frame.keys().map(bytes_of).sum();
    }
}

fn bytes_of(frame: &Frame) -> usize {
    let file = frame.source.as_ref().map_or(0, |source| source.file.len());
    3 * size_of::<Frame>() + frame.name.len() + frame.module.len() + file
}
