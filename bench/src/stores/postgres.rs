//! A connection to the server's private Postgres.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use postgres::{Client, Config, NoTls};

use crate::process::family_cpu_seconds;

#[derive(Clone)]
pub struct Postgres {
    pid: u32,
    config: Config,
}

impl Postgres {
    pub fn find(data_dir: &Path) -> Result<Self> {
        let first_line = |file: &str| -> Result<String> {
            let text =
                fs::read_to_string(data_dir.join(file)).with_context(|| format!("cannot read {file}"))?;
            Ok(text.lines().next().unwrap_or_default().to_owned())
        };
        Ok(Self {
            pid: first_line("postgres/postmaster.pid")?.parse()?,
            config: first_line("database-url")?.parse()?,
        })
    }

    pub fn connect(&self) -> Result<Client> {
        self.config.connect(NoTls).context("cannot connect to the server's Postgres")
    }

    pub fn create_database(&self, name: &str) -> Result<Self> {
        self.connect()?.batch_execute(&format!("create database {name}"))?;
        let mut other = self.clone();
        other.config.dbname(name);
        Ok(other)
    }

    /// Writes out what is only in the log so far, which is a cost of storing it.
    pub fn checkpoint(&self) -> Result<()> {
        Ok(self.connect()?.batch_execute("checkpoint")?)
    }

    /// Does now what autovacuum would do within minutes.
    pub fn vacuum(&self) -> Result<()> {
        Ok(self.connect()?.batch_execute("vacuum analyze")?)
    }

    /// Each table's bytes, with its partitions, indexes and TOAST data. The largest comes first.
    pub fn table_bytes(&self) -> Result<Vec<(String, i64)>> {
        let rows = self.connect()?.query(
            "select coalesce(pg_partition_root(relid), relid)::regclass::text,
                    sum(pg_total_relation_size(relid))::bigint
             from pg_stat_user_tables group by 1 order by 2 desc",
            &[],
        )?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    pub fn cpu_seconds(&self) -> Result<f64> {
        family_cpu_seconds(self.pid)
    }
}
