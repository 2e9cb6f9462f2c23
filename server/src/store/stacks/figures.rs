//! Each function's and each module's self and total. They add up over blocks, so they stay exact where
//! stacks are thinned.
//!
//! Packed, they are two lists of varints. Each has its length and the period or 0, and then by ascending
//! frame: the step from the last frame, the self amount, and what the total has beyond that. An amount is
//! its samples, and its weight if there is no period. A last byte, 1, says that a stack mixes builds.

use flamekeep_profile::view::{FunctionCost, FunctionSums, Renamed, Stack, StackSink};
use flamekeep_profile::{Amount, FrameId};

use super::{Depth, PackedStacks, Source, StoredStacks};
use crate::store::codec::{Cursor, common_period, put};
use crate::store::{Dictionary, Result};

pub struct Figures {
    pub functions: Vec<FunctionCost>,
    /// Each goes by its first frame.
    pub modules: Vec<FunctionCost>,
    /// Whether a stack has addresses of two builds under one module's name, as in a process that has loaded two
    /// libraries with one file name.
    pub mixes_builds: bool,
}

impl PackedStacks {
    /// With the figures of its stacks, which must not have been thinned.
    pub fn counted(self, dictionary: &Dictionary) -> Result<Self> {
        let figures = StoredStacks::new(&self.index, &self, dictionary).walked_figures()?;
        Ok(self.with_figures(&figures.encode()))
    }
}

impl StoredStacks<'_> {
    /// Those of the stacks that are stored, which may have been thinned.
    pub fn walked_figures(&self) -> Result<Figures> {
        let (functions, modules, builds, mixes_builds) = Default::default();
        let has_builds = self.dictionary.build_ids().nth(1).is_some();
        let mut sums =
            Sums { dictionary: self.dictionary, functions, modules, has_builds, builds, mixes_builds };
        self.walk(Depth::Functions, &mut sums)?;
        Ok(Figures {
            functions: sums.functions.take(),
            modules: sums.modules.take(),
            mixes_builds: sums.mixes_builds,
        })
    }
}

struct Sums<'a> {
    dictionary: &'a Dictionary,
    functions: FunctionSums,
    modules: FunctionSums,
    /// Whether the dictionary has several.
    has_builds: bool,
    /// The first address of each module in the last stack: its depth, the module and the build.
    builds: Vec<(usize, FrameId, &'a str)>,
    mixes_builds: bool,
}

impl Sums<'_> {
    fn note_builds(&mut self, stack: &mut impl Stack) {
        self.builds.retain(|&(depth, ..)| depth < stack.shared());
        for depth in stack.shared().. {
            let Some(frame) = stack.get(depth) else { break };
            let Some(address) = self.dictionary.frame(frame).nameable_address() else { continue };
            let module = self.dictionary.module(frame);
            match self.builds.iter().find(|(_, known, _)| *known == module) {
                Some((.., build)) => self.mixes_builds |= **build != *address.build_id,
                None => self.builds.push((depth, module, &address.build_id)),
            }
        }
    }
}

impl StackSink for Sums<'_> {
    #[inline]
    fn add(&mut self, stack: &mut impl Stack, amount: Amount) -> bool {
        if self.has_builds {
            self.note_builds(stack);
        }
        self.functions.add(stack, amount)
            && Renamed(&mut self.modules, |frame| self.dictionary.module(frame)).add(stack, amount)
    }
}

impl Figures {
    pub(super) fn sum(parts: &[&PackedStacks]) -> Result<Self> {
        let (mut functions, mut modules, mut mixes_builds) =
            (FunctionSums::default(), FunctionSums::default(), false);
        for part in parts {
            let figures = Self::decode(&part.open(part.index.figures())?)?;
            figures.functions.into_iter().for_each(|cost| _ = functions.add_cost(cost));
            figures.modules.into_iter().for_each(|cost| _ = modules.add_cost(cost));
            mixes_builds |= figures.mixes_builds;
        }
        Ok(Self { functions: functions.take(), modules: modules.take(), mixes_builds })
    }

    pub(super) fn encode(self) -> Vec<u8> {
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
        out.extend(self.mixes_builds.then_some(1));
        out
    }

    pub(super) fn decode(content: &[u8]) -> Result<Self> {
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
        Ok(Self { functions: list()?, modules: list()?, mixes_builds: !cursor.0.is_empty() })
    }
}
