use std::hash::BuildHasher;
use std::sync::LazyLock;

use xxhash_rust::xxh3::{SecretInput, xxh3_128_with_secret_input};

/// Stands for the text of a stack or a frame. It is never stored, so each process keys it afresh,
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
}

impl std::hash::Hash for TextHash {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.0[0]) << 32 | u64::from(self.0[1]));
    }
}
