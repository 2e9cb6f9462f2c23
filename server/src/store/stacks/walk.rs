//! Gives a member's stacks to a reader, and reads no more of them than that needs.

use std::ops::Range;

use flamekeep_profile::view::{FunctionSums, Stack, StackSink, WholeStack};
use flamekeep_profile::{Amount, Frame, FrameId, Rescale};

use super::figures::Figures;
use super::merge::SAMPLE_SHARE;
use super::packed::ListReader;
use super::page::PageReader;
use super::{Index, Source, call_path};
use crate::store::codec::Cursor;
use crate::store::{Dictionary, Result};

/// How much of the stacks a walk starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The outline, if there is one. Pages are read for the cut stacks that the reader refuses.
    Outline,
    /// The sample, if there is one.
    Sample,
    /// Every stack, with one frame for each function.
    Functions,
    /// Every stack, with its own frames.
    Lines,
}

impl Index {
    /// The bytes that a walk starts with.
    pub fn first_read(&self, depth: Depth) -> Range<usize> {
        match depth {
            Depth::Outline if !self.outline().is_empty() => self.outline(),
            Depth::Sample if !self.sample().is_empty() => self.sample(),
            _ => self.pages(),
        }
    }
}

/// Frame ids are those of `dictionary`.
#[derive(Clone, Copy)]
pub struct StoredStacks<'a> {
    index: &'a Index,
    source: &'a dyn Source,
    pub dictionary: &'a Dictionary,
    /// The stored weight, and what it is to count for.
    scale: Option<(u128, u128)>,
}

impl<'a> StoredStacks<'a> {
    pub fn new(index: &'a Index, source: &'a dyn Source, dictionary: &'a Dictionary) -> Self {
        Self { index, source, dictionary, scale: None }
    }

    pub fn scaled(self, from_weight: u128, to_weight: u128) -> Self {
        Self { scale: Some((from_weight, to_weight)).filter(|_| from_weight != to_weight), ..self }
    }

    /// The most that a light stack stands for in a walk of [`Depth::Sample`]; 0 if that gives every stack.
    pub fn sample_interval(&self, total_weight: u128) -> u128 {
        if self.index.sample().is_empty() { 0 } else { total_weight / SAMPLE_SHARE + 1 }
    }

    /// The exact ones, if they are stored.
    pub fn figures(&self) -> Result<Option<Figures>> {
        if self.index.figures().is_empty() {
            return Ok(None);
        }
        let mut figures = Figures::decode(&self.source.open(self.index.figures())?)?;
        if let Some((from, to)) = self.scale {
            for costs in [&mut figures.functions, &mut figures.modules] {
                let mut own = Rescale::new(from, to);
                for cost in costs {
                    cost.own.weight = own.scale(cost.own.weight);
                    cost.total.weight = Rescale::new(from, to).scale(cost.total.weight).max(cost.own.weight);
                }
            }
        }
        Ok(Some(figures))
    }

    /// The weight of the stacks whose leaf was stored with no name, and has one now.
    pub fn weight_named_late(&self) -> Result<u128> {
        if !self.dictionary.has_late_names() {
            return Ok(0);
        }
        let costs = match self.figures()? {
            Some(figures) => figures.functions,
            None => {
                let mut sums = FunctionSums::default();
                self.walk(Depth::Functions, &mut sums).map(|()| sums.take())?
            }
        };
        let late = costs.iter().filter(|cost| self.dictionary.is_named_late(cost.frame));
        Ok(late.map(|cost| cost.own).sum::<Amount>().weight)
    }

    pub fn walk(&self, depth: Depth, sink: &mut impl StackSink) -> Result<()> {
        let rescale = self.scale.map(|(from, to)| Rescale::new(from, to));
        let mut walk = Walk { dictionary: self.dictionary, frames: Vec::new(), rescale };
        let mut list = ListReader::new(self.index, self.source)?;
        let first = self.index.first_read(depth);
        if depth == Depth::Lines {
            return walk.give_lines(list, sink);
        }
        if first == self.index.pages() {
            while list.advance()? {
                walk.give(&list.page, list.page.shared, sink);
            }
            return Ok(());
        }
        let mut summary = PageReader::new(self.source.open(first)?)?;
        while summary.advance()? {
            if walk.give(&summary, summary.shared, sink) {
                continue;
            }
            let (mut is_inside, mut shared) = (list.seek(&summary.key)?, summary.key.len());
            while is_inside && list.page.key.starts_with(&summary.key) {
                walk.give(&list.page, shared, sink);
                is_inside = list.advance()?;
                shared = list.page.shared;
            }
        }
        Ok(())
    }
}

struct Walk<'a> {
    dictionary: &'a Dictionary,
    /// The functions of the last key as far as they were asked for, and where each ends in it.
    frames: Vec<(FrameId, u32)>,
    rescale: Option<Rescale>,
}

impl Walk<'_> {
    /// Says whether the sink took it.
    #[inline(always)]
    fn give(&mut self, entry: &PageReader, shared_bytes: usize, sink: &mut impl StackSink) -> bool {
        let (mut amount, mut before) = (entry.amount, None);
        if let Some(rescale) = &mut self.rescale {
            before = Some(rescale.clone());
            amount.weight = rescale.scale(amount.weight);
        }
        let is_taken = sink.add(&mut self.stack(entry, shared_bytes), amount);
        if !is_taken {
            self.rescale = before;
        }
        is_taken
    }

    #[inline(always)]
    fn stack<'b>(&'b mut self, entry: &'b PageReader, shared_bytes: usize) -> KeyStack<'b> {
        // Most ranks take one byte, so few frames are left to drop after the first step.
        self.frames.truncate(shared_bytes);
        while self.frames.pop_if(|(_, end)| *end as usize > shared_bytes).is_some() {}
        KeyStack { shared: self.frames.len(), dictionary: self.dictionary, frames: &mut self.frames, entry }
    }

    fn give_lines(mut self, mut list: ListReader<'_>, sink: &mut impl StackSink) -> Result<()> {
        let (mut frames, mut previous, dictionary) = (Vec::new(), Vec::new(), self.dictionary);
        while list.advance()? {
            let (key, mut amount) = (&list.page.key, list.page.amount);
            std::mem::swap(&mut frames, &mut previous);
            frames.clear();
            let mut numbers = Cursor(key.get(call_path(key).len() + 1..).unwrap_or_default());
            let mut functions = self.stack(&list.page, list.page.shared);
            while let Some(function) = functions.get(frames.len()) {
                frames.push(
                    dictionary.frame_of(function, if numbers.0.is_empty() { 0 } else { numbers.number()? }),
                );
            }
            if let Some(rescale) = &mut self.rescale {
                amount.weight = rescale.scale(amount.weight);
            }
            let shared = frames.iter().zip(&previous).take_while(|(one, other)| one == other).count();
            sink.add(&mut WholeStack { frames: &frames, shared, names: |id| dictionary.frame(id) }, amount);
        }
        Ok(())
    }
}

struct KeyStack<'a> {
    dictionary: &'a Dictionary,
    frames: &'a mut Vec<(FrameId, u32)>,
    shared: usize,
    entry: &'a PageReader,
}

impl Stack for KeyStack<'_> {
    fn shared(&self) -> usize {
        self.shared
    }

    #[inline(always)]
    fn get(&mut self, depth: usize) -> Option<FrameId> {
        while self.frames.len() <= depth {
            let (caller, start) = self.frames.last().copied().unwrap_or((Dictionary::ROOT, 0));
            let (symbol, end) = match *self.entry.key.get(start as usize)? {
                byte @ ..0x80 => (u32::from(byte), start + 1),
                _ => {
                    let mut rest = Cursor(&self.entry.key[start as usize..]);
                    (rest.wide().ok()? as u32, (self.entry.key.len() - rest.0.len()) as u32)
                }
            };
            // Ranks mean nothing under a function that is not known.
            let rank = symbol.checked_sub(1).filter(|_| caller != Dictionary::DAMAGED)?;
            self.frames.push((self.dictionary.callee(caller, rank), end));
        }
        Some(self.frames[depth].0)
    }

    fn frame(&self, id: FrameId) -> &Frame {
        self.dictionary.frame(id)
    }

    fn is_cut(&self) -> bool {
        self.entry.is_cut
    }
}
