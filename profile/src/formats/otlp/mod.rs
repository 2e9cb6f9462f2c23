//! OpenTelemetry's profiles. The protocol is alpha, and no field of a request states its version.

mod tables;

use hashbrown::{HashMap, HashSet};

use super::measure::SAMPLES;
use super::span_ids::put_in_span;
pub use super::wire::messages::otlp as proto;
use super::wire::{Delivery, Encoding};
use super::{FormatError, Parsed, ProfileSet, REQUEST_LABELS, Work, pprof};
use crate::{Amount, Frame, FrameId, Labels, Limits, NodeId, ProfileType, SOURCE_LABEL, Unit};
use tables::Tables;

/// The releases of opentelemetry-proto whose layout we read.
const VERSIONS: &str = "1.10 and 1.11";

const SERVICE: &str = "service.name";
const EXECUTABLE: &str = "process.executable.name";
/// Becomes the root frame, as from our collector.
const THREAD: &str = "thread.name";
/// Each would make a series for every process, thread or core. A command line may hold secrets.
const NOT_LABELS: [&str; 8] = [
    "process.pid",
    "process.parent_pid",
    "process.vpid",
    "process.creation.time",
    "process.command_line",
    "thread.id",
    "cpu.logical_number",
    THREAD,
];

/// Reads an export request, plain or compressed.
pub fn read(body: &[u8], encoding: Encoding, limits: &Limits) -> Result<Delivery, FormatError> {
    let request: proto::ExportRequest = (encoding.decode(body, limits))
        .map_err(|error| if error.is_too_large() { error } else { invalid(&error.to_string()) })?;
    let dictionary = request.dictionary.unwrap_or_default();
    let tables = Tables::new(&dictionary, limits);
    let mut delivery = Delivery::new(limits);
    for resource in &request.resource_profiles {
        for scope in &resource.scope_profiles {
            let mut labels =
                tables.key_values(resource.resource.as_ref().map_or(&[], |it| &it.attributes))?;
            if let Some(scope) = &scope.scope {
                labels.extend(tables.key_values(&scope.attributes)?);
                labels.entry(SOURCE_LABEL.to_owned()).or_insert_with(|| scope.name.clone());
            }
            read_scope(&scope.profiles, &labels, &tables, &mut delivery)?;
        }
    }
    Ok(delivery)
}

fn read_scope(
    profiles: &[proto::Profile],
    scope_labels: &Labels,
    tables: &Tables<'_>,
    delivery: &mut Delivery,
) -> Result<(), FormatError> {
    let stated =
        profiles.iter().map(|it| Ok((tables.value_type(it.sample_type.as_ref())?.0, it.time_unix_nano)));
    let stated: HashSet<(ProfileType, u64)> = stated.collect::<Result<_, FormatError>>()?;
    for profile in profiles {
        tables.spend(scope_labels.iter().map(|(name, value)| 64 + name.len() + value.len()).sum())?;
        let mut labels = scope_labels.clone();
        labels.extend(tables.attributes(&profile.attribute_indices)?);
        let scale = Scale::of(profile, tables, &stated)?;
        let mut parsed =
            read_profile(profile, &scale, labels.get(THREAD), tables, &delivery.limits, &mut delivery.work)?;
        put_in_span(&mut parsed, &labels);

        let Limits { label_bytes, .. } = delivery.limits;
        labels.retain(|name, _| is_label(name));
        if labels.extract_if(.., |name, value| name.len().max(value.len()) > label_bytes).count() > 0 {
            parsed.warnings.push(format!("attributes longer than {label_bytes} bytes were left out"));
        }
        delivery.is_unique &= parsed.profiles.iter().all(|it| it.window.is_some());
        delivery.add(parsed, |profile| {
            let of_samples = std::mem::replace(&mut profile.labels, labels.clone());
            profile.labels.extend(of_samples);
            profile.labels.remove(SERVICE).unwrap_or_else(|| match profile.labels.get(EXECUTABLE) {
                Some(executable) => format!("unknown_service:{executable}"),
                None => "unknown_service".to_owned(),
            })
        })?;
    }
    Ok(())
}

fn read_profile(
    profile: &proto::Profile,
    scale: &Scale,
    thread: Option<&String>,
    tables: &Tables<'_>,
    limits: &Limits,
    work: &mut Work,
) -> Result<Parsed, FormatError> {
    let mut set = ProfileSet::new(limits, work);
    let type_id = set.type_id(scale.profile_type.clone())?;
    let mut frames: HashMap<i32, Vec<FrameId>> = HashMap::new();
    let mut leaf_first = Vec::new();
    for sample in &profile.samples {
        leaf_first.clear();
        for &location in tables.locations(sample.stack_index)? {
            if !frames.contains_key(&location) {
                let ids = tables.frames(location, set.work)?.into_iter().map(|frame| set.frame_id(frame));
                frames.insert(location, ids.collect::<Result<_, _>>()?);
            }
            leaf_first.extend_from_slice(&frames[&location]);
            if leaf_first.len() > limits.depth {
                return Err(FormatError::too_deep(limits));
            }
        }
        let attributes = tables.attributes(&sample.attribute_indices)?;
        if let Some(thread) = attributes.get(THREAD).or(thread) {
            tables.spend(thread.len())?;
            leaf_first.push(set.frame_id(Frame::thread(thread.as_str()))?);
        }
        tables.spend(leaf_first.len())?;
        let stack = set.stack(NodeId::ROOT, leaf_first.iter().rev().copied())?;
        let labels = set.labels_id(attributes.iter().filter(|(name, _)| is_label(name)))?;
        let linked = tables.link(sample.link_index, &mut set.span_ids)?;
        let context = linked.or(set.span_ids.of_labels(&attributes));
        set.add_in_span((type_id, labels), stack, context, scale.amount(sample)?)?;
    }
    let nanos = |nanos: u64| i64::try_from(nanos).unwrap_or(i64::MAX);
    let mut parsed =
        set.finish(pprof::window_of(nanos(profile.time_unix_nano), nanos(profile.duration_nano)))?;
    if profile.samples.iter().flat_map(|sample| &sample.values).any(|&value| value < 0) {
        parsed.warnings.push("negative values were left out".to_owned());
    }
    Ok(parsed)
}

fn is_label(attribute: &str) -> bool {
    !NOT_LABELS.contains(&attribute)
        && !REQUEST_LABELS.contains(&attribute)
        && !attribute.starts_with("process.environment_variable.")
}

/// Turns the samples of one profile into amounts.
struct Scale {
    profile_type: ProfileType,
    /// The weight of a value of 1.
    per_value: u128,
    /// The weight of a timestamp that comes with no value.
    per_timestamp: u128,
    values_count_samples: bool,
}

impl Scale {
    /// `stated` holds the type and the time of each profile in the same scope.
    fn of(
        profile: &proto::Profile,
        tables: &Tables<'_>,
        stated: &HashSet<(ProfileType, u64)>,
    ) -> Result<Self, FormatError> {
        let (profile_type, size) = tables.value_type(profile.sample_type.as_ref())?;
        let (period_type, period_size) = tables.value_type(profile.period_type.as_ref())?;
        let period = u128::try_from(profile.period).unwrap_or(0) * period_size;
        let values_count_samples = profile_type == ProfileType::new(SAMPLES, Unit::Count);
        if values_count_samples && period_type.unit == Unit::Nanoseconds && period > 0 {
            // A converted pprof file has both counts and times, and the time must count once.
            let has_times_beside = stated.contains(&(period_type.clone(), profile.time_unix_nano));
            let weight = if has_times_beside { 0 } else { period };
            return Ok(Self {
                profile_type: period_type,
                per_value: weight,
                per_timestamp: weight,
                values_count_samples,
            });
        }
        let per_timestamp = if period_type == profile_type && period > 0 { period } else { size };
        Ok(Self { profile_type, per_value: size, per_timestamp, values_count_samples })
    }

    fn amount(&self, sample: &proto::Sample) -> Result<Amount, FormatError> {
        let timestamps = sample.timestamps_unix_nano.len() as u128;
        let sum: u128 = sample.values.iter().map(|&value| u128::try_from(value).unwrap_or(0)).sum();
        let (samples, weight) = match (sample.values.is_empty(), timestamps) {
            (true, 0) => return Err(invalid("a sample has neither values nor timestamps")),
            (true, _) => (timestamps, timestamps.saturating_mul(self.per_timestamp)),
            (false, _) if self.values_count_samples => (sum, sum.saturating_mul(self.per_value)),
            (false, _) => (timestamps, sum.saturating_mul(self.per_value)),
        };
        if weight > Amount::MAX_INPUT {
            Err(FormatError::too_heavy())
        } else {
            Ok(Amount::new(samples, weight))
        }
    }
}

fn invalid(cause: &str) -> FormatError {
    FormatError::new(format!(
        "the request is not valid in OTLP {VERSIONS}, which this server speaks: {cause}"
    ))
}
