//! Makes up programs, so that the benchmark needs no input. Their shapes are fitted to real profiles;
//! `docs/performance.md` sets the two side by side.

use flamekeep_profile::{Frame, FrameKind};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::graph::{Call, CallGraph, Weighted};

/// Functions such as `memcpy`, in which the stacks of any thread may end.
const LIBRARY_FUNCTIONS: usize = 200;
const LIBRARY_CHANCE: f64 = 0.3;
/// A function has one of these numbers of callees.
const CALLEES: [usize; 8] = [1, 1, 1, 2, 2, 3, 4, 8];
const WORDS: [&str; 32] = [
    "add", "block", "buffer", "cache", "check", "class", "code", "entry", "expr", "field", "find", "flow",
    "get", "graph", "index", "list", "load", "lock", "map", "merge", "name", "node", "parse", "plan", "read",
    "scan", "scope", "table", "tree", "type", "visit", "write",
];

/// A thread's code is a trunk that all of its stacks share, and then layers that each call the next.
pub struct Thread {
    name: &'static str,
    percent: f64,
    trunk: usize,
    layers: usize,
    functions_per_layer: usize,
    /// Whether the last layer calls the first, as in a walk over a tree.
    is_recursive: bool,
    /// The mean chance that a stack ends in a function that could call on.
    end_chance: f64,
    /// The higher, the more of a function's time goes to one of its callees.
    skew: i32,
    name_words: usize,
}

/// A JVM that runs a compiler. Its deep, recursive thread hardly ever repeats a stack.
pub const DIVERSE: [Thread; 3] = [
    Thread {
        name: "main",
        percent: 36.0,
        trunk: 24,
        layers: 20,
        functions_per_layer: 90,
        is_recursive: true,
        end_chance: 0.02,
        skew: 8,
        name_words: 14,
    },
    Thread {
        name: "compiler",
        percent: 54.0,
        trunk: 9,
        layers: 16,
        functions_per_layer: 220,
        is_recursive: false,
        end_chance: 0.06,
        skew: 1,
        name_words: 4,
    },
    Thread {
        name: "gc",
        percent: 10.0,
        trunk: 6,
        layers: 7,
        functions_per_layer: 60,
        is_recursive: false,
        end_chance: 0.1,
        skew: 2,
        name_words: 4,
    },
];

/// A database server.
pub const REPETITIVE: [Thread; 1] = [Thread {
    name: "backend",
    percent: 100.0,
    trunk: 12,
    layers: 10,
    functions_per_layer: 200,
    is_recursive: false,
    end_chance: 0.1,
    skew: 1,
    name_words: 1,
}];

/// A daemon that is nearly always asleep.
pub const DAEMON: [Thread; 1] = [Thread {
    name: "daemon",
    percent: 100.0,
    trunk: 6,
    layers: 6,
    functions_per_layer: 50,
    is_recursive: false,
    end_chance: 0.1,
    skew: 2,
    name_words: 1,
}];

/// Each function is one call of the graph, and has the frame of the same index.
pub fn program(threads: &[Thread]) -> (Vec<Frame>, CallGraph) {
    let mut builder = Builder { frames: Vec::new(), calls: Vec::new(), random: SmallRng::seed_from_u64(1) };
    let root = builder.add(Frame::named("root"));
    let mut library = Weighted::default();
    for rank in 1..=LIBRARY_FUNCTIONS {
        let function = builder.add_function("libc.so", 1);
        builder.calls[function].next.push(None, 1.0);
        library.push(function, 1.0 / rank as f64);
    }
    for thread in threads {
        let start = builder.add_thread(thread, &library);
        builder.calls[root].next.push(Some(start), thread.percent);
    }
    (builder.frames, CallGraph::new(builder.calls))
}

struct Builder {
    frames: Vec<Frame>,
    calls: Vec<Call>,
    random: SmallRng,
}

impl Builder {
    fn add_thread(&mut self, thread: &Thread, library: &Weighted<usize>) -> usize {
        let start = self.add(Frame::thread(thread.name));
        let mut trunk_end = start;
        for _ in 1..thread.trunk {
            let function = self.add_function("app", thread.name_words);
            self.calls[trunk_end].next.push(Some(function), 1.0);
            trunk_end = function;
        }
        let (first, width) = (self.calls.len(), thread.functions_per_layer);
        for _ in 0..thread.layers * width {
            self.add_function("app", thread.name_words);
        }
        for rank in 0..4 {
            self.calls[trunk_end].next.push(Some(first + rank), 1.0 / (rank + 1) as f64);
        }
        for number in 0..thread.layers * width {
            let (next, random) = (&mut self.calls[first + number].next, &mut self.random);
            let next_layer = number / width + 1;
            if next_layer < thread.layers || thread.is_recursive {
                for _ in 0..CALLEES[random.random_range(0..CALLEES.len())] {
                    let callee = first + next_layer % thread.layers * width + random.random_range(0..width);
                    next.push(Some(callee), (1.0 - random.random::<f64>()).powi(thread.skew));
                }
            }
            // The cube has a mean of a quarter, and leaves most functions with little time of their own.
            let chance = thread.end_chance * 4.0 * random.random::<f64>().powi(3);
            let weight = if next.total() > 0.0 { next.total() * chance / (1.0 - chance) } else { 1.0 };
            next.push(random.random_bool(LIBRARY_CHANCE).then(|| library.choose(random)), weight);
        }
        start
    }

    fn add_function(&mut self, module: &str, words: usize) -> usize {
        let words = Vec::from_iter((0..words).map(|_| WORDS[self.random.random_range(0..WORDS.len())]));
        let name = format!("{}_{}", words.join("_"), self.frames.len());
        self.add(Frame::new(FrameKind::Function, name, module))
    }

    fn add(&mut self, frame: Frame) -> usize {
        self.calls.push(Call { frame: self.frames.len() as u32, next: Weighted::default() });
        self.frames.push(frame);
        self.calls.len() - 1
    }
}
