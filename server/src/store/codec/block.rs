//! A row of `inbox`, `blocks` or `span_blocks`.
//!
//! `totals` has each member's totals. `stacks` and `addresses` have a length and that many bytes for each member.
//! `pages` has the members' sealed parts one after another, so that a query can fetch a few of them. The last two
//! columns are null where no member has any.

use super::bytes::{Cursor, mark, open, put_slice, seal, seal_plain, unmark};
use super::{PackedAddresses, Totals};
use crate::store::Result;
use crate::store::stacks::{Index, PackedStacks};

/// The data of one series, or a sum over series, in one bucket.
#[derive(Clone, Debug, Default)]
pub struct Member {
    pub totals: Totals,
    pub stacks: PackedStacks,
    /// Made by [`pack_addresses`](super::pack_addresses).
    pub addresses: Vec<u8>,
}

/// The columns of a row of `inbox` or `blocks`. Each has a part for every member.
#[derive(Debug)]
pub struct EncodedBlock {
    pub totals: Vec<u8>,
    /// The indexes of the stacks, whose bytes are in `pages`.
    pub stacks: Vec<u8>,
    pub pages: Option<Vec<u8>>,
    pub addresses: Option<Vec<u8>>,
}

impl EncodedBlock {
    pub fn compressed(bucket: i64, members: &[Member]) -> Self {
        Self::new(bucket, members, seal)
    }

    /// For a row that lives for seconds.
    pub fn plain(bucket: i64, members: &[Member]) -> Self {
        Self::new(bucket, members, seal_plain)
    }

    fn new(bucket: i64, members: &[Member], seal: fn(&[u8]) -> Vec<u8>) -> Self {
        let (mut totals, mut stacks, mut pages) = (Vec::new(), Vec::new(), Vec::new());
        for member in members {
            member.totals.encode(bucket, &mut totals);
            put_slice(&mut stacks, &member.stacks.index.encode());
            pages.extend_from_slice(&member.stacks.bytes);
        }
        let addresses = members.iter().any(|member| !member.addresses.is_empty()).then(|| {
            let mut addresses = Vec::new();
            members.iter().for_each(|member| put_slice(&mut addresses, &member.addresses));
            seal(&addresses)
        });
        let pages = Some(pages).filter(|pages| !pages.is_empty());
        Self { totals: seal(&totals), stacks: mark(seal(&stacks)), pages, addresses }
    }

    pub fn bytes(&self) -> usize {
        let optional = self.pages.iter().chain(&self.addresses).map(Vec::len);
        self.totals.len() + self.stacks.len() + optional.sum::<usize>()
    }
}

/// A row that has been checked and decompressed, but for its pages.
pub struct Block {
    bucket: i64,
    totals: Vec<u8>,
    stacks: Option<Vec<u8>>,
    addresses: Option<Vec<u8>>,
}

impl Block {
    /// Without `stacks` or `addresses`, every member's are empty.
    pub fn open(bucket: i64, totals: &[u8], stacks: Option<&[u8]>, addresses: Option<&[u8]>) -> Result<Self> {
        Ok(Self {
            bucket,
            totals: open(totals)?,
            stacks: stacks.map(|stacks| open(unmark(stacks)?)).transpose()?,
            addresses: addresses.map(open).transpose()?,
        })
    }

    pub fn members(&self) -> impl Iterator<Item = Result<(Totals, Index, PackedAddresses<'_>)>> {
        let mut totals = Cursor(&self.totals);
        let mut stacks = self.stacks.as_deref().map(Cursor);
        let mut addresses = self.addresses.as_deref().map(Cursor);
        std::iter::from_fn(move || {
            (!totals.0.is_empty()).then(|| {
                let index =
                    Index::decode(stacks.as_mut().map(Cursor::slice).transpose()?.unwrap_or_default())?;
                let hot = addresses.as_mut().map(Cursor::slice).transpose()?.unwrap_or_default();
                Ok((Totals::decode(self.bucket, &mut totals)?, index, PackedAddresses(hot)))
            })
        })
    }

    /// Checks the row's `pages` too.
    pub fn whole_members(&self, pages: Option<&[u8]>) -> Result<Vec<Member>> {
        let mut pages = pages.unwrap_or_default();
        let whole = |member: Result<(Totals, Index, PackedAddresses<'_>)>| {
            let (totals, index, addresses) = member?;
            Ok(Member {
                totals,
                stacks: PackedStacks::split_off(index, &mut pages)?,
                addresses: addresses.0.to_vec(),
            })
        };
        self.members().map(whole).collect()
    }
}
