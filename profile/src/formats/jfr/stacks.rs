//! A chunk's stack traces, each read once.

use hashbrown::HashMap;

use super::chunk::Record;
use crate::formats::names::{demangle, module_name};
use crate::formats::{FormatError, ProfileSet};
use crate::{Frame, FrameId, FrameKind, Limits, NodeId, SourceLine};

/// async-profiler gives native code this descriptor, and its library in place of a class.
const NATIVE_DESCRIPTOR: &str = "()L;";

/// Keys hold within one chunk.
#[derive(Default)]
pub(super) struct Stacks {
    stable_names: bool,
    by_key: HashMap<Option<i64>, NodeId>,
    /// By the method's key and the line.
    frames: HashMap<(Option<i64>, u64), FrameId>,
}

impl Stacks {
    pub fn new(stable_names: bool) -> Self {
        Self { stable_names, ..Self::default() }
    }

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
        let is_native =
            class.is_empty() || frame.text(&["method", "descriptor", "string"])? == NATIVE_DESCRIPTOR;
        let named = if name.is_empty() {
            Frame::unnamed("", None)
        } else if !is_native {
            let class = if self.stable_names { stable_class(&class) } else { &class };
            let source = (line > 0).then(|| SourceLine { line: line as u32, ..SourceLine::default() });
            Frame { source, ..Frame::new(FrameKind::Jit, format!("{class}.{name}"), "") }
        } else if frame.text(&["type", "description"])? == "Kernel" {
            Frame::new(FrameKind::Kernel, name, "[kernel]")
        } else {
            Frame::new(FrameKind::Function, demangle(&name), module_name(&class))
        };
        let id = set.frame_id(named)?;
        self.frames.insert((method, line), id);
        Ok(id)
    }
}

fn stable_class(class: &str) -> &str {
    const LAMBDA: &str = "$$Lambda";
    let address = ["+0x", ".0x", "/0x"].iter().find_map(|start| class.find(start));
    let class = &class[..class.find(LAMBDA).map(|at| at + LAMBDA.len()).or(address).unwrap_or(class.len())];
    let unnumbered = class.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_generated =
        unnumbered.ends_with("$Proxy") || (class.contains("Generated") && unnumbered.ends_with("Accessor"));
    if is_generated { unnumbered } else { class }
}

#[cfg(test)]
mod tests {
    use super::stable_class;

    #[test]
    fn generated_classes_lose_their_numbers() {
        for (class, stable) in [
            ("shop/Cart$$Lambda$75.0x00007ff44c0c4208", "shop/Cart$$Lambda"),
            (
                "java.lang.invoke.LambdaForm$MH+0x0000000800f51800/1877025711",
                "java.lang.invoke.LambdaForm$MH",
            ),
            (
                "jdk/internal/reflect/GeneratedMethodAccessor71",
                "jdk/internal/reflect/GeneratedMethodAccessor",
            ),
            ("com/sun/proxy/$Proxy35", "com/sun/proxy/$Proxy"),
            ("shop/Sha256$1", "shop/Sha256$1"),
        ] {
            assert_eq!(stable_class(class), stable);
        }
    }
}
