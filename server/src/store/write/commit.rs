//! One batch's transaction. Every statement in it reaches one service's rows.

use sqlx::{Connection, PgConnection};
use tokio::time::timeout;

use super::deployments::types_to_judge;
use super::encode::{Encoder, InboxRow};
use super::head::Head;
use super::registrar::Registrar;
use super::spans::insert_spans;
use super::{Job, Receipt, Written};
use crate::clock::{DAY, floor_to};
use crate::offload::offload;
use crate::store::catalog::SeriesRow;
use crate::store::dictionary::{Interner, insert_chunk, open_dictionary, read_chunks};
use crate::store::lease::Lease;
use crate::store::services::{create_service, find_service};
use crate::store::{Generation, Result, ServiceId, Store, StoreError, column, lock};

/// Frames that no longer run go with their dictionary, and a long query reads few dictionaries.
const DICTIONARY_LIFETIME: i64 = 90 * DAY;
const MAX_REMEMBERED_SERVICES: usize = 50_000;

impl Store {
    /// Leaves `jobs` as they are if it fails with [`StoreError::Locked`].
    pub(super) async fn commit(&self, name: &str, jobs: &mut Vec<Job>) -> Result<Vec<Written>> {
        let mut connection = Lease::from(&self.writes).await?;
        let _connected = self.writer.connected.clone();
        let outcome = timeout(self.options.write_timeout, self.commit_on(&mut connection, name, jobs)).await;
        connection.settle(outcome.map(|outcome| outcome.map_err(|error| self.query_error(error, name))))
    }

    async fn commit_on(
        &self,
        connection: &mut PgConnection,
        name: &str,
        jobs: &mut Vec<Job>,
    ) -> Result<Vec<Written>> {
        loop {
            let service = self.service_id(connection, name).await?;
            let mut transaction = connection.begin().await?;
            let head = Head::lock(&mut transaction, service).await.map_err(|error| as_locked(error, name));
            if let Some(head) = head? {
                let (written, generation, interner) =
                    self.write_batch(&mut transaction, service, head, std::mem::take(jobs)).await?;
                transaction.commit().await?;
                self.return_interner(service, generation, interner);
                return Ok(written);
            }
            // The service was deleted, and these uploads start a new one of its name.
            transaction.rollback().await?;
            lock(&self.writer.service_ids).remove(name);
        }
    }

    async fn service_id(&self, connection: &mut PgConnection, name: &str) -> Result<ServiceId> {
        if let Some(&service) = lock(&self.writer.service_ids).get(name) {
            return Ok(service);
        }
        let service = loop {
            if let Some(service) = find_service(connection, name).await? {
                break service;
            }
            let _creating = self.writer.creating.lock().await;
            let created = create_service(connection, name, self.options.max_services).await;
            created.map_err(|error| as_locked(error, name))?;
        };
        let mut known = lock(&self.writer.service_ids);
        if known.len() >= MAX_REMEMBERED_SERVICES {
            known.clear();
        }
        known.insert(name.to_owned(), service);
        Ok(service)
    }

    async fn write_batch(
        &self,
        transaction: &mut PgConnection,
        service: ServiceId,
        locked: Head,
        mut jobs: Vec<Job>,
    ) -> Result<(Vec<Written>, Generation, Interner)> {
        let mut head = locked;
        let receipts = jobs.iter().filter_map(|job| job.receipt).collect();
        let new_streams = self.record_receipts(transaction, service, receipts).await?;
        let mut last = self.last_profiles(transaction, service, &jobs).await?;
        let catalog = self.catalog(transaction, service, head.catalog_version()).await?;
        let mut interner = self.current_interner(transaction, service, &mut head).await?;
        let generation = Generation(head.generation);

        let store = self.clone();
        let (mut head, interner, chunk, written, rows, spans, series, last, to_judge) = offload(move || {
            let catalog = catalog.read();
            let mut encoder = Encoder::new(
                Registrar::new(&catalog, &store.options, head.next_series_group),
                &mut interner,
                &mut last,
            );
            let is_repeat = |receipt: Receipt| !new_streams.contains(&receipt.stream);
            let written: Vec<Written> = jobs
                .iter_mut()
                .map(|job| encoder.add(&mut job.entries, job.receipt.is_some_and(is_repeat)))
                .collect();
            let (rows, spans) = (encoder.take_rows(), encoder.span_rows);
            let to_judge =
                types_to_judge(&encoder.registrar, &catalog, &rows, head.last_bucket, store.clock.now());
            head.next_series_group = encoder.registrar.next_series_group;
            let series = encoder.registrar.into_rows();
            head.link_count = interner.link_count() as i32;
            let chunk = interner.take_additions();
            (head, interner, chunk, written, rows, spans, series, last, to_judge)
        })
        .await;

        self.save_last_profiles(transaction, service, last).await?;
        if let Some(chunk) = chunk {
            insert_chunk(transaction, service, generation, chunk).await?;
        }
        if !series.is_empty() {
            head.series_revision += 1;
            save_series(transaction, service, head.series_revision, &series).await?;
        }
        head.first_bucket = rows.iter().map(|row| row.bucket).chain(head.first_bucket).min();
        head.last_bucket = rows.iter().map(|row| row.bucket).chain(head.last_bucket).max();
        head.longest_window_seconds =
            rows.iter().map(|row| row.longest_window_seconds).fold(head.longest_window_seconds, i64::max);
        if !rows.is_empty() {
            insert_rows(transaction, service, generation, rows).await?;
        }
        if !spans.is_empty() {
            insert_spans(transaction, service, generation, &spans).await?;
        }
        if !to_judge.is_empty() {
            self.ask_for_verdicts(transaction, service, &to_judge).await?;
        }
        if head != locked {
            head.save(transaction, service).await?;
        }
        Ok((written, generation, interner))
    }

    /// The interner of the service's dictionary, or of a new one if that is too old, too large or damaged.
    async fn current_interner(
        &self,
        transaction: &mut PgConnection,
        service: ServiceId,
        head: &mut Head,
    ) -> Result<Interner> {
        let generation = Generation(head.generation);
        let interner = self.take_interner(service, generation);
        if self.clock.now() < head.generation_closes_at {
            let unknown = interner.link_count()..head.link_count as u32;
            let caught_up = if unknown.is_empty() {
                Ok(interner)
            } else {
                read_chunks(transaction, (service, generation), unknown, interner, Interner::catch_up).await
            };
            match caught_up {
                Ok(it) if it.dictionary_bytes() < self.options.dictionary_bytes => return Ok(it),
                Ok(_) => {}
                Err(error) => self.report_damage(transaction, service, &error.into_damage()?).await?,
            }
        }
        head.generation_closes_at = floor_to(self.clock.now(), DAY) + DICTIONARY_LIFETIME;
        head.generation = open_dictionary(transaction, service, head.generation_closes_at).await?.0;
        Ok(Default::default())
    }
}

/// Names the error of a wait for a lock that `lock_timeout` or `statement_timeout` has ended.
fn as_locked(error: StoreError, name: &str) -> StoreError {
    if error.has_code(&["55P03", "57014"]) { StoreError::Locked(name.to_owned()) } else { error }
}

async fn save_series(
    transaction: &mut PgConnection,
    service: ServiceId,
    revision: i64,
    rows: &[SeriesRow],
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO series (service_id, revision, series_id, cohort_id, type, unit, cohort_labels, instance_labels,
                             first_day, last_day)
         SELECT $1, $2, * FROM unnest($3::integer[], $4::integer[], $5::text[], $6::text[], $7::text[], $8::text[],
                                      $9::bigint[], $10::bigint[])
         ON CONFLICT (service_id, series_id) DO UPDATE
         SET revision = excluded.revision, first_day = excluded.first_day, last_day = excluded.last_day",
        service.0,
        revision,
        &column(rows, |row| row.series_id),
        &column(rows, |row| row.cohort_id),
        &column(rows, |row| row.type_name.as_str()) as &[&str],
        &column(rows, |row| row.unit.as_str()) as &[&str],
        &column(rows, |row| row.cohort_labels.as_str()) as &[&str],
        &column(rows, |row| row.instance_labels.as_str()) as &[&str],
        &column(rows, |row| row.first_day),
        &column(rows, |row| row.last_day),
    )
    .execute(transaction)
    .await?;
    Ok(())
}

async fn insert_rows(
    transaction: &mut PgConnection,
    service: ServiceId,
    generation: Generation,
    rows: Vec<InboxRow>,
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO inbox (service_id, generation, cohort_id, bucket, totals, stacks, addresses, pages)
         SELECT $1, $2, * FROM unnest($3::integer[], $4::bigint[], $5::bytea[], $6::bytea[], $7::bytea[], $8::bytea[])",
        service.0,
        generation.0,
        &column(&rows, |row| row.cohort.0),
        &column(&rows, |row| row.bucket),
        &column(&rows, |row| row.block.totals.as_slice()) as &[&[u8]],
        &column(&rows, |row| row.block.stacks.as_slice()) as &[&[u8]],
        &column(&rows, |row| row.block.addresses.as_deref()) as &[Option<&[u8]>],
        &column(&rows, |row| row.block.pages.as_deref()) as &[Option<&[u8]>],
    )
    .execute(transaction)
    .await?;
    Ok(())
}
