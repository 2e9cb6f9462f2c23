//! The scripts of a process. Each source is read once, for its outline, and is not kept.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::{Rc, Weak};

use flamekeep_profile::script::Origin;
use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::heap::{Heap, Object, Text, small_integer};
use super::outline::{Outline, narrow};
use super::packages::package_in;
use super::record::name_hash;
use crate::runtimes::reader::Process;

// In a `Script`.
const SOURCE: u64 = 8;
const NAME: u64 = 16;
const LINE_OFFSET: u64 = 24;
const ID: u64 = 64;
const SCRIPT_IN_DEBUG_INFO: u64 = 24;
/// In characters. Scanning so many takes about a fifth of a second.
const LONGEST_SOURCE: u32 = 64 << 20;
const ENTRY_BYTES: usize = 256;

/// By their hash, so that threads and processes which run the same source share one.
pub type Outlines = RefCell<HashMap<u64, Weak<Outline>>>;

pub struct Script {
    pub origin: Origin,
    pub outline: Rc<Outline>,
    pub name_hash: u32,
    length: u32,
    line_offset: i32,
}

impl Script {
    /// 0 where it is unknown.
    pub fn line_at(&self, place: u32) -> u32 {
        self.outline.line_at(place).map_or(0, |line| line.saturating_add_signed(self.line_offset))
    }
}

/// A script's object as it is now.
pub struct Found {
    object: Object,
    pub id: u32,
}

impl Found {
    pub fn of(heap: Heap<'_>, shared: &Object) -> Option<Self> {
        let mut object = heap.object(shared.word(heap.at.script)?)?;
        if Some(object.kind) == heap.at.types.debug_info {
            object = heap.object(object.word(SCRIPT_IN_DEBUG_INFO)?)?;
        }
        let id = object.count(ID).filter(|_| object.kind == heap.at.types.script)?;
        Some(Self { object, id })
    }

    /// Call it after reading the source. The collector may have moved that, and put something else in its place.
    pub fn still_has(&self, heap: Heap<'_>, source: Text) -> Option<Object> {
        let now = heap.object(self.object.address + 1).filter(|it| it.count(ID) == Some(self.id))?;
        (heap.text(now.word(SOURCE)?)? == source).then_some(now)
    }
}

#[derive(Default)]
pub struct Scripts {
    /// By thread and id.
    known: HashMap<(u64, u32), Rc<Script>>,
    outlines: Rc<Outlines>,
    pub bytes: usize,
}

impl Scripts {
    pub fn new(outlines: Rc<Outlines>) -> Self {
        Self { outlines, ..Self::default() }
    }

    /// With where its source is now. `seen_hash` is that of its name at the sample, or 0.
    pub fn get(
        &mut self,
        (heap, process): (Heap<'_>, &Process),
        thread: u64,
        found: &Found,
        seen_hash: u32,
    ) -> Option<(Rc<Script>, Text)> {
        let source = heap.text(found.object.word(SOURCE)?).filter(|it| it.length <= LONGEST_SOURCE)?;
        let fits = |hash| seen_hash == 0 || seen_hash == hash;
        if let Some(script) = self.known.get(&(thread, found.id))
            && script.length == source.length
            && fits(script.name_hash)
        {
            return Some((script.clone(), source));
        }
        let name = heap.object(found.object.word(NAME)?)?;
        let name = if name.is_string() { heap.string(name)? } else { String::new() };
        let name_hash = Some(name_hash(&name)).filter(|&hash| fits(hash))?;
        let text = heap.narrowed(source, narrow)?;
        let now = found.still_has(heap, source)?;
        let script = Rc::new(Script {
            origin: Origin::of(&name, |folder| package_in(process.root.as_ref()?, folder)),
            outline: self.shared(Outline::of(&text, !source.is_narrow)),
            name_hash,
            length: source.length,
            line_offset: small_integer(now.word(LINE_OFFSET)?)?,
        });
        self.bytes += ENTRY_BYTES + 2 * script.origin.file.len();
        self.known.insert((thread, found.id), script.clone());
        Some((script, source))
    }

    fn shared(&mut self, outline: Outline) -> Rc<Outline> {
        let mut outlines = self.outlines.borrow_mut();
        let hash = FixedState::default().hash_one(&outline);
        if let Some(same) = outlines.get(&hash).and_then(Weak::upgrade).filter(|it| **it == outline) {
            return same;
        }
        if outlines.len() == outlines.capacity() {
            outlines.retain(|_, outline| outline.strong_count() > 0);
        }
        self.bytes += outline.bytes();
        let outline = Rc::new(outline);
        outlines.insert(hash, Rc::downgrade(&outline));
        outline
    }
}
