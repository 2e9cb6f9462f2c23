//! Reads a target's answer into the profiles to upload. The server refuses a whole upload over one bad
//! profile, so nothing passes here that it would refuse.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use flamekeep_profile::formats::{self, ReadOptions};
use flamekeep_profile::upload::encode_frame;
use flamekeep_profile::{Amount, CallTree, Frame, Labels, Limits, Profile, ProfileType, Quality, Unit};
use foldhash::HashMap;

use super::counts::Counts;
use crate::discovery::ProfileKind;

const MOST_DECOMPRESSED_BYTES: usize = 64 << 20;
/// Past this many types times sets of sample labels, the reader drops the labels with the most values.
const MOST_PROFILES: usize = 200;
const MOST_SAMPLE_LABELS: usize = 16;
/// Of what one answer adds to an upload, by [`Scraped::bytes`].
const MOST_BYTES: usize = 48 << 20;
/// What a stack and a profile count for besides their text, so that a limit on bytes also bounds their number.
const STACK_BYTES: usize = 64;
const PROFILE_BYTES: usize = 8 << 10;
/// Text that occurs once may not compress, so it counts so many times.
const NEW_TEXT_FACTOR: usize = 4;

/// What one answer has to upload.
pub struct Scraped {
    /// When it was read, since boot.
    pub read_at: Duration,
    /// As an upload spells them.
    pub frames: Arc<[String]>,
    pub profiles: Vec<ScrapedProfile>,
    /// Its share of an upload.
    pub bytes: usize,
}

pub struct ScrapedProfile {
    pub profile_type: ProfileType,
    /// Those of its samples.
    pub labels: Labels,
    /// It ends at `read_at`. Zero for a snapshot.
    pub length: Duration,
    pub quality: Quality,
    /// Indices into `frames`, root first.
    pub stacks: Vec<(Box<[u32]>, Amount)>,
}

/// `counts` are those of the last answer, and become those of this one. `taken` is from the request to the
/// answer, since boot.
pub fn read(
    kind: ProfileKind,
    body: &[u8],
    taken: Range<Duration>,
    counts: &mut Option<Counts>,
) -> Result<Scraped> {
    let mut profiles = parse(kind, body)?;
    let mut length = taken.end - taken.start;
    if kind == ProfileKind::Cpu {
        // Writing the file takes a while, in which nothing is sampled.
        let stated =
            profiles.first().and_then(|it| it.window).map(|it| it.duration_ms()).filter(|&it| it > 0);
        length = stated.map_or(length, |stated| length.min(Duration::from_millis(stated)));
        profiles.extend(profiles.is_empty().then(|| Profile::new(ProfileType::cpu(), CallTree::default())));
    } else {
        let (mut counted, snapshots): (Vec<_>, Vec<_>) =
            profiles.into_iter().partition(|it| !it.profile_type.is_snapshot());
        let (now, is_known) = Counts::subtract(counts.as_ref(), &mut counted, taken.end);
        length = counts.replace(now).map_or(Duration::ZERO, |last| taken.end - last.read_at);
        profiles = snapshots;
        // One to which nothing was added stays, to show that the target was watched and idle.
        profiles.extend(counted.into_iter().filter(|_| is_known));
    }

    let mut frames = Frames::default();
    let mut scraped = Vec::new();
    for Profile { profile_type, labels, quality, stacks, .. } in &profiles {
        let mut quality = Quality { snapshots: quality.snapshots.min(1), ..Quality::default() };
        quality.measure(stacks);
        let label_bytes: usize = labels.iter().map(|(name, value)| name.len() + value.len()).sum();
        frames.bytes += PROFILE_BYTES + NEW_TEXT_FACTOR * label_bytes;
        scraped.push(ScrapedProfile {
            profile_type: profile_type.clone(),
            labels: labels.clone(),
            length: if profile_type.is_snapshot() { Duration::ZERO } else { length },
            quality,
            stacks: frames.stacks(stacks)?,
        });
    }
    Ok(Scraped { read_at: taken.end, frames: frames.texts.into(), profiles: scraped, bytes: frames.bytes })
}

fn parse(kind: ProfileKind, body: &[u8]) -> Result<Vec<Profile>> {
    ensure!(!body.is_empty(), "its answer is empty");
    let limits = Limits {
        profiles: MOST_PROFILES,
        labels: MOST_SAMPLE_LABELS,
        ..Limits::for_size(MOST_DECOMPRESSED_BYTES)
    };
    let mut profiles = match formats::read(body, &ReadOptions::default(), &limits) {
        Ok(parsed) => parsed.profiles,
        Err(error) if error.is_no_samples() => Vec::new(),
        Err(error) if error.is_too_large() => bail!("its answer is too large once it is decompressed"),
        Err(error) => bail!("its answer cannot be read: {error}"),
    };
    let first = profiles.first().map(|it| it.profile_type.name.clone());
    profiles.retain_mut(|profile| {
        profile.labels.retain(|name, _| !name.is_empty());
        stored_type(kind, &profile.profile_type).map(|stored| profile.profile_type = stored).is_some()
    });
    match first {
        Some(name) if profiles.is_empty() => {
            bail!("its answer holds {name:.60}, and is no {} profile", kind.name())
        }
        _ => Ok(profiles),
    }
}

/// The type that the Go SDK gives such values. The reader can only guess which of mutex and block a file is.
fn stored_type(kind: ProfileKind, read: &ProfileType) -> Option<ProfileType> {
    use ProfileKind::{Block, Cpu, Goroutine, Heap, Mutex};
    let name = match (kind, read.name.as_str(), read.unit) {
        (Heap, name @ ("alloc_space" | "inuse_space"), Unit::Bytes)
        | (Heap, name @ ("alloc_objects" | "inuse_objects"), Unit::Count)
        | (Cpu, name @ "cpu", Unit::Nanoseconds) => name.to_owned(),
        (Goroutine, "goroutine" | "goroutines", Unit::Count) => "goroutine".to_owned(),
        (Mutex | Block, "contentions" | "mutex_count" | "block_count", Unit::Count) => {
            format!("{}_count", kind.name())
        }
        (Mutex | Block, "delay" | "mutex_duration" | "block_duration", Unit::Nanoseconds) => {
            format!("{}_duration", kind.name())
        }
        _ => return None,
    };
    Some(ProfileType::new(name, read.unit))
}

/// Spells each frame once for all types of an answer, and only if a stack that is left has it.
#[derive(Default)]
struct Frames<'a> {
    indices: HashMap<&'a Frame, u32>,
    texts: Vec<String>,
    bytes: usize,
}

impl<'a> Frames<'a> {
    fn stacks(&mut self, tree: &'a CallTree) -> Result<Vec<(Box<[u32]>, Amount)>> {
        let mut indices = vec![None; tree.frames().len()];
        let (mut stacks, mut leaf_first) = (Vec::new(), Vec::new());
        for (leaf, amount) in tree.stacks() {
            for id in tree.ancestry(leaf).map(|node| tree.frame_id(node)) {
                let index = match indices[id.index()] {
                    Some(index) => index,
                    None => *indices[id.index()].insert(self.index(tree.frame(id))?),
                };
                self.bytes += self.texts[index as usize].len() + size_of::<u32>();
                leaf_first.push(index);
            }
            self.bytes += STACK_BYTES;
            ensure!(self.bytes <= MOST_BYTES, "its stacks take more than {} MiB as text", MOST_BYTES >> 20);
            ensure!(amount.samples.max(amount.weight) <= Amount::MAX_INPUT, "a stack weighs more than 2^96");
            stacks.push((leaf_first.drain(..).rev().collect(), amount));
        }
        // Neighbours then share their outer frames, which is what compresses.
        stacks.sort_unstable_by(|one: &(Box<[u32]>, Amount), other| one.0.cmp(&other.0));
        Ok(stacks)
    }

    fn index(&mut self, frame: &'a Frame) -> Result<u32> {
        if let Some(&index) = self.indices.get(frame) {
            return Ok(index);
        }
        let (index, text, most) =
            (self.texts.len() as u32, encode_frame(frame), Limits::default().name_bytes);
        ensure!(text.len() <= most, "one of its frames has more than {most} bytes");
        self.bytes += NEW_TEXT_FACTOR * text.len();
        self.texts.push(text);
        self.indices.insert(frame, index);
        Ok(index)
    }
}
