//! Scrapes servers of `/debug/pprof`: Go's, and others that speak its protocol.
//!
//! `plan` says what. Each target is a `job`, whose thread `fetch`es its profiles. One thread `read`s all
//! answers into `results`, where they wait for the end of the window.

mod counts;
mod endpoint;
mod fetch;
mod job;
mod plan;
mod processes;
mod read;
mod results;
mod socket;
mod url_target;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use flamekeep_profile::{Labels, SOURCE_LABEL};
use tracing::warn;

pub use plan::{Plan, ScrapeOptions};
pub use processes::Search;
pub use read::Scraped;
pub use socket::check_namespaces;

use crate::discovery::Identity;
use crate::metrics::METRICS;
use job::{Job, Jobs};
use processes::{Matches, Server};
use results::Reader;
use socket::Socket;
use url_target::UrlTarget;

/// Not the collector's own, so that a query counts only one of a scraped and a sampled CPU profile.
const SOURCE: &str = "scrape";
const INSTANCE_LABEL: &str = "instance";
/// The server keeps 64 of all kinds.
const MOST_TROUBLES: usize = 10;

pub struct Scraper {
    plan: Plan,
    jobs: Jobs,
    urls: Vec<UrlTarget>,
    matches: Matches,
    ports: Vec<(Socket, Job)>,
    logged: BTreeSet<String>,
}

/// One answer's profiles, and whose they are.
pub struct ScrapedOf {
    pub identity: Arc<Identity>,
    /// They win over the identity's.
    pub labels: Labels,
    pub scraped: Scraped,
}

impl Scraper {
    /// `None` if there is nothing to scrape.
    pub fn start(mut plan: Plan, interval: Duration) -> io::Result<Option<Self>> {
        if !plan.has_urls() && !plan.has_ports() {
            return Ok(None);
        }
        let (urls, jobs) =
            (std::mem::take(&mut plan.urls), Jobs { reader: Reader::start(interval)?, interval, started: 0 });
        let mut scraper = Self {
            plan,
            jobs,
            urls: Vec::new(),
            matches: Matches::default(),
            ports: Vec::new(),
            logged: BTreeSet::new(),
        };
        for url in urls {
            let instance =
                scraper.free_instance(&url.identity, format!("{}:{}", url.endpoint.host, url.endpoint.port));
            let job = scraper.jobs.start(url.endpoint, None, url.identity, instance);
            scraper.urls.push(UrlTarget::new(job, url.table));
        }
        Ok(Some(scraper))
    }

    /// Whether so much has been scraped that the window should be closed early.
    pub fn is_full(&self) -> bool {
        self.jobs.reader.is_full()
    }

    /// Gives what has been scraped since the last call, and follows the processes that have come and gone.
    /// Without `search`, none are profiled.
    pub fn close_window(&mut self, mut search: Option<Search<'_>>) -> Vec<ScrapedOf> {
        self.jobs.reader.start_window();
        let mut all = Vec::new();
        for (_, job) in &self.ports {
            all.extend(
                job.results.take().into_iter().map(|scraped| job.label(job.identity.clone(), scraped)),
            );
        }
        for url in &mut self.urls {
            all.extend(url.take(search.as_mut()));
        }
        if let Some(search) = search.as_mut().filter(|_| self.plan.has_ports()) {
            self.matches.update(search, |rule| self.plan.ports[&rule].port);
            self.follow(self.matches.servers());
        }
        METRICS.scrape_targets.set(self.jobs().count() as i64);
        all
    }

    /// Sentences for the Fleet page. Those that are new are also logged.
    pub fn report(&mut self, is_last: bool) -> Vec<String> {
        // The profiled program may just have ended, in the middle of an answer.
        let jobs = self.jobs().filter(|job| !(is_last && job.results.has_answered()));
        let mut troubles: Vec<String> = jobs.flat_map(Job::troubles).chain(self.matches.troubles()).collect();
        let last = std::mem::replace(&mut self.logged, troubles.iter().cloned().collect());
        troubles.iter().filter(|&it| !last.contains(it)).for_each(|trouble| warn!("{trouble}"));
        if let more @ 1.. = troubles.len().saturating_sub(MOST_TROUBLES) {
            troubles.truncate(MOST_TROUBLES);
            troubles.push(format!("The collector's log has {more} more troubles with scraping."));
        }
        troubles
    }

    pub fn troubles(&self) -> Vec<String> {
        self.jobs().flat_map(Job::troubles).chain(self.matches.troubles()).collect()
    }

    pub fn successes(&self) -> Vec<String> {
        self.jobs().filter_map(Job::success).collect()
    }

    pub fn has_tried_all(&self) -> bool {
        self.jobs().all(Job::has_tried_all)
    }

    fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.urls.iter().map(|url| &url.job).chain(self.ports.iter().map(|(_, job)| job))
    }

    fn follow(&mut self, mut servers: Vec<Server>) {
        self.ports.retain_mut(|(socket, job)| {
            let is_same =
                |it: &Server| it.socket == *socket && it.identity.scrape_rule == job.identity.scrape_rule;
            let at = servers.iter().position(is_same);
            at.map(|at| job.identity = servers.remove(at).identity).is_some()
        });
        for Server { identity, socket, .. } in servers.into_iter().rev() {
            let Some(endpoint) = identity.scrape_rule.map(|rule| self.plan.ports[&rule].clone()) else {
                continue;
            };
            let has_it = |url: &UrlTarget| {
                url.leads_to(&socket) && !url.job.endpoint.kinds.is_disjoint(&endpoint.kinds)
            };
            if !self.urls.iter().any(has_it) {
                let instance = self.free_instance(&identity, format!("localhost:{}", endpoint.port));
                let job = self.jobs.start(endpoint, Some(&socket), identity, instance);
                self.ports.push((socket, job));
            }
        }
    }

    /// Snapshots with equal labels are averaged, and those of two processes have to be added up.
    fn free_instance(&self, identity: &Identity, address: String) -> String {
        let name = identity.labels.get(INSTANCE_LABEL).cloned().unwrap_or(address);
        let name = &name[..name.floor_char_boundary(2000)];
        let is_peer =
            |job: &&Job| job.identity.service == identity.service && job.identity.labels == identity.labels;
        let taken: BTreeSet<&String> = self.jobs().filter(is_peer).map(|job| &job.instance).collect();
        let mut names = [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name}#{number}")));
        names.find(|name| !taken.contains(name)).expect("there are endless names")
    }
}

impl Job {
    fn label(&self, identity: Arc<Identity>, scraped: Scraped) -> ScrapedOf {
        let labels = [(SOURCE_LABEL, SOURCE), (INSTANCE_LABEL, &self.instance)];
        ScrapedOf {
            identity,
            labels: labels.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
            scraped,
        }
    }
}
