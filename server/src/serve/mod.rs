//! `flamekeep serve`: puts the parts together, runs them, and takes them down in order.

mod background;
mod database_commands;
mod flags;
mod network;
mod notify_flags;
mod symbol_flags;

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use flamekeep_profile::Limits;
use futures_util::future::join;
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use crate::budget::Budget;
use crate::captures::{Captures, Dispatch};
use crate::findings::{Findings, Watcher};
use crate::http::{self, Access, Admission, App, Downloads, Listener};
use crate::ingest::Ingest;
use crate::metrics::Metrics;
use crate::notices::Notifier;
use crate::postgres::{PrivatePostgres, default_data_dir};
use crate::query::Engine;
use crate::rules::{RuleMetrics, Rules};
use crate::store::Store;
pub use database_commands::{CheckFlags, CitusFlags, RestoreFlags, check, enable_citus, restore};
pub use flags::ServeFlags;

/// How long requests that are under way get to finish.
const DRAIN: Duration = Duration::from_secs(8);

/// The allocator keeps freed memory for each thread until it ends. The threads of a burst take turns at
/// later work, so with a longer life a trickle of requests would keep them all.
const IDLE_THREAD_LIFE: Duration = Duration::from_millis(250);

pub fn run(flags: ServeFlags) -> Result<()> {
    let filter = EnvFilter::try_from_env("FLAMEKEEP_LOG").unwrap_or_else(|_| "info,sqlx=error".into());
    tracing_subscriber::fmt()
        // It would log the secrets in the addresses of --notify.
        .with_env_filter(filter.add_directive("ureq=off".parse()?))
        .with_target(false)
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        // Or a log on a full disk would panic whichever task wrote to it.
        .log_internal_errors(false)
        .init();
    let runtime = Builder::new_multi_thread().enable_all().thread_keep_alive(IDLE_THREAD_LIFE).build()?;
    let outcome = runtime.block_on(serve(&flags));
    // A download to a client that has stalled must not keep the process.
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

async fn serve(flags: &ServeFlags) -> Result<()> {
    let stop = stop_on_signal()?;
    let listener = flags.network.listen().await?;
    if let Some(url) = flags.database_url.as_deref().filter(|url| !url.is_empty()) {
        tracing::info!("the data is in the Postgres of --database-url, or FLAMEKEEP_DATABASE_URL");
        return serve_database(flags, url, None, listener, stop).await;
    }
    let data_dir = flags.data_dir.clone().map_or_else(default_data_dir, Ok)?;
    let postgres = PrivatePostgres::start(&data_dir).await?;
    tracing::info!("the data is in {}", data_dir.display());
    let outcome = serve_database(flags, postgres.url(), Some(&data_dir), listener, stop).await;
    postgres.stop().await;
    outcome
}

async fn serve_database(
    flags: &ServeFlags,
    url: &str,
    data_dir: Option<&Path>,
    listener: Listener,
    stop: CancellationToken,
) -> Result<()> {
    let rules = flags.rules.as_deref().map(Rules::load).transpose()?;
    let receivers = flags.notify.receivers()?;
    let Some(store) = stop.run_until_cancelled(Store::open(url, flags.store_options(), flags.clock())).await
    else {
        return Ok(());
    };
    let store = store?;
    let address = listener.socket.local_addr()?;
    let access = flags.network.access(address, store.tokens().clone(), data_dir).await?;
    let app = Arc::new(app(flags, &store, access, rules, &stop).await?);
    let scheme = if listener.tls.is_some() { "https" } else { "http" };
    let notifier = Notifier::open(store.clone(), receivers, flags.network.page_url(scheme, address)).await?;
    // Whoever started the server may have stopped reading.
    let _ = writeln!(std::io::stdout(), "listening on {scheme}://{address}");

    let watcher = Watcher::new(store.clone(), app.engine.clone(), app.metrics.clone());
    let overdue = async {
        stop.cancelled().await;
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        _ = join(http::serve(listener, app.clone(), stop.clone()), notifier.run(&app.metrics, &stop)) => {}
        () = background::run(&store, &app.symbols, &app.metrics) => {}
        () = app.captures.dispatch.run() => {}
        () = background::judge(&app.engine, &app.rules, &watcher, &app.metrics) => {}
        () = overdue => tracing::warn!("stopping with requests unanswered"),
    }
    let closing = async {
        if let Err(error) = store.save_collectors().await {
            tracing::warn!("cannot save the collectors' last reports: {error}");
        }
        store.close().await;
    };
    if tokio::time::timeout(Duration::from_secs(2), closing).await.is_err() {
        tracing::warn!("stopping with database connections open");
    }
    Ok(())
}

async fn app(
    flags: &ServeFlags,
    store: &Store,
    access: Access,
    rules: Option<Rules>,
    stop: &CancellationToken,
) -> Result<App> {
    let metrics = Arc::new(Metrics::new()?);
    let engine = Engine::new(store.clone(), Budget::new(flags.query_memory.0 as usize));
    Ok(App {
        clock: store.clock().clone(),
        ingest: Ingest::new(
            store.clone(),
            metrics.clone(),
            flags.upload_memory.0 as usize,
            Limits::for_size(flags.max_profile_size.0 as usize),
            flags.upload_readers(),
        ),
        captures: Captures::new(
            store.clone(),
            engine.clone(),
            flags.capture_retention,
            Dispatch::new(store.clone(), stop.clone()),
        ),
        rules: RuleMetrics::new(store.clone(), &engine, rules),
        findings: Findings::new(store.clone()),
        engine,
        symbols: flags.symbols.open(store).await?,
        admission: Admission::new(flags.max_queries as usize, flags.query_timeout),
        downloads: Downloads::new(flags.download_memory.0 as usize, flags.network.client_timeout),
        access,
        trace_url: flags.trace_url.clone(),
        core_price: flags.core_price.clone(),
        client_timeout: flags.network.client_timeout,
        metrics,
    })
}

fn stop_on_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    let hangup = (!is_under_nohup()).then(SignalKind::hangup);
    for kind in [SignalKind::terminate(), SignalKind::interrupt()].into_iter().chain(hangup) {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

/// Catching the signal would undo `nohup`, and dying of it would leave the private Postgres running.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_none_or(|mask| mask & 1 << (SignalKind::hangup().as_raw_value() - 1) != 0)
}
