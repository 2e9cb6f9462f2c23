//! A scan that reads stacks. It holds a batch of rows, a batch of their pages, and one dictionary.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::rows::{Reads, Row};
use super::scan::{Folder, Need, Piece};
use super::selector::TakenMember;
use super::snapshot::Snapshot;
use crate::store::codec::{Block, open};
use crate::store::stacks::{Index, Source, StoredStacks};
use crate::store::{Dictionary, Generation, Result, ServiceId, StoreError};

/// Of rows, before they are decompressed; and of pages.
pub(super) const BATCH_BYTES: usize = 2 << 20;
/// What is read of one member's pages at a time: at first, and once the reader has kept asking for more.
const LEAST_READ: usize = 32 << 10;
const MOST_READ: usize = 1 << 20;

pub(super) struct StackScan<'a, State, Fold> {
    pub folder: &'a mut Folder<State, Fold>,
    pub snapshot: &'a Snapshot,
    pub service: ServiceId,
    pub need: Need,
}

/// A member that the scan takes, and where its bytes begin in its row's pages.
struct Wanted<'a> {
    row: &'a Row,
    member: TakenMember<'a>,
    start: usize,
}

impl<State, Fold: FnMut(&mut State, Piece<'_>) -> Result<()>> StackScan<'_, State, Fold> {
    pub fn run(&mut self, reads: &Reads) -> Result<()> {
        let mut rows = self.snapshot.rows(reads).map_err(|error| reads.locate(error))?;
        // The coarsest come first, since they say most about the whole.
        let step = |row: &Row| row.place().tier.map_or(0, |tier| tier.step());
        rows.sort_by_key(|row| (-row.generation, -step(row), row.bucket, row.owner_id, row.id));
        let mut rows = rows.into_iter().peekable();
        let mut named: Option<(Generation, Dictionary)> = None;
        while let Some(generation) = rows.peek().map(|row| row.generation) {
            let mut bytes = 0;
            let mut fits = |row: &Row| {
                let has_room = bytes < BATCH_BYTES;
                bytes += row.size as usize;
                has_room && row.generation == generation
            };
            let mut batch: Vec<Row> = std::iter::from_fn(|| rows.next_if(&mut fits)).collect();
            let mut missing: Vec<&mut Row> = batch.iter_mut().filter(|row| row.totals.is_empty()).collect();
            self.snapshot.load(&mut missing, reads.with_addresses).map_err(|error| reads.locate(error))?;
            named = named.filter(|(known, _)| known.0 == generation);
            self.add_batch(
                &batch,
                named.get_or_insert_with(|| (Generation(generation), Dictionary::default())),
            )?;
        }
        Ok(())
    }

    fn add_batch(&mut self, rows: &[Row], named: &mut (Generation, Dictionary)) -> Result<()> {
        let open = |row: &Row| row.open().map_err(|error| row.locate(error));
        let blocks: Vec<Block> = rows.iter().map(open).collect::<Result<_>>()?;
        let selector = self.folder.selector.clone();
        let (mut wanted, mut bytes) = (Vec::new(), 0);
        for (row, block) in rows.iter().zip(&blocks) {
            let mut end = 0;
            for member in block.members() {
                let member = member.map_err(|error| row.locate(error))?;
                let start = end;
                end += member.1.pages().end;
                let Some(member) = selector.take(row, member)? else { continue };
                if named.1.link_count() < member.index.link_count {
                    named.1 = self
                        .dictionary(named.0, member.index.link_count)
                        .map_err(|error| row.locate(error))?;
                }
                bytes += size_of::<Wanted<'_>>()
                    + self.first_reads(&member.index).map(|it| it.len()).sum::<usize>();
                wanted.push(Wanted { row, member, start });
                if bytes > BATCH_BYTES {
                    self.add_members(std::mem::take(&mut wanted), &named.1)?;
                    bytes = 0;
                }
            }
        }
        self.add_members(wanted, &named.1)
    }

    fn dictionary(&self, generation: Generation, link_count: u32) -> Result<Dictionary> {
        self.snapshot.wait(self.folder.selector.selected.dictionary(self.service, generation, link_count))
    }

    /// The parts of a member's bytes that the reader is sure to want.
    fn first_reads(&self, index: &Index) -> impl Iterator<Item = Range<usize>> + use<State, Fold> {
        let (figures, stacks) = match self.need {
            Need::Functions => (index.figures(), index.figures().is_empty().then(|| index.pages())),
            Need::Stacks(depth) => (0..0, Some(index.first_read(depth))),
            Need::Both(depth) => (index.figures(), Some(index.first_read(depth))),
        };
        let bounded = |range: Range<usize>| range.start..range.end.min(range.start + MOST_READ);
        stacks.into_iter().chain([figures]).filter(|range| !range.is_empty()).map(bounded)
    }

    fn add_members(&mut self, wanted: Vec<Wanted<'_>>, dictionary: &Dictionary) -> Result<()> {
        let reads_of = |it: &Wanted<'_>| -> Vec<Range<usize>> {
            let reads = self.first_reads(&it.member.index).filter(|_| it.row.pages.is_none());
            reads.map(|range| it.start + range.start..it.start + range.end).collect()
        };
        let reads: Vec<Vec<Range<usize>>> = wanted.iter().map(reads_of).collect();
        let all =
            wanted.iter().zip(&reads).flat_map(|(it, reads)| reads.iter().map(|read| (it.row, read.clone())));
        let mut parts = self.snapshot.parts(&Vec::from_iter(all))?.into_iter();
        for (Wanted { row, member, start }, reads) in wanted.into_iter().zip(reads) {
            self.snapshot.ensure_wanted()?;
            let source = MemberBytes {
                snapshot: self.snapshot,
                row,
                own: start..start + member.index.pages().end,
                at_hand: RefCell::new(reads.iter().map(|read| read.start).zip(parts.by_ref()).collect()),
                next_read: Cell::new(reads.first().map_or(0, Range::len).max(LEAST_READ)),
            };
            let stacks = StoredStacks::new(&member.index, &source, dictionary);
            self.folder.give(row, &member, stacks, Some(self.need)).map_err(|error| row.locate(error))?;
        }
        Ok(())
    }
}

struct MemberBytes<'a> {
    snapshot: &'a Snapshot,
    row: &'a Row,
    /// Within the row's pages, like the starts of what is at hand.
    own: Range<usize>,
    at_hand: RefCell<Vec<(usize, Vec<u8>)>>,
    next_read: Cell<usize>,
}

impl Source for MemberBytes<'_> {
    fn open(&self, part: Range<usize>) -> Result<Vec<u8>> {
        let part = self.own.start + part.start..self.own.start + part.end;
        let open_in = |start: usize, bytes: &[u8]| {
            Some(open(bytes.get(part.start.checked_sub(start)?..part.end - start)?))
        };
        let cut_off = || Err(StoreError::damaged("pages are cut off"));
        if let Some(pages) = &self.row.pages {
            return open_in(0, pages).unwrap_or_else(cut_off);
        }
        let mut at_hand = self.at_hand.borrow_mut();
        if let Some(content) = at_hand.iter().find_map(|(start, bytes)| open_in(*start, bytes)) {
            return content;
        }
        let length = self.next_read.replace((2 * self.next_read.get()).min(MOST_READ)).max(part.len());
        let bytes =
            self.snapshot.parts(&[(self.row, part.start..self.own.end.min(part.start + length))])?.concat();
        let content = open_in(part.start, &bytes).unwrap_or_else(cut_off);
        *at_hand = vec![(part.start, bytes)];
        content
    }
}
