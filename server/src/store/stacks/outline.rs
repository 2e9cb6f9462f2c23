//! The top of a list's call tree, as a short list of its own: the heavy nodes, and their children.
//!
//! A light child is one cut stack, with the amount of all that lies under it.

use flamekeep_profile::Amount;

use super::call_path;
use super::page::{PageReader, PageWriter};
use crate::store::Result;

/// At first, a node is heavy if it has this share of the list.
const FINEST_SHARE: u128 = 1 << 16;
/// Twice those of a default graph, since the heaviest nodes of one list are not quite those of a sum of lists.
const HEAVY_NODES: usize = 16_384;

pub(super) struct OutlineWriter {
    least_heavy: u128,
    /// Stacks and whole subtrees that are light, under nodes that may yet turn out heavy.
    waiting: Vec<Subtree>,
    paths: Vec<u8>,
    /// How many bytes of the last path lead to a node that is known to be heavy.
    heavy_length: usize,
    page: PageWriter,
}

#[derive(Clone, Copy)]
struct Subtree {
    /// Where its path lies in `paths`.
    start: usize,
    length: usize,
    /// With the path before it, in whole frames.
    shared: usize,
    is_cut: bool,
    amount: Amount,
}

impl OutlineWriter {
    pub fn new(total_weight: u128) -> Self {
        Self::with_least_heavy(total_weight / FINEST_SHARE + 1)
    }

    fn with_least_heavy(least_heavy: u128) -> Self {
        Self {
            least_heavy,
            waiting: Vec::new(),
            paths: Vec::new(),
            heavy_length: 0,
            page: PageWriter::default(),
        }
    }

    /// Takes ascending keys, each with the number of bytes that it shares with the one before.
    pub fn push(&mut self, key: &[u8], shared: usize, is_cut: bool, amount: Amount) {
        let path = call_path(key);
        let shared = path[..shared.min(path.len())].iter().rposition(is_frame_end).map_or(0, |end| end + 1);
        if let Some(last) = self.waiting.last_mut().filter(|last| [last.length, shared] == [path.len(); 2]) {
            // Other lines of the same functions.
            return last.amount += amount;
        }
        self.return_to(shared);
        self.waiting.push(Subtree { start: self.paths.len(), length: path.len(), shared, is_cut, amount });
        self.paths.extend_from_slice(path);
    }

    /// As a page, with the number of its stacks.
    pub fn finish(mut self) -> Result<(Vec<u8>, usize)> {
        self.write_waiting(0);
        let fine = self.page.take();
        let least_heavy = self.least_heavy.max(heaviest_left_out(PageReader::new(fine.clone())?)? + 1);
        let (mut coarse, mut reader) = (Self::with_least_heavy(least_heavy), PageReader::new(fine)?);
        while reader.advance()? {
            coarse.push(&reader.key, reader.shared, reader.is_cut, reader.amount);
        }
        coarse.write_waiting(0);
        let count = coarse.page.count();
        Ok((coarse.page.take(), count))
    }

    /// Ends the subtrees that lie deeper than `length` bytes.
    fn return_to(&mut self, length: usize) {
        while let Some(&last) = self.waiting.last() {
            if last.amount.weight >= self.least_heavy
                || (last.shared > length && last.shared <= self.heavy_length)
            {
                return self.write_waiting(length);
            }
            if last.shared <= length {
                break;
            }
            let first = self.waiting.iter().rposition(|other| other.shared < last.shared).unwrap_or(0);
            let amount: Amount = self.waiting[first..].iter().map(|subtree| subtree.amount).sum();
            if amount.weight >= self.least_heavy {
                return self.write_waiting(length);
            }
            self.waiting.truncate(first + 1);
            self.waiting[first] =
                Subtree { length: last.shared, is_cut: true, amount, ..self.waiting[first] };
            self.paths.truncate(self.waiting[first].start + last.shared);
        }
        self.heavy_length = self.heavy_length.min(length);
    }

    /// For when every node at which two of them part is heavy. The next path shares `next_shared` bytes.
    fn write_waiting(&mut self, next_shared: usize) {
        for (at, subtree) in self.waiting.iter().enumerate() {
            let path = &self.paths[subtree.start..][..subtree.length];
            let heavy = subtree.shared.max(self.waiting.get(at + 1).map_or(next_shared, |next| next.shared));
            let child = path[heavy..].iter().position(is_frame_end).map_or(heavy, |end| heavy + end + 1);
            let length = if subtree.amount.weight >= self.least_heavy { path.len() } else { child };
            self.page.push(&path[..length], subtree.is_cut || length < path.len(), subtree.amount);
        }
        self.waiting.clear();
        self.paths.clear();
        self.heavy_length = next_shared;
    }
}

/// The weight of the heaviest node beyond the first [`HEAVY_NODES`]. Bytes of keys stand for nodes.
fn heaviest_left_out(mut outline: PageReader) -> Result<u128> {
    // Runs of nodes of one weight: those of the last key, by their start and end, and all others by their length.
    let (mut open, mut runs) = (Vec::<(usize, usize, u128)>::new(), Vec::<(u128, usize)>::new());
    loop {
        let has_next = outline.advance()?;
        let (shared, mut below) = (if has_next { outline.shared } else { 0 }, 0);
        while let Some((start, end, weight)) = open.pop() {
            below = weight.saturating_add(below);
            runs.extend((end > shared).then(|| (below, end - start.max(shared))));
            if start < shared {
                open.push((start, end.min(shared), below));
                break;
            }
        }
        if !has_next {
            break;
        }
        open.push((shared, outline.key.len(), outline.amount.weight));
    }
    runs.sort_unstable_by_key(|&(weight, _)| std::cmp::Reverse(weight));
    let mut nodes = 0;
    let beyond = runs.into_iter().find(|&(_, length)| {
        nodes += length;
        nodes > HEAVY_NODES
    });
    Ok(beyond.map_or(0, |(weight, _)| weight))
}

fn is_frame_end(byte: &u8) -> bool {
    *byte < 0x80
}
