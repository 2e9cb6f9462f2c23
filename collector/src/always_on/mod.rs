//! The session that runs for as long as the collector does: it heeds signals, serves captures, keeps to
//! `--max-overhead`, and tells the server how the collector is.

mod overhead;
mod signals;

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use anyhow::Result;
use flamekeep_profile::Labels;
use flamekeep_profile::upload::UploadHead;
use tracing::{info, warn};

use crate::advice;
use crate::captures::Captures;
use crate::deliver::STOPPED_FACT;
use crate::fold::Tally;
use crate::metrics::METRICS;
use crate::session::{Session, Supervisor, Tracker, Usage, Wall};
use crate::sources::perf::Rate;
use crate::sources::scrape::{ScrapedOf, Scraper, Search};
pub use overhead::Governor;
pub use signals::Signals;

/// How long a window's end may look for processes to scrape. The rings hold six times as much.
const SEARCH_TIME: Duration = Duration::from_millis(100);

pub struct AlwaysOn {
    pub signals: Signals,
    pub captures: Option<Captures>,
    pub scraper: Option<Scraper>,
    pub governor: Option<Governor>,
    pub configured_rate: Rate,
    pub facts: Labels,
    pub troubles: Vec<String>,
    pub has_logged_full_cache: bool,
    /// Why it stops, once it does.
    pub stop_reason: Option<String>,
}

impl AlwaysOn {
    /// Returns the status to exit with.
    pub fn run(mut self, mut session: Session) -> Result<u8> {
        publish_rate(&session, self.configured_rate);
        session.run(&mut self)?;
        let captures_ending = self.captures.map(Captures::stop);
        let (target, delivered) = session.finish();
        captures_ending.into_iter().for_each(|wait| wait());
        if let Err(error) = &delivered
            && target.command_name().is_some()
        {
            warn!("profiling has stopped, and the command runs on: {error:#}");
        }
        let status = target.exit_status()?;
        delivered.map(|()| status)
    }

    fn troubles(&mut self, session: &Session, tally: &Tally) -> Vec<String> {
        let mut troubles = self.troubles.clone();
        let (rate, configured) = (session.sampler.settings().rate, self.configured_rate);
        if rate != configured {
            troubles.push(format!("Sampling at {rate}, not {configured}, to stay within --max-overhead."));
        }
        if tally.lost_samples > 0 {
            let lost = tally.lost_samples;
            let trouble = format!(
                "Samples lost because the collector fell behind: {lost}. Lower --frequency, or give it more CPU time or --ring-memory."
            );
            warn!("{trouble}");
            troubles.push(trouble);
        }
        if session.tracker.processes.binaries.is_full() {
            let trouble = format!(
                "Too many binaries are open, so new ones are not unwound or named. {}",
                advice::BINARIES
            );
            if !std::mem::replace(&mut self.has_logged_full_cache, true) {
                warn!("{trouble}");
            }
            troubles.push(trouble);
        }
        troubles.extend(session.attach_error.iter().map(|error| format!("Sampling is interrupted: {error}")));
        troubles.extend(session.has_lost_counter.then(|| advice::LOST_COUNTER.to_owned()));
        troubles.extend(session.tracker.counting.trouble());
        troubles
            .extend(self.scraper.iter_mut().flat_map(|scraper| scraper.report(self.stop_reason.is_some())));
        troubles
    }
}

impl Supervisor for AlwaysOn {
    fn wake_fd(&self) -> Option<BorrowedFd<'_>> {
        Some(self.signals.as_fd())
    }

    fn should_stop(&mut self, session: &Session, was_woken: bool) -> bool {
        let stop = was_woken.then(|| self.signals.take_stop()).flatten();
        if let Some(signal) = stop.filter(|&signal| !session.target.pass_on(signal)) {
            self.stop_reason = Some(format!("it got {signal}"));
        } else if (was_woken || session.target_may_have_ended) && session.target.has_ended() {
            self.stop_reason = Some(format!("{} ended", session.target.describe()));
        } else if let Some(captures) = &mut self.captures {
            captures.answer(&session.target, &session.tracker.accounting);
        }
        self.stop_reason.is_some()
    }

    fn report(&mut self, session: &Session, tally: &Tally) -> UploadHead {
        METRICS.profiled_seconds.inc_by(tally.cpu_time().as_secs_f64());
        METRICS.throttles.inc_by(tally.by_identity.values().map(|quality| quality.throttles as u64).sum());
        METRICS.lost_samples.inc_by(tally.lost_samples);
        METRICS.processes.set(session.tracker.processes.len() as i64);
        METRICS.binaries.set(session.tracker.processes.binaries.len() as i64);

        let mut collector = self.facts.clone();
        let (name, figure) = match session.sampler.settings().rate {
            Rate::Frequency(hertz) => ("frequency", hertz),
            Rate::Period(events) => ("period", events),
        };
        collector.insert(name.to_owned(), figure.to_string());
        if let Some(hertz) = session.tracker.wall.as_ref().map(Wall::frequency) {
            METRICS.wall_frequency.set(hertz);
            collector.insert("wall_frequency".to_owned(), ((hertz * 100.0).round() / 100.0).to_string());
        }
        UploadHead { position: None, collector, troubles: self.troubles(session, tally) }
    }

    fn is_full(&self) -> bool {
        self.scraper.as_ref().is_some_and(Scraper::is_full)
    }

    fn take_scraped(&mut self, tracker: &mut Tracker) -> Vec<ScrapedOf> {
        let Some(scraper) = &mut self.scraper else { return Vec::new() };
        scraper.close_window(Some(Search::new(
            &mut tracker.processes,
            tracker.accounting.identities(),
            SEARCH_TIME,
        )))
    }

    fn say_goodbye(&self, head: &mut UploadHead) {
        head.collector.extend(self.stop_reason.clone().map(|reason| (STOPPED_FACT.to_owned(), reason)));
    }

    fn next_rate(&mut self, session: &Session, usage: &Usage) -> Rate {
        let current = session.sampler.settings().rate;
        // A sliver of a window, such as the first can be, says nothing about the cost. Nor does one with a capture.
        let had_capture = self.captures.as_mut().is_some_and(Captures::have_run);
        let governor =
            self.governor.as_mut().filter(|_| usage.elapsed > session.interval / 4 && !had_capture);
        let rate = governor
            .map_or(current, |governor| self.configured_rate.slowed_by(governor.slowdown_after(usage)));
        if rate != current {
            info!("now sampling at {rate} (--max-overhead)");
        }
        publish_rate(session, rate);
        rate
    }

    fn slowdown(&self) -> f64 {
        self.governor.as_ref().map_or(1.0, |governor| governor.slowdown)
    }
}

fn publish_rate(session: &Session, rate: Rate) {
    METRICS.frequency.set(if let Rate::Frequency(hertz) = rate { hertz as i64 } else { 0 });
    METRICS.ring_bytes.set(session.sampler.ring_bytes() as i64);
}
