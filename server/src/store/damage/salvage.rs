//! Makes a whole dictionary of what is left of one, so that its blocks keep all of their weight.

use flamekeep_profile::upload::encode_frame;
use sqlx::PgConnection;

use crate::store::codec::{Chunk, Link};
use crate::store::dictionary::{insert_chunk, open_dictionary};
use crate::store::{Dictionary, Generation, Result, ServiceId};

pub struct Salvage {
    /// Every frame has its old id. One that is lost is `[damaged]`, and a stack ends there if a link is lost.
    whole: Chunk,
    /// `None` where nothing was lost.
    pub cause: Option<String>,
}

impl Salvage {
    /// `link_count` is what the dictionary's blocks need.
    pub async fn read(
        connection: &mut PgConnection,
        (service, generation): (ServiceId, Generation),
        link_count: u32,
    ) -> Result<Self> {
        let rows = sqlx::query!(
            "SELECT end_link, data FROM dictionary_chunks WHERE service_id = $1 AND generation = $2 ORDER BY end_link",
            service.0,
            generation.0,
        )
        .fetch_all(connection)
        .await?;
        let mut salvage =
            Self { whole: Chunk { first_frame: Dictionary::FIRST_FRAME, ..Chunk::default() }, cause: None };
        for row in &rows {
            match Chunk::decode(&row.data) {
                Ok(chunk) => salvage.add(chunk),
                Err(error) => salvage.lose(&error.into_damage()?),
            }
        }
        salvage.fill_up_to(link_count.max(rows.last().map_or(0, |row| row.end_link as u32)));
        Ok(salvage)
    }

    fn add(&mut self, chunk: Chunk) {
        if chunk.first_link < self.whole.end_link() || chunk.first_frame < self.whole.end_frame() {
            return self.lose("two chunks overlap");
        }
        self.fill_up_to(chunk.first_link);
        let marker = encode_frame(Dictionary::default().frame(Dictionary::DAMAGED)).into_bytes();
        self.whole.frames.resize((chunk.first_frame - Dictionary::FIRST_FRAME) as usize, marker);
        self.whole.append(chunk);
    }

    fn fill_up_to(&mut self, end_link: u32) {
        if self.whole.end_link() < end_link {
            self.lose("a chunk is missing");
            let unused =
                Link { list: Link::callees_of(Dictionary::DAMAGED), place: 0, frame: Dictionary::DAMAGED };
            self.whole.links.resize(end_link as usize, unused);
        }
    }

    fn lose(&mut self, cause: &str) {
        self.cause.get_or_insert_with(|| cause.to_owned());
    }
}

/// Gives the blocks a dictionary of another generation, since servers may have cached parts of this one.
/// The caller has closed this one, and holds the service's rollup lock.
pub async fn replace_dictionary(
    transaction: &mut PgConnection,
    (service, old): (ServiceId, Generation),
    link_count: u32,
    now: i64,
) -> Result<()> {
    let written = sqlx::query_scalar!(
        "SELECT link_count FROM service_heads WHERE service_id = $1 AND generation = $2",
        service.0,
        old.0,
    );
    let written = written.fetch_optional(&mut *transaction).await?.unwrap_or(0) as u32;
    let salvage = Salvage::read(transaction, (service, old), link_count.max(written)).await?;
    let new = open_dictionary(transaction, service, now).await?;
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
