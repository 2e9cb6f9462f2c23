//! Gives each location its frames, and each frame a number. Everything here is a cache with a budget.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flamekeep_profile::symbols::{LINKAGE_NAME, function_name, shortened};
use flamekeep_profile::upload::{decode_frame, encode_frame};
use flamekeep_profile::{CodeAddress, Frame, FrameKind, SourceLine};
use foldhash::HashMap;
use indexmap::IndexMap;

use super::by_address::{ByAddress, Key, MOST_ADDRESSES};
use super::jit::jit_name;
use super::jit_maps::JitMaps;
use super::kernel::KernelSymbols;
use super::roles::Role;
use super::source_maps::SourceMaps;
use crate::binary::{Binary, BinaryId, FileAddress, Flaw, Place, Symbols};
use crate::location::{Function, Location};
use crate::process::JitProcess;

const FRAME_TEXT_BUDGET: usize = 6 << 20;
const SYMBOL_BUDGET: usize = 12 << 20;
/// Of each window. The Fleet page has other troubles to show too.
const MOST_FLAWS: usize = 8;
/// Modules and BPF programs come and go, but reading the kernel's list takes tens of milliseconds.
const RELOAD_KERNEL_AFTER: Duration = Duration::from_secs(300);

/// Frames as upload text, numbered, each with whether it lacks a name.
#[derive(Default)]
pub struct Frames {
    texts: IndexMap<Box<str>, bool, foldhash::fast::RandomState>,
    /// Of those that have been asked for.
    roles: HashMap<u32, Role>,
    bytes: usize,
}

impl Frames {
    pub fn intern(&mut self, frame: &Frame) -> u32 {
        let text = encode_frame(frame).into_boxed_str();
        let length = text.len();
        let (id, old) = self.texts.insert_full(text, frame.kind == FrameKind::Unnamed);
        self.bytes += if old.is_none() { length + 64 } else { 0 };
        id as u32
    }

    pub fn text(&self, id: u32) -> &str {
        self.texts.get_index(id as usize).map_or("", |(text, _)| text)
    }

    pub fn role(&mut self, id: u32) -> Role {
        if let Some(&role) = self.roles.get(&id) {
            return role;
        }
        let role = Role::of(&decode_frame(self.text(id).as_bytes()));
        *self.roles.entry(id).or_insert(role)
    }

    pub fn is_unnamed(&self, id: u32) -> bool {
        self.texts[id as usize]
    }
}

#[derive(Default)]
pub struct Namer {
    pub frames: Frames,
    by_address: ByAddress,
    /// By function, line, and whether it is inlined.
    by_line: HashMap<(u64, u32, bool), u32>,
    threads: HashMap<Arc<str>, u32>,
    symbols: HashMap<BinaryId, LoadedSymbols>,
    source_maps: SourceMaps,
    /// Asked once a batch.
    intact: HashMap<BinaryId, bool>,
    kernel: Option<(KernelSymbols, Instant)>,
    saw_loadable_kernel_code: bool,
    jit_maps: JitMaps,
    batch_number: u64,
    /// The binaries of this window's frames that could not be read.
    flaws: BTreeSet<(Arc<str>, Flaw)>,
}

struct LoadedSymbols {
    binary: Weak<Binary>,
    symbols: Symbols,
    last_batch: u64,
}

impl Namer {
    pub fn start_batch(&mut self, samples: usize) {
        self.source_maps.count_samples(samples);
        self.batch_number += 1;
        self.intact.clear();
    }

    pub fn thread(&mut self, name: &Arc<str>) -> u32 {
        *self.threads.entry(name.clone()).or_insert_with(|| self.frames.intern(&Frame::thread(name.clone())))
    }

    /// Reads what has been added to the process's maps, once a batch, and says whether it has any.
    pub fn catch_up(&mut self, process: &Arc<JitProcess>) -> bool {
        self.jit_maps.catch_up(process, self.batch_number)
    }

    /// A sentence for each binary that could not be read since the last call.
    pub fn take_troubles(&mut self) -> impl Iterator<Item = String> + use<> {
        let flaws = std::mem::take(&mut self.flaws).into_iter();
        flaws.map(|(name, flaw)| format!("Frames in {name} lack {}: {flaw}.", flaw.lack()))
    }

    fn note(&mut self, name: &Arc<str>, flaw: Flaw) {
        if self.flaws.len() < MOST_FLAWS {
            self.flaws.insert((name.clone(), flaw));
        }
    }

    /// Adds the location's frames, the innermost first.
    pub fn push_frames(
        &mut self,
        location: &Location,
        process: Option<&Arc<JitProcess>>,
        stack: &mut Vec<u32>,
    ) {
        let frame = match location {
            Location::Binary(binary, address) => return self.push_native(binary, *address, stack),
            &Location::Kernel(address) => self.cached(Key::Kernel(address), |namer| namer.in_kernel(address)),
            &Location::Jit(address) => process
                .and_then(|process| self.in_jit_code(process, address))
                .unwrap_or_else(|| self.frames.intern(&Frame::unnamed(Frame::JIT_MODULE, None))),
            Location::Unreadable(file_name, flaw) => {
                self.note(file_name, *flaw);
                self.frames.intern(&Frame::unnamed(file_name, None))
            }
            Location::Signal => self.frames.intern(&Frame::marker("[signal]")),
            Location::Unattributed => self.frames.intern(&Frame::unattributed()),
            Location::Runtime { function, line, is_inlined } => self.in_runtime(function, *line, *is_inlined),
        };
        stack.push(frame);
    }

    fn in_runtime(&mut self, function: &Function, line: u32, is_inlined: bool) -> u32 {
        if self.by_line.len() >= MOST_ADDRESSES {
            self.by_line.clear();
        }
        *self.by_line.entry((function.id, line, is_inlined)).or_insert_with(|| {
            let source = function.frame.source.clone().map(|it| SourceLine { line, is_inlined, ..it });
            self.frames.intern(&Frame { source, ..function.frame.clone() })
        })
    }

    fn in_jit_code(&mut self, process: &JitProcess, address: u64) -> Option<u32> {
        self.jit_maps.frame(process, address, self.batch_number, |name| {
            self.frames.intern(&Frame::new(FrameKind::Jit, jit_name(name), Frame::JIT_MODULE))
        })
    }

    fn cached(&mut self, key: Key, make: impl FnOnce(&mut Self) -> u32) -> u32 {
        if let Some(&[id]) = self.by_address.get(key) {
            return id;
        }
        let id = make(self);
        self.by_address.insert(key, &[id]);
        id
    }

    fn push_native(&mut self, binary: &Arc<Binary>, address: FileAddress, stack: &mut Vec<u32>) {
        if let Some(flaw) = binary.flaw {
            self.note(&binary.name, flaw);
        }
        let key = Key::Native(binary.id, address);
        if let Some(frames) = self.by_address.get(key) {
            return stack.extend(frames);
        }
        let before = stack.len();
        let outcome = self.name_native(binary, address, stack);
        if let Err(flaw) = outcome {
            self.note(&binary.name, flaw);
        }
        if outcome != Err(Flaw::Busy) {
            self.by_address.insert(key, &stack[before..]);
        }
    }

    /// Adds at least one frame, even if it fails.
    fn name_native(
        &mut self,
        binary: &Arc<Binary>,
        address: FileAddress,
        stack: &mut Vec<u32>,
    ) -> Result<(), Flaw> {
        if !*self.intact.entry(binary.id).or_insert_with(|| binary.is_intact()) {
            stack.push(self.frames.intern(&Frame::unnamed(&binary.name, None)));
            return Err(Flaw::Overwritten);
        }
        let function = |name: Arc<str>| Frame::new(FrameKind::Function, name, binary.name.clone());
        let go_name = binary.go.as_ref().and_then(|table| table.name(binary.bytes(), address));
        if go_name.is_none() && binary.is_linkage_stub(address) {
            stack.push(self.frames.intern(&function(LINKAGE_NAME.into())));
            return Ok(());
        }
        let in_go = go_name.and_then(|name| Some((binary.function_start(address)?, name)));
        let symbol = in_go.or_else(|| {
            let load = || LoadedSymbols {
                binary: Arc::downgrade(binary),
                symbols: Symbols::load(binary),
                last_batch: 0,
            };
            let loaded = self.symbols.entry(binary.id).or_insert_with(load);
            loaded.last_batch = self.batch_number;
            loaded.symbols.function(binary, address)
        });
        let Some((start, symbol)) = symbol else {
            let address = binary.function_start(address).map(|FileAddress(offset)| CodeAddress {
                build_id: binary.build_id.clone(),
                offset,
                is_file_offset: false,
            });
            stack.push(self.frames.intern(&Frame::unnamed(&binary.name, address)));
            return Ok(());
        };
        let name = || match go_name {
            Some(_) => shortened(String::from_utf8_lossy(symbol).into_owned()).into(),
            None => function_name(symbol).into(),
        };
        match self.source_maps.places(binary, address) {
            Ok(mut places) if !places.is_empty() => {
                // By its symbol, so that it merges with the frames of hosts that have no more than that.
                places[0].function = name();
                let frame = |place: Place| Frame { source: Some(place.source), ..function(place.function) };
                stack.extend(places.into_iter().rev().map(|place| self.frames.intern(&frame(place))));
                Ok(())
            }
            outcome => {
                // Demangling is dear, and most new addresses are in functions that have been seen.
                let key = Key::Function(binary.id, start);
                let known = self.by_address.get(key).map(|frames| frames[0]);
                let frame = known.unwrap_or_else(|| self.frames.intern(&function(name())));
                if known.is_none() {
                    self.by_address.insert(key, &[frame]);
                }
                stack.push(frame);
                outcome.map(drop)
            }
        }
    }

    fn in_kernel(&mut self, address: u64) -> u32 {
        let (symbols, _) = self.kernel.get_or_insert_with(|| (KernelSymbols::load(), Instant::now()));
        let found = symbols.name(address);
        self.saw_loadable_kernel_code |= found.is_none_or(|(_, module)| module.is_some());
        self.frames.intern(&match found {
            Some((name, module)) => Frame::new(
                FrameKind::Kernel,
                function_name(name.as_bytes()),
                module.unwrap_or(Frame::KERNEL_MODULE),
            ),
            None => Frame::unnamed(Frame::KERNEL_MODULE, None),
        })
    }

    /// Between windows, when no frame's number is in use.
    pub fn keep_to_budgets(&mut self) {
        if self.frames.bytes > FRAME_TEXT_BUDGET {
            (self.frames, self.by_address, self.by_line, self.threads) = Default::default();
            self.jit_maps.forget_frames();
        }
        if self.saw_loadable_kernel_code
            && self.kernel.take_if(|(_, read)| read.elapsed() > RELOAD_KERNEL_AFTER).is_some()
        {
            self.by_address.forget_kernel();
            self.saw_loadable_kernel_code = false;
        }
        self.symbols.retain(|_, loaded| loaded.binary.strong_count() > 0);
        while self.symbols.len() > 1
            && self.symbols.values().map(|loaded| loaded.symbols.heap_bytes()).sum::<usize>() > SYMBOL_BUDGET
        {
            let stalest = self.symbols.iter().min_by_key(|(_, loaded)| loaded.last_batch).map(|(&id, _)| id);
            self.symbols.retain(|&id, _| Some(id) != stalest);
        }
        self.source_maps.forget_closed();
        self.jit_maps.keep_to_budget();
    }
}
