//! Looks one value up in a bbolt database that another process has open. Its owner holds the lock for
//! as long as it runs, so we read without one. A transaction writes new pages and leaves the old ones,
//! but those are reused later, so the caller has to check what it gets.

use std::fs::File;
use std::os::unix::fs::FileExt;

const MAGIC: usize = 0xed0c_daed;
const PAGE_HEADER: usize = 16;
const ELEMENT: usize = 16;
const BUCKET_HEADER: usize = 16;
const BRANCH_PAGE: usize = 1;
const LEAF_PAGE: usize = 2;
const MOST_LEVELS: usize = 16;
const LARGEST_PAGE: usize = 8 << 20;

/// `keys` are those of the nested buckets, and then the value's own.
pub(super) fn get(file: &File, keys: &[&str]) -> Option<Vec<u8>> {
    // A meta page has its magic at 16, the page size at 24, the root bucket at 32 and the transaction at 64.
    let meta = |offset| read(file, offset, 72).filter(|meta| number(meta, 16, 4) == Some(MAGIC));
    let first = meta(0)?;
    let database = Database { file, page_size: number(&first, 24, 4)? };
    let second = meta(database.page_size)?;
    let newest = std::cmp::max_by_key(first, second, |meta| number(meta, 64, 8));
    keys.iter().try_fold(newest[32..48].to_vec(), |bucket, key| database.find(&bucket, key.as_bytes()))
}

struct Database<'a> {
    file: &'a File,
    page_size: usize,
}

impl Database<'_> {
    fn find(&self, bucket: &[u8], wanted: &[u8]) -> Option<Vec<u8>> {
        let mut page = match number(bucket, 0, 8)? {
            // A small bucket holds its only page itself.
            0 => bucket.get(BUCKET_HEADER..)?.to_vec(),
            root => self.page(root)?,
        };
        for _ in 0..MOST_LEVELS {
            let starts = (0..number(&page, 10, 2)?).map(|index| PAGE_HEADER + index * ELEMENT);
            let elements = starts.map_while(|start| page.get(start..));
            match number(&page, 8, 2)? {
                // An element is its key's offset and length, and the page of the keys from there on.
                BRANCH_PAGE => {
                    let before = elements.take_while(|it| key(it, 0).is_some_and(|(key, _)| key <= wanted));
                    page = self.page(number(before.last()?, 8, 8)?)?;
                }
                // An element is flags, its key's offset and length, and the length of the value after the key.
                LEAF_PAGE => {
                    return { elements }.find_map(|element| {
                        let (_, rest) = key(element, 4).filter(|&(key, _)| key == wanted)?;
                        Some(rest.get(..number(element, 12, 4)?)?.to_vec())
                    });
                }
                _ => return None,
            }
        }
        None
    }

    fn page(&self, id: usize) -> Option<Vec<u8>> {
        let offset = id.checked_mul(self.page_size)?;
        let overflow = number(&read(self.file, offset, PAGE_HEADER)?, 12, 4)?;
        let length = self.page_size.checked_mul(1 + overflow).filter(|&length| length <= LARGEST_PAGE)?;
        read(self.file, offset, length)
    }
}

/// With what follows it.
fn key(element: &[u8], at: usize) -> Option<(&[u8], &[u8])> {
    element.get(number(element, at, 4)?..)?.split_at_checked(number(element, at + 4, 4)?)
}

fn read(file: &File, offset: usize, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, offset as u64).ok().map(|()| bytes)
}

fn number(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    Some(bytes.get(at..at + width)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}
