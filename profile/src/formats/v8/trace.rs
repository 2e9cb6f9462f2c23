//! The CPU profiles in a trace, as DevTools' Performance panel saves it. Each comes in chunks.
//!
//! ```json
//! {"traceEvents": [{"name": "ProfileChunk", "pid": 6543, "id": "0x2", "args": {"data":
//!   {"cpuProfile": {"nodes": [{"id": 2, "parent": 1, "callFrame": {}}], "samples": [2]}, "timeDeltas": [130]}}}]}
//! ```

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::cpu::Recording;
use crate::formats::FormatError;
use crate::formats::json::{Cursor, List, Number};

const NO_SAMPLES: &str = "the file is JSON, but not a profile: a trace holds stacks only if it was recorded with \
                          JavaScript samples, as in DevTools' Performance panel";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    pid: Number,
    ts: f64,
    args: Arguments,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    data: Chunk,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Chunk {
    cpu_profile: Recording,
    time_deltas: List<f64>,
}

pub(super) fn recordings(json: &[u8], warnings: &mut Vec<String>) -> Result<Vec<Recording>, FormatError> {
    let mut cursor = Cursor::new(json);
    if !(cursor.takes(b'[') || (cursor.enter("traceEvents")? && cursor.takes(b'['))) {
        return Err(FormatError::new(NO_SAMPLES));
    }
    let (mut recordings, mut chunks, mut joined) = (Vec::new(), Vec::new(), BTreeMap::new());
    while !cursor.takes(b']') {
        // What an event's arguments are depends on its name, which comes after them.
        match cursor.peek_at("name")? {
            br#""Profile""# => {
                let profile = (cursor.peek_at("id")?, cursor.value::<Event>()?.pid.index());
                joined.insert(profile, Recording::default());
            }
            br#""ProfileChunk""# => chunks.push((cursor.peek_at("id")?, cursor.value::<Event>()?)),
            br#""CpuProfile""# => recordings.push(cursor.value::<Event>()?.args.data.cpu_profile),
            _ => {
                cursor.value::<IgnoredAny>()?;
                continue;
            }
        }
        cursor.charge(2 * size_of::<Event>())?;
    }

    chunks.sort_by(|(_, one), (_, other)| one.ts.total_cmp(&other.ts));
    let mut orphans = 0;
    for (id, Event { pid, args: Arguments { data }, .. }) in chunks {
        // The first chunks have the outer nodes, and with them what tells idle from busy.
        let Some(recording) = joined.get_mut(&(id, pid.index())) else {
            orphans += data.cpu_profile.samples.len();
            continue;
        };
        recording.nodes.0.extend(data.cpu_profile.nodes.0);
        recording.samples.0.extend(data.cpu_profile.samples.0);
        recording.time_deltas.0.extend(data.time_deltas.0);
    }
    if orphans > 0 {
        warnings.push(format!(
            "{orphans} samples were left out, since the trace lacks the start of their profile"
        ));
    }
    recordings.extend(joined.into_values());
    recordings.retain(|recording| !recording.nodes.is_empty() || !recording.samples.is_empty());
    if recordings.is_empty() { Err(FormatError::new(NO_SAMPLES)) } else { Ok(recordings) }
}
