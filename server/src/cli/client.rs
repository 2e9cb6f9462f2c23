//! The HTTP side of the client commands.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use flamekeep_http_client::{agent_config, trusted};
use flamekeep_profile::display::printable;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::{Method, Request, Response, StatusCode};
use ureq::{Agent, Body};

use crate::price::{CorePrice, Price};
use crate::time_text::parse_duration;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The server's address, with its path prefix if it has one
    #[arg(long, env = "FLAMEKEEP_SERVER", value_name = "URL", default_value = "http://127.0.0.1:4040")]
    server: String,
    /// A token that the server accepts. Prefer the variable: other users can see arguments
    #[arg(long, env = "FLAMEKEEP_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Trust the certificates in this PEM file instead of the public authorities
    #[arg(long, env = "FLAMEKEEP_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Give up on a request after this long
    #[arg(long, env = "FLAMEKEEP_TIMEOUT", value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: u32,
}

/// A query string's parameters.
#[derive(Debug, Default)]
pub struct Query(Vec<(&'static str, String)>);

impl Query {
    pub fn with(self, name: &'static str, value: impl ToString) -> Self {
        self.with_each(name, [value])
    }

    /// Takes an `Option` too.
    pub fn with_each(mut self, name: &'static str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.0.extend(values.into_iter().map(|value| (name, value.to_string())));
        self
    }

    pub fn encode(&self) -> String {
        serde_html_form::to_string(&self.0).expect("pairs of strings can be encoded")
    }
}

pub struct Client {
    agent: Agent,
    server: String,
    token: Option<String>,
}

impl Connection {
    pub fn open(&self) -> Result<Client> {
        let server = self.server.trim().trim_end_matches('/');
        let server = if server.contains("://") { server.to_owned() } else { format!("http://{server}") };
        let config = agent_config(&server, trusted(self.ca_file.as_deref())?).with_context(|| {
            format!("--server takes an address such as http://127.0.0.1:4040, not {:?}", self.server)
        })?;
        let config = config.timeout_global(Some(self.timeout()));
        let token = self.token.as_deref().map(str::trim).filter(|token| !token.is_empty()).map(str::to_owned);
        Ok(Client { agent: config.build().into(), server, token })
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }
}

impl Client {
    pub fn get(&self, route: &str, query: &Query) -> Result<Answer> {
        self.send(Method::GET, route, query, &[], &[])
    }

    pub fn send(
        &self,
        method: Method,
        route: &str,
        query: &Query,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Answer> {
        let url = format!("{}/api/v1/{route}?{}", self.server, query.encode());
        let mut request = Request::builder().method(method).uri(url);
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let unsendable = "the token or the key holds a character that HTTP cannot carry";
        let response = match body {
            [] => self.agent.run(request.body(()).context(unsendable)?),
            // The server can then refuse before the body is sent, and its reason is not lost to a broken pipe.
            body => self.agent.run(request.header("expect", "100-continue").body(body).context(unsendable)?),
        };
        let response = response.map_err(|error| self.unreachable(&error))?;
        if response.status().is_success() { Ok(Answer(response)) } else { Err(self.refusal(response)) }
    }

    pub fn core_price(&self) -> Result<Option<CorePrice>> {
        Ok(self.get("price", &Query::default())?.into_json()?.parse::<Price>()?.core)
    }

    /// The error says why the server is not ready.
    pub fn check_ready(&self) -> Result<()> {
        let asked = self.agent.get(format!("{}/readyz", self.server)).call();
        let mut response = asked.map_err(|error| self.unreachable(&error))?;
        match response.status() {
            StatusCode::OK => Ok(()),
            StatusCode::SERVICE_UNAVAILABLE => {
                let why = response.body_mut().read_to_string().unwrap_or_default();
                bail!("{} is not ready: {}", self.server, printable(why.lines().next().unwrap_or_default()))
            }
            _ => Err(self.refusal(response)),
        }
    }

    /// The web page's address for a query string that begins with `?`.
    pub fn page(&self, query: &str) -> String {
        format!("{}/{query}", self.server)
    }

    fn unreachable(&self, error: &ureq::Error) -> anyhow::Error {
        let fix = if error.to_string().contains("certificate") {
            "If a private authority signed it, name that with --ca-file"
        } else {
            "Start `flamekeep serve`, or name another with --server"
        };
        anyhow!("cannot reach {}: {error}. {fix}", self.server)
    }

    fn refusal(&self, mut response: Response<Body>) -> anyhow::Error {
        #[derive(Deserialize)]
        struct Refusal {
            error: Cause,
        }
        #[derive(Deserialize)]
        struct Cause {
            message: String,
        }
        let status = response.status();
        let body = response.body_mut().read_to_vec().unwrap_or_default();
        let hint = if status == StatusCode::UNAUTHORIZED {
            " (give a token with FLAMEKEEP_TOKEN or --token)"
        } else {
            ""
        };
        let location = response.headers().get("location").and_then(|location| location.to_str().ok());
        match (serde_json::from_slice::<Refusal>(&body), location) {
            (Ok(refusal), _) => anyhow!("{}{hint}", printable(&refusal.error.message)),
            (_, Some(location)) => {
                anyhow!("{} redirects to {location}; give the final address to --server", self.server)
            }
            _ => anyhow!("{} answered {status}{hint}; is that a Flamekeep server?", self.server),
        }
    }
}

/// A successful response.
pub struct Answer(Response<Body>);

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.headers().get(name)?.to_str().ok()
    }

    pub fn into_reader(self) -> impl Read {
        self.0.into_body().into_reader()
    }

    pub fn into_json(self) -> Result<Json> {
        let mut text = String::new();
        self.into_reader().read_to_string(&mut text).context("the answer broke off")?;
        Ok(Json(text))
    }
}

/// Kept as text, so that `--json` prints 128-bit sums as the server wrote them.
pub struct Json(String);

impl Json {
    pub fn text(&self) -> &str {
        self.0.trim_end()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.0)
            .context("the answer is not what a Flamekeep server sends; check --server")
    }
}
