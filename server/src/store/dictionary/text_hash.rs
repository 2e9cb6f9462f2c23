use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use xxhash_rust::xxh3::{SecretInput, xxh3_128_with_secret_input};

/// Stands for the text of a frame. It is never stored, so each process keys it afresh,
/// and nobody can prepare a collision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextHash([u32; 4]);

impl TextHash {
    pub fn of(text: &[u8]) -> Self {
        static SECRET: LazyLock<SecretInput<[u8; 192]>> = LazyLock::new(|| {
            let random = std::hash::RandomState::new();
            SecretInput::new(std::array::from_fn(|index| random.hash_one(index) as u8))
        });
        let hash = xxh3_128_with_secret_input(text, &SECRET);
        Self(std::array::from_fn(|word| (hash >> (32 * word)) as u32))
    }

    /// Of the bytes that `value` would give a hasher.
    pub fn of_fields(value: &impl Hash, scratch: &mut Vec<u8>) -> Self {
        scratch.clear();
        value.hash(&mut Recorder(scratch));
        Self::of(scratch)
    }
}

struct Recorder<'a>(&'a mut Vec<u8>);

impl Hasher for Recorder<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        TextHash::of(self.0).0[0].into()
    }
}

impl Hash for TextHash {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.0[0]) << 32 | u64::from(self.0[1]));
    }
}
