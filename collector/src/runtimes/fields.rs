//! The fields of a structure that was copied from a process.

pub(super) trait Fields {
    fn array_at<const N: usize>(&self, offset: u64) -> Option<[u8; N]>;

    fn u16_at(&self, offset: u64) -> Option<u16> {
        self.array_at(offset).map(u16::from_ne_bytes)
    }

    fn u32_at(&self, offset: u64) -> Option<u32> {
        self.array_at(offset).map(u32::from_ne_bytes)
    }

    fn u64_at(&self, offset: u64) -> Option<u64> {
        self.array_at(offset).map(u64::from_ne_bytes)
    }
}

impl Fields for [u8] {
    fn array_at<const N: usize>(&self, offset: u64) -> Option<[u8; N]> {
        self.get(usize::try_from(offset).ok()?..)?.first_chunk().copied()
    }
}
