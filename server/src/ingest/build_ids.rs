//! Finds the builds that an upload's frames and hot addresses are in.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use flamekeep_profile::upload::decode_frame;
use flamekeep_profile::{Frame, is_build_id};
use regex::bytes::Regex;

use super::Prepared;
use crate::store::{BuildIds, Entry, Stacks};

/// Of one service in one upload. A process maps a few hundred binaries at most.
const MOST_BUILDS: usize = 10_000;

/// A frame's build id, or a name that looks like one. Decoding every frame would cost more than storing it.
static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)`b(?:[0-9a-f]{2})+\b").expect("the pattern is valid"));

impl Prepared {
    pub(super) fn build_ids(&self) -> BTreeMap<String, BuildIds> {
        let of_services = self.services.iter().map(|(name, service)| {
            let mut ids = BuildIds::new();
            service.entries.iter().for_each(|entry| add_entry(entry, &mut ids));
            (name.clone(), ids.into_iter().filter(|id| is_build_id(id)).take(MOST_BUILDS).collect())
        });
        of_services.collect()
    }
}

fn add_entry(entry: &Entry, ids: &mut BuildIds) {
    ids.extend(entry.addresses.0.keys().map(|code| code.build_id.clone()));
    match &entry.stacks {
        Stacks::Tree(tree) => tree.frames().for_each(|frame| add_frame(frame, ids)),
        Stacks::Lines { text, lines } => {
            // A collector sorts its lines, so most of a line's frames were in the one before.
            let mut last: &[u8] = &[];
            for line in lines.iter().map(|line| &text[line.span.clone()]) {
                let same =
                    line.chunks(64).zip(last.chunks(64)).take_while(|(one, other)| one == other).count();
                let known = line[..line.len().min(64 * same)].iter().rposition(|&byte| byte == b';');
                add_line(&line[known.unwrap_or(0)..], ids);
                last = line;
            }
        }
    }
}

fn add_frame(frame: &Frame, ids: &mut BuildIds) {
    ids.extend(frame.address.as_ref().map(|address| address.build_id.clone()));
}

fn add_line(line: &[u8], ids: &mut BuildIds) {
    let mut decoded_to = 0;
    for found in ATTRIBUTE.find_iter(line) {
        let is_known = str::from_utf8(&found.as_bytes()[2..]).is_ok_and(|id| ids.contains(id));
        if !is_known && found.start() >= decoded_to {
            let start = line[..found.start()].iter().rposition(|&byte| byte == b';').map_or(0, |at| at + 1);
            let frame = line[start..].split(|&byte| byte == b';').next().unwrap_or_default();
            add_frame(&decode_frame(frame), ids);
            decoded_to = start + frame.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_not_taken_for_a_build_id() {
        let mut ids = BuildIds::new();
        add_line(b"`bad`t;shop`b1234;shop`x`u`o10`babcd;shop`b5678`bef01`o20`u;libc`y`u`o1`b99", &mut ids);
        assert_eq!(Vec::from_iter(ids.iter().map(|id| &**id)), ["99", "abcd", "ef01"]);
    }
}
