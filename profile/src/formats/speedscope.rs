//! speedscope's JSON, with sampled or evented profiles. Profiles of one unit, which are usually
//! threads, are summed.
//!
//! ```json
//! {"shared": {"frames": [{"name": "main"}, {"name": "parse", "file": "app.py", "line": 8}]},
//!  "profiles": [{"type": "sampled", "unit": "seconds", "samples": [[0, 1]], "weights": [0.01]}]}
//! ```

use serde::Deserialize;
use serde_json::Number;

use super::decimal::Decimal;
use super::error::quoted;
use super::measure::{self, Measure, unit_named};
use super::names::frame_name;
use super::wire::check_memory;
use super::{FormatError, LabelsId, Parsed, ProfileSet, ReadOptions, TypeIndex, Work};
use crate::{Amount, Frame, FrameId, Limits, NodeId, SourceLine};

#[derive(Deserialize)]
struct File {
    shared: Option<Shared>,
    profiles: Option<Vec<Track>>,
    exporter: Option<String>,
}

#[derive(Deserialize)]
struct Shared {
    frames: Vec<FileFrame>,
}

#[derive(Deserialize)]
struct FileFrame {
    name: String,
    file: Option<String>,
    line: Option<f64>,
}

/// Either samples with their weights, or events.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Track {
    unit: String,
    end_value: Option<Number>,
    #[serde(default)]
    samples: Vec<Box<[Index]>>,
    #[serde(default)]
    weights: Vec<Number>,
    #[serde(default)]
    events: Vec<Event>,
}

#[derive(Deserialize)]
struct Event {
    r#type: EventType,
    at: Number,
    frame: Index,
}

/// Into the frames. To JavaScript, and to whatever a file passed through, `2.0` is `2`.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
struct Index(u32);

impl TryFrom<f64> for Index {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        let index = number as u32;
        (f64::from(index) == number)
            .then_some(Self(index))
            .ok_or_else(|| format!("{number} is no frame's index"))
    }
}

#[derive(Deserialize)]
enum EventType {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

pub(super) fn read(json: &[u8], options: &ReadOptions, limits: &Limits) -> Result<Parsed, FormatError> {
    check_memory(memory_to_read(json), limits)?;
    let file: File = serde_json::from_str(&String::from_utf8_lossy(json))
        .map_err(|error| FormatError::new(format!("the JSON is not a valid speedscope file: {error}")))?;
    let (Some(shared), Some(tracks)) = (file.shared, file.profiles) else {
        return Err(invalid("it lacks `shared` or `profiles`".to_owned()));
    };

    let mut work = Work::new(limits);
    let mut set = ProfileSet::new(limits, &mut work);
    let frames = shared.frames.into_iter().map(|frame| frame.add_to(&mut set)).collect::<Result<_, _>>()?;
    // An export has one entry for each stack, however often it was sampled.
    let is_export = file.exporter.is_some_and(|exporter| exporter.starts_with("flamekeep"));
    let mut reader = Reader { set, frames, limits };
    let mut warnings = Vec::new();

    // With several units there are several types, and `type` picks one.
    let has_one_unit = tracks.iter().all(|track| track.unit == tracks[0].unit);
    let unnamed = ReadOptions { type_name: None, ..options.clone() };
    let fraction = (tracks.iter().filter(|track| track.unit == "none"))
        .flat_map(|track| track.weights.iter().chain(track.events.iter().map(|event| &event.at)))
        .filter_map(|number| decimal(number).ok())
        .find(|value| !value.is_whole());
    for (track, number) in tracks.iter().zip(1..) {
        let unit = match track.unit.as_str() {
            "none" => None,
            name => Some(unit_named(name).ok_or_else(|| invalid(format!("{} is not a unit", quoted(name))))?),
        };
        let mut measure = Measure::new(if has_one_unit { options } else { &unnamed }, unit)?;
        if fraction.is_some_and(|fraction| measure.needs_millionths(fraction)) {
            warnings = vec![measure.use_millionths().0];
        }
        let type_id = reader.set.type_id(measure.profile_type.clone())?;
        if track.samples.len() != track.weights.len() {
            let (samples, weights) = (track.samples.len(), track.weights.len());
            return Err(invalid(format!("profile {number} has {samples} samples but {weights} weights")));
        }
        reader.samples(track, type_id, &measure, unit.is_some() && !is_export)?;
        reader.events(track, type_id, &measure)?;
    }
    let mut parsed = reader.set.finish(None)?;
    parsed.warnings.extend(warnings);
    if has_one_unit { Ok(parsed) } else { measure::choose_type(parsed, options) }
}

/// Within a factor of two: what a frame or an event, a sample, a number and a byte that is not UTF-8 become.
fn memory_to_read(json: &[u8]) -> usize {
    let cost = |byte: &u8| match byte {
        b'{' => 48,
        b'[' => 32,
        b',' => 8,
        0x80.. => 6,
        _ => 0,
    };
    json.iter().map(cost).sum()
}

struct Reader<'l> {
    set: ProfileSet<'l>,
    frames: Vec<FrameId>,
    limits: &'l Limits,
}

impl Reader<'_> {
    fn samples(
        &mut self,
        track: &Track,
        of: TypeIndex,
        measure: &Measure,
        may_be_raw: bool,
    ) -> Result<(), FormatError> {
        // Only entries of one weight are sure to be single samples.
        let is_raw = may_be_raw && track.weights.iter().all(|weight| *weight == track.weights[0]);
        for (stack, weight) in track.samples.iter().zip(&track.weights) {
            let frames = stack.iter().map(|&index| self.frame(index)).collect::<Result<Vec<_>, _>>()?;
            let stack = self.set.stack(NodeId::ROOT, frames)?;
            let amount = measure.amount(decimal(weight)?)? + Amount::new(is_raw.into(), 0);
            self.set.add(of, LabelsId::NONE, stack, amount)?;
        }
        Ok(())
    }

    fn events(&mut self, track: &Track, of: TypeIndex, measure: &Measure) -> Result<(), FormatError> {
        let position = |at: &Number| {
            let weight = measure.amount(decimal(&magnitude(at))?)?.weight as i128;
            Ok::<_, FormatError>(if is_negative(at) { -weight } else { weight })
        };
        let mut open: Vec<(Index, NodeId)> = Vec::new();
        let mut before = i128::MIN;
        for (event, number) in track.events.iter().zip(1..) {
            let now = position(&event.at)?;
            if now < before {
                return Err(invalid(format!("event {number} is earlier than the one before it")));
            }
            if let Some(&(_, stack)) = open.last() {
                self.set.add(of, LabelsId::NONE, stack, Amount::new(0, now.abs_diff(before)))?;
            }
            before = now;
            match event.r#type {
                EventType::Open if open.len() == self.limits.depth => {
                    return Err(FormatError::too_deep(self.limits));
                }
                EventType::Open => {
                    let caller = open.last().map_or(NodeId::ROOT, |&(_, stack)| stack);
                    open.push((event.frame, self.set.stack(caller, [self.frame(event.frame)?])?));
                }
                EventType::Close if open.pop().is_some_and(|(frame, _)| frame == event.frame) => {}
                EventType::Close => {
                    return Err(invalid(format!("event {number} closes a frame that is not the innermost")));
                }
            }
        }
        if let (Some(&(_, stack)), Some(end)) = (open.last(), &track.end_value) {
            let rest = position(end)?.max(before).abs_diff(before);
            self.set.add(of, LabelsId::NONE, stack, Amount::new(0, rest))?;
        }
        Ok(())
    }

    fn frame(&self, Index(index): Index) -> Result<FrameId, FormatError> {
        let frame = self.frames.get(index as usize).copied();
        frame.ok_or_else(|| invalid(format!("it refers to frame {index}, but has {}", self.frames.len())))
    }
}

impl FileFrame {
    fn add_to(self, set: &mut ProfileSet<'_>) -> Result<FrameId, FormatError> {
        let Self { name, file, line } = self;
        let source = file.filter(|file| !file.is_empty()).map(|file| SourceLine {
            file: file.into(),
            line: line.unwrap_or_default() as u32,
            ..SourceLine::default()
        });
        let name = if name.is_empty() { "(anonymous)".into() } else { frame_name(&name, set.work)? };
        set.frame_id(Frame { source, ..Frame::named(name) })
    }
}

/// By way of its shortest text, so that 0.01 seconds are 10,000,000 nanoseconds exactly.
fn decimal(number: &Number) -> Result<Decimal, FormatError> {
    Decimal::parse(number.to_string().as_bytes())
        .ok_or_else(|| invalid(format!("the weight {number} is negative")))
}

fn is_negative(number: &Number) -> bool {
    number.as_f64().is_some_and(f64::is_sign_negative)
}

fn magnitude(number: &Number) -> Number {
    let flipped = number.as_f64().filter(|_| is_negative(number)).and_then(|value| Number::from_f64(-value));
    flipped.unwrap_or_else(|| number.clone())
}

fn invalid(detail: String) -> FormatError {
    FormatError::new(format!("the speedscope file is not valid: {detail}"))
}
