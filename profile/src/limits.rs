/// What a reader refuses, so that no input takes memory or time out of proportion to its size.
#[derive(Clone, Debug)]
pub struct Limits {
    pub decompressed_bytes: usize,
    /// Frames in one stack.
    pub depth: usize,
    /// Bytes in one frame's name. Generic Rust and C++ names reach tens of kilobytes.
    pub name_bytes: usize,
    /// Call tree nodes in all the profiles of one input.
    pub nodes: usize,
    /// Profiles in one input: its types times its label sets.
    pub profiles: usize,
    /// Labels on one profile.
    pub labels: usize,
    /// Bytes in a service's name, a type's name, a label's name or a label's value.
    pub label_bytes: usize,
}

impl Limits {
    /// The defaults for inputs of another size.
    pub fn for_size(decompressed_bytes: usize) -> Self {
        let usual = Self::default();
        let nodes = usual.nodes as u128 * decompressed_bytes as u128 / usual.decompressed_bytes as u128;
        Self { decompressed_bytes, nodes: nodes as usize, ..usual }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            decompressed_bytes: 256 << 20,
            depth: 16_384,
            name_bytes: 256 << 10,
            nodes: 4_000_000,
            profiles: 20_000,
            labels: 64,
            label_bytes: 2048,
        }
    }
}
