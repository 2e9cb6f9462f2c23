//! Each function's and each module's self and total. They add up over blocks, so they stay exact where
//! stacks are thinned.
//!
//! Packed, they are two lists of varints. Each has its length and the period or 0, and then by ascending
//! frame: the step from the last frame, the self amount, and what the total has beyond that. An amount is
//! its samples, and its weight if there is no period. A module goes by its first frame.

use flamekeep_profile::view::{FunctionCost, FunctionSums, Renamed, Stack, StackSink};
use flamekeep_profile::{Amount, FrameId};

use super::{Depth, PackedStacks, Source, StoredStacks};
use crate::store::codec::{Cursor, common_period, put};
use crate::store::{Dictionary, Result};

pub(super) struct Figures {
    pub functions: Vec<FunctionCost>,
    pub modules: Vec<FunctionCost>,
}

impl PackedStacks {
    /// With the figures of its stacks, which must not have been thinned.
    pub fn counted(self, dictionary: &Dictionary) -> Result<Self> {
        let mut sums =
            Sums { dictionary, functions: FunctionSums::default(), modules: FunctionSums::default() };
        StoredStacks::new(&self.index, &self, dictionary).walk(Depth::Functions, &mut sums)?;
        let figures = Figures { functions: sums.functions.take(), modules: sums.modules.take() };
        Ok(self.with_figures(&figures.encode()))
    }
}

struct Sums<'a> {
    dictionary: &'a Dictionary,
    functions: FunctionSums,
    modules: FunctionSums,
}

impl StackSink for Sums<'_> {
    #[inline]
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        self.functions.add(stack, amount)
            && Renamed(&mut self.modules, |frame| self.dictionary.module(frame)).add(stack, amount)
    }
}

impl Figures {
    pub fn sum(parts: &[&PackedStacks]) -> Result<Self> {
        let (mut functions, mut modules) = (FunctionSums::default(), FunctionSums::default());
        for part in parts {
            let figures = Self::decode(&part.open(part.index.figures())?)?;
            figures.functions.into_iter().for_each(|cost| _ = functions.add_cost(cost));
            figures.modules.into_iter().for_each(|cost| _ = modules.add_cost(cost));
        }
        Ok(Self { functions: functions.take(), modules: modules.take() })
    }

    pub fn encode(self) -> Vec<u8> {
        let mut out = Vec::new();
        for mut costs in [self.functions, self.modules] {
            costs.sort_unstable_by_key(|cost| cost.frame);
            let period = common_period(costs.iter().flat_map(|cost| [cost.own, cost.total]));
            put(&mut out, costs.len() as u64);
            put(&mut out, period);
            let mut last = 0;
            for FunctionCost { frame, own, total } in costs {
                put(&mut out, frame.0 - std::mem::replace(&mut last, frame.0));
                for amount in [own, Amount::new(total.samples - own.samples, total.weight - own.weight)] {
                    put(&mut out, amount.samples);
                    if period == 0 {
                        put(&mut out, amount.weight);
                    }
                }
            }
        }
        out
    }

    pub fn decode(content: &[u8]) -> Result<Self> {
        let mut cursor = Cursor(content);
        let mut list = || -> Result<Vec<FunctionCost>> {
            let (count, period, mut frame) = (cursor.number::<usize>()?, cursor.wide()?, 0_u32);
            let amount = |cursor: &mut Cursor<'_>| -> Result<Amount> {
                let samples = cursor.wide()?;
                Ok(Amount::new(
                    samples,
                    if period == 0 { cursor.wide()? } else { samples.wrapping_mul(period) },
                ))
            };
            let mut costs = Vec::with_capacity(count.min(content.len()));
            for _ in 0..count {
                frame = frame.wrapping_add(cursor.number()?);
                let own = amount(&mut cursor)?;
                costs.push(FunctionCost { frame: FrameId(frame), own, total: own + amount(&mut cursor)? });
            }
            Ok(costs)
        };
        Ok(Self { functions: list()?, modules: list()? })
    }
}
