//! Node's V8. Its frames are on the native stack, but point to objects that move, so a walker identifies
//! their functions at each sample. The unwinder hands over at each stretch of them.

mod compiled;
mod functions;
mod heap;
mod layout;
mod names;
mod natives;
mod outline;
mod packages;
mod positions;
mod record;
mod scopes;
mod scripts;
mod sites;
mod stack;

use std::rc::Rc;
use std::sync::Arc;

use super::reader::{Build, Process, Reader, Recognised, Refusal, Runtime};
use crate::binary::Binary;
use layout::Layout;
use natives::Natives;
use scripts::Outlines;
use stack::V8Reader;

pub(super) const RUNTIME: Runtime =
    Runtime { name: "JavaScript", file_names: &["node", "libnode"], recognise };

/// Of frames that have failed a check.
const MODULE: &str = "[javascript]";

struct V8Build {
    layout: Layout,
    natives: Natives,
    outlines: Rc<Outlines>,
}

fn recognise(binary: &Arc<Binary>) -> Option<Recognised> {
    binary.exported(&["v8dbg_SmiTag"])?;
    let build = |layout| V8Build { layout, natives: Natives::of(binary), outlines: Rc::default() };
    Some(Layout::of(binary).map(|layout| Rc::new(build(layout)) as Rc<dyn Build>))
}

impl Build for V8Build {
    fn attach(self: Rc<Self>, process: &Process) -> Result<Box<dyn Reader>, Refusal> {
        Ok(Box::new(V8Reader::new(self, process)))
    }
}

#[cfg(test)]
mod tests {
    use crate::runtimes::tests::read_with_damage;

    #[test]
    fn damaged_memory_causes_no_panic() {
        let program = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/v8/shapes.js");
        read_with_damage(&["node", program, "tiers", "600"], "Cart.price");
    }
}
