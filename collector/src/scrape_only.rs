//! A collector that samples nothing, and so needs no permissions: it only scrapes.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use flamekeep_profile::Window;
use flamekeep_profile::upload::UploadHead;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tracing::info;

use crate::always_on::Signals;
use crate::deliver::STOPPED_FACT;
use crate::fold::Tally;
use crate::options::Options;
use crate::session::Worker;
use crate::sources::scrape::{Plan, Scraper};
use crate::unwind::Batch;
use crate::{metrics, setup};

/// How often it looks whether the window should be closed early.
const PACE: Duration = Duration::from_millis(500);

pub fn run(options: &Options) -> Result<u8> {
    let mut signals = Signals::catch()?;
    crate::sources::target::raise_file_limit();
    let naming = setup::naming(options, None);
    let plan = Plan::new(&options.scrape, &options.rules()?, &naming)?;
    ensure!(
        !plan.has_ports(),
        "scrape_port is for processes that are sampled: give --pid or --cgroup, or no --scrape-only"
    );
    let worker = Worker::start(false, options.destination()?, None)?;
    options.metrics_listen.map(metrics::serve).transpose()?;
    let target = plan.describe();
    let scraper = Scraper::start(plan, options.interval)?;
    let mut scraper = scraper.context("--scrape-only needs --scrape, or a [[scrape]] table in --config")?;
    info!("scraping {target}, and sampling nothing, for {}", options.place());

    let mut facts = setup::facts(options, &naming, &target);
    facts.insert("max_captures".to_owned(), "0".to_owned());
    let mut due = Instant::now() + options.interval;
    while !worker.has_failed() {
        let pause =
            PollTimeout::try_from(due.saturating_duration_since(Instant::now()).min(PACE).as_millis() + 1)?;
        let _ = poll(&mut [PollFd::new(signals.as_fd(), PollFlags::POLLIN)], pause);
        let stop = signals.take_stop();
        if Instant::now() >= due {
            due = Instant::now().max(due + options.interval);
        } else if stop.is_none() && !scraper.is_full() {
            continue;
        }
        facts.extend(stop.map(|signal| (STOPPED_FACT.to_owned(), format!("it got {signal}"))));
        let tally = Tally { scraped: scraper.close_window(None), ..Tally::default() };
        let head = UploadHead { position: None, collector: facts.clone(), troubles: scraper.report(false) };
        worker.close_window(Batch::default(), Window::default(), tally, head);
        if stop.is_some() {
            break;
        }
    }
    worker.finish().map(|()| 0)
}
