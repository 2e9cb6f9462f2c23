//! The symbol store: the code, names, lines and sources of binaries, by build id.

mod expiry;
mod naming;
mod read;
mod write;

use flamekeep_profile::capture::captured_service;
use flamekeep_profile::symbols::SymbolLevel;
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Result, Store, lock};
use crate::clock::DAY;
pub use read::Runs;
pub use write::{BuildHead, BuildWriter, OfferAnswer};

const MAX_NOTES: usize = 10_000;

/// What the store has of one binary.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Build {
    pub build_id: String,
    /// The name under which it was uploaded.
    pub name: String,
    /// The services whose profiles it names and annotates; empty for all.
    pub only_for: Vec<String>,
    /// `x86_64`, `aarch64`, or `other`.
    pub architecture: String,
    /// Whether its instructions are there. A separate debug file has none.
    pub has_code: bool,
    pub symbols: SymbolLevel,
    /// In the database, sources included.
    pub bytes: i64,
    pub source_bytes: i64,
    /// When it was last uploaded, offered or queried, to the day. Retention counts from then.
    pub last_used: i64,
    #[serde(skip)]
    revision: i64,
    #[serde(skip)]
    code_shift: u64,
}

/// Build ids that queries have met. They are acted on later, so that a query writes nothing.
#[derive(Default)]
pub(super) struct Notes {
    used: HashSet<String>,
    lacking: HashSet<String>,
}

impl Store {
    /// Those of `ids` of which anything is stored, by ascending id. They count as used.
    pub async fn builds(&self, ids: &[&str]) -> Result<Vec<Build>> {
        let rows = sqlx::query_as!(
            BuildRow,
            "SELECT build_id, name, only_for, architecture, has_code, symbols, page_bytes, source_bytes, last_used, revision, code_shift
             FROM builds WHERE build_id = ANY($1) AND symbols > 0",
            ids as &[&str],
        );
        let mut builds: Vec<Build> =
            rows.fetch_all(&self.lookups).await?.into_iter().map(Build::from).collect();
        // Not in SQL, where the order is that of the database's language.
        builds.sort_unstable_by(|a, b| a.build_id.cmp(&b.build_id));
        let used = &mut lock(&self.build_notes).used;
        let stale = builds.iter().filter(|build| build.last_used < self.clock.now() - DAY);
        used.extend(stale.take(MAX_NOTES.saturating_sub(used.len())).map(|build| build.build_id.clone()));
        Ok(builds)
    }

    /// Whoever may upload a service's profiles can put any build id in them, so an id alone earns nothing.
    pub async fn builds_for(&self, service: &str, ids: &[&str]) -> Result<Vec<Build>> {
        let service = captured_service(service).unwrap_or(service);
        let mut builds = self.builds(ids).await?;
        builds.retain(|build| build.only_for.is_empty() || build.only_for.iter().any(|name| name == service));
        Ok(builds)
    }

    /// The most recently used first.
    pub async fn list_builds(&self, limit: usize) -> Result<Vec<Build>> {
        let rows = sqlx::query_as!(
            BuildRow,
            "SELECT build_id, name, only_for, architecture, has_code, symbols, page_bytes, source_bytes, last_used, revision, code_shift
             FROM builds WHERE symbols > 0 ORDER BY last_used DESC, revision DESC LIMIT $1",
            limit as i64,
        );
        Ok(rows.fetch_all(&self.queries).await?.into_iter().map(Build::from).collect())
    }

    /// Grows whenever a build gains symbols.
    pub async fn symbols_revision(&self) -> Result<i64> {
        let newest = sqlx::query_scalar!("SELECT max(revision) FROM builds WHERE symbols > 0");
        Ok(newest.fetch_one(&self.lookups).await?.unwrap_or(0))
    }

    /// The builds whose names queries have missed since the last call.
    pub fn take_lacking_builds(&self) -> Vec<String> {
        lock(&self.build_notes).lacking.drain().collect()
    }

    fn note_lacking<'a>(&self, ids: impl Iterator<Item = &'a str>) {
        let lacking = &mut lock(&self.build_notes).lacking;
        for id in ids.take(MAX_NOTES.saturating_sub(lacking.len())) {
            lacking.get_or_insert_with(id, str::to_owned);
        }
    }
}

struct BuildRow {
    build_id: String,
    name: String,
    only_for: Vec<String>,
    architecture: String,
    has_code: bool,
    symbols: i16,
    page_bytes: i64,
    source_bytes: i64,
    last_used: i64,
    revision: i64,
    code_shift: i64,
}

impl From<BuildRow> for Build {
    fn from(row: BuildRow) -> Self {
        Self {
            build_id: row.build_id,
            name: row.name,
            only_for: row.only_for,
            architecture: row.architecture,
            has_code: row.has_code,
            symbols: match row.symbols {
                ..=0 => SymbolLevel::None,
                1 => SymbolLevel::Stripped,
                2 => SymbolLevel::Names,
                3.. => SymbolLevel::Lines,
            },
            bytes: row.page_bytes + row.source_bytes,
            source_bytes: row.source_bytes,
            last_used: row.last_used,
            revision: row.revision,
            code_shift: row.code_shift as u64,
        }
    }
}

fn path_hash(path: &str) -> [u8; 16] {
    xxhash_rust::xxh3::xxh3_128(path.as_bytes()).to_le_bytes()
}
