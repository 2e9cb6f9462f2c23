//! Stores the samples that carry a span or trace id, as a block with a member for each span.

use flamekeep_profile::{Amount, CallTree, Quality, SpanSample};
use sqlx::PgConnection;

use crate::store::codec::{EncodedBlock, Member, encode_span_ids};
use crate::store::dictionary::Interner;
use crate::store::{CohortId, Generation, Result, ServiceId, Totals, column};

pub struct SpanRow {
    cohort: CohortId,
    bucket: i64,
    link_count: u32,
    ids: Vec<u8>,
    block: EncodedBlock,
}

impl SpanRow {
    /// `whole` is of the profile that has `tree`. Its spans share its series and its window.
    pub fn new(
        (cohort, bucket): (CohortId, i64),
        whole: &Totals,
        (tree, samples): (&CallTree, &[SpanSample]),
        interner: &mut Interner,
    ) -> Self {
        let mut samples = samples.to_vec();
        samples.sort_unstable_by_key(|sample| sample.context);
        let spans = samples.chunk_by(|one, other| one.context == other.context);
        let keys = interner.keys_of(tree);
        let member = |samples: &[SpanSample]| {
            let mut quality =
                Quality { profiles: 1, duration_ms: whole.quality.duration_ms, ..Quality::default() };
            samples.iter().for_each(|sample| quality.add_stack(tree, sample.stack, sample.amount.weight));
            let amount: Amount = samples.iter().map(|sample| sample.amount).sum();
            Member {
                totals: Totals {
                    amount,
                    quality,
                    seen: whole.seen,
                    series: whole.series.clone(),
                    ..Totals::default()
                },
                stacks: keys.pack(samples.iter().map(|sample| (sample.stack, sample.amount))),
                addresses: Vec::new(),
            }
        };
        let block = EncodedBlock::compressed(bucket, &Vec::from_iter(spans.clone().map(member)));
        let ids = encode_span_ids(spans.map(|samples| samples[0].context));
        Self { cohort, bucket, link_count: interner.link_count(), ids, block }
    }
}

pub async fn insert_spans(
    transaction: &mut PgConnection,
    service: ServiceId,
    generation: Generation,
    rows: &[SpanRow],
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO span_blocks (service_id, generation, cohort_id, bucket, link_count, ids, totals, stacks, pages)
         SELECT $1, $2, * FROM unnest($3::integer[], $4::bigint[], $5::integer[], $6::bytea[], $7::bytea[], $8::bytea[],
                                      $9::bytea[])",
        service.0,
        generation.0,
        &column(rows, |row| row.cohort.0),
        &column(rows, |row| row.bucket),
        &column(rows, |row| row.link_count as i32),
        &column(rows, |row| row.ids.as_slice()) as &[&[u8]],
        &column(rows, |row| row.block.totals.as_slice()) as &[&[u8]],
        &column(rows, |row| row.block.stacks.as_slice()) as &[&[u8]],
        &column(rows, |row| row.block.pages.as_deref()) as &[Option<&[u8]>],
    )
    .execute(transaction)
    .await?;
    Ok(())
}
