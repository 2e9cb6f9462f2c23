//! Requests to the server, and what each answer means for an upload.

use std::io::Read;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use flamekeep_http_client::agent_config;
use flamekeep_profile::UnixMillis;
use flamekeep_profile::upload::CLOCK_HEADER;
use serde_json::Value;
use tracing::warn;
use ureq::http::{HeaderValue, Response};
use ureq::tls::RootCerts;
use ureq::{Agent, Body, SendBody};

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// The server reads a binary before it answers.
const LONGEST_FILE_UPLOAD: Duration = Duration::from_secs(900);

pub struct Client {
    agent: Agent,
    /// Ends in `/api/v1/`.
    api: String,
    authorization: Option<HeaderValue>,
    /// The server repeats a warning with every upload, and the log needs it once.
    last_warning: Mutex<String>,
}

#[derive(Debug)]
pub enum Outcome {
    Stored,
    /// These bytes will never be accepted.
    Refused(String),
    /// The server or the way to it is at fault, or may be.
    Failed {
        cause: String,
        retry_after: Option<Duration>,
    },
}

impl Client {
    /// `authorities` is PEM text, which replaces the public certificate authorities.
    pub fn new(server: &str, token: Option<&str>, authorities: Option<&[u8]>) -> Result<Self> {
        let api = format!("{}/api/v1/", server.trim_end_matches('/'));
        let trusted = authorities.map_or(Some(RootCerts::WebPki), flamekeep_http_client::authorities);
        let config = agent_config(&api, trusted.context("--ca-file holds no PEM certificate")?)
            .with_context(|| {
                format!("--server takes a URL such as http://profiles.example.com:4040, not {server:?}")
            })?;
        let authorization = token.map(str::trim).filter(|token| !token.is_empty()).map(|token| {
            HeaderValue::from_str(&format!("Bearer {token}"))
                .map_err(|_| anyhow::anyhow!("--token holds a control character"))
        });
        let config = config
            // Less than we wait for the last upload.
            .timeout_connect(Some(Duration::from_secs(5)))
            .timeout_global(Some(Duration::from_secs(60)))
            .user_agent(concat!("flamekeep-collector/", env!("CARGO_PKG_VERSION")));
        Ok(Self {
            agent: config.build().into(),
            api,
            authorization: authorization.transpose()?,
            last_warning: Mutex::default(),
        })
    }

    /// Gets a route under `/api/v1/`, or posts a body of that type to it. Returns the status and the reply.
    pub fn call(&self, route: &str, body: Option<(&str, &[u8])>) -> Result<(u16, Vec<u8>), ureq::Error> {
        let url = format!("{}{route}", self.api);
        let mut request = ureq::http::Request::get(url).header(CLOCK_HEADER, crate::host::clock::wall().0);
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let mut response = match body {
            Some((kind, bytes)) => {
                self.agent.run(request.method("POST").header("content-type", kind).body(bytes)?)
            }
            None => self.agent.run(request.body(())?),
        }?;
        Ok((response.status().as_u16(), response.body_mut().with_config().limit(1 << 20).read_to_vec()?))
    }

    /// `now` is the present on the clock that timed the upload's windows.
    pub fn upload(&self, body: &[u8], now: UnixMillis) -> Outcome {
        let mut request = self
            .agent
            .post(format!("{}profiles", self.api))
            .content_type("application/zstd")
            .header(CLOCK_HEADER, now.0);
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        Self::judge(request.send(body))
            .inspect(|reply| self.log_warning(reply))
            .err()
            .unwrap_or(Outcome::Stored)
    }

    fn log_warning(&self, reply: &Value) {
        let Some(warning) = reply["warnings"][0].as_str() else { return };
        let warning: String = warning.chars().take(300).collect();
        let mut last = self.last_warning.lock().unwrap_or_else(PoisonError::into_inner);
        if *last != warning {
            warn!("the server warns: {}", flamekeep_profile::display::printable(&warning));
            *last = warning;
        }
    }

    /// Posts nothing, or a file of that length, to a route under `/api/v1/`.
    pub fn post_file(&self, route: &str, file: Option<(&mut dyn Read, u64)>) -> Result<Value, Outcome> {
        let url = format!("{}{route}", self.api);
        let mut request = self.agent.post(url).config().timeout_global(Some(LONGEST_FILE_UPLOAD)).build();
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let response = match file {
            Some((reader, length)) => {
                request.header("content-length", length).send(SendBody::from_reader(reader))
            }
            None => request.send_empty(),
        };
        let is_forbidden = response.as_ref().is_ok_and(|response| response.status() == 403);
        Self::judge(response).map_err(|outcome| match outcome {
            Outcome::Failed { cause, .. } if is_forbidden => Outcome::Refused(cause),
            outcome => outcome,
        })
    }

    /// The reply, if it is one of success.
    fn judge(response: Result<Response<Body>, ureq::Error>) -> Result<Value, Outcome> {
        let mut response = match response {
            Ok(response) => response,
            Err(error) => {
                let flag = if error.to_string().contains("certificate") { "--ca-file" } else { "--server" };
                let cause = format!("the server cannot be reached ({error}). Check {flag}.");
                return Err(Outcome::Failed { cause, retry_after: None });
            }
        };
        let seconds =
            response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.trim().parse().ok());
        let retry_after = seconds.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER));
        let reply = response.body_mut().with_config().limit(4 << 20).read_to_vec().unwrap_or_default();
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        let message: String =
            reply["error"]["message"].as_str().unwrap_or("no reason given").chars().take(300).collect();
        let cause = format!(
            "the server answered {}: {}.",
            response.status(),
            flamekeep_profile::display::printable(message.trim_end_matches('.'))
        );
        let failed = |fix: &str| Outcome::Failed { cause: format!("{cause}{fix}"), retry_after };
        Err(match response.status().as_u16() {
            // A proxy's login page says 200 too.
            200..300 if reply.is_object() => return Ok(reply),
            400 | 409 | 413 | 415 | 422 => Outcome::Refused(cause),
            401 | 403 => failed(" Check --token."),
            200..400 | 404 | 405 => failed(" Check that --server is Flamekeep's own address."),
            _ => failed(""),
        })
    }
}
