use super::bytes::{Cursor, open, put_slice, seal, seal_plain};
use super::{PackedAddresses, PackedStacks, Totals};
use crate::store::Result;

/// The data of one series, or the sum over a cohort, in one bucket.
#[derive(Clone, Debug, Default)]
pub struct Member {
    pub totals: Totals,
    /// Made by [`pack`](super::pack).
    pub stacks: Vec<u8>,
    /// Made by [`pack_addresses`](super::pack_addresses).
    pub addresses: Vec<u8>,
}

/// The columns of a row of `inbox` or `blocks`: its members' totals, stacks and hot addresses.
#[derive(Debug)]
pub struct EncodedBlock {
    pub totals: Vec<u8>,
    pub stacks: Vec<u8>,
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
        let (mut totals, mut stacks) = (Vec::new(), Vec::new());
        for member in members {
            member.totals.encode(bucket, &mut totals);
            put_slice(&mut stacks, &member.stacks);
        }
        let addresses = members.iter().any(|member| !member.addresses.is_empty()).then(|| {
            let mut addresses = Vec::new();
            members.iter().for_each(|member| put_slice(&mut addresses, &member.addresses));
            seal(&addresses)
        });
        Self { totals: seal(&totals), stacks: seal(&stacks), addresses }
    }

    pub fn bytes(&self) -> usize {
        self.totals.len() + self.stacks.len() + self.addresses.as_ref().map_or(0, Vec::len)
    }
}

/// A row that has been checked and decompressed.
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
            stacks: stacks.map(open).transpose()?,
            addresses: addresses.map(open).transpose()?,
        })
    }

    /// How many nodes a dictionary must have to name all of its stacks.
    pub fn node_bound(&self) -> Result<u32> {
        let mut stacks = Cursor(self.stacks.as_deref().unwrap_or_default());
        let mut bound = 0;
        while !stacks.0.is_empty() {
            bound = bound.max(PackedStacks(stacks.slice()?).node_bound()?);
        }
        Ok(bound)
    }

    pub fn members(&self) -> impl Iterator<Item = Result<(Totals, PackedStacks<'_>, PackedAddresses<'_>)>> {
        let mut totals = Cursor(&self.totals);
        let mut stacks = self.stacks.as_deref().map(Cursor);
        let mut addresses = self.addresses.as_deref().map(Cursor);
        std::iter::from_fn(move || {
            (!totals.0.is_empty()).then(|| {
                let packed = stacks.as_mut().map(Cursor::slice).transpose()?.unwrap_or_default();
                let hot = addresses.as_mut().map(Cursor::slice).transpose()?.unwrap_or_default();
                Ok((Totals::decode(self.bucket, &mut totals)?, PackedStacks(packed), PackedAddresses(hot)))
            })
        })
    }
}
