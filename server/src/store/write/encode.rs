//! Turns a batch's profiles into rows of the inbox. It is all CPU work.

use std::collections::BTreeMap;

use flamekeep_profile::upload::StackLine;
use flamekeep_profile::{Amount, NodeId, ProfileType, Quality, Rescale};

use super::last_profiles::LastProfiles;
use super::registrar::Registrar;
use super::{Entry, Line, Stacks, Written};
use crate::clock::{DAY, TimeRange, ceil_to, floor_to};
use crate::store::codec::{EncodedBlock, Member, SortedAddresses, pack, pack_addresses};
use crate::store::dictionary::{Interner, Placed};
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
}

impl<'a> Encoder<'a> {
    pub fn new(registrar: Registrar<'a>, interner: &'a mut Interner, last: &'a mut LastProfiles) -> Self {
        Self { registrar, interner, last, members: BTreeMap::new() }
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

            let (mut stacks, other_weight) = self.place(&entry.stacks);
            if other_weight > 0 {
                let flag = "--daily-dictionary-growth";
                written.warnings.push(format!(
                    "rare new stacks end in [other]: the service has used up {flag} for today"
                ));
            }
            let quality = Quality { other_weight, ..entry.quality };
            self.push(
                entry,
                &profile_type,
                quality,
                &stacks,
                entry.addresses.sorted(),
                &mut written.warnings,
            );
            if let Some(estimate) = estimate {
                let mut rescale = Rescale::new(total.weight, estimate.weight);
                stacks.iter_mut().for_each(|(_, amount)| amount.weight = rescale.scale(amount.weight));
                let mut addresses = entry.addresses.sorted();
                let mut rescale = Rescale::new(total.weight, estimate.weight);
                (addresses.iter_mut().flat_map(|(_, entries)| entries))
                    .for_each(|(_, amount)| amount.weight = rescale.scale(amount.weight));
                let share = |weight| Rescale::new(total.weight, estimate.weight).scale(weight);
                let quality = Quality {
                    truncated_weight: share(quality.truncated_weight),
                    unnamed_weight: share(quality.unnamed_weight),
                    other_weight: share(quality.other_weight),
                    estimated_weight: estimate.weight,
                    ..quality
                };
                self.push(entry, &ProfileType::cpu(), quality, &stacks, addresses, &mut written.warnings);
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

    /// The stacks by ascending node, and the weight of those that did not fit the dictionary.
    fn place(&mut self, stacks: &Stacks) -> (Vec<(NodeId, Amount)>, u128) {
        let placed: Vec<(Placed, Amount)> = match stacks {
            Stacks::Tree(tree) => {
                let places = self.interner.place_tree(tree);
                tree.stacks().map(|(node, amount)| (places[node.index()], amount)).collect()
            }
            Stacks::Lines { text, lines } => (lines.iter().filter(|line| !line.amount.is_zero()))
                .map(|&Line { hash, ref span, amount }| {
                    (self.interner.place_line(hash, StackLine { text: &text[span.clone()], amount }), amount)
                })
                .collect(),
        };
        let cut = placed.iter().filter(|(place, _)| matches!(place, Placed::Prefix(_)));
        let other_weight = cut.map(|(_, amount)| *amount).sum::<Amount>().weight;
        (self.interner.leaves(&placed), other_weight)
    }

    fn push(
        &mut self,
        entry: &Entry,
        profile_type: &ProfileType,
        quality: Quality,
        stacks: &[(NodeId, Amount)],
        addresses: SortedAddresses<'_>,
        warnings: &mut Vec<String>,
    ) {
        let from = entry.window.start.seconds();
        let (cohort, series) =
            self.registrar.resolve(profile_type, &entry.labels, floor_to(from, DAY), warnings);
        let amount: Amount = stacks.iter().map(|(_, amount)| *amount).sum();
        let totals = Totals {
            amount,
            quality: Quality {
                profiles: 1,
                duration_ms: entry.window.duration_ms().into(),
                charged_weight: if quality.charged_ns > 0 { amount.weight } else { 0 },
                ..quality
            },
            // An estimate of CPU time carries them too. No answer adds two types, so they count once.
            counters: entry.counters.clone(),
            seen: Some(TimeRange { from, to: (ceil_to(entry.window.end.0, 1000) / 1000).max(from + 1) }),
            series: SeriesSet::of(series),
        };
        let members = self.members.entry((cohort, floor_to(from, FINEST_STEP))).or_default();
        members.push(Member { totals, stacks: pack(stacks), addresses: pack_addresses(addresses) });
    }
}
