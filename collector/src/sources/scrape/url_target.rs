//! A target that is given by its URL. If a profiled process serves that, its profiles get the labels and the
//! version that its samples have.

use std::sync::Arc;
use std::time::Duration;

use super::ScrapedOf;
use super::job::Job;
use super::processes::{LONGEST_PAUSE, Search, Server};
use super::socket::Socket;
use crate::discovery::{Identity, UrlSettings};
use crate::host::clock;

pub struct UrlTarget {
    pub job: Job,
    /// `None` for a flag's.
    table: Option<UrlSettings>,
    /// The last that was found.
    server: Option<Server>,
    next_search: Duration,
    pause: Duration,
}

impl UrlTarget {
    pub fn new(job: Job, table: Option<UrlSettings>) -> Self {
        Self { job, table, server: None, next_search: Duration::ZERO, pause: Duration::ZERO }
    }

    pub fn leads_to(&self, socket: &Socket) -> bool {
        let (own, theirs) = (self.job.endpoint.addresses().unwrap_or_default(), socket.addresses());
        socket.is_in_our_namespace() && own.iter().any(|address| theirs.contains(address))
    }

    pub fn take(&mut self, search: Option<&mut Search<'_>>) -> Vec<ScrapedOf> {
        let (waiting, earlier) = (self.job.results.take(), self.server.clone());
        if let Some(search) = search.filter(|_| !waiting.is_empty() && self.job.endpoint.is_loopback()) {
            self.find_server(search);
        }
        let label = |scraped: super::Scraped| {
            // The process may have been replaced since it answered.
            let server = self.server.iter().chain(&earlier).find(|it| it.started <= scraped.read_at);
            let identity =
                server.map_or_else(|| self.job.identity.clone(), |it| self.with_own_labels(&it.identity));
            self.job.label(identity, scraped)
        };
        waiting.into_iter().map(label).collect()
    }

    fn find_server(&mut self, search: &mut Search<'_>) {
        let now = clock::since_boot();
        if self.server.as_ref().is_some_and(|it| it.socket.is_open())
            || now < self.next_search
            || !search.has_time()
        {
            return;
        }
        // A command's process may have named itself.
        let is_wanted = |it: &Identity| {
            it.service == self.job.identity.service || (it.is_in_command && self.table.is_none())
        };
        let found =
            search.local_server(self.job.endpoint.port, is_wanted).filter(|it| self.leads_to(&it.socket));
        self.next_search = now + self.pause;
        self.pause = match found {
            Some(_) => Duration::ZERO,
            None => (2 * self.pause + Duration::from_secs(1)).min(LONGEST_PAUSE),
        };
        self.server = found;
    }

    fn with_own_labels(&self, identity: &Identity) -> Arc<Identity> {
        let mut identity = identity.clone();
        identity.labels.extend(self.table.iter().flat_map(|table| table.labels.clone()));
        identity.into()
    }
}
