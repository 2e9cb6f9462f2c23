//! What a view is asked to show.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{HeaviestNodes, StackSample, Viewer, add_tree};
use crate::{CallTree, Frame, FrameKind};

/// What one bar of a graph stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    #[default]
    Function,
    /// A run of calls within one module.
    Module,
    /// A run of calls within one package, such as `encoding/json`, `com.fasterxml.jackson` or `django`.
    Package,
    /// The root frame alone: from a collector or `perf script`, the name of the process or thread.
    Process,
}

/// What becomes of a call that the compiler inlined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Inlined {
    /// It is a frame like any other.
    #[default]
    Show,
    /// It has no frame: its own weight and its callees go to its caller.
    Fold,
}

/// Which frames are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// Those of one name, in any module, as a comparison has them.
    Names,
    #[default]
    Functions,
    /// Lines of one function stay apart.
    Lines,
}

/// How to reshape stacks before they are shown. The steps apply in the order of the fields.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub detail: Detail,
    pub inlined: Inlined,
    pub grouping: Grouping,
    /// A function that calls itself directly becomes one frame.
    pub collapse_recursion: bool,
    /// Keeps the stacks through it, from its outermost call down or, inverted, from there up.
    pub function: Option<FunctionName>,
    pub invert: bool,
    /// Keeps the stacks that begin with these names, spelled as in folded text.
    pub focus: Vec<String>,
    /// Whether `focus` holds [digests](super::path_digests) in place of names.
    pub focus_is_digests: bool,
    /// The module that a step of `focus` must be in, by the step's depth and spelled as in folded text.
    pub focus_modules: BTreeMap<usize, String>,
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
    pub fn keeps_every_stack(&self) -> bool {
        self.function.is_none() && self.focus.is_empty()
    }

    /// Whether stacks must come with their own frames, and not with one frame for each function. Only a call's
    /// own frame says whether it was inlined, and has the file that may tell its package.
    pub fn needs_lines(&self) -> bool {
        self.detail == Detail::Lines
            || self.grouping == Grouping::Package
            || (self.inlined == Inlined::Fold && self.grouping != Grouping::Process)
    }

    /// This view of a tree, with nothing trimmed.
    pub fn of_whole_tree(&self, tree: &CallTree) -> CallTree {
        let (mut viewer, mut stacks) = (Viewer::new(self.clone()), StackSample::new(usize::MAX));
        add_tree(tree, &mut viewer.feeding(&mut stacks));
        stacks.into_tree(&viewer.names)
    }

    /// At least the `max_nodes` heaviest nodes of this view of a tree, with the rest under `[trimmed]`.
    pub fn of_tree(&self, tree: &CallTree, max_nodes: usize) -> CallTree {
        let mut viewer = Viewer::new(self.clone());
        let mut nodes = HeaviestNodes::new(max_nodes);
        add_tree(tree, &mut viewer.feeding(&mut nodes));
        if !nodes.settle() {
            nodes = HeaviestNodes::recount(&[nodes]);
            add_tree(tree, &mut viewer.feeding(&mut nodes));
        }
        nodes.into_tree(&viewer.names)
    }
}

pub fn is_inlined(frame: &Frame) -> bool {
    frame.source.as_ref().is_some_and(|source| source.is_inlined)
}

pub fn package_of(frame: &Frame) -> Frame {
    match (frame.kind, frame.package()) {
        (FrameKind::Thread | FrameKind::Marker, _) => frame.function(),
        (_, None) => Frame::marker("[no package]"),
        (FrameKind::Kernel, Some(package)) => Frame::new(FrameKind::Kernel, &*package, &*package),
        (_, Some(package)) => Frame::new(FrameKind::Function, &*package, &*package),
    }
}

pub fn module_of(frame: &Frame) -> Frame {
    match frame.kind {
        FrameKind::Thread | FrameKind::Marker => frame.function(),
        _ if frame.module.is_empty() => Frame::marker("[no module]"),
        FrameKind::Unnamed => Frame::new(FrameKind::Function, frame.module.clone(), frame.module.clone()),
        kind => Frame::new(kind, frame.module.clone(), frame.module.clone()),
    }
}
