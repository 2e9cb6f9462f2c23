//! What people are told of a finding.

use std::collections::BTreeMap;

use flamekeep_profile::compare::{cost_text, percent_text};
use flamekeep_profile::findings::{Cause, Label, Scale, Shape};
use flamekeep_profile::{CallTree, FrameKind, VERSION_LABEL};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Finding;
use crate::clock::{floor_to, rfc3339};
use crate::query::{STATE_LABEL, Subject};
use crate::store::{Notice, NoticeKind};

/// Costs are of all instances together, at the load that the service has had since the finding began.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = FindingReport)]
pub struct Report {
    /// The one to blame.
    pub function: String,
    pub module: String,
    pub kind: FrameKind,
    /// Whether the costs are its total and not its self.
    pub includes_callees: bool,
    /// From the root, through the caller under which it rose most.
    pub path: Vec<String>,
    pub shape: Shape,
    /// Such as `cores` or `bytes`.
    pub cost_unit: String,
    pub before: f64,
    pub rise: f64,
    /// The 95% interval of the rise.
    pub rise_low: f64,
    pub rise_high: f64,
    /// The rise as a part of what the service costs.
    pub share_percent: f64,
    /// The deployment or another label that came with it, or else the label that has nearly all of the rise.
    #[schema(required)]
    pub label: Option<Label>,
    /// The web page's parameters that compare before and after, zoomed to the function.
    pub page: BTreeMap<String, String>,
}

impl Report {
    /// Of a look at `scale` that ended at `end`.
    pub(super) fn new(
        subject: &Subject,
        cause: &Cause,
        names: &CallTree,
        (scale, end): (Scale, i64),
    ) -> Self {
        let (rise, frame) = (&cause.rise, names.frame(cause.rise.function));
        let path = Vec::from_iter(cause.path.iter().map(|&id| names.frame(id).folded_name().into_owned()));
        let (size, margin) = (rise.rise * cause.new_part * rise.load, 1.96 * rise.error * rise.load);

        let (step, age) = (scale.step_seconds, end - rise.began);
        let (base_to, length) = match rise.shape {
            Shape::Jump => (rise.began, age.min(24 * step)),
            Shape::Growth => (rise.began + floor_to(age / 6, step), floor_to(age / 6, step)),
        };
        let times = [
            ("base_from", base_to - length),
            ("base_to", base_to),
            ("target_from", end - length),
            ("target_to", end),
        ];
        let mut page = BTreeMap::from(times.map(|(name, time)| (name.to_owned(), time.to_string())));
        page.extend(
            [("view", "compare".to_owned()), ("focus", path.join(";"))]
                .map(|(name, it)| (name.to_owned(), it)),
        );
        if !subject.free_states.is_empty() {
            page.insert(
                "match".to_owned(),
                format!("{{{STATE_LABEL}!~\"{}\"}}", subject.free_states.join("|")),
            );
        }
        Self {
            function: frame.name.to_string(),
            module: frame.module.to_string(),
            kind: frame.kind,
            includes_callees: rise.is_total,
            path,
            shape: rise.shape,
            cost_unit: subject.cost_unit(),
            before: rise.before * rise.load,
            rise: size,
            rise_low: (size - margin).max(0.0),
            rise_high: size + margin,
            share_percent: 100.0 * rise.share * cause.new_part,
            label: cause.label.clone(),
            page,
        }
    }

    pub(super) fn resize(&mut self, factor: f64) {
        for cost in [&mut self.rise, &mut self.rise_low, &mut self.rise_high] {
            *cost *= factor;
        }
        // The service has grown with it.
        let share = self.share_percent.min(100.0) / 100.0;
        self.share_percent = 100.0 * share * factor / (1.0 - share + share * factor);
    }

    /// Such as `+50%`, or `new` for a function that cost next to nothing before.
    pub fn change_text(&self) -> String {
        if self.before < self.rise / 100.0 {
            "new".to_owned()
        } else {
            percent_text(100.0 * self.rise / self.before)
        }
    }

    /// Such as `0.0052%` or `12%`.
    pub fn share_text(&self) -> String {
        let decimals = (1.0 - self.share_percent.log10().floor()).clamp(0.0, 6.0);
        format!("{:.*}%", decimals as usize, self.share_percent)
    }
}

impl Finding {
    pub(super) fn notice(&self) -> Notice {
        let Report { function, shape, label, rise, rise_low, rise_high, before, .. } = &self.report;
        let cost = |cost: &f64| cost_text(*cost, &self.report.cost_unit);
        let verb = if *shape == Shape::Jump { "rose" } else { "has grown steadily" };
        let with = label.as_ref().map(|it| format!(" It goes with {}={}.", it.name, it.value));
        let mut labels = BTreeMap::from([("function".to_owned(), function.clone())]);
        labels.extend(
            label.iter().filter(|it| it.name == VERSION_LABEL).map(|it| (it.name.clone(), it.value.clone())),
        );
        Notice {
            kind: NoticeKind::Finding,
            service: self.service.clone(),
            type_name: self.type_name.clone(),
            began: self.began,
            title: format!("{}: {function} costs {} more", self.service, cost(rise)),
            text: format!(
                "The {} of {function} {verb} from {} to {}, beginning at {}. The rise is {} of the service; its 95% \
                 interval is {} to {}.{}",
                self.type_name,
                cost(before),
                cost(&(before + rise)),
                rfc3339(self.began),
                self.report.share_text(),
                cost(rise_low),
                cost(rise_high),
                with.unwrap_or_default(),
            ),
            labels,
            page: self.report.page.clone(),
            details: serde_json::to_value(self).expect("its keys are text"),
        }
    }
}
