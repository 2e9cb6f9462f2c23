//! The baseline: a row for each stack of each upload, and `GROUP BY`.
//!
//! Where there is a choice it has the advantage. It runs in this process, with no HTTP. It reads
//! uploads with the server's code, knows stacks by their hash, and writes batches with binary `COPY`.
//! Its flame graph ends at the sums by stack id, with no names looked up and no tree built.
//! It keeps no counters and no hot addresses.

use std::sync::Mutex;

use anyhow::Result;
use flamekeep_profile::upload::{SectionHead, StackLine, read_upload};
use flamekeep_profile::{Limits, formats};
use foldhash::HashMap;
use postgres::binary_copy::BinaryCopyInWriter;
use postgres::types::{ToSql, Type};
use postgres::{Client, Transaction};
use xxhash_rust::xxh3::xxh3_128;

use super::postgres::Postgres;
use super::{Named, Sink, Store};
use crate::process::own_cpu_seconds;
use crate::time::Span;

pub struct Baseline {
    pub postgres: Postgres,
    writer: Mutex<(Client, Dictionary)>,
}

/// Ids by the hash of the text.
#[derive(Default)]
struct Dictionary {
    frames: HashMap<u128, i32>,
    stacks: HashMap<u128, i32>,
    series: HashMap<u128, i32>,
}

/// The rows of one transaction, in the order of each table's columns.
#[derive(Default)]
struct Batch {
    frames: Vec<(i32, Vec<u8>)>,
    stacks: Vec<(i32, Vec<i32>)>,
    series: Vec<(i32, String, String)>,
    samples: Vec<(i64, i64, i32, i32, i32)>,
}

impl Baseline {
    pub fn create(beside: &Postgres) -> Result<Self> {
        let postgres = beside.create_database("baseline")?;
        postgres.connect()?.batch_execute(include_str!("baseline.sql"))?;
        postgres.checkpoint()?;
        Ok(Self { writer: Mutex::new((postgres.connect()?, Dictionary::default())), postgres })
    }
}

impl Named for Baseline {
    fn name(&self) -> &'static str {
        "Baseline"
    }
}

impl Sink for Baseline {
    fn connections(&self) -> usize {
        1
    }

    fn uploads_per_call(&self) -> usize {
        100
    }

    fn send(&self, bodies: &[Vec<u8>]) -> Result<()> {
        let (client, dictionary) = &mut *self.writer.lock().expect("no user of the connection panics");
        let (limits, mut batch) = (Limits::default(), Batch::default());
        for body in bodies {
            let text = formats::decompress(body, &limits)?;
            for section in read_upload(&text, &limits)?.sections {
                let (at, series) =
                    (section.head.window.start.seconds(), dictionary.series(&section.head, &mut batch));
                for line in section.lines {
                    let stack = dictionary.stack(line, &mut batch);
                    batch.samples.push((
                        at,
                        line.amount.weight.try_into()?,
                        line.amount.samples.try_into()?,
                        series,
                        stack,
                    ));
                }
            }
        }
        batch.write(client)
    }
}

impl Store for Baseline {
    fn settle(&self) -> Result<()> {
        self.postgres.checkpoint()
    }

    fn flame_graph(&self, service: &str, span: Span) -> Result<u128> {
        let (client, _) = &mut *self.writer.lock().expect("no user of the connection panics");
        let rows = client.query(
            "select stack, sum(weight)::bigint, sum(samples) from samples
             where series in (select id from series where service = $1) and at >= $2 and at < $3
             group by stack",
            &[&service, &span.from, &span.to],
        )?;
        Ok(rows.iter().map(|row| row.get::<_, i64>(1) as u128).sum())
    }

    fn cpu_seconds(&self) -> Result<f64> {
        Ok(own_cpu_seconds(std::process::id())? + self.postgres.cpu_seconds()?)
    }
}

impl Dictionary {
    fn series(&mut self, head: &SectionHead, batch: &mut Batch) -> i32 {
        let labels = format!("{:?}", head.labels);
        let key = format!("{} {labels}", head.service);
        intern(&mut self.series, key.as_bytes(), |id| batch.series.push((id, head.service.clone(), labels)))
    }

    fn stack(&mut self, line: StackLine, batch: &mut Batch) -> i32 {
        intern(&mut self.stacks, line.text, |id| {
            let frames = line.frames().map(|name| {
                intern(&mut self.frames, name, |frame| batch.frames.push((frame, name.to_vec())))
            });
            batch.stacks.push((id, frames.collect()));
        })
    }
}

fn intern(ids: &mut HashMap<u128, i32>, text: &[u8], when_new: impl FnOnce(i32)) -> i32 {
    let next = ids.len() as i32;
    *ids.entry(xxh3_128(text)).or_insert_with(|| {
        when_new(next);
        next
    })
}

impl Batch {
    fn write(&self, client: &mut Client) -> Result<()> {
        const INT4: Type = Type::INT4;
        let mut transaction = client.transaction()?;
        copy(&mut transaction, "frames", [INT4, Type::BYTEA], &self.frames, |(id, name)| [id, name])?;
        copy(&mut transaction, "stacks", [INT4, Type::INT4_ARRAY], &self.stacks, |(id, frames)| {
            [id, frames]
        })?;
        copy(
            &mut transaction,
            "series",
            [INT4, Type::TEXT, Type::TEXT],
            &self.series,
            |(id, service, labels)| [id, service, labels],
        )?;
        copy(
            &mut transaction,
            "samples",
            [Type::INT8, Type::INT8, INT4, INT4, INT4],
            &self.samples,
            |(at, weight, samples, series, stack)| [at, weight, samples, series, stack],
        )?;
        Ok(transaction.commit()?)
    }
}

fn copy<Row, const COLUMNS: usize>(
    transaction: &mut Transaction,
    table: &str,
    types: [Type; COLUMNS],
    rows: &[Row],
    values: fn(&Row) -> [&(dyn ToSql + Sync); COLUMNS],
) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut writer =
        BinaryCopyInWriter::new(transaction.copy_in(&format!("copy {table} from stdin binary"))?, &types);
    for row in rows {
        writer.write(&values(row))?;
    }
    writer.finish()?;
    Ok(())
}
