use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;

use super::flags::retention;
use crate::store::Store;
use crate::symbols::{Debuginfod, SymbolLimits, Symbols};

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Symbols")]
pub struct SymbolFlags {
    /// Fetch missing binaries, debug files and sources from these debuginfod servers, which so learn their build ids.
    /// `DEBUGINFOD_URLS` is not read.
    #[arg(
        long,
        env = "FLAMEKEEP_DEBUGINFOD",
        hide_env_values = true,
        value_delimiter = ',',
        value_name = "URL,..."
    )]
    debuginfod: Vec<String>,
    /// The largest binary or debug file, decompressed.
    #[arg(long, env = "FLAMEKEEP_MAX_BINARY_SIZE", default_value = "512MiB", value_name = "SIZE")]
    max_binary_size: ByteSize,
    /// Memory for each of the two processes that read binaries.
    #[arg(long, env = "FLAMEKEEP_SYMBOL_MEMORY", default_value = "2GiB", value_name = "SIZE")]
    symbol_memory: ByteSize,
    /// How long to keep a build after its last use. It is stored in the database [at first: 400d]
    #[arg(long, env = "FLAMEKEEP_SYMBOL_RETENTION", value_parser = retention, value_name = "DURATION")]
    symbol_retention: Option<i64>,
    /// Past this, the least recently used builds are dropped. It is stored too [at first: 20GiB]
    #[arg(long, env = "FLAMEKEEP_SYMBOL_STORAGE", value_name = "SIZE")]
    symbol_storage: Option<ByteSize>,
}

impl SymbolFlags {
    pub async fn open(&self, store: &Store) -> Result<Symbols> {
        let debuginfod = Debuginfod::new(&self.debuginfod)?;
        let storage = self.symbol_storage.map(|size| size.0.try_into().unwrap_or(i64::MAX));
        if self.symbol_retention.or(storage).is_some() {
            store.set_symbol_retention(self.symbol_retention, storage).await?;
        }
        let limits = SymbolLimits { file_bytes: self.max_binary_size.0, memory_bytes: self.symbol_memory.0 };
        Ok(Symbols::new(store.clone(), limits, debuginfod))
    }
}
