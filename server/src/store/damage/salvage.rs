//! Makes a whole dictionary of what is left of one, so that its blocks keep all of their weight.

use flamekeep_profile::upload::encode_frame;
use flamekeep_profile::{Frame, FrameId, NodeId};
use sqlx::PgConnection;

use crate::store::codec::Chunk;
use crate::store::dictionary::{insert_chunk, open_dictionary};
use crate::store::{Generation, Result, ServiceId};

pub struct Salvage {
    /// Every node has its old id. Lost nodes and frames are `[damaged]`, which is frame 0.
    whole: Chunk,
    /// `None` where nothing was lost.
    pub cause: Option<String>,
}

impl Salvage {
    /// `node_count` is what the dictionary's blocks need.
    pub async fn read(
        connection: &mut PgConnection,
        (service, generation): (ServiceId, Generation),
        node_count: u32,
    ) -> Result<Self> {
        let rows = sqlx::query!(
            "SELECT end_node, data FROM dictionary_chunks WHERE service_id = $1 AND generation = $2 ORDER BY end_node",
            service.0,
            generation.0,
        )
        .fetch_all(connection)
        .await?;
        let marker = encode_frame(&Frame::marker("[damaged]")).into_bytes();
        let whole = Chunk { first_node: 1, frames: vec![marker], may_repeat: true, ..Chunk::default() };
        let mut salvage = Self { whole, cause: None };
        for row in &rows {
            match Chunk::decode(&row.data) {
                Ok(chunk) => salvage.add(chunk),
                Err(error) => salvage.lose(&error.into_damage()?),
            }
        }
        salvage.fill_up_to(node_count.max(rows.last().map_or(0, |row| row.end_node as u32)));
        Ok(salvage)
    }

    fn add(&mut self, chunk: Chunk) {
        if chunk.first_node < self.whole.end_node() || chunk.first_frame + 1 < self.whole.end_frame() {
            return self.lose("two chunks overlap");
        }
        self.fill_up_to(chunk.first_node);
        let Chunk { frames, nodes, .. } = &mut self.whole;
        frames.resize(chunk.first_frame as usize + 1, frames[0].clone());
        frames.extend(chunk.frames);
        nodes.extend(chunk.nodes.into_iter().map(|(parent, frame)| (parent, FrameId(frame.0 + 1))));
    }

    fn fill_up_to(&mut self, end_node: u32) {
        if self.whole.end_node() < end_node {
            self.lose("a chunk is missing");
            self.whole.nodes.resize(end_node as usize - 1, (NodeId::ROOT, FrameId(0)));
        }
    }

    fn lose(&mut self, cause: &str) {
        self.cause.get_or_insert_with(|| cause.to_owned());
    }
}

/// Gives the blocks a dictionary of another generation, since servers may have cached parts of this one.
/// It is an archive, which lasts as long as any block does. The caller has closed this one, and holds the
/// service's rollup lock.
pub async fn replace_dictionary(
    transaction: &mut PgConnection,
    (service, old): (ServiceId, Generation),
    node_count: u32,
    now: i64,
) -> Result<()> {
    let written = sqlx::query_scalar!(
        "SELECT node_count FROM service_heads WHERE service_id = $1 AND generation = $2",
        service.0,
        old.0,
    );
    let written = written.fetch_optional(&mut *transaction).await?.unwrap_or(0) as u32;
    let salvage = Salvage::read(transaction, (service, old), node_count.max(written)).await?;
    let new = open_dictionary(transaction, service, true, now).await?;
    insert_chunk(transaction, service, new, salvage.whole.encode()).await?;
    let (service, old, new) = (service.0, old.0, new.0);
    for statement in [
        sqlx::query!(
            "UPDATE inbox SET generation = $3 WHERE service_id = $1 AND generation = $2",
            service,
            old,
            new
        ),
        sqlx::query!(
            "UPDATE blocks SET generation = $3 WHERE service_id = $1 AND generation = $2",
            service,
            old,
            new
        ),
        sqlx::query!("DELETE FROM dictionary_chunks WHERE service_id = $1 AND generation = $2", service, old),
        sqlx::query!("DELETE FROM dictionaries WHERE service_id = $1 AND generation = $2", service, old),
    ] {
        statement.execute(&mut *transaction).await?;
    }
    Ok(())
}
