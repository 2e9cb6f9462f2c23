//! Turns counts from the start of a process into those since the last scrape.

use std::hash::BuildHasher;
use std::time::Duration;

use flamekeep_profile::{Amount, CallTree, Counted, NodeId, Profile};
use foldhash::HashMap;
use foldhash::quality::FixedState;

/// What one answer had counted.
pub struct Counts {
    /// Since boot.
    pub read_at: Duration,
    /// Differs between most processes. `None` where the answer does not tell.
    process: Option<u64>,
    /// By ascending hash of the type, the labels and the stack. Every target has these in memory.
    weights: Box<[(u64, u64)]>,
}

impl Counts {
    /// Leaves in `profiles` only what they add to `last`, and says whether that is known. It is not after a
    /// restart, which shows as another process or as a count that has fallen.
    pub fn subtract(last: Option<&Self>, profiles: &mut [Profile], read_at: Duration) -> (Self, bool) {
        let process = profiles.iter().find_map(|profile| match profile.counted {
            Counted::SinceProcessStart { process, .. } => Some(process),
            _ => None,
        });
        let mut weights = Vec::new();
        let mut left: HashMap<u64, u64> = last.iter().flat_map(|last| &last.weights).copied().collect();
        for profile in profiles {
            let seed = FixedState::default().hash_one((&profile.profile_type, &profile.labels));
            for (node, hash, weight) in hashed_stacks(&profile.stacks, seed) {
                weights.push((hash, weight));
                let Some(left) = left.get_mut(&hash) else { continue };
                let known = weight.min(*left);
                *left -= known;
                profile.stacks.clear_amount(node);
                profile.stacks.add(node, Amount::new(0, (weight - known).into()));
            }
        }
        weights.sort_unstable();
        weights.dedup_by(|next, kept| {
            kept.1 = kept.1.saturating_add(if next.0 == kept.0 { next.1 } else { 0 });
            next.0 == kept.0
        });
        let is_same_process = |last: &Self| last.process.zip(process).is_none_or(|(one, other)| one == other);
        let is_known = last.is_some_and(is_same_process) && left.values().all(|&left| left == 0);
        (Self { read_at, process, weights: weights.into() }, is_known)
    }
}

/// A frame's module is left out, since Go reads that anew each time, from a binary that may have been moved.
fn hashed_stacks(tree: &CallTree, seed: u64) -> Vec<(NodeId, u64, u64)> {
    let hasher = FixedState::default();
    let frames: Vec<u64> =
        tree.frames().map(|it| hasher.hash_one((&it.name, it.source.as_ref().map(|at| at.line)))).collect();
    let mut hashes = vec![seed; tree.node_count()];
    for node in tree.nodes() {
        let link = (hashes[tree.parent(node).index()], frames[tree.frame_id(node).index()]);
        hashes[node.index()] = hasher.hash_one(link);
    }
    let weight = |amount: Amount| u64::try_from(amount.weight).unwrap_or(u64::MAX);
    tree.stacks().map(|(node, amount)| (node, hashes[node.index()], weight(amount))).collect()
}

#[cfg(test)]
mod tests {
    use flamekeep_profile::{Frame, ProfileType, Unit};

    use super::*;

    /// What each answer adds, given as its process and the weights of two functions.
    fn added(answers: &[(u64, [u128; 2])]) -> Vec<Option<u128>> {
        let mut last = None;
        let add = |&(process, weights): &(u64, [u128; 2])| {
            let mut profile = Profile::new(ProfileType::new("alloc_space", Unit::Bytes), CallTree::default());
            profile.counted = Counted::SinceProcessStart { process, read_at_ns: 0 };
            for (name, weight) in ["start", "serve"].into_iter().zip(weights) {
                profile.stacks.add_frames([Frame::named("main"), Frame::named(name)], Amount::new(0, weight));
            }
            let mut profiles = [profile];
            let (counts, is_known) = Counts::subtract(last.as_ref(), &mut profiles, Duration::ZERO);
            last = Some(counts);
            is_known.then(|| profiles[0].stacks.total().weight)
        };
        answers.iter().map(add).collect()
    }

    #[test]
    fn the_first_answer_of_a_process_is_only_what_later_ones_are_counted_from() {
        let steady = [(1, [900, 0]), (1, [900, 5]), (1, [900, 5]), (1, [901, 7])];
        assert_eq!(added(&steady), [None, Some(5), Some(0), Some(3)]);
        let another_process_with_more = [(1, [900, 5]), (2, [2000, 6]), (2, [2000, 8])];
        assert_eq!(added(&another_process_with_more), [None, None, Some(2)]);
        let known_only_by_a_fall = [(0, [900, 5]), (0, [2000, 4]), (0, [2000, 0]), (0, [2000, 1])];
        assert_eq!(added(&known_only_by_a_fall), [None, None, None, Some(1)]);
    }
}
