//! Finds and discards damaged rows of `span_blocks`. No sum is made of them, so nothing else is affected.

use futures_util::TryStreamExt;
use sqlx::PgConnection;

use crate::clock::rfc3339;
use crate::store::codec::{Block, decode_span_ids};
use crate::store::{Result, ServiceId, column};

pub struct DamagedSpans {
    bucket: i64,
    id: i64,
    pub description: String,
}

pub async fn find_damaged_spans(
    connection: &mut PgConnection,
    service: ServiceId,
) -> Result<Vec<DamagedSpans>> {
    let mut rows = sqlx::query!(
        "SELECT bucket, span_block_id, ids, totals, stacks, pages FROM span_blocks WHERE service_id = $1",
        service.0,
    )
    .fetch(connection);
    let mut damaged = Vec::new();
    while let Some(row) = rows.try_next().await? {
        let block = decode_span_ids(&row.ids)
            .and_then(|_| Block::open(row.bucket, &row.totals, Some(&row.stacks), None));
        if let Err(error) = block.and_then(|block| block.whole_members(row.pages.as_deref())) {
            let description = format!("{}, in the spans at {}", error.into_damage()?, rfc3339(row.bucket));
            damaged.push(DamagedSpans { bucket: row.bucket, id: row.span_block_id, description });
        }
    }
    Ok(damaged)
}

pub async fn discard_spans(
    transaction: &mut PgConnection,
    service: ServiceId,
    rows: &[DamagedSpans],
) -> Result<()> {
    sqlx::query!(
        "DELETE FROM span_blocks WHERE service_id = $1 AND bucket = ANY($2) AND span_block_id = ANY($3)",
        service.0,
        &column(rows, |row| row.bucket),
        &column(rows, |row| row.id),
    )
    .execute(transaction)
    .await?;
    Ok(())
}
