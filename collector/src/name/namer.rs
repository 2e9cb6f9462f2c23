//! Gives each location a frame, and each frame a number. Everything here is a cache with a budget.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flamekeep_profile::symbols::{LINKAGE_NAME, function_name, shortened};
use flamekeep_profile::upload::encode_frame;
use flamekeep_profile::{CodeAddress, Frame, FrameKind};
use foldhash::HashMap;
use indexmap::IndexMap;

use super::jit::jit_name;
use super::kernel::KernelSymbols;
use super::perf_map::PerfMap;
use crate::binary::{Binary, BinaryId, FileAddress, Symbols};
use crate::process::JitProcess;
use crate::unwind::Location;

const FRAME_TEXT_BUDGET: usize = 6 << 20;
const MOST_ADDRESSES: usize = 114_000;
const SYMBOL_BUDGET: usize = 12 << 20;
const MOST_JIT_FUNCTIONS: usize = 200_000;
/// Modules and BPF programs come and go, but reading the kernel's list takes tens of milliseconds.
const RELOAD_KERNEL_AFTER: Duration = Duration::from_secs(300);

/// Frames as upload text, numbered, each with whether it lacks a name.
#[derive(Default)]
pub struct Frames {
    texts: IndexMap<Box<str>, bool, foldhash::fast::RandomState>,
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

    pub fn is_unnamed(&self, id: u32) -> bool {
        self.texts[id as usize]
    }
}

#[derive(Default)]
pub struct Namer {
    pub frames: Frames,
    /// Counts the times that `frames` has been emptied.
    generation: u16,
    /// The kernel's addresses have no binary.
    by_address: HashMap<(Option<BinaryId>, u64), u32>,
    threads: HashMap<Arc<str>, u32>,
    symbols: HashMap<BinaryId, LoadedSymbols>,
    /// Asked once a batch.
    intact: HashMap<BinaryId, bool>,
    kernel: Option<(KernelSymbols, Instant)>,
    saw_loadable_kernel_code: bool,
    /// By the address of the `JitProcess`, which the `Weak` keeps from being reused.
    perf_maps: HashMap<usize, (Weak<JitProcess>, PerfMap, u64)>,
    batch_number: u64,
}

struct LoadedSymbols {
    binary: Weak<Binary>,
    symbols: Symbols,
    last_batch: u64,
}

impl Namer {
    pub fn start_batch(&mut self) {
        self.batch_number += 1;
        self.intact.clear();
    }

    pub fn thread(&mut self, name: &Arc<str>) -> u32 {
        *self.threads.entry(name.clone()).or_insert_with(|| self.frames.intern(&Frame::thread(name.clone())))
    }

    /// Reads what the process has added to its map, once a batch, and says whether it has one.
    pub fn catch_up(&mut self, process: &Arc<JitProcess>) -> bool {
        let new = || (Arc::downgrade(process), PerfMap::default(), 0);
        let (_, map, read_in) = self.perf_maps.entry(Arc::as_ptr(process).addr()).or_insert_with(new);
        if std::mem::replace(read_in, self.batch_number) != self.batch_number {
            map.catch_up(process.open_map());
        }
        map.exists()
    }

    pub fn frame(&mut self, location: &Location, process: Option<&Arc<JitProcess>>) -> u32 {
        match location {
            Location::Binary(binary, address) => {
                self.cached((Some(binary.id), address.0), |namer| namer.in_binary(binary, *address))
            }
            &Location::Kernel(address) => self.cached((None, address), |namer| namer.in_kernel(address)),
            &Location::Jit(address) => process
                .and_then(|process| self.perf_maps.get_mut(&Arc::as_ptr(process).addr()))
                .and_then(|(_, map, _)| {
                    map.frame(address, self.generation, |name| {
                        self.frames.intern(&Frame::new(FrameKind::Jit, jit_name(name), Frame::JIT_MODULE))
                    })
                })
                .unwrap_or_else(|| self.frames.intern(&Frame::unnamed(Frame::JIT_MODULE, None))),
            Location::Unreadable(file_name) => self.frames.intern(&Frame::unnamed(file_name, None)),
            Location::Signal => self.frames.intern(&Frame::marker("[signal]")),
        }
    }

    fn cached(&mut self, key: (Option<BinaryId>, u64), make: impl FnOnce(&mut Self) -> u32) -> u32 {
        if let Some(&id) = self.by_address.get(&key) {
            return id;
        }
        if self.by_address.len() >= MOST_ADDRESSES {
            self.by_address.clear();
        }
        let id = make(self);
        self.by_address.insert(key, id);
        id
    }

    fn in_binary(&mut self, binary: &Arc<Binary>, address: FileAddress) -> u32 {
        if !*self.intact.entry(binary.id).or_insert_with(|| binary.is_intact()) {
            return self.frames.intern(&Frame::unnamed(&binary.name, None));
        }
        let mut function =
            |name| self.frames.intern(&Frame::new(FrameKind::Function, name, binary.name.clone()));
        if let Some(name) = binary.go.as_ref().and_then(|table| table.name(binary.bytes(), address)) {
            return function(shortened(String::from_utf8_lossy(name).into_owned()));
        }
        if binary.is_linkage_stub(address) {
            return function(LINKAGE_NAME.to_owned());
        }
        let load = || LoadedSymbols {
            binary: Arc::downgrade(binary),
            symbols: Symbols::load(binary),
            last_batch: 0,
        };
        let loaded = self.symbols.entry(binary.id).or_insert_with(load);
        loaded.last_batch = self.batch_number;
        match loaded.symbols.function(binary, address) {
            // Demangling is dear, and most new addresses are in functions that have been seen.
            Some((FileAddress(start), symbol)) => *self
                .by_address
                .entry((Some(binary.id), start))
                .or_insert_with(|| function(function_name(symbol))),
            None => {
                let start = binary.unwind.function_start(binary.bytes(), address);
                let address = start.map(|FileAddress(offset)| CodeAddress {
                    build_id: binary.build_id.clone(),
                    offset,
                    is_file_offset: false,
                });
                self.frames.intern(&Frame::unnamed(&binary.name, address))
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
            (self.frames, self.by_address, self.threads) = Default::default();
            self.generation = self.generation.wrapping_add(1);
        }
        if self.saw_loadable_kernel_code
            && self.kernel.take_if(|(_, read)| read.elapsed() > RELOAD_KERNEL_AFTER).is_some()
        {
            self.by_address.retain(|(binary, _), _| binary.is_some());
            self.saw_loadable_kernel_code = false;
        }
        self.symbols.retain(|_, loaded| loaded.binary.strong_count() > 0);
        while self.symbols.len() > 1
            && self.symbols.values().map(|loaded| loaded.symbols.heap_bytes()).sum::<usize>() > SYMBOL_BUDGET
        {
            let stalest = self.symbols.iter().min_by_key(|(_, loaded)| loaded.last_batch).map(|(&id, _)| id);
            self.symbols.retain(|&id, _| Some(id) != stalest);
        }
        self.perf_maps.retain(|_, (process, ..)| process.strong_count() > 0);
        if self.perf_maps.values().map(|(_, map, _)| map.len()).sum::<usize>() > MOST_JIT_FUNCTIONS {
            self.perf_maps
                .values_mut()
                .map(|(_, map, _)| map)
                .max_by_key(|map| map.len())
                .map(PerfMap::forget_older_half);
        }
    }
}
