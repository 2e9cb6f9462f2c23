//! What must hold for any input, besides that nothing panics, hangs or exhausts memory.

use flamekeep_profile::export::{self, ExportInfo, SvgStyle};
use flamekeep_profile::formats::wire::Delivery;
use flamekeep_profile::formats::{self, Format, FormatError, ReadOptions};
use flamekeep_profile::{Limits, Profile};

/// Small, so that the fuzzer reaches them.
pub const LIMITS: Limits = Limits {
    decompressed_bytes: 1 << 18,
    depth: 128,
    name_bytes: 1024,
    nodes: 4000,
    profiles: 16,
    labels: 4,
    label_bytes: 64,
};

pub fn read(bytes: &[u8], format: Option<Format>) -> Vec<Profile> {
    let (profiles, messages) =
        match formats::read(bytes, &ReadOptions { format, ..Default::default() }, &LIMITS) {
            Ok(parsed) => (parsed.profiles, parsed.warnings),
            Err(error) => (Vec::new(), vec![error.to_string()]),
        };
    assert!(!messages.concat().contains(char::is_control), "a message can be printed");
    for Profile { stacks, labels, .. } in &profiles {
        assert!(stacks.node_count() <= LIMITS.nodes + 1 && labels.len() <= LIMITS.labels);
        assert!(stacks.stacks().all(|(leaf, _)| stacks.ancestry(leaf).count() <= LIMITS.depth));
    }
    profiles
}

/// The limits hold for a whole request. Returns its weight.
pub fn delivered(outcome: Result<Delivery, FormatError>) -> Option<u128> {
    let message = outcome.as_ref().map_or_else(FormatError::to_string, |delivery| delivery.warnings.concat());
    assert!(!message.contains(char::is_control), "a message can be printed");
    let trees: Vec<_> = outcome.ok()?.profiles.into_iter().map(|(_, profile)| profile.stacks).collect();
    assert!(trees.len() <= LIMITS.profiles);
    assert!(trees.iter().map(|tree| tree.node_count()).sum::<usize>() <= LIMITS.nodes);
    Some(trees.iter().map(|tree| tree.total().weight).sum())
}

pub fn export(Profile { profile_type, window, stacks, .. }: &Profile) {
    let info =
        ExportInfo { title: profile_type.name.clone(), profile_type: profile_type.clone(), window: *window };
    let total = stacks.total().weight;

    let mut folded = Vec::new();
    export::write_folded(stacks, Default::default(), &mut folded).unwrap();
    let folded = String::from_utf8(folded).unwrap();
    let weights = folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u128>().unwrap());
    assert_eq!(weights.sum::<u128>(), total);

    // Each of inferno's palettes for a language looks into the names in its own way.
    let palette =
        ["hot", "java", "js", "perl", "python", "rust", "wakeup"][(total % 7) as usize].parse().unwrap();
    let svg =
        String::from_utf8(export::styled_svg(stacks, &info, &SvgStyle { palette, ..Default::default() }))
            .unwrap();
    assert!(!svg.contains(|c: char| c.is_control() && !c.is_ascii_whitespace()));
    assert_eq!(svg.contains("<title>all ("), total > 0);

    export::speedscope(stacks, &info);
    let message = export::pprof_message(stacks, &info);
    if total <= i64::MAX as u128 {
        assert_eq!(
            message.sample.iter().map(|sample| *sample.value.last().unwrap() as u128).sum::<u128>(),
            total
        );
    }
}
