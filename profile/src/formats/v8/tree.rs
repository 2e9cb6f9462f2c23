//! V8's call tree, which a file has as a list of nodes or as nested ones.

use std::ops::Range;

use hashbrown::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::invalid;
use crate::formats::json::{Cursor, List, Number, Str};
use crate::formats::linked_stacks::{Link, LinkedStacks};
use crate::formats::{FormatError, ProfileSet, javascript};
use crate::{Frame, FrameKind, Limits, NodeId};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Node {
    id: Number,
    call_frame: CallFrame,
    /// A list has either this or `children`.
    parent: Number,
    children: List<Number>,
    pub hit_count: f64,
    pub self_size: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CallFrame {
    function_name: Str,
    url: Str,
    /// These count from 0.
    line_number: Number,
    column_number: Number,
}

pub(super) struct Tree<'l> {
    nodes: Vec<Node>,
    /// By the id of a node.
    positions: HashMap<u32, u32>,
    /// By position, as are the stacks.
    callers: Vec<Option<u32>>,
    stacks: LinkedStacks<'l>,
}

impl<'l> Tree<'l> {
    pub fn listed(nodes: Vec<Node>, limits: &'l Limits) -> Self {
        let mut tree = Self::new(vec![None; nodes.len()], nodes, limits);
        for (node, position) in tree.nodes.iter().zip(0..) {
            if node.parent.index().is_some() {
                tree.callers[position as usize] = Some(tree.position_of(node.parent));
            }
            for child in node.children.iter().filter_map(|child| tree.positions.get(&child.index()?)) {
                tree.callers[*child as usize] = Some(position);
            }
        }
        tree
    }

    /// Reads the file's `head`.
    pub fn nested(json: &[u8], limits: &'l Limits) -> Result<Self, FormatError> {
        let mut cursor = Cursor::new(json);
        if !cursor.enter("head")? || !cursor.takes(b'{') {
            return Err(invalid("it has no call tree"));
        }
        let (mut nodes, mut callers, mut open) = (vec![Node::default()], vec![None], Some(0));
        while let Some(position) = open {
            if cursor.takes(b'{') {
                cursor.charge(size_of::<Node>())?;
                open = Some(nodes.len() as u32);
                nodes.push(Node::default());
                callers.push(Some(position));
            } else if cursor.takes(b'}') {
                open = callers[position as usize];
            } else if !cursor.takes(b']') {
                nodes[position as usize].read_field(&mut cursor)?;
            }
        }
        Ok(Self::new(callers, nodes, limits))
    }

    fn new(mut callers: Vec<Option<u32>>, mut nodes: Vec<Node>, limits: &'l Limits) -> Self {
        nodes.reserve_exact(1);
        nodes.push(Node::default());
        callers.push(None);
        let positions = nodes.iter().zip(0..).filter_map(|(node, at)| Some((node.id.index()?, at))).collect();
        Self { nodes, positions, callers, stacks: LinkedStacks::new(NodeId::ROOT, limits) }
    }

    pub fn positions(&self) -> Range<u32> {
        0..self.nodes.len() as u32
    }

    /// A trace may have lost some chunks. The nodes that those held all go to the last position.
    pub fn position_of(&self, id: Number) -> u32 {
        id.index().and_then(|id| self.positions.get(&id)).copied().unwrap_or(self.nodes.len() as u32 - 1)
    }

    pub fn node(&self, position: u32) -> &Node {
        &self.nodes[position as usize]
    }

    pub fn stack(&mut self, position: u32, set: &mut ProfileSet<'_>) -> Result<NodeId, FormatError> {
        self.stacks.stack(Some(position), set, |position, set| {
            let is_lost = position as usize == self.nodes.len() - 1;
            let frame = if is_lost {
                Some(Frame::truncated())
            } else {
                self.nodes[position as usize].call_frame.frame()
            };
            Ok(Link {
                caller: self.callers[position as usize],
                frame: frame.map(|frame| set.frame_id(frame)).transpose()?,
            })
        })
    }
}

impl Node {
    pub fn is_idle(&self) -> bool {
        &*self.call_frame.function_name == "(idle)"
    }

    /// Of `children`, it reads only the opening bracket.
    fn read_field(&mut self, cursor: &mut Cursor<'_>) -> Result<(), FormatError> {
        match &*cursor.key()? {
            b"children" if cursor.takes(b'[') => {}
            b"id" => self.id = cursor.value()?,
            b"callFrame" => self.call_frame = cursor.value()?,
            b"hitCount" => self.hit_count = cursor.value()?,
            b"selfSize" => self.self_size = cursor.value()?,
            // The package v8-profiler has no `callFrame`, and counts from 1.
            b"functionName" => self.call_frame.function_name = cursor.value()?,
            b"url" => self.call_frame.url = cursor.value()?,
            b"lineNumber" => self.call_frame.line_number = (cursor.value::<f64>()? - 1.0).into(),
            b"columnNumber" => self.call_frame.column_number = (cursor.value::<f64>()? - 1.0).into(),
            _ => drop(cursor.value::<IgnoredAny>()?),
        }
        Ok(())
    }
}

impl CallFrame {
    fn frame(&self) -> Option<Frame> {
        let [line, column] =
            [self.line_number, self.column_number].map(|it| it.index().map_or(0, |it| it.saturating_add(1)));
        if !self.url.is_empty() || line > 0 {
            return Some(javascript::function(&self.function_name, &self.url, line, column));
        }
        let of_v8 = |name: &str| Frame::new(FrameKind::Function, name, "v8");
        Some(match &*self.function_name {
            "(root)" => return None,
            "(garbage collector)" | "(GC)" => Frame::marker("[gc]"),
            "(PARSER)" | "(BYTECODE_COMPILER)" | "(COMPILER)" => Frame::marker("[compile]"),
            "(idle)" => Frame::marker("[idle]"),
            "(program)" => Frame::marker("[program]"),
            "" | "(unresolved function)" => Frame::unnamed("[javascript]", None),
            name if name.starts_with("RegExp: ") => of_v8("<regexp>"),
            name if name.starts_with('(') => of_v8(name),
            name => of_v8(&format!("<builtin>.{name}")),
        })
    }
}
