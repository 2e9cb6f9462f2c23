//! Takes binaries, debug files and sources into the symbol store. It knows neither SQL nor axum.

mod debuginfod;
mod index;
mod sandbox;

use std::time::Duration;

use bytesize::ByteSize;
use flamekeep_profile::symbols::SymbolLevel;
use futures_util::Stream;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::store::{Audience, Build, OfferAnswer, SourceFile, Store, StoreError};
use crate::tokens::Services;
pub use debuginfod::Debuginfod;
use sandbox::Indexer;
pub use sandbox::{IndexArgs, index_standard_input};

pub const MAX_SOURCE_BYTES: usize = 4 << 20;
const FILES_AT_ONCE: usize = 2;
const MAX_WAIT: Duration = Duration::from_secs(120);
const MAX_TIME: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub enum SymbolError {
    #[error("{0}")]
    Unreadable(String),
    #[error("a binary, and the sources of one, may each take {0} (--max-binary-size)")]
    TooLarge(ByteSize),
    #[error("a source file has at most {}", ByteSize(MAX_SOURCE_BYTES as u64))]
    SourceTooLarge,
    #[error("there is no build {0}: upload its binary or its debug file first, with the same `only_for`")]
    NoSuchBuild(String),
    #[error("the file did not arrive whole: {0}")]
    CutOff(String),
    #[error("other binaries are being read; try again shortly")]
    Busy,
    #[error("the process that reads binaries failed: {0}")]
    Process(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone, Copy, Debug)]
pub struct SymbolLimits {
    /// Of one file, decompressed.
    pub file_bytes: u64,
    /// For reading one.
    pub memory_bytes: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = AddedBuild)]
pub struct Added {
    /// All that the store now has in the copy that the file was added to.
    pub build: Build,
    /// Whether the file had anything that the store lacked.
    pub is_new: bool,
    /// The source files that the file's lines are in.
    pub files: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Builds {
    /// The most recently used first.
    pub builds: Vec<Build>,
}

pub struct Symbols {
    store: Store,
    pub limits: SymbolLimits,
    slots: Semaphore,
    debuginfod: Option<Debuginfod>,
}

impl Symbols {
    pub fn new(store: Store, limits: SymbolLimits, debuginfod: Option<Debuginfod>) -> Self {
        Self { store, limits, slots: Semaphore::new(FILES_AT_ONCE), debuginfod }
    }

    /// Those that a token for these services may see.
    pub async fn list(&self, among: &Services, limit: usize) -> Result<Builds, StoreError> {
        Ok(Builds { builds: self.store.list_builds(among, limit).await? })
    }

    /// Says whether there was a copy that a token for these services may delete.
    pub async fn delete(&self, id: &str, among: &Services) -> Result<bool, StoreError> {
        self.store.delete_build(id, among).await
    }

    /// Whether to send a file with these contents.
    pub async fn offer(
        &self,
        id: &str,
        audience: &Audience,
        has_code: bool,
        symbols: SymbolLevel,
        bytes: Option<u64>,
    ) -> Result<OfferAnswer, SymbolError> {
        if bytes.is_some_and(|bytes| bytes > self.limits.file_bytes) {
            return Err(SymbolError::TooLarge(ByteSize(self.limits.file_bytes)));
        }
        Ok(self.store.offer_build(id, audience, has_code, symbols).await?)
    }

    /// `body` is an ELF file, plain or compressed with zstd. It passes through without being held.
    pub async fn add<Piece: AsRef<[u8]>>(
        &self,
        name: &str,
        audience: &Audience,
        expected_id: Option<&str>,
        body: impl Stream<Item = Result<Piece, SymbolError>> + Unpin,
    ) -> Result<Added, SymbolError> {
        let _slot = timeout(MAX_WAIT, self.slots.acquire()).await.map_err(|_| SymbolError::Busy)?;
        let too_slow = |_| SymbolError::CutOff(format!("it took more than {} s", MAX_TIME.as_secs()));
        let (mut indexer, report) =
            timeout(MAX_TIME, Indexer::run(&self.limits, body)).await.map_err(too_slow)??;
        let id = &report.head.build_id;
        if let Some(expected) = expected_id.filter(|expected| expected != id) {
            return Err(SymbolError::Unreadable(format!("its build id is {id}, not {expected}")));
        }
        let mut writer = self.store.begin_build(name, audience, &report.head).await?;
        let is_new = writer.is_wanted();
        while is_new && let Some(pages) = Some(indexer.next_pages().await?).filter(|pages| !pages.is_empty())
        {
            writer.add(pages).await?;
        }
        let key = writer.key().to_owned();
        writer.commit().await?;
        let build =
            self.store.stored_build(&key).await?.ok_or_else(|| SymbolError::NoSuchBuild(id.clone()))?;
        let mut warnings = report.warnings;
        if key != *id && !audience.is_of_limited_token() {
            warnings.push(format!(
                "other services keep what was uploaded of this build for them; to take that from \
                 them, run `flamekeep symbols delete {id}` and upload it again"
            ));
        }
        Ok(Added { build, is_new, files: report.files, warnings })
    }

    /// `path` is as the build's lines have it. It is only ever a key.
    pub async fn add_source(
        &self,
        id: &str,
        audience: &Audience,
        path: &str,
        file: SourceFile,
    ) -> Result<(), SymbolError> {
        if file.text.len() > MAX_SOURCE_BYTES {
            return Err(SymbolError::SourceTooLarge);
        }
        match self.store.add_source(id, audience, path, file, self.limits.file_bytes).await? {
            Some(true) => Ok(()),
            Some(false) => Err(SymbolError::TooLarge(ByteSize(self.limits.file_bytes))),
            None => Err(SymbolError::NoSuchBuild(id.to_owned())),
        }
    }
}
