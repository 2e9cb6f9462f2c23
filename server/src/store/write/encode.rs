//! Turns a batch's profiles into rows of the inbox. It is all CPU work.

use std::collections::BTreeMap;

use flamekeep_profile::upload::{StackLine, decode_frame};
use flamekeep_profile::{Amount, Frame, ProfileType, Quality, Rescale};

use super::last_profiles::LastProfiles;
use super::registrar::Registrar;
use super::spans::SpanRow;
use super::{Entry, Line, Stacks, Written};
use crate::clock::{DAY, TimeRange, ceil_to, floor_to};
use crate::store::codec::{EncodedBlock, Member, SortedAddresses, pack_addresses};
use crate::store::dictionary::Interner;
use crate::store::stacks::PackedStacks;
use crate::store::{CohortId, FINEST_STEP, SeriesSet, Totals};

pub struct InboxRow {
    pub cohort: CohortId,
    pub bucket: i64,
    pub longest_window_seconds: i64,
    pub block: EncodedBlock,
}

pub struct Encoder<'a> {
    pub registrar: Registrar<'a>,
    interner: &'a mut Interner,
    last: &'a mut LastProfiles,
    members: BTreeMap<(CohortId, i64), Vec<Member>>,
    pub span_rows: Vec<SpanRow>,
}

impl<'a> Encoder<'a> {
    pub fn new(registrar: Registrar<'a>, interner: &'a mut Interner, last: &'a mut LastProfiles) -> Self {
        Self { registrar, interner, last, members: BTreeMap::new(), span_rows: Vec::new() }
    }

    /// A repeat is only described, so that it gets the reply that the first attempt got.
    pub fn add(&mut self, entries: &mut [Entry], is_repeat: bool) -> Written {
        let mut written = Written { is_repeat, ..Written::default() };
        for entry in entries {
            let total = match &entry.stacks {
                Stacks::Tree(tree) => tree.total(),
                Stacks::Lines { lines, .. } => lines.iter().map(|line| line.amount).sum(),
            };
            let profile_type = self.registrar.resolve_type(&entry.profile_type, &mut written.warnings);
            let estimate = (entry.estimates_cpu && total.weight > 0)
                .then_some(Amount { weight: entry.quality.charged_ns, ..total });
            written.samples += total.samples;
            written.profiles.push((profile_type.clone(), total));
            written.profiles.extend(estimate.map(|estimate| (ProfileType::cpu(), estimate)));
            let own_start = entry.window.start;
            let outcome = self.last.apply(entry, is_repeat);
            if outcome.from < own_start {
                written.earlier_starts.push((profile_type.clone(), outcome.from));
            }
            if is_repeat {
                continue;
            }
            if !outcome.is_new {
                written.warnings.push(format!(
                    "nothing was added to {}: it counts from the start of the process, and this file or a later \
                     one is stored already",
                    profile_type.name
                ));
                continue;
            }

            let stacks = self.pack(&entry.stacks, |amount| amount);
            let sampled = stacks.1.weight.saturating_sub(unattributed_weight(&entry.stacks));
            let charged_weight = if entry.quality.charged_ns > 0 { sampled } else { 0 };
            // Only the server knows these three.
            let quality = Quality { other_weight: 0, thinned_weight: 0, charged_weight, ..entry.quality };
            self.push(entry, &profile_type, quality, stacks, entry.addresses.sorted(), &mut written.warnings);
            if let Some(estimate) = estimate {
                let mut rescale = Rescale::new(total.weight, estimate.weight);
                let stacks = self.pack(&entry.stacks, |it| Amount { weight: rescale.scale(it.weight), ..it });
                let mut addresses = entry.addresses.sorted();
                let mut rescale = Rescale::new(total.weight, estimate.weight);
                (addresses.iter_mut().flat_map(|(_, entries)| entries))
                    .for_each(|(_, amount)| amount.weight = rescale.scale(amount.weight));
                let share = |weight| Rescale::new(total.weight, estimate.weight).scale(weight);
                let quality = Quality {
                    truncated_weight: share(quality.truncated_weight),
                    unnamed_weight: share(quality.unnamed_weight),
                    estimated_weight: estimate.weight,
                    charged_weight: estimate.weight,
                    ..quality
                };
                self.push(entry, &ProfileType::cpu(), quality, stacks, addresses, &mut written.warnings);
            }
        }
        written
    }

    pub fn take_rows(&mut self) -> Vec<InboxRow> {
        let row = |((cohort, bucket), members): (_, Vec<Member>)| InboxRow {
            cohort,
            bucket,
            longest_window_seconds: (members.iter().filter_map(|member| member.totals.seen))
                .fold(0, |longest, seen| longest.max(seen.seconds())),
            block: EncodedBlock::plain(bucket, &members),
        };
        std::mem::take(&mut self.members).into_iter().map(row).collect()
    }

    /// With the sum of what `map` makes of the amounts.
    fn pack(&mut self, stacks: &Stacks, mut map: impl FnMut(Amount) -> Amount) -> (PackedStacks, Amount) {
        let mut total = Amount::ZERO;
        let mut map = |amount| {
            let amount = map(amount);
            total += amount;
            amount
        };
        let packed = match stacks {
            Stacks::Tree(tree) => self.interner.pack_tree(tree, map),
            Stacks::Lines { text, lines } => {
                self.interner.pack_lines(lines.iter().map(|Line { span, amount }| StackLine {
                    text: &text[span.clone()],
                    amount: map(*amount),
                }))
            }
        };
        (packed, total)
    }

    fn push(
        &mut self,
        entry: &Entry,
        profile_type: &ProfileType,
        quality: Quality,
        (stacks, amount): (PackedStacks, Amount),
        addresses: SortedAddresses<'_>,
        warnings: &mut Vec<String>,
    ) {
        let from = entry.window.start.seconds();
        let (cohort, series) =
            self.registrar.resolve(profile_type, &entry.labels, floor_to(from, DAY), warnings);
        let totals = Totals {
            amount,
            quality: Quality { profiles: 1, duration_ms: entry.window.duration_ms().into(), ..quality },
            // An estimate of CPU time carries them too. No answer adds two types, so they count once.
            counters: entry.counters.clone(),
            seen: Some(TimeRange { from, to: (ceil_to(entry.window.end.0, 1000) / 1000).max(from + 1) }),
            series: SeriesSet::of(series),
        };
        let place = (cohort, floor_to(from, FINEST_STEP));
        if let (Stacks::Tree(tree), [_, ..]) = (&entry.stacks, entry.spans.as_slice()) {
            self.span_rows.push(SpanRow::new(place, &totals, (tree, &entry.spans), self.interner));
        }
        let members = self.members.entry(place).or_default();
        members.push(Member { totals, stacks, addresses: pack_addresses(addresses) });
    }
}

fn unattributed_weight(stacks: &Stacks) -> u128 {
    let Stacks::Lines { text, lines } = stacks else { return 0 };
    let is_unattributed = |line: &&Line| {
        line.amount.samples == 0 && decode_frame(&text[line.span.clone()]) == Frame::unattributed()
    };
    lines.iter().filter(is_unattributed).map(|line| line.amount).sum::<Amount>().weight
}
