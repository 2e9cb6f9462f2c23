//! What every answer says about its selection: how much, over what time, and how far to trust it.

use flamekeep_profile::counters::Counter;
use flamekeep_profile::{Amount, ProfileType, Quality, Rescale, Unit, display};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Engine, Measured, Rate, Selection, Sources};
use crate::clock::{TimeRange, floor_to, rfc3339};
use crate::store::{Coverage, Granularity, Piece, Result, Selected, SpanFilter, Totals};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Summary {
    #[serde(rename = "type")]
    pub type_name: String,
    pub unit: Unit,
    pub aggregation: Aggregation,
    pub range: Coverage,
    pub total: Total,
    /// Null where none of the range can have arrived yet, for spans, and for a dropped file that gives no duration.
    #[schema(required)]
    pub rate: Option<Rate>,
    pub sources: Sources,
    pub quality: QualityReport,
    pub warnings: Vec<String>,
    /// For an empty answer: the closest data of the same service, type and matchers.
    #[schema(required)]
    pub nearest: Option<TimeRange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Aggregation {
    Sum,
    /// Weights are each instance's mean over time, summed over the instances that ran together.
    Mean,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Total {
    /// Null where the input gave weights alone.
    #[schema(required)]
    pub samples: Option<u128>,
    pub weight: u128,
}

/// Sums over the profiles of an answer. `docs/api.md` explains them.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct QualityReport {
    pub statement: String,
    pub profiles: u128,
    pub hosts: usize,
    pub duration_ms: u128,
    pub lost_samples: u128,
    pub truncated_weight: u128,
    pub unnamed_weight: u128,
    pub estimated_weight: u128,
    pub other_weight: u128,
    pub thinned_weight: u128,
    pub throttles: u128,
    pub charged_ns: u128,
    pub charged_weight: u128,
}

impl From<Amount> for Total {
    fn from(amount: Amount) -> Self {
        Self { samples: amount.known_samples(), weight: amount.weight }
    }
}

impl Summary {
    pub fn profile_type(&self) -> ProfileType {
        ProfileType::new(&self.type_name, self.unit)
    }
}

impl Engine {
    /// `totals` is what a scan of the measured selection found.
    pub async fn summary(&self, measured: &Measured, totals: &Totals) -> Result<Summary> {
        let Measured { selection, selected, profile_type, coverage, .. } = measured;
        let mut totals = totals.clone();
        if let Some(level) = measured.level {
            let sum = totals.amount.weight;
            totals.map_weights(|weight| Rescale::new(sum, level.round() as u128).scale(weight));
        }
        let (mut warnings, mut nearest) = (Vec::new(), None);
        if totals.quality.profiles == 0 && selection.spans.is_some() && !selected.is_empty() {
            warnings.push(why_no_spans(selection, selected, profile_type));
        } else if totals.quality.profiles == 0 {
            nearest = self.nearest(selection, coverage.range()).await?;
            warnings.push(if measured.reaching.seen.is_some() {
                "no profile starts in this range, though a longer one reaches into it".to_owned()
            } else {
                why_empty(selection, selected, nearest.is_some())
            });
        }
        let sources = Sources::new(selected, &totals.series, coverage.range());
        warnings.extend(sources.warning());
        let weight = totals.amount.weight as f64;
        let per_weight = |rate: &Rate| if weight > 0.0 { rate.value / weight } else { 0.0 };
        Ok(Summary {
            type_name: profile_type.name.clone(),
            unit: profile_type.unit,
            aggregation: if profile_type.is_snapshot() { Aggregation::Mean } else { Aggregation::Sum },
            range: *coverage,
            total: totals.amount.into(),
            rate: measured.rate.clone().map(|rate| Rate { per_weight: per_weight(&rate), ..rate }),
            sources,
            quality: report(&totals, selected.host_count(&totals.series), profile_type),
            warnings,
            nearest,
        })
    }

    async fn nearest(&self, selection: &Selection, asked: TimeRange) -> Result<Option<TimeRange>> {
        let ever = Selection { range: TimeRange::EVER, spans: None, ..selection.clone() };
        let selected = self.select_all_sources(&ever).await?;
        let distance = move |seen: &TimeRange| (asked.from - seen.to).max(seen.from - asked.to);
        let fold = move |best: &mut Option<TimeRange>, piece: Piece<'_>| {
            *best = best.iter().copied().chain(piece.totals.seen).min_by_key(distance);
            Ok(())
        };
        let (best, _) = selected.scan(TimeRange::EVER, Granularity::TOTALS, None, fold).await?;
        Ok(best.map(|seen| TimeRange {
            from: floor_to(seen.from, selected.coverage(seen, false).resolution_seconds),
            ..seen
        }))
    }
}

fn why_empty(selection: &Selection, selected: &Selected, has_data_elsewhere: bool) -> String {
    let Selection { service, type_name, .. } = selection;
    let types: Vec<&str> = selected.types().iter().map(|known| known.name.as_str()).collect();
    if types.is_empty() {
        format!("there is no service {service:?}")
    } else if !types.contains(&type_name.as_str()) {
        format!(
            "the service has no type {type_name:?}; it has {}: give one of those as the type",
            types.join(", ")
        )
    } else if has_data_elsewhere || selection.matchers.is_empty() {
        "there is no data in this range".to_owned()
    } else {
        "the matchers select none of the service's series".to_owned()
    }
}

fn why_no_spans(selection: &Selection, selected: &Selected, profile_type: &ProfileType) -> String {
    let oldest = selected.coverage(TimeRange::EVER, false).from;
    if profile_type.is_snapshot() {
        format!("{} is a snapshot, and those keep no spans", profile_type.name)
    } else if selection.range.to <= oldest {
        format!("spans are kept as long as 10-second detail, which reaches back to {}", rfc3339(oldest))
    } else if selection.spans.as_ref().is_some_and(SpanFilter::names_ids) {
        "no sample in this range has that id: the range must hold the span's time, and a short span may have no sample"
            .to_owned()
    } else {
        "no sample in this range has a span or trace id".to_owned()
    }
}

/// The count of the sampled event itself, if every profile has an exact one.
fn counted_events(totals: &Totals, profile_type: &ProfileType) -> Option<u128> {
    let (counters, counter) = (&totals.counters, profile_type.name.parse::<Counter>().ok()?);
    let count = counters.get(counter).filter(|count| count.value > 0 && count.estimated.is_none())?;
    let is_whole =
        counters.profiles == totals.quality.profiles && count.covered_ns == counters.task_clock_ns();
    (is_whole && profile_type.unit == Unit::Count).then_some(count.value)
}

fn report(totals: &Totals, hosts: usize, profile_type: &ProfileType) -> QualityReport {
    let Quality {
        profiles,
        duration_ms,
        charged_ns,
        charged_weight,
        lost_samples,
        truncated_weight,
        unnamed_weight,
        throttles,
        estimated_weight,
        other_weight,
        snapshots: _,
        earlier_weight,
        thinned_weight,
    } = totals.quality;
    let counted = |count: u128, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    let percent = |part: u128, whole: u128| match 100.0 * part as f64 / whole.max(1) as f64 {
        share if share < 0.05 => "under 0.1%".to_owned(),
        share => format!("{share:.1}%"),
    };

    let mut amount = counted(profiles, "profile");
    if totals.amount.samples > 0 {
        amount = format!("{} in {amount}", counted(totals.amount.samples, "sample"));
    }
    if hosts > 0 {
        amount = format!("{amount} from {}", counted(hosts as u128, "host"));
    }
    let mut parts = vec![amount];
    // An estimate equals what the kernel charged by construction, so it would only flatter the share.
    let sampled_of_charged = charged_ns.saturating_sub(estimated_weight);
    if *profile_type == ProfileType::cpu() && sampled_of_charged > 0 {
        let share = percent(charged_weight.saturating_sub(estimated_weight), sampled_of_charged);
        parts.push(format!(
            "{share} of the {} that the kernel charged",
            display::weight(sampled_of_charged, profile_type)
        ));
    }
    if let Some(events) = counted_events(totals, profile_type) {
        let share = percent(totals.amount.weight, events);
        parts.push(format!("{share} of the {} that were counted", display::weight(events, profile_type)));
    }
    if lost_samples > 0 {
        parts.push(format!(
            "{} of samples lost",
            percent(lost_samples, totals.amount.samples.saturating_add(lost_samples))
        ));
    }
    let shares = [
        (estimated_weight, "estimated from cycles"),
        (truncated_weight, "truncated"),
        (unnamed_weight, "unnamed"),
        (other_weight, "cut at [other]"),
        (thinned_weight, "in rare stacks that are thinned to a sample"),
        (earlier_weight, "from before a process's first upload, and in no rate"),
    ];
    for (weight, what) in shares.into_iter().filter(|&(weight, _)| weight > 0) {
        parts.push(format!("{} {what}", percent(weight, totals.amount.weight)));
    }
    if throttles > 0 {
        parts.push(format!("throttled {}", counted(throttles, "time")));
    }
    QualityReport {
        statement: if profiles == 0 { "No profiles".to_owned() } else { parts.join("; ") },
        profiles,
        hosts,
        duration_ms,
        lost_samples,
        truncated_weight,
        unnamed_weight,
        estimated_weight,
        other_weight,
        thinned_weight,
        throttles,
        charged_ns,
        charged_weight,
    }
}
