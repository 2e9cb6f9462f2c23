//! How far a capture is. It is worked out from the reports and the time, so nobody has to watch over it.

use flamekeep_profile::ProfileType;
use flamekeep_profile::capture::{Order, Stage, result_service};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::OPEN_SECONDS;
use crate::clock::TimeRange;
use crate::store::{CaptureRun, StoredCapture};

/// For a collector that got its order at the last moment to say so.
const ANSWER_SECONDS: i64 = OPEN_SECONDS + 5;
/// For one that has finished to deliver, with its retries.
const DELIVERY_SECONDS: i64 = 90;
/// A collector's clock is corrected only where it is further off than this.
const CLOCK_SLACK_SECONDS: i64 = 3;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Capture {
    #[serde(flatten)]
    pub order: Order,
    pub state: CaptureState,
    /// From 0 to 1.
    pub progress: f64,
    /// Of the hosts that have finished.
    pub samples: u64,
    /// A host with several collectors is listed once for each.
    pub hosts: Vec<HostCapture>,
    pub created_at: i64,
    pub expires_at: i64,
    pub result: CaptureResult,
    /// The query string that opens this capture on the web page.
    pub page: String,
}

/// The parameters that select its profiles in any query.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CaptureResult {
    pub service: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub from: i64,
    pub to: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CaptureState {
    Waiting,
    Running,
    /// Every host has finished.
    Done,
    /// Some hosts have finished, and the others will not.
    Partial,
    Failed,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct HostCapture {
    pub host: String,
    pub state: HostState,
    pub progress: f64,
    pub samples: u32,
    /// What the host's limits leave of the order's, in hertz. Null where the host has not said.
    #[schema(required)]
    pub frequency: Option<u32>,
    /// Likewise.
    #[schema(required)]
    pub seconds: Option<u32>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HostState {
    Waiting,
    Running,
    Done,
    Refused,
    Failed,
    Unanswered,
}

impl Capture {
    /// `runs` may hold those of other captures too.
    pub(super) fn new(
        stored: StoredCapture,
        runs: &[CaptureRun],
        now: i64,
        widen: impl Fn(TimeRange) -> TimeRange,
    ) -> Self {
        let StoredCapture { order, hosts: names, created_at_ms, expires_at } = stored;
        let created_at = created_at_ms.div_euclid(1000);
        let runs: Vec<&CaptureRun> = runs.iter().filter(|run| run.report.id == order.id).collect();
        let mut hosts = Vec::new();
        for name in names {
            let before = hosts.len();
            hosts.extend(
                runs.iter().filter(|run| run.report.host == name).map(|run| HostCapture::of(run, now)),
            );
            if hosts.len() == before {
                hosts.push(HostCapture::silent(name, now - created_at));
            }
        }
        let count = |state| hosts.iter().filter(|host| host.state == state).count();
        let state = match (count(HostState::Waiting), count(HostState::Running), count(HostState::Done)) {
            (0, 0, 0) => CaptureState::Failed,
            (0, 0, done) if done == hosts.len() => CaptureState::Done,
            (0, 0, _) => CaptureState::Partial,
            (_, 0, 0) => CaptureState::Waiting,
            _ => CaptureState::Running,
        };

        let last_start = runs.iter().map(|run| run.started_at).max().unwrap_or(created_at);
        let longest = runs.iter().map(|run| run.report.seconds).max().unwrap_or(order.seconds);
        let TimeRange { from, to } = widen(TimeRange {
            from: created_at - CLOCK_SLACK_SECONDS,
            to: last_start + i64::from(longest) + CLOCK_SLACK_SECONDS,
        });
        let event = if order.event == "auto" { "cpu-clock" } else { &order.event };
        let parameters = [("view", "captures"), ("service", &order.service), ("capture", &order.id)];
        Self {
            state,
            progress: hosts.iter().map(|host| host.progress).sum::<f64>() / hosts.len().max(1) as f64,
            samples: hosts.iter().map(|host| u64::from(host.samples)).sum(),
            result: CaptureResult {
                service: result_service(&order.service, &order.id),
                type_name: ProfileType::of_event(event).name,
                from,
                to,
            },
            page: format!(
                "?{}",
                serde_html_form::to_string(parameters).expect("pairs of strings can be encoded")
            ),
            order,
            hosts,
            created_at,
            expires_at,
        }
    }
}

impl HostCapture {
    fn of(CaptureRun { started_at, report }: &CaptureRun, now: i64) -> Self {
        let (elapsed, seconds) = (now - started_at, i64::from(report.seconds));
        let mut message = report.message.clone();
        let (state, progress) = match report.stage {
            Stage::Running if elapsed > seconds + DELIVERY_SECONDS => {
                "The collector fell silent. The result has what it had delivered.".clone_into(&mut message);
                (HostState::Failed, 1.0)
            }
            Stage::Running => (HostState::Running, (elapsed as f64 / seconds.max(1) as f64).clamp(0.0, 0.99)),
            Stage::Done => (HostState::Done, 1.0),
            Stage::Refused => (HostState::Refused, 1.0),
            Stage::Failed => (HostState::Failed, 1.0),
        };
        Self {
            host: report.host.clone(),
            state,
            progress,
            samples: report.samples,
            frequency: report.frequency,
            seconds: Some(report.seconds).filter(|&seconds| seconds > 0),
            message,
        }
    }

    fn silent(host: String, age_seconds: i64) -> Self {
        let (state, progress, message) = if age_seconds <= ANSWER_SECONDS {
            (HostState::Waiting, 0.0, "")
        } else {
            let cause = "No collector answered. It is down, does not profile this service, or has `--max-captures 0`.";
            (HostState::Unanswered, 1.0, cause)
        };
        Self {
            host,
            state,
            progress,
            samples: 0,
            frequency: None,
            seconds: None,
            message: message.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use flamekeep_profile::capture::Report;

    use super::*;

    /// Of the hosts `a` and `b`, for 30 seconds, asked for at 1000 and begun at 1002.
    fn at(now: i64, stages: &[(&str, Stage)]) -> (CaptureState, Vec<HostState>, f64) {
        let order = Order {
            id: "1".into(),
            service: "shop".into(),
            event: "auto".into(),
            frequency: 999,
            seconds: 30,
        };
        let run = |&(host, stage): &(&str, Stage)| CaptureRun {
            started_at: 1002,
            report: Report {
                id: "1".into(),
                host: host.into(),
                collector: 0,
                stage,
                seconds: 30,
                frequency: None,
                samples: 0,
                message: String::new(),
            },
        };
        let stored = StoredCapture {
            order,
            hosts: vec!["a".into(), "b".into()],
            created_at_ms: 1_000_000,
            expires_at: 0,
        };
        let capture = Capture::new(stored, &Vec::from_iter(stages.iter().map(run)), now, |range| range);
        (capture.state, capture.hosts.iter().map(|host| host.state).collect(), capture.progress)
    }

    #[test]
    fn every_capture_comes_to_an_end() {
        use HostState::{Done, Failed, Refused, Running, Unanswered, Waiting};
        assert_eq!(at(1001, &[]), (CaptureState::Waiting, vec![Waiting, Waiting], 0.0));
        assert_eq!(at(1021, &[]), (CaptureState::Failed, vec![Unanswered, Unanswered], 1.0));
        let one_runs = [("a", Stage::Running)];
        assert_eq!(at(1017, &one_runs), (CaptureState::Running, vec![Running, Waiting], 0.25));
        assert_eq!(at(1123, &one_runs), (CaptureState::Failed, vec![Failed, Unanswered], 1.0));
        let mixed = [("a", Stage::Done), ("b", Stage::Refused)];
        assert_eq!(at(1040, &mixed), (CaptureState::Partial, vec![Done, Refused], 1.0));
        let two_on_one_host = [("a", Stage::Done), ("a", Stage::Done), ("b", Stage::Done)];
        assert_eq!(at(1040, &two_on_one_host), (CaptureState::Done, vec![Done; 3], 1.0));
    }
}
