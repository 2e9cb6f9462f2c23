//! A thread that asks one target for profiles, once in each interval. A target that hangs holds up only that.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use flamekeep_http_client::{DownloadError, download};
use ureq::Agent;
use ureq::http::StatusCode;

use super::endpoint::Endpoint;
use super::results::{Answer, Outcome, Reader, Results};
use super::socket::Socket;
use crate::discovery::ProfileKind;
use crate::host::clock;

const MOST_ANSWER_BYTES: u64 = 8 << 20;
/// A request may take an interval, but at least the first of these and at most the second.
const TIMEOUTS: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(30));
/// What a program is given to open its port, before it is a trouble that it has not.
pub const TIME_TO_LISTEN: Duration = Duration::from_secs(3);
const PAUSE_WHILE_STARTING: Duration = Duration::from_millis(200);
/// How long a target is spared the request for a profile that it lacks.
const PAUSE_AFTER_ABSENCE: Duration = Duration::from_secs(300);

pub struct Fetcher {
    pub endpoint: Arc<Endpoint>,
    /// That of the process which a rule has matched.
    pub socket: Option<Socket>,
    /// `Cpu` is alone here, since its request lasts all of the interval.
    pub kinds: Vec<ProfileKind>,
    pub interval: Duration,
    /// Before the first request.
    pub delay: Duration,
    pub results: Arc<Results>,
    pub reader: Reader,
    /// The thread ends when the other end is dropped.
    pub stop: Receiver<Infallible>,
}

impl Fetcher {
    pub fn run(self) {
        if let Some(Err(error)) = self.socket.as_ref().map(Socket::enter_namespace) {
            return self.kinds.iter().for_each(|&kind| self.fail(kind, format!("{error:#}")));
        }
        let is_cpu = self.kinds == [ProfileKind::Cpu];
        // Go takes whole seconds.
        let period = if is_cpu { Duration::from_secs(self.interval.as_secs().max(1)) } else { self.interval };
        let query = if is_cpu { format!("?seconds={}", period.as_secs()) } else { String::new() };
        let timeout =
            self.interval.clamp(TIMEOUTS.0, TIMEOUTS.1) + if is_cpu { period } else { Duration::ZERO };
        let addresses = self.socket.as_ref().map(Socket::addresses).or_else(|| self.endpoint.addresses());
        let agent = self.endpoint.agent(addresses, timeout);
        let urls = |kind| self.endpoint.urls(kind).into_iter().map(|url| url + &query).collect();
        let mut requests: BTreeMap<ProfileKind, Request> = self
            .kinds
            .iter()
            .map(|&kind| (kind, Request { urls: urls(kind), not_before: Duration::ZERO }))
            .collect();

        let started = clock::since_boot();
        let mut due = started + self.delay;
        while self.stop.recv_timeout(due.saturating_sub(clock::since_boot()))
            == Err(RecvTimeoutError::Timeout)
        {
            let is_starting = clock::since_boot() < started + TIME_TO_LISTEN;
            let has_listened = self.round(&agent, &mut requests, is_starting);
            let now = clock::since_boot();
            due = if has_listened { now.max(due + period) } else { now + PAUSE_WHILE_STARTING };
        }
    }

    /// False if the target is starting, and does not listen yet.
    fn round(&self, agent: &Agent, requests: &mut BTreeMap<ProfileKind, Request>, is_starting: bool) -> bool {
        let token = self.endpoint.token();
        for (&kind, request) in requests.iter_mut() {
            let start = clock::since_boot();
            if self.has_ended() {
                self.results.note(kind, Outcome::Ended);
                continue;
            } else if start < request.not_before {
                continue;
            }
            let answer = match &token {
                Ok(token) => request.send(agent, token.as_deref()),
                Err(error) => {
                    self.fail(kind, format!("{error:#}"));
                    continue;
                }
            };
            match answer {
                Ok(body) => {
                    let taken = start..clock::since_boot();
                    self.reader.read(Answer { results: self.results.clone(), kind, body, taken });
                }
                Err(DownloadError::Failed(ureq::Error::Io(error)))
                    if is_starting && error.kind() == ErrorKind::ConnectionRefused =>
                {
                    return false;
                }
                Err(error) if is_absence(&error) && !self.endpoint.needs_all_kinds => {
                    if self.results.outcomes().values().any(|outcome| *outcome == Outcome::Read) {
                        request.not_before = start + PAUSE_AFTER_ABSENCE;
                    }
                    self.results.note(kind, Outcome::Absent);
                }
                Err(error) => self.fail(kind, error.to_string()),
            }
        }
        true
    }

    fn has_ended(&self) -> bool {
        self.socket.as_ref().is_some_and(|socket| !socket.is_open())
    }

    fn fail(&self, kind: ProfileKind, cause: String) {
        self.results.note(kind, if self.has_ended() { Outcome::Ended } else { Outcome::Failed(cause) });
    }
}

struct Request {
    /// The one that was last found comes first.
    urls: Vec<String>,
    not_before: Duration,
}

impl Request {
    fn send(&mut self, agent: &Agent, token: Option<&str>) -> Result<Vec<u8>, DownloadError> {
        let mut untried = self.urls.len();
        loop {
            untried -= 1;
            let answer = download(agent, &self.urls[0], token, MOST_ANSWER_BYTES);
            if !answer.as_ref().is_err_and(is_absence) {
                return answer;
            }
            self.urls.rotate_left(1);
            if untried == 0 {
                return answer;
            }
        }
    }
}

fn is_absence(error: &DownloadError) -> bool {
    matches!(error, DownloadError::Refused(StatusCode::NOT_FOUND, _))
}
