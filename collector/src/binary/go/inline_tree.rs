//! A Go function's tree of inlined calls.
//!
//! A function's entry ends with two lists. One of the first (`pcdata`) gives each instruction a node, and one
//! of the second (`funcdata`) leads to the nodes. Releases have moved these without changing the table's
//! header, so each known layout is tried on the first functions.

use super::find::module_data;
use super::lines::DEEPEST_TREE;
use super::{Function, GoTable, Version, field};
use crate::binary::steps::Steps;
use crate::binary::{Binary, Elf, FileAddress, text_at};

const TABLE_COUNT_FIELD: usize = 24;
/// The word of `runtime.moduledata` that `funcdata` is relative to is 38 in Go 1.18, and 40 from 1.20 to
/// 1.26. Any release may put more before it.
const BASE_WORDS: std::ops::Range<u64> = 38..48;
const FUNCTIONS_SEARCHED: usize = 2000;
const TREES_TRIED: usize = 32;
const MOST_RELOCATED: usize = 1 << 20;

pub(super) struct InlineTrees {
    layout: Layout,
    /// Before Go 1.18 `funcdata` are pointers. These are the ones left to the loader, by where they are.
    relocated: Vec<(u64, u64)>,
}

#[derive(Clone, Copy)]
struct Layout {
    node: Node,
    /// In `pcdata`.
    index_slot: usize,
    /// In `funcdata`.
    tree_slot: usize,
    base: u64,
}

/// By the release that began to write it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Node {
    V1_9,
    V1_12,
    V1_20,
}

pub(super) struct Call {
    /// In the table's names.
    pub name: usize,
    pub start_line: u32,
    pub site: CallSite,
}

pub(super) enum CallSite {
    /// An instruction of the function that has the call's position.
    At(u64),
    Stated {
        parent: i32,
        file: i32,
        line: i32,
    },
}

impl InlineTrees {
    pub fn find(binary: &Binary, steps: &Steps) -> Option<Self> {
        let (table, elf) = (binary.go.as_ref()?, Elf::parse(binary.bytes()).ok()?);
        let layout = |node, index_slot, tree_slot| Layout { node, index_slot, tree_slot, base: 0 };
        let with_bases = |node| {
            let module = module_data(&elf, table.address)?;
            let word = |index| elf.pointer_at(module.wrapping_add(index * u64::from(elf.abi.word_bytes)));
            Some(BASE_WORDS.filter_map(word).map(|base| Layout { base, ..layout(node, 2, 3) }).collect())
        };
        let layouts: Vec<Layout> = match table.version {
            Version::V1_2 => {
                vec![layout(Node::V1_9, 1, 2), layout(Node::V1_12, 1, 2), layout(Node::V1_12, 2, 4)]
            }
            Version::V1_16 => vec![layout(Node::V1_12, 2, 3)],
            Version::V1_18 => with_bases(Node::V1_12)?,
            Version::V1_20 => with_bases(Node::V1_20)?,
        };
        let mut relocated = Vec::new();
        if !table.relocated_starts.is_empty() {
            let in_table = elf.relocations().filter(|(at, _)| at.wrapping_sub(table.address) < table.length);
            relocated.extend(in_table.take(MOST_RELOCATED));
            relocated.sort_unstable();
        }
        let mut trees = Self { layout: *layouts.first()?, relocated };
        let scored = layouts.into_iter().filter_map(|layout| {
            trees.layout = layout;
            Some((trees.count_sound_trees(binary, table, steps)?, layout))
        });
        let (_, layout) = scored.max_by_key(|&(count, _)| count)?;
        Some(Self { layout, ..trees })
    }

    /// `None` if over an eighth are not. A program that was built without inlining has none.
    fn count_sound_trees(&self, binary: &Binary, table: &GoTable, steps: &Steps) -> Option<usize> {
        let file = binary.bytes();
        let is_sound = |function: &Function<'_>, index: i32| {
            let call = self.call(binary, function, index)?;
            let at = table.names + call.name;
            // Before Go 1.16, names lie between other things.
            let starts_name = table.version == Version::V1_2 || file.get(at - 1) == Some(&0);
            let name = str::from_utf8(text_at(file, at)?).ok().filter(|_| call.name > 0 && starts_name)?;
            let parent = match call.site {
                CallSite::At(offset) => self.index_at(binary, function, offset, steps)?,
                CallSite::Stated { parent, .. } => parent,
            };
            (name.contains('.') && (-1..index).contains(&parent)).then_some(())
        };
        let verdicts = (0..table.function_count.min(FUNCTIONS_SEARCHED)).filter_map(|number| {
            let function = table.function(file, FileAddress(table.start(file, number)?))?;
            let values = table.values(file, self.index_table(table, &function)?);
            let (_, index) = values.take(DEEPEST_TREE).find(|&(_, index)| index >= 0)?;
            Some(is_sound(&function, index).is_some())
        });
        let verdicts: Vec<bool> = verdicts.take(TREES_TRIED).collect();
        let sound = verdicts.iter().filter(|&&it| it).count();
        (8 * sound >= 7 * verdicts.len()).then_some(sound)
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.relocated)
    }

    /// The node of an instruction. It is negative where nothing is inlined.
    pub fn index_at(
        &self,
        binary: &Binary,
        function: &Function<'_>,
        offset: u64,
        steps: &Steps,
    ) -> Option<i32> {
        let table = binary.go.as_ref()?;
        let indexes = self.index_table(table, function);
        indexes.map_or(Some(-1), |indexes| table.value_at(binary.bytes(), indexes, offset, steps))
    }

    fn index_table(&self, table: &GoTable, function: &Function<'_>) -> Option<u64> {
        let slot = self.layout.index_slot;
        field(function.fields, TABLE_COUNT_FIELD, 4).filter(|&count| (slot as u64) < count)?;
        field(function.fields, table.version.lists_field() + 4 * slot, 4).filter(|&offset| offset != 0)
    }

    pub fn call(&self, binary: &Binary, function: &Function<'_>, index: i32) -> Option<Call> {
        let size = if self.layout.node == Node::V1_12 { 20 } else { 16 };
        let address = self.tree(binary, function)?.checked_add(u64::try_from(index).ok()? * size as u64)?;
        let node = binary.code(FileAddress(address), size)?;
        let [a, b, c, d, e] = [0, 4, 8, 12, 16].map(|at| field(node, at, 4).unwrap_or(0));
        let (name, start_line, site) = match self.layout.node {
            Node::V1_9 => (d, 0, CallSite::Stated { parent: a as i32, file: b as i32, line: c as i32 }),
            Node::V1_12 => (d, 0, CallSite::At(e)),
            Node::V1_20 => (b, d as u32, CallSite::At(c)),
        };
        Some(Call { name: name as usize, start_line, site })
    }

    fn tree(&self, binary: &Binary, function: &Function<'_>) -> Option<u64> {
        let (table, file) = (binary.go.as_ref()?, binary.bytes());
        let Layout { node, tree_slot, base, .. } = self.layout;
        let lists = table.version.lists_field();
        let count = function.fields.get(if node == Node::V1_9 { lists - 4 } else { lists - 1 })?;
        let table_count =
            field(function.fields, TABLE_COUNT_FIELD, 4).filter(|_| tree_slot < (*count).into())?;
        let list = file.len() - function.fields.len() + lists + 4 * table_count as usize;
        let at = list.next_multiple_of(table.field_bytes) + tree_slot * table.field_bytes;
        let stated = field(file, at, table.field_bytes)?;
        if table.version >= Version::V1_18 {
            return base.checked_add(stated).filter(|_| stated != u64::from(u32::MAX));
        }
        let address = table.address.wrapping_add((at - table.in_file) as u64);
        let relocated = self.relocated.binary_search_by_key(&address, |&(at, _)| at);
        Some(relocated.map_or(stated, |found| self.relocated[found].1)).filter(|&tree| tree != 0)
    }
}
