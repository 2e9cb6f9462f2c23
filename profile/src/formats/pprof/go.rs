//! What Go's profiles mean, which their files do not say.
//!
//! | Fetched as | The file's time | Its values |
//! | --- | --- | --- |
//! | `heap`, `allocs`, `mutex`, `block` | When it was written | Since the process started, but for `inuse_*` |
//! | Those or `goroutine`, with `?seconds=` | The end of the interval | Differences, also for snapshots |

use super::decode::Decoded;
use super::tables::Tables;
use super::{Subtracted, proto};
use crate::formats::{FormatError, Parsed};
use crate::{Counted, ProfileType, Window};

const HEAP: [&str; 4] = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"];
const CONTENTION: [&str; 2] = ["contentions", "delay"];

/// What a file's values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Values {
    /// What they seem: the file is not one of those above.
    Plain,
    SinceStart,
    /// A client took the difference of the counts, and left the snapshots as they were.
    CountsSubtracted,
    /// The runtime took the difference of every column.
    AllSubtracted,
}

impl Values {
    pub fn of(file: &Decoded, tables: &Tables<'_>, subtracted: Subtracted) -> Result<Self, FormatError> {
        let names = file.header.sample_type.iter().map(|column| tables.string(column.r#type));
        let names = names.collect::<Result<Vec<_>, _>>()?;
        let names: Vec<&str> = names.iter().map(|name| &***name).collect();
        let has_counts = names == HEAP || names == CONTENTION;
        // Our own export of one of these has a duration too, but no period.
        let is_goroutines = matches!(names[..], ["goroutine" | "threadcreate"]) && file.header.period == 1;
        if !(has_counts || is_goroutines) || !is_from_go(file, tables) {
            return Ok(Self::Plain);
        }
        match (subtracted, file.header.duration_nanos > 0) {
            (Subtracted::ByClient, true) if has_counts => Ok(Self::CountsSubtracted),
            (Subtracted::No, false) if has_counts => Ok(Self::SinceStart),
            (Subtracted::No, true) if has_counts => Ok(Self::AllSubtracted),
            (Subtracted::No, true) => Err(FormatError::new(format!(
                "the file holds the change in a Go {} profile, which is no snapshot: fetch it without ?seconds",
                names[0]
            ))),
            _ => Ok(Self::Plain),
        }
    }

    /// The difference of two snapshots is neither a snapshot nor a count of anything.
    pub fn keeps(self, profile_type: &ProfileType) -> bool {
        self != Self::AllSubtracted || !profile_type.is_snapshot()
    }

    /// `stated` begins at the file's time.
    pub fn window(self, stated: Window) -> Window {
        match self {
            Self::Plain | Self::SinceStart => stated,
            Self::CountsSubtracted | Self::AllSubtracted => stated.moved_by(stated.start.0 - stated.end.0),
        }
    }

    /// Of the types that are not snapshots.
    pub fn counted(self, file: &Decoded, tables: &Tables<'_>) -> Counted {
        if self != Self::SinceStart {
            return Counted::InWindow;
        }
        // Linux puts the vDSO at a random address in each process, also in a static one.
        let is_vdso = |it: &&proto::Mapping| tables.string(it.filename).is_ok_and(|name| &**name == "[vdso]");
        let process = file.header.mapping.iter().find(is_vdso).map_or(0, |vdso| vdso.memory_start);
        Counted::SinceProcessStart { process, read_at_ns: file.header.time_nanos }
    }
}

/// Other runtimes' SDKs use the same types. They list no mapping, as Go does even when it has no samples.
fn is_from_go(file: &Decoded, tables: &Tables<'_>) -> bool {
    let is_in_go = |it: &proto::Function| tables.string(it.filename).is_ok_and(|path| path.ends_with(".go"));
    file.header.function.iter().any(is_in_go) || (!file.has_samples() && !file.header.mapping.is_empty())
}

/// Mutex and block profiles have the same sample types. But the runtime records a mutex's contention
/// where the holder unlocks, and blocking where a goroutine waits.
pub(in crate::formats) fn name_contention(parsed: &mut Parsed) {
    let is_contention = |of: &ProfileType| CONTENTION.contains(&of.name.as_str());
    let trees = parsed.profiles.iter().filter(|it| is_contention(&it.profile_type)).map(|it| &it.stacks);
    let leaves = trees.flat_map(|tree| tree.stacks().map(|(leaf, _)| &*tree.frame_at(leaf).name));
    let in_runtime = leaves.filter_map(|name| {
        ["runtime.", "sync.", "internal/sync."].into_iter().find_map(|package| name.strip_prefix(package))
    });
    let is_unlock = |name: &str| {
        let name = &name[..name.floor_char_boundary(64)];
        name.to_ascii_lowercase().contains("unlock") || name == "_LostContendedRuntimeLock"
    };
    let Some(is_mutex) = in_runtime.map(is_unlock).max() else { return };
    let family = if is_mutex { "mutex" } else { "block" };
    for of in parsed.profiles.iter_mut().map(|it| &mut it.profile_type).filter(|of| is_contention(of)) {
        of.name = format!("{family}_{}", if of.name == "delay" { "duration" } else { "count" });
    }
}
