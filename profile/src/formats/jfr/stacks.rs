//! A chunk's stack traces, each read once.

use hashbrown::HashMap;

use super::chunk::Record;
use crate::formats::names::{frame_name, module_name};
use crate::formats::{FormatError, ProfileSet};
use crate::{Frame, FrameId, FrameKind, Limits, NodeId, SourceLine};

/// async-profiler gives native code this descriptor, and its library in place of a class.
const NATIVE_DESCRIPTOR: &str = "()L;";

/// Keys hold within one chunk.
#[derive(Default)]
pub(super) struct StackTraces {
    by_key: HashMap<Option<i64>, NodeId>,
    /// By the method's key and the line.
    frames: HashMap<(Option<i64>, u64), FrameId>,
}

impl StackTraces {
    pub fn of_event(
        &mut self,
        event: Record<'_>,
        set: &mut ProfileSet<'_>,
        limits: &Limits,
    ) -> Result<NodeId, FormatError> {
        let key = event.integer("stackTrace")?;
        if let Some(&stack) = self.by_key.get(&key) {
            return Ok(stack);
        }
        let mut leaf_first = Vec::new();
        if let Some(trace) = event.record("stackTrace")? {
            for frame in trace.records("frames", limits.depth)? {
                leaf_first.push(self.frame(frame, set)?);
            }
            if trace.count("truncated")? != 0 {
                leaf_first.push(set.frame_id(Frame::truncated())?);
            }
        }
        let stack = set.stack(NodeId::ROOT, leaf_first.into_iter().rev())?;
        self.by_key.insert(key, stack);
        Ok(stack)
    }

    fn frame(&mut self, frame: Record<'_>, set: &mut ProfileSet<'_>) -> Result<FrameId, FormatError> {
        let (method, line) = (frame.integer("method")?, frame.count("lineNumber")?);
        if let Some(&id) = self.frames.get(&(method, line)) {
            return Ok(id);
        }
        let class = frame.text(&["method", "type", "name", "string"])?;
        let name = frame.text(&["method", "name", "string"])?;
        // The frame may keep little of them.
        set.spend(class.len() + name.len())?;
        let is_native =
            class.is_empty() || frame.text(&["method", "descriptor", "string"])? == NATIVE_DESCRIPTOR;
        let named = if name.is_empty() {
            Frame::unnamed("", None)
        } else if !is_native {
            let method = format!("{class}.{name}");
            let method = frame_name(&method, set.work)?;
            // The JDK spells the package of a hidden class with dots, and all others with slashes.
            let method = method.replacen('.', "/", method.matches('.').count().saturating_sub(1));
            let source = (line > 0).then(|| SourceLine { line: line as u32, ..SourceLine::default() });
            Frame { source, ..Frame::new(FrameKind::Jit, method, "") }
        } else if frame.text(&["type", "description"])? == "Kernel" {
            Frame::new(FrameKind::Kernel, name, Frame::KERNEL_MODULE)
        } else {
            Frame::new(FrameKind::Function, frame_name(&name, set.work)?, module_name(&class))
        };
        let id = set.frame_id(named)?;
        self.frames.insert((method, line), id);
        Ok(id)
    }
}
