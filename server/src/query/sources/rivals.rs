//! Which series may measure the same process as a series of a preferred source.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flamekeep_profile::INSTANCE_LABELS;
use hashbrown::HashMap;

use super::{preference, source_of};
use crate::store::{Cohort, HOST_LABELS, Selected, Series, SeriesId, SeriesSet};

/// For each series that has any, those of preferred sources that are not known to run elsewhere.
pub(super) type Rivals = HashMap<SeriesId, Arc<SeriesSet>>;

/// Where a series runs: its instance labels, under one name for each thing that they can name.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Place<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Place<'a> {
    fn of(cohort: &'a Cohort, series: &'a Series) -> Self {
        let shared = cohort.labels.iter().filter(|(name, _)| INSTANCE_LABELS.contains(&name.as_str()));
        let labels = shared.chain(cohort.instance_labels(series));
        Self(Vec::from_iter(labels.map(|(name, value)| match name.as_str() {
            name if HOST_LABELS.contains(&name) => ("host", value.as_str()),
            "k8s.pod.name" => ("pod", value.as_str()),
            name => (name, value.as_str()),
        })))
    }

    fn kinds(&self) -> BTreeSet<&'a str> {
        self.0.iter().map(|&(kind, _)| kind).collect()
    }

    /// A value matches under any label, since inside a container the host's name is that of the pod.
    fn shares_value(&self, kind: &str, other: &Self) -> bool {
        self.0.iter().any(|own| own.0 == kind && other.0.iter().any(|theirs| is_same(own.1, theirs.1)))
    }

    fn differs_from(&self, other: &Self) -> bool {
        let differs = |kind: &&str| !self.shares_value(kind, other) && !other.shares_value(kind, self);
        self.kinds().intersection(&other.kinds()).any(differs)
    }
}

/// One profiler may give a host's full name where another gives the short one.
fn is_same(one: &str, other: &str) -> bool {
    let pairs = [(one, other), (one, without_domain(other)), (without_domain(one), other)];
    pairs.iter().any(|(one, other)| one.eq_ignore_ascii_case(other))
}

fn without_domain(host: &str) -> &str {
    host.split('.').next().unwrap_or(host)
}

/// The series of one source that have the same kinds of labels.
#[derive(Default)]
struct Group<'a> {
    all: SeriesSet,
    places: HashMap<Place<'a>, SeriesSet>,
    /// By each of its values, in lower case and without a domain.
    by_value: HashMap<String, Vec<Place<'a>>>,
}

impl<'a> Group<'a> {
    fn add(&mut self, place: Place<'a>, series: SeriesId) {
        if !self.places.contains_key(&place) {
            place.0.iter().for_each(|&(_, value)| {
                self.by_value
                    .entry(without_domain(value).to_ascii_lowercase())
                    .or_default()
                    .push(place.clone())
            });
        }
        self.all.add(&SeriesSet::of(series));
        self.places.entry(place).or_default().add(&SeriesSet::of(series));
    }

    /// For a place that has some of the group's kinds of labels, and so must share a value.
    fn near(&self, place: &Place<'a>) -> impl Iterator<Item = &SeriesSet> {
        let candidates = place
            .0
            .iter()
            .filter_map(|(_, value)| self.by_value.get(&without_domain(value).to_ascii_lowercase()))
            .flatten();
        candidates.filter(|other| !place.differs_from(other)).map(|other| &self.places[other])
    }
}

pub(super) fn rivals(selected: &Selected) -> Rivals {
    let mut groups: BTreeMap<(&str, BTreeSet<&str>), Group<'_>> = BTreeMap::new();
    for (cohort, series) in selected.series() {
        let place = Place::of(cohort, series);
        groups.entry((source_of(cohort), place.kinds())).or_default().add(place, series.id);
    }
    let mut rivals = Rivals::new();
    for ((source, kinds), group) in &groups {
        let preferred = groups.iter().filter(|((other, _), _)| preference(other) < preference(source));
        let (anywhere, comparable): (Vec<_>, Vec<_>) =
            preferred.partition(|((_, other_kinds), _)| kinds.is_disjoint(other_kinds));
        let mut of_all = SeriesSet::default();
        anywhere.iter().for_each(|(_, other)| of_all.add(&other.all));
        let of_all = Arc::new(of_all);
        for (place, series) in &group.places {
            let mut of_place = of_all.clone();
            for near in comparable.iter().flat_map(|(_, other)| other.near(place)) {
                Arc::make_mut(&mut of_place).add(near);
            }
            if of_place.first().is_some() {
                rivals.extend(series.iter().map(|id| (id, of_place.clone())));
            }
        }
    }
    rivals
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differ(one: &[(&str, &str)], other: &[(&str, &str)]) -> bool {
        let series = Series { id: SeriesId(32), instance: Arc::default(), days: Default::default() };
        let [one, other] = [one, other].map(|labels| Cohort {
            profile_type: flamekeep_profile::ProfileType::cpu(),
            labels: labels.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect(),
            omitted: Vec::new(),
        });
        Place::of(&one, &series).differs_from(&Place::of(&other, &series))
    }

    #[test]
    fn places_differ_only_by_a_kind_of_label_that_both_have() {
        assert!(differ(&[("host", "a")], &[("hostname", "b")]));
        assert!(differ(&[("host", "a"), ("pod", "p")], &[("host", "a"), ("k8s.pod.name", "q")]));
        assert!(differ(&[("host", "10.0.0.1")], &[("host", "10.0.0.2")]));
        assert!(differ(&[("host", "a.eu.example.com")], &[("host", "a.us.example.com")]));
        assert!(!differ(&[("host", "a")], &[]));
        assert!(!differ(&[("host", "a")], &[("pod", "p")]));
        assert!(!differ(&[("host", "a")], &[("host.name", "A.example.com")]));
        assert!(!differ(&[("host", "node"), ("pod", "p")], &[("hostname", "p")]));
    }
}
