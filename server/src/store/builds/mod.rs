//! The symbol store: the code, names, lines and sources of binaries, by build id.

mod audience;
mod expiry;
mod naming;
mod read;
mod running;
mod served;
mod write;

use flamekeep_profile::symbols::SymbolLevel;
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Result, Store, lock};
use crate::clock::DAY;
use crate::tokens::Services;
pub use audience::Audience;
pub use read::Runs;
pub use running::BuildIds;
pub use served::{Purpose, ServedBuild};
pub use write::{BuildHead, BuildWriter, OfferAnswer, SourceFile};

const MAX_NOTES: usize = 10_000;

/// One copy of a build: what has been uploaded of a binary for some services, or for all.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Build {
    pub build_id: String,
    /// The name under which it was uploaded.
    pub name: String,
    /// The services whose profiles it names and annotates; empty for all that run it.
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
    /// Of its rows. For the main copy, the build id.
    #[serde(skip)]
    key: String,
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
    /// A copy, whomever it serves, so this is not for readers. It counts as used.
    pub async fn stored_build(&self, key: &str) -> Result<Option<Build>> {
        let row = sqlx::query_as!(
            BuildRow,
            "SELECT build_id, copy_of, name, only_for, architecture, has_code, symbols, page_bytes, source_bytes, last_used,
                    revision, code_shift
             FROM builds WHERE build_id = $1 AND symbols > 0",
            key,
        );
        let copy = row.fetch_optional(&self.lookups).await?.map(Build::from);
        self.note_used(copy.as_slice());
        Ok(copy)
    }

    /// The copies that serve any of `among`, the most recently used first. They name no other service.
    pub async fn list_builds(&self, among: &Services, limit: usize) -> Result<Vec<Build>> {
        let names = among.to_list();
        let rows = sqlx::query_as!(
            BuildRow,
            "SELECT build_id, copy_of, name, only_for, architecture, has_code, symbols, page_bytes, source_bytes, last_used,
                    revision, code_shift
             FROM builds WHERE symbols > 0 AND (
                 $2::text[] IS NULL OR only_for && $2 AND (NOT is_implied OR only_for <@ $2) OR EXISTS (
                     SELECT FROM service_builds AS runs
                     WHERE runs.service = ANY($2) AND runs.build_id = coalesce(builds.copy_of, builds.build_id)
                       AND NOT runs.names_only AND (only_for = '{}' OR runs.service = ANY(only_for))))
             ORDER BY last_used DESC, revision DESC LIMIT $1",
            limit as i64,
            names.as_deref(),
        );
        let mut copies: Vec<Build> =
            rows.fetch_all(&self.queries).await?.into_iter().map(Build::from).collect();
        copies.iter_mut().for_each(|copy| copy.only_for.retain(|service| among.include(service)));
        Ok(copies)
    }

    /// Grows whenever a build gains symbols or services.
    pub async fn symbols_revision(&self) -> Result<i64> {
        let newest = sqlx::query_scalar!("SELECT max(revision) FROM builds WHERE symbols > 0");
        Ok(newest.fetch_one(&self.lookups).await?.unwrap_or(0))
    }

    /// The builds whose names queries have missed since the last call.
    pub fn take_lacking_builds(&self) -> Vec<String> {
        lock(&self.build_notes).lacking.drain().collect()
    }

    fn note_used(&self, copies: &[Build]) {
        let used = &mut lock(&self.build_notes).used;
        let stale = copies.iter().filter(|copy| copy.last_used < self.clock.now() - DAY);
        used.extend(stale.take(MAX_NOTES.saturating_sub(used.len())).map(|copy| copy.key.clone()));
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
    copy_of: Option<String>,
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
            build_id: row.copy_of.unwrap_or_else(|| row.build_id.clone()),
            key: row.build_id,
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
