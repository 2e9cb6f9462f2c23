//! What a reader of a service gets of a build. Every name, instruction and line of source comes by way of this.

use flamekeep_profile::capture::captured_service;
use flamekeep_profile::symbols::SymbolLevel;

use super::{Build, BuildRow};
use crate::store::{Part, Result, Store};
use crate::tokens::Services;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Naming,
    Annotation,
}

/// The best of the copies of a build that serve a reader.
#[derive(Clone, Debug)]
pub struct ServedBuild {
    /// The main copy last: among equals, one that was uploaded for the service wins. Never empty.
    pub(super) copies: Vec<Build>,
}

impl ServedBuild {
    pub fn id(&self) -> &str {
        &self.copies[0].build_id
    }

    pub fn architecture(&self) -> &str {
        &self.copy_with(Part::Code).architecture
    }

    pub fn has_code(&self) -> bool {
        self.copy_with(Part::Code).has_code
    }

    pub fn symbols(&self) -> SymbolLevel {
        self.copy_with(Part::Functions).symbols
    }

    pub(super) fn copy_with(&self, part: Part) -> &Build {
        let best = self.copies.iter().map(|copy| copy.symbols).max();
        let has_part = |copy: &&Build| match part {
            Part::Code | Part::Links => copy.has_code,
            Part::Functions | Part::Lines => Some(copy.symbols) == best,
        };
        self.copies.iter().find(has_part).unwrap_or(&self.copies[0])
    }
}

impl Store {
    /// The same store, for a reader who reaches those services. One that has just been opened is for a reader
    /// who reaches none, and so gives out the least.
    pub fn for_reader(&self, reach: Services) -> Self {
        Self(self.0.clone(), reach)
    }

    pub fn reader(&self) -> &Services {
        &self.1
    }

    /// Those of `ids` that serve this reader of `service`, by ascending id. They count as used.
    ///
    /// Whoever uploads a service's profiles can put any build id in them, so an id alone earns nothing. The copy
    /// must have been uploaded for the service by name, or the reader must reach every service that it may be
    /// of, or the service must be known to run it.
    pub async fn builds_for(
        &self,
        service: &str,
        ids: &[&str],
        purpose: Purpose,
    ) -> Result<Vec<ServedBuild>> {
        let reach = self.reader().to_list();
        let rows = sqlx::query_as!(
            BuildRow,
            "SELECT build_id, copy_of, name, only_for, architecture, has_code, symbols, page_bytes, source_bytes, last_used,
                    revision, code_shift
             FROM builds
             WHERE (build_id = ANY($1) OR copy_of = ANY($1)) AND symbols > 0 AND (only_for = '{}' OR $2 = ANY(only_for))
               AND ($3::text[] IS NULL OR only_for <> '{}' AND (NOT is_implied OR only_for <@ $3) OR EXISTS (
                   SELECT FROM service_builds AS runs
                   WHERE runs.service = $2 AND runs.build_id IN (coalesce(builds.copy_of, builds.build_id), '*')
                     AND ($4 OR NOT runs.names_only)))",
            ids as &[&str],
            captured_service(service).unwrap_or(service),
            reach.as_deref(),
            purpose == Purpose::Naming,
        );
        let mut copies: Vec<Build> =
            rows.fetch_all(&self.lookups).await?.into_iter().map(Build::from).collect();
        // Not in SQL, where the order is that of the database's language. The main copy's key begins all others.
        copies.sort_unstable_by(|a, b| a.build_id.cmp(&b.build_id).then_with(|| b.key.cmp(&a.key)));
        self.note_used(&copies);
        let by_id = copies.chunk_by(|a, b| a.build_id == b.build_id);
        Ok(by_id.map(|copies| ServedBuild { copies: copies.to_vec() }).collect())
    }
}
