//! Fetches what queries miss from the debuginfod servers that the operator has named.

use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use flamekeep_http_client::agent_config;
use flamekeep_profile::symbols::SymbolLevel;
use futures_util::stream;
use hashbrown::HashMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::{Mutex, mpsc};
use ureq::tls::RootCerts;
use ureq::{Agent, BodyReader};

use super::{MAX_SOURCE_BYTES, MAX_TIME, SymbolError, Symbols};
use crate::offload::offload;
use crate::store::{Audience, Result as StoreResult, SourceFile};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(3600);
const MOST_REMEMBERED_SOURCES: usize = 10_000;

pub struct Debuginfod {
    /// Each with its address.
    servers: Arc<[(Agent, String)]>,
    /// When each source file was last asked for. It is held during any fetch, so that a query that
    /// needs what is being fetched waits for it.
    turn: Mutex<HashMap<String, Instant>>,
}

impl Debuginfod {
    /// `None` for no addresses.
    pub fn new(urls: &[String]) -> Result<Option<Self>> {
        let urls = urls.iter().map(|url| url.trim().trim_end_matches('/')).filter(|url| !url.is_empty());
        let servers: Arc<[_]> =
            urls.map(|url| Ok((agent_for(url)?, url.to_owned()))).collect::<Result<_>>()?;
        Ok((!servers.is_empty()).then(|| Self { servers, turn: Mutex::default() }))
    }

    /// From the first server that has it.
    async fn open(&self, path: String) -> Option<BodyReader<'static>> {
        let servers = self.servers.clone();
        let ask =
            move |(agent, url): &(Agent, String)| match agent.get(format!("{url}/buildid/{path}")).call() {
                Ok(response) if response.status() == 200 => Some(response.into_body().into_reader()),
                Ok(response) if response.status() == 404 => None,
                outcome => {
                    let cause = outcome.map_or_else(|error| error.to_string(), |it| it.status().to_string());
                    tracing::warn!("debuginfod did not give {path}: {cause}");
                    None
                }
            };
        offload(move || servers.iter().find_map(ask)).await
    }
}

fn agent_for(url: &str) -> Result<Agent> {
    let config = agent_config(url, RootCerts::WebPki).with_context(|| {
        format!("--debuginfod takes addresses such as https://debuginfod.example.com, not {url:?}")
    })?;
    let config = config.timeout_recv_response(Some(Duration::from_secs(90))).timeout_global(Some(MAX_TIME));
    Ok(config.build().into())
}

impl Symbols {
    pub fn has_debuginfod(&self) -> bool {
        self.debuginfod.is_some()
    }

    /// Fetches the builds whose names queries have missed.
    pub async fn fetch_lacking(&self) -> StoreResult<()> {
        for id in self.store.take_lacking_builds() {
            self.fetch_build(&id).await?;
        }
        Ok(())
    }

    /// Of all servers, one asks for a build, once an hour at most.
    pub async fn fetch_build(&self, id: &str) -> StoreResult<()> {
        let Some(debuginfod) = &self.debuginfod else { return Ok(()) };
        let _turn = debuginfod.turn.lock().await;
        if !self.store.claim_fetch(id).await? {
            return Ok(());
        }
        for kind in ["debuginfo", "executable"] {
            let stored = self.store.stored_build(id).await?;
            let is_stored = stored.is_some_and(|it| {
                if kind == "debuginfo" { it.symbols == SymbolLevel::Lines } else { it.has_code }
            });
            if !is_stored && let Some(reader) = debuginfod.open(format!("{id}/{kind}")).await {
                let mut pieces = pump(reader);
                let body = stream::poll_fn(|context| pieces.poll_recv(context));
                let added = self.add("", &Audience::default(), Some(id), body).await;
                excuse(added.map(drop), &format!("the {kind} of {id}"))?;
            }
        }
        Ok(())
    }

    /// Says whether a server had it.
    pub async fn fetch_source(&self, id: &str, path: &str) -> StoreResult<bool> {
        // The path is a binary's, so it must not lead to another of the server's routes.
        let is_plain = path.starts_with('/') && path.split('/').all(|part| part != "..");
        let Some(debuginfod) = self.debuginfod.as_ref().filter(|_| is_plain) else { return Ok(false) };
        let route = format!("{id}/source{}", utf8_percent_encode(path, ESCAPED));
        let mut asked = debuginfod.turn.lock().await;
        if asked.get(&route).is_some_and(|at| at.elapsed() < ASK_AGAIN_AFTER) {
            return Ok(false);
        }
        if asked.len() >= MOST_REMEMBERED_SOURCES {
            asked.clear();
        }
        asked.insert(route.clone(), Instant::now());
        let Some(reader) = debuginfod.open(route.clone()).await else { return Ok(false) };
        let text = offload(move || {
            let mut text = Vec::new();
            reader.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut text).map(|_| text)
        });
        let added = match text.await {
            Ok(text) => {
                self.add_source(id, &Audience::default(), path, SourceFile { text, is_newer: false }).await
            }
            Err(error) => Err(SymbolError::CutOff(error.to_string())),
        };
        excuse(added, &route).map(|()| true)
    }
}

/// Another server's bad file is logged, and fails nothing.
fn excuse(outcome: Result<(), SymbolError>, what: &str) -> StoreResult<()> {
    match outcome {
        Err(SymbolError::Store(error)) => return Err(error),
        Err(error) => tracing::warn!("cannot take {what} from debuginfod: {error}"),
        Ok(()) => {}
    }
    Ok(())
}

/// Reads on a thread of its own, until the end or until nobody listens.
fn pump(mut reader: BodyReader<'static>) -> mpsc::Receiver<Result<Vec<u8>, SymbolError>> {
    let (sender, receiver) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        loop {
            let mut piece = Vec::new();
            let read = reader.by_ref().take(256 << 10).read_to_end(&mut piece);
            let is_last = !matches!(read, Ok(1..));
            let piece = read.map(|_| piece).map_err(|error| SymbolError::CutOff(error.to_string()));
            if sender.blocking_send(piece).is_err() || is_last {
                return;
            }
        }
    });
    receiver
}
