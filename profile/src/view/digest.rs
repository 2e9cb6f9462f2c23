//! The short form of a deep path, which keeps a URL under the 8 kB that proxies take. The page writes it, in
//! `web/src/flame/path.ts`.

const PREFIX: &str = "digests:";
const DIGITS: u32 = 6;
const RADIX: u32 = 36;

/// A digest for each step, if `path` is in the short form.
pub fn path_digests(path: &str) -> Option<Vec<String>> {
    let digests = path.strip_prefix(PREFIX)?.as_bytes().chunks(DIGITS as usize);
    Some(digests.map(|digest| String::from_utf8_lossy(digest).into_owned()).collect())
}

/// The last digits of the FNV-1a hash of its UTF-16 code units. It need only tell a frame from its siblings.
pub(super) fn name_digest(name: &str) -> String {
    let step = |hash: u32, unit: u16| (hash ^ u32::from(unit)).wrapping_mul(0x0100_0193);
    let hash = name.encode_utf16().fold(0x811c_9dc5, step);
    (0..DIGITS).rev().filter_map(|place| char::from_digit(hash / RADIX.pow(place) % RADIX, RADIX)).collect()
}
