//! Reads the parts of a build that lie at some addresses.

use std::ops::Range;

use futures_util::TryStreamExt;

use super::{ServedBuild, SourceFile, path_hash};
use crate::budget::Reservation;
use crate::offload::offload;
use crate::store::codec::{Page, Part, Place, Run, open};
use crate::store::{Result, Store, StoreError, column};

/// Pages are decoded this many at a time, so memory follows what is asked for, not the binary.
const PAGES_AT_ONCE: usize = 32;

/// Runs by ascending address.
#[derive(Debug, Default)]
pub struct Runs(pub Vec<Run>);

type Decode<T> = fn(&Page, &[Range<u64>], &mut Vec<T>) -> Result<usize>;

impl Runs {
    pub fn at(&self, address: u64) -> Option<&Run> {
        let run = self.0.get(self.0.partition_point(|run| run.addresses.end <= address))?;
        run.addresses.contains(&address).then_some(run)
    }
}

impl Store {
    /// The functions or the lines that overlap any of `wanted`.
    pub async fn runs(
        &self,
        build: &ServedBuild,
        part: Part,
        wanted: impl IntoIterator<Item = Range<u64>>,
        memory: &mut Reservation,
    ) -> Result<Runs> {
        let decode = |page: &Page, wanted: &[Range<u64>], found: &mut Vec<Run>| {
            let before = found.len();
            found.extend(page.runs()?.into_iter().filter(|run| overlaps(wanted, &run.addresses)));
            let runs = &found[before..];
            let places = runs.iter().map(|run| size_of::<Run>() + run.places.len() * size_of::<Place>());
            // The names are shared, and are at most those of the page.
            let names = runs.iter().flat_map(|run| &run.places).map(|it| it.function.len() + it.file.len());
            Ok(places.sum::<usize>() + names.sum::<usize>().min(128 << 10))
        };
        let mut runs = self.read_pages(build, part, joined(wanted), memory, decode).await?;
        runs.sort_unstable_by_key(|run| run.addresses.start);
        Ok(Runs(runs))
    }

    /// Each of `wanted` that is stored, by ascending address, with those that touch joined.
    pub async fn code(
        &self,
        build: &ServedBuild,
        wanted: impl IntoIterator<Item = Range<u64>>,
        memory: &mut Reservation,
    ) -> Result<Vec<(u64, Vec<u8>)>> {
        let decode = |page: &Page, wanted: &[Range<u64>], found: &mut Vec<(u64, Vec<u8>)>| {
            let (code, Range { start, end }) = (page.code()?, page.addresses.clone());
            for range in wanted.iter().filter(|range| range.start < end && start < range.end) {
                let (from, to) = (range.start.max(start), range.end.min(end));
                let bytes = code.get((from - start) as usize..(to - start) as usize);
                found.push((from, bytes.ok_or(StoreError::damaged("a page of code is cut off"))?.to_vec()));
            }
            Ok(code.len())
        };
        let mut pieces = self.read_pages(build, Part::Code, joined(wanted), memory, decode).await?;
        pieces.sort_unstable_by_key(|&(start, _)| start);
        pieces.dedup_by(|(next, more), (start, bytes)| {
            let follows = *start + bytes.len() as u64 == *next;
            bytes.extend(more.iter().filter(|_| follows));
            follows
        });
        Ok(pieces)
    }

    /// From the first copy that has it.
    pub async fn source(&self, build: &ServedBuild, path: &str) -> Result<Option<SourceFile>> {
        for copy in &build.copies {
            let row = sqlx::query!(
                "SELECT data, is_newer FROM build_sources WHERE build_id = $1 AND path_hash = $2",
                copy.key,
                &path_hash(path),
            );
            if let Some(row) = row.fetch_optional(&self.lookups).await? {
                let file =
                    offload(move || open(&row.data).map(|text| SourceFile { text, is_newer: row.is_newer }))
                        .await;
                return file.map(Some).map_err(|error| self.in_build(error, build.id()));
            }
        }
        Ok(None)
    }

    fn in_build(&self, error: StoreError, id: &str) -> StoreError {
        self.count_damage(&error);
        error.at(|| format!("the build {id}"))
    }

    /// `decode` says how much memory it has added. One statement reads all, so a build that is being
    /// replaced is seen whole.
    async fn read_pages<T: Send + 'static>(
        &self,
        build: &ServedBuild,
        part: Part,
        mut wanted: Vec<Range<u64>>,
        memory: &mut Reservation,
        decode: Decode<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        if wanted.is_empty() {
            return Ok(found);
        }
        let starts = column(&wanted, |range| range.start as i64);
        let ends = column(&wanted, |range| range.end as i64);
        // `width_bucket` is a binary search: it counts the wanted ranges that start, or end, by then.
        let rows = sqlx::query!(
            "SELECT starts_at, ends_at, data FROM build_pages
             WHERE build_id = $1 AND part = $2
               AND width_bucket(ends_at - 1, $3::bigint[]) > width_bucket(starts_at, $4::bigint[])",
            build.copy_with(part).key,
            part as i16,
            &starts,
            &ends,
        );
        let mut batches = rows.fetch(&self.lookups).try_chunks(PAGES_AT_ONCE);
        while let Some(rows) = batches.try_next().await.map_err(|error| error.1)? {
            let bytes: Result<usize>;
            (found, wanted, bytes) = offload(move || {
                let pages = (rows.into_iter()).map(|row| Page {
                    part,
                    addresses: row.starts_at as u64..row.ends_at as u64,
                    data: row.data,
                });
                let bytes = pages.map(|page| decode(&page, &wanted, &mut found)).sum();
                (found, wanted, bytes)
            })
            .await;
            memory.grow(bytes.map_err(|error| self.in_build(error, build.id()))?)?;
        }
        Ok(found)
    }
}

/// In ascending order and apart. Nothing is stored in the upper half of the addresses, the kernel's.
fn joined(ranges: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let is_stored = |range: &Range<u64>| !range.is_empty() && i64::try_from(range.end).is_ok();
    let mut ranges: Vec<_> = ranges.into_iter().filter(is_stored).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    ranges
}

fn overlaps(sorted: &[Range<u64>], range: &Range<u64>) -> bool {
    sorted.get(sorted.partition_point(|it| it.end <= range.start)).is_some_and(|it| it.start < range.end)
}
