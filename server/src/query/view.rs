use flamekeep_profile::view::{self, Grouping};
use flamekeep_profile::{CallTree, Frame};

/// How to reshape a tree before it is shown. The steps apply in the order of the fields.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub grouping: Grouping,
    pub collapse_recursion: bool,
    /// Keeps the stacks through it, from it down or, inverted, from it up.
    pub function: Option<FunctionName>,
    pub invert: bool,
    /// Keeps the stacks that begin with these names, spelled as in folded text.
    pub focus: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct FunctionName {
    pub name: String,
    /// `None` for any.
    pub module: Option<String>,
}

impl FunctionName {
    pub fn matches(&self, frame: &Frame) -> bool {
        *frame.name == self.name && self.module.as_ref().is_none_or(|module| *frame.module == *module)
    }
}

impl View {
    /// An inverted tree is built up to about `max_nodes`, with the rest of it under `[trimmed]`.
    pub fn apply(&self, tree: CallTree, max_nodes: usize) -> CallTree {
        self.turn(self.merge_frames(tree), max_nodes)
    }

    /// Whether it leaves each stack that it keeps as it is.
    pub fn is_plain(&self) -> bool {
        self.grouping == Grouping::Function
            && !self.collapse_recursion
            && self.function.is_none()
            && !self.invert
    }

    /// The steps that keep every stack.
    pub fn merge_frames(&self, tree: CallTree) -> CallTree {
        let tree = view::grouped(tree, self.grouping);
        if self.collapse_recursion { view::without_recursion(&tree) } else { tree }
    }

    /// The steps that choose stacks, or their direction.
    pub fn turn(&self, tree: CallTree, max_nodes: usize) -> CallTree {
        let focus: Vec<&str> = self.focus.iter().map(String::as_str).collect();
        let tree = match (&self.function, self.invert) {
            (Some(function), true) => {
                return view::callers(&tree, |frame| function.matches(frame), &focus, max_nodes);
            }
            (None, true) => return view::inverted(&tree, &focus, max_nodes),
            (Some(function), false) => view::callees(&tree, |frame| function.matches(frame)),
            (None, false) => tree,
        };
        if focus.is_empty() { tree } else { view::focused(&tree, &focus) }
    }
}
