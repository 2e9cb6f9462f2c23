//! Typed ids. All but a service's are unique only within their service.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ServiceId(pub i32);

/// The series of one type that agree on all but their instance labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CohortId(pub i32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SeriesId(pub i32);

/// Names one of a service's dictionaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Generation(pub i32);

/// Series are numbered in runs of this many within a cohort. Such a group shares one row
/// every ten seconds, because a nearly idle series has less data than a row has overhead.
pub const SERIES_GROUP_SIZE: i32 = 32;

impl SeriesId {
    pub const fn group(self) -> i32 {
        self.0 / SERIES_GROUP_SIZE
    }
}
