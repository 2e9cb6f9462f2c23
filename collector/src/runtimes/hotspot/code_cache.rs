//! What is at each address of the code cache. A settled sample finds all of its frames here, with no read.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;

use super::blob::{Blob, Header, Kind};
use super::frees::{Frees, Seen};
use super::heaps::Heaps;
use super::layout::Layout;
use super::methods::Methods;
use super::nmethod::{Inlined, Nmethod};
use super::x86::{self, AfterCall};
use crate::location::Location;
use crate::runtimes::reader::Thread;

/// Enough to restore every register.
const AFTER_CALL_BYTES: usize = 640;

pub(super) struct CodeCache {
    layout: Rc<Layout>,
    pub heaps: Heaps,
    frees: Frees,
    /// By their starts. None overlap.
    blobs: BTreeMap<u64, Rc<Blob>>,
    sites: HashMap<u64, Site>,
    /// The highest compile id seen.
    pub newest: u32,
    pub bytes: usize,
    /// Whether a method could not be named since it may have taken the place of another.
    pub has_doubted: bool,
}

/// An address that calls return to, or that stands for the code before it.
struct Site {
    to: Return,
    /// Empty until they are needed.
    frames: Inlined,
}

/// Where a return address leads.
#[derive(Clone)]
pub(super) struct Return {
    pub blob: Rc<Blob>,
    /// Whether a compiler has recorded a call there. The rest is then certain.
    pub is_described: bool,
    /// The size of the frame during the call.
    pub frame_bytes: u64,
    /// The address whose methods and lines are those of the call.
    pub position: u64,
}

impl Return {
    pub fn new(blob: &Rc<Blob>, position: u64, is_described: bool) -> Self {
        Self { blob: blob.clone(), is_described, frame_bytes: blob.frame_bytes, position }
    }

    fn read(blob: &Rc<Blob>, thread: &Thread<'_>, pc: u64) -> Option<Self> {
        let is_described = |nmethod: &Nmethod| {
            nmethod.deopt_handlers.contains(&pc) || nmethod.described_from(pc).is_some_and(|(at, _)| at == pc)
        };
        match &blob.kind {
            // It pushes an address to return to, and jumps.
            Kind::Interpreter => return Some(Self::new(blob, pc, false)),
            Kind::Compiled(nmethod) if is_described(nmethod) => return Some(Self::new(blob, pc, true)),
            _ => {}
        }
        let mut code = [0; AFTER_CALL_BYTES];
        let length = thread.process.memory.read_some(pc.wrapping_sub(8), &mut code)?;
        let (call, after) = code[..length].split_first_chunk()?;
        let mut found = (thread.stack.abi.ends_in_call)(call).then(|| Self::new(blob, pc, false))?;
        let AfterCall { pushed, jump } = x86::after_call(after);
        let position = pc.wrapping_add_signed(jump.unwrap_or(0));
        if matches!(&blob.kind, Kind::Compiled(it) if !it.is_wrapper) && blob.range.contains(&position) {
            (found.frame_bytes, found.position) = (blob.frame_bytes + pushed, position);
        }
        Some(found)
    }
}

impl CodeCache {
    pub fn new(layout: Rc<Layout>, heaps: Heaps, frees: Frees) -> Self {
        let (blobs, sites) = Default::default();
        Self { layout, heaps, frees, blobs, sites, newest: 0, bytes: 0, has_doubted: false }
    }

    pub fn clear(&mut self) {
        (self.blobs, self.sites, self.bytes) = Default::default();
    }

    pub fn catch_up(&mut self, thread: &Thread<'_>) {
        self.frees.catch_up(thread);
    }

    pub fn blob_at(&mut self, thread: &Thread<'_>, address: u64) -> Option<Rc<Blob>> {
        let known = self.blobs.range(..=address).next_back().map(|(_, blob)| blob);
        if let Some(blob) = known.filter(|blob| blob.range.contains(&address) && self.is_there(thread, blob))
        {
            return Some(blob.clone());
        }
        let memory = &thread.process.memory;
        let header = Header::read(&self.layout, memory, self.heaps.block_of(memory, address)?)?;
        let blob =
            Rc::new(Blob::read(&self.layout, memory, &header).filter(|it| it.range.contains(&address))?);
        self.frees.read(memory);
        let mut seen = Seen::now(thread, None);
        // Only compiled methods are freed and replaced.
        if blob.compile_id() == 0 {
            seen.first = Duration::ZERO;
        }
        blob.seen.set(Some(seen));
        self.newest = self.newest.max(blob.compile_id());
        while let Some((&start, old)) = self.blobs.range(..blob.range.end).next_back()
            && old.range.end > blob.range.start
        {
            old.seen.set(None);
            self.blobs.remove(&start);
        }
        self.bytes += blob.bytes();
        self.blobs.insert(blob.range.start, blob.clone());
        Some(blob)
    }

    fn is_there(&self, thread: &Thread<'_>, blob: &Blob) -> bool {
        let Some(seen) = blob.seen.get() else { return false };
        if self.frees.is_current(seen, thread.time) {
            return true;
        }
        let is_there = blob.is_still_there(&self.layout, &thread.process.memory);
        blob.seen.set(is_there.then(|| Seen::now(thread, Some(seen))));
        is_there
    }

    /// Whether the blob was already there when the thread was sampled.
    pub fn is_certain(&self, thread: &Thread<'_>, blob: &Blob) -> bool {
        blob.seen.get().is_some_and(|seen| self.frees.is_certain(seen, thread.time))
    }

    /// `None` if no call in the code cache returns to `pc`.
    pub fn return_to(&mut self, thread: &Thread<'_>, pc: u64) -> Option<Return> {
        if let Some(site) = self.sites.get(&pc).filter(|site| self.is_there(thread, &site.to.blob)) {
            return Some(site.to.clone());
        }
        let to = Return::read(&self.blob_at(thread, pc)?, thread, pc)?;
        self.keep(pc, Site { to: to.clone(), frames: Inlined::default() });
        Some(to)
    }

    fn keep(&mut self, pc: u64, site: Site) {
        self.bytes += size_of_val(&*site.frames);
        if self.sites.insert(pc, site).is_none() {
            self.bytes += 2 * size_of::<(u64, Site)>();
        }
    }

    /// Adds the methods of the code before `pc` in a compiled method; or with no `pc`, only that method.
    pub fn add_frames(
        &mut self,
        thread: &mut Thread<'_>,
        methods: &mut Methods,
        (blob, pc): (&Rc<Blob>, Option<u64>),
        frames: &mut Vec<Location>,
    ) -> Option<()> {
        let Kind::Compiled(nmethod) = &blob.kind else { return None };
        if !self.is_certain(thread, blob) {
            self.has_doubted = true;
            return None;
        }
        let mut add = |found: &Inlined| {
            frames.extend(found.iter().zip(1..).map(|((function, line), count)| Location::Runtime {
                function: function.clone(),
                line: *line,
                is_inlined: count < found.len(),
            }));
        };
        let known = |pc: u64| {
            let site = self.sites.get(&pc)?;
            (Rc::ptr_eq(&site.to.blob, blob) && !site.frames.is_empty()).then_some(&site.frames)
        };
        if let Some(found) = pc.and_then(known) {
            add(found);
            return Some(());
        }
        let described = pc.and_then(|pc| nmethod.described_from(pc));
        match described.and_then(|(pc, _)| known(pc)) {
            Some(found) => add(found),
            None => {
                let found = nmethod.frames(&self.layout, methods, thread, described.map_or(0, |it| it.1))?;
                add(&found);
                if let Some((pc, _)) = described {
                    self.keep(pc, Site { to: Return::new(blob, pc, true), frames: found });
                }
            }
        }
        Some(())
    }
}
