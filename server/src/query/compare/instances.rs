//! Reads a few of a side's instances, to learn how much they differ.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flamekeep_profile::compare::Replicate;
use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::replicates::{SideReader, counts_towards};
use super::survey::{INSTANCES_READ, Survey};
use crate::clock::floor_to;
use crate::query::Engine;
use crate::query::instances::{count_time_once, instance_key};
use crate::query::rate::Meter;
use crate::store::{Granularity, HOST_LABELS, Need, Piece, Result, Selected, SeriesId, SeriesSet};

/// For each series, the key by which its instance pairs up with one of the other side.
#[derive(Clone)]
pub(super) struct InstanceKeys(Arc<HashMap<SeriesId, u64>>);

impl InstanceKeys {
    /// A release gets new pods on the same hosts, so the host is the key where it has just one instance. With
    /// `by_host`, it is the key anyway.
    pub fn new(selected: &Selected, present: &SeriesSet, by_host: bool) -> Self {
        let series = || selected.series().filter(|(_, series)| present.contains(series.id));
        let instances = Self(Arc::new(series().map(|(_, it)| (it.id, instance_key(it))).collect()));
        let hosts = series().map(|(cohort, it)| {
            let host = HOST_LABELS.into_iter().find_map(|name| cohort.label(Some(it), name))?;
            Some((it.id, xxh3_64(host.as_bytes())))
        });
        let hosts = hosts.collect::<Option<HashMap<_, _>>>().map(|keys| Self(Arc::new(keys)));
        hosts.filter(|hosts| by_host || hosts.all().len() == instances.all().len()).unwrap_or(instances)
    }

    pub fn all(&self) -> BTreeSet<u64> {
        self.0.values().copied().collect()
    }

    /// For instances that are not read. They still tell whether both sides ran in the same place.
    pub fn unread(&self) -> Vec<Replicate> {
        self.all()
            .into_iter()
            .take(INSTANCES_READ)
            .map(|key| Replicate { key, ..Replicate::default() })
            .collect()
    }

    fn of(&self, piece: &Piece<'_>) -> Option<u64> {
        self.0.get(&piece.series?.id).copied()
    }
}

impl Engine {
    pub(super) async fn read_instances(
        &self,
        survey: &Survey,
        keys: &InstanceKeys,
        reader: SideReader,
        meter: &Meter,
    ) -> Result<SideReader> {
        let (selected, all) = (&survey.measured.selected, keys.all());
        let mut range = survey.instance_range(all.len());
        let present = self.totals(selected, range).await?.0.series;
        let mut wanted: BTreeSet<u64> = present.iter().filter_map(|id| keys.0.get(&id).copied()).collect();
        if 2 * wanted.len() <= all.len().min(INSTANCES_READ) {
            (range, wanted) = (survey.active(), all);
        }
        let wanted: BTreeSet<u64> = wanted.into_iter().take(INSTANCES_READ).collect();
        let chosen =
            selected.narrowed(|_, series| keys.0.get(&series.id).is_some_and(|it| wanted.contains(it)));
        // Series keep coarser buckets than cohorts do, and a bucket counts only if it starts in the range.
        range.from = floor_to(range.from, chosen.coverage(range, true).resolution_seconds);
        let granularity = Granularity { per_series: true, ..Granularity::of_cohorts(Need::Functions) };
        let (counts, fold_keys) = (counts_towards(meter), keys.clone());
        let fold = move |reader: &mut SideReader, piece: Piece<'_>| {
            fold_keys
                .of(&piece)
                .filter(|_| counts(&piece))
                .map_or(Ok(()), |key| reader.add_to_instance(key, &piece))
        };
        let (mut reader, _) = chosen.scan(range, granularity, reader, fold).await?;
        count_time_once(selected, reader.instances.values_mut().map(|group| &mut group.totals));

        if let Some(all_states) = &survey.all_states {
            let read: BTreeMap<u64, u64> =
                chosen.series().map(|(_, it)| (instance_key(it), keys.0[&it.id])).collect();
            let chosen = all_states.narrowed(|_, series| read.contains_key(&instance_key(series)));
            let granularity = Granularity { per_series: true, ..Granularity::TOTALS };
            let key = move |piece: &Piece<'_>| read.get(&instance_key(piece.series?)).copied();
            self.set_watched_time(&mut reader.instances, (&chosen, range), granularity, key).await?;
        }
        Ok(reader)
    }
}
