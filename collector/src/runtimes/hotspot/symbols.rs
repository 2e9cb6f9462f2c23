//! What only the symbol table of `libjvm.so` tells. Distributions keep it, for the JDK's own debugger.
//! Without it, work has no markers, stubs have coarser names, and samples cost more.

use std::ops::Range;
use std::sync::LazyLock;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};
use regex::bytes::Regex;

use crate::binary::{Binary, FileAddress};
use crate::runtimes::functions::Marker;

/// Bounds the time that a crafted table takes. Real ones have 70,000.
const MOST_SYMBOLS: usize = 1 << 18;
const MOST_MARKERS: usize = 256;

#[derive(Default)]
pub(super) struct Symbols {
    /// Functions under which a thread collects or compiles, by address.
    markers: Vec<(Range<u64>, Marker)>,
    /// One of these variables changes before compiled code is freed.
    pub code_counters: Vec<FileAddress>,
    pub stub_list: Option<FileAddress>,
}

impl Symbols {
    pub fn of(binary: &Binary) -> Self {
        static COLLECTS: LazyLock<Regex> = LazyLock::new(|| {
            let threads = "(?:GangWorker4loop|(?:Worker|GCTask|ConcurrentGC)Thread3run)";
            let pauses =
                "VM_(?:G1|Gen|Serial|Parallel|Collect|CGC|CMS|[XZ]Operation|Shenandoah)[A-Za-z]*4doit";
            let serial = "(?:GenCollected|Serial)Heap[0-9]+do_[a-z_]*collection";
            Regex::new(&format!("^_ZN[0-9]+(?:{threads}|{pauses}|{serial})E")).expect("the pattern is valid")
        });
        let mut found = Self::default();
        let Ok(elf) = ElfFile64::<LittleEndian>::parse(binary.bytes()) else { return found };
        for symbol in elf.symbols().take(MOST_SYMBOLS) {
            let (start, name) = (symbol.address(), symbol.name_bytes().unwrap_or_default());
            let code = start..start.saturating_add(symbol.size());
            match name {
                // The sweeper frees code up to 19, and the garbage collector from 20 on.
                b"_ZN14NMethodSweeper11_traversalsE"
                | b"_ZN14NMethodSweeper5_seenE"
                | b"_ZN9CodeCache9_gc_epochE" => found.code_counters.push(FileAddress(start)),
                b"_ZN12StubCodeDesc5_listE" => found.stub_list = Some(FileAddress(start)),
                b"_ZN13CompileBroker20compiler_thread_loopEv" => {
                    found.markers.push((code, Marker::Compilation))
                }
                _ if COLLECTS.is_match(name) => found.markers.push((code, Marker::Collection)),
                _ => {}
            }
        }
        found.code_counters.truncate(2);
        found.markers.truncate(MOST_MARKERS);
        found.markers.sort_by_key(|(code, _)| code.start);
        found
    }

    pub fn marker_at(&self, FileAddress(address): FileAddress) -> Option<Marker> {
        let (code, marker) =
            self.markers[..self.markers.partition_point(|it| it.0.start <= address)].last()?;
        code.contains(&address).then_some(*marker)
    }
}
