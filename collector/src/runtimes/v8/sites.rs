//! From what the walker saw of a frame to its functions and lines. A place that was seen before takes no read.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use foldhash::quality::RandomState;

use super::V8Build;
use super::compiled::{CompiledCodes, Context};
use super::functions::{KnownFunctions, builtin_name};
use super::heap::{Heap, MapTypes};
use super::record::{SeenCode, SeenFunction};
use super::scripts::Scripts;
use crate::location::Location;
use crate::runtimes::functions::Declaration;
use crate::runtimes::reader::Thread;

/// About 2.5 MB. Code is made and freed for as long as a process runs.
const MOST_LOCATIONS: usize = 57_000;

#[derive(Clone, Copy, Hash)]
pub enum Place {
    Builtin,
    /// In the interpreter, or else unknown.
    Bytecode(Option<u32>),
    Compiled {
        code: SeenCode,
        is_return: bool,
    },
}

pub struct Sites {
    build: Rc<V8Build>,
    /// By a hash of the function and the place: where their frames are in `locations`. `None` for code that is
    /// not the function's.
    known: HashMap<u64, Option<Range<u32>>>,
    hasher: RandomState,
    locations: Vec<Location>,
    functions: KnownFunctions,
    compiled: CompiledCodes,
    map_types: MapTypes,
    /// How often a function had to be read from the process.
    pub misses: u64,
}

impl Sites {
    pub fn new(build: Rc<V8Build>) -> Self {
        let functions = KnownFunctions::new(Scripts::new(build.outlines.clone()));
        let (known, hasher, locations, compiled, map_types, misses) = Default::default();
        Self { build, known, hasher, locations, functions, compiled, map_types, misses }
    }

    pub fn bytes(&self) -> usize {
        let sites = 24 * self.known.capacity() + size_of::<Location>() * self.locations.capacity();
        sites + self.functions.bytes() + self.compiled.bytes
    }

    /// Adds the frames, innermost first. False if the function cannot be read, or the place is not in it.
    pub fn add(
        &mut self,
        thread: &mut Thread<'_>,
        seen: SeenFunction,
        place: Place,
        frames: &mut Vec<Location>,
    ) -> bool {
        let key = self.hasher.hash_one((seen.id, seen.name_hash, place));
        let range = match self.known.get(&key) {
            Some(range) => range.clone(),
            None => {
                self.misses += u64::from(!self.functions.knows(seen.id));
                let Some(found) = self.read(thread, seen, place) else { return false };
                if self.locations.len().max(self.known.len()) >= MOST_LOCATIONS {
                    (self.known, self.locations) = Default::default();
                }
                let range = found.map(|found| {
                    let start = self.locations.len() as u32;
                    self.locations.extend(found);
                    start..self.locations.len() as u32
                });
                self.known.insert(key, range.clone());
                range
            }
        };
        range
            .map(|it| frames.extend_from_slice(&self.locations[it.start as usize..it.end as usize]))
            .is_some()
    }

    /// `None` if the function has moved, which the next sample may mend.
    fn read(
        &mut self,
        thread: &mut Thread<'_>,
        seen: SeenFunction,
        place: Place,
    ) -> Option<Option<Vec<Location>>> {
        let heap =
            Heap { memory: &thread.process.memory, at: &self.build.layout, map_types: &self.map_types };
        Some(match place {
            Place::Builtin => {
                let name = Some(builtin_name(heap, seen)?).filter(|name| !name.is_empty());
                Some(Vec::from_iter(name.map(|name| own_function(thread, &format!("<builtin>.{name}")))))
            }
            Place::Bytecode(offset) => {
                let function = self.functions.seen(heap, thread, seen)?;
                let line = offset.and_then(|offset| function.line_in_bytecode(heap, offset));
                Some(vec![function.at(line.unwrap_or(0), false)])
            }
            Place::Compiled { code, is_return } => {
                let function = self.functions.seen(heap, thread, seen)?;
                let (functions, bytecode_sizes) = (&mut self.functions, &*self.build.natives.bytecode_sizes);
                self.compiled.locate(
                    &mut Context { heap, thread, functions, bytecode_sizes },
                    &function,
                    code,
                    is_return,
                )
            }
        })
    }
}

/// One of V8's, which has no source.
pub fn own_function(thread: &mut Thread<'_>, name: &str) -> Location {
    Location::at_line(
        thread.functions.declared(Declaration { name, package: "v8", file: "", start_line: 0 }),
        0,
    )
}
