//! Cuts a recording that is too long for one request into uploads of whole profiles.

use super::{UploadError, read_upload};
use crate::Limits;

/// A part takes this fraction of each limit, which keeps its compressed body within the server's too.
const SHARE_OF_LIMITS: usize = 8;

/// The parts of `text`, or `None` if it is to be sent whole: it keeps to `limits`, or is one window of a
/// stream. All of it is checked first, so that a damaged recording stores nothing.
pub fn split_recording<'a>(
    text: &'a [u8],
    limits: &Limits,
) -> Result<Option<impl Iterator<Item = Vec<u8>> + use<'a>>, UploadError> {
    let upload = read_upload(text, &Limits { nodes: usize::MAX, profiles: usize::MAX, ..limits.clone() })?;
    let lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
    let fits = |bytes: usize, lines: usize, profiles: usize| {
        bytes <= limits.decompressed_bytes && lines <= limits.nodes && profiles <= limits.profiles
    };
    if upload.head.position.is_some() || fits(text.len(), lines(text), upload.sections.len()) {
        return Ok(None);
    }
    let starts: Vec<usize> = memchr::memmem::find_iter(text, b"\n# profile ").map(|at| at + 1).collect();
    let Some(&first) = starts.first() else { return Ok(None) };
    let last_line = memchr::memrchr(b'\n', text.trim_ascii_end()).map_or(0, |at| at + 1);

    let (mut cuts, mut part) = (vec![first], [0; 3]);
    for (&start, &end) in starts.iter().zip(starts[1..].iter().chain([&last_line])) {
        let profile = [end - start, lines(&text[start..end]), 1].map(|size| size * SHARE_OF_LIMITS);
        part = std::array::from_fn(|index| part[index] + profile[index]);
        if start > first && !fits(part[0], part[1], part[2]) {
            cuts.push(start);
            part = profile;
        }
    }
    cuts.push(last_line);
    let indices = 1..cuts.len();
    let part = move |index: usize| {
        [&text[..first], &text[cuts[index - 1]..cuts[index]], &text[last_line..]].concat()
    };
    Ok(Some(indices.map(part)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recording(head: &str, windows: u128) -> String {
        let window = |n| format!("# profile shop\n# type count faults\n# window {n} {n}\nmain 1 {n}\n");
        format!("# flamekeep 1\n{head}{}# end\n\n", (1..=windows).map(window).collect::<String>())
    }

    #[test]
    fn each_part_keeps_to_the_limits_and_no_profile_is_lost() {
        let usual = Limits::default();
        for limits in [
            Limits { profiles: 56, ..usual.clone() },
            Limits { profiles: 1, ..usual.clone() },
            Limits { nodes: 99, ..usual.clone() },
            Limits { decompressed_bytes: 3000, ..usual.clone() },
        ] {
            for text in [recording("", 100), recording("", 100).replace('\n', "\r\n")] {
                let mut weights = Vec::new();
                for part in split_recording(text.as_bytes(), &limits).unwrap().unwrap() {
                    assert!(part.len() <= limits.decompressed_bytes);
                    let sections = read_upload(&part, &limits).unwrap().sections;
                    weights.extend(sections.iter().map(|section| section.lines[0].amount.weight));
                }
                assert_eq!(weights, (1..=100).collect::<Vec<_>>(), "{limits:?}");
            }
        }
    }

    #[test]
    fn what_fits_or_is_of_a_stream_stays_whole_and_what_is_cut_off_is_refused() {
        let limits = Limits { profiles: 10, ..Limits::default() };
        let is_split = |text: &str| split_recording(text.as_bytes(), &limits).map(|parts| parts.is_some());
        assert_eq!(is_split(&recording("", 10)), Ok(false));
        assert_eq!(is_split(&recording("", 11)), Ok(true));
        assert_eq!(is_split(&recording("# stream 1f 7\n", 11)), Ok(false));
        assert!(is_split(&recording("", 11).replace("# end", "")).unwrap_err().cause.contains("cut off"));
    }
}
