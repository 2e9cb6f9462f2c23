//! Tells which uploads may change a verdict at a time when nobody is looking for that.
//!
//! A deployment's steady growth is none of them: it is looked at on a schedule, and costs the writer nothing.

use std::collections::BTreeSet;

use flamekeep_profile::VERSION_LABEL;

use super::encode::InboxRow;
use super::registrar::Registrar;
use crate::clock::MINUTE;
use crate::store::catalog::Catalog;

/// A profile that ended longer ago is late, and a longer gap between two is a pause.
const USUAL_DELAY: i64 = 2 * MINUTE;

/// The types that have a new version, late data, or data after a pause. `last_bucket` is the service's before `rows`.
pub fn types_to_judge(
    registrar: &Registrar<'_>,
    catalog: &Catalog,
    rows: &[InboxRow],
    last_bucket: Option<i64>,
    now: i64,
) -> Vec<String> {
    let is_unexpected = |row: &&InboxRow| {
        let reach = row.longest_window_seconds + USUAL_DELAY;
        row.bucket + reach < now || last_bucket.is_some_and(|last| last + reach < row.bucket)
    };
    let unexpected =
        rows.iter().filter(is_unexpected).filter_map(|row| Some(&*catalog.cohorts.get(&row.cohort)?.cohort));
    let new = registrar
        .changed_cohorts()
        .filter(|&cohort| cohort.omits(VERSION_LABEL) || !catalog.cohort_ids.contains_key(cohort));
    let versioned = (unexpected.chain(new))
        .filter(|cohort| cohort.labels.contains_key(VERSION_LABEL) || cohort.omits(VERSION_LABEL));
    let types: BTreeSet<&String> = versioned.map(|cohort| &cohort.profile_type.name).collect();
    types.into_iter().cloned().collect()
}
