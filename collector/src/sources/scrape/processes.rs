//! Finds, among the profiled processes, those that rules have scraped and those that listen at a URL.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use flamekeep_profile::display::printable;
use foldhash::{HashMap, HashSet};

use super::fetch::TIME_TO_LISTEN;
use super::socket::{Listeners, Socket};
use crate::advice;
use crate::discovery::Identity;
use crate::host::{clock, procfs};
use crate::process::ProcessTable;

/// A process that does not listen is looked at again after a quarter of its age, or at the latest after this.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// One look at the profiled processes.
pub struct Search<'a> {
    pub table: &'a mut ProcessTable,
    /// Each with what it was when it last ran, if it has.
    running: Vec<(u32, Option<Arc<Identity>>)>,
    listeners: Listeners,
    /// What is left by then waits for the next window, so that the rings do not overflow.
    deadline: Duration,
}

/// A process with its listening socket.
#[derive(Clone)]
pub struct Server {
    pub identity: Arc<Identity>,
    pub socket: Socket,
    /// Since boot.
    pub started: Duration,
}

/// The processes that a rule with `scrape_port` matches.
#[derive(Default)]
pub struct Matches {
    by_pid: HashMap<u32, Match>,
    /// Those that no such rule matched. Each is asked again once it has run.
    others: HashSet<u32>,
}

struct Match {
    identity: Arc<Identity>,
    port: u16,
    started: Duration,
    socket: Option<Socket>,
    next_look: Duration,
    /// Why it has no socket, once it is old enough to have one.
    trouble: Option<String>,
}

impl<'a> Search<'a> {
    pub fn new(
        table: &'a mut ProcessTable,
        running: Vec<(u32, Option<Arc<Identity>>)>,
        patience: Duration,
    ) -> Self {
        Self { table, running, listeners: Listeners::default(), deadline: clock::since_boot() + patience }
    }

    pub fn has_time(&self) -> bool {
        clock::since_boot() < self.deadline
    }

    /// The one that has a port of our own network namespace, among those that have run as something wanted.
    pub fn local_server(&mut self, port: u16, is_wanted: impl Fn(&Identity) -> bool) -> Option<Server> {
        let candidates = self.running.iter().filter(|(_, last)| last.as_deref().is_some_and(&is_wanted));
        let sockets = candidates.filter_map(|&(pid, _)| self.listeners.socket(pid, port).ok()?);
        let (started, socket) = (sockets.filter(Socket::is_in_our_namespace))
            .filter_map(|socket| Some((procfs::stat(socket.pid)?.started_since_boot, socket)))
            .max_by_key(|(started, socket)| (*started, socket.pid))?;
        Some(Server { identity: self.table.identity(socket.pid)?, socket, started })
    }
}

impl Matches {
    /// `port_of` takes a rule's number.
    pub fn update(&mut self, search: &mut Search<'_>, port_of: impl Fn(usize) -> u16) {
        let (mut known, others) = (std::mem::take(&mut self.by_pid), std::mem::take(&mut self.others));
        for &(pid, ref last) in &search.running {
            let earlier = known.remove(&pid);
            let may_match = last.as_ref().map_or(!others.contains(&pid), |it| it.scrape_rule.is_some());
            if earlier.is_none() && may_match && !search.has_time() {
                continue;
            }
            let identity = (may_match || earlier.is_some()).then(|| search.table.identity(pid)).flatten();
            let found = identity.and_then(|it| Some((port_of(it.scrape_rule?), it, procfs::stat(pid)?)));
            let Some((port, identity, stat)) = found.filter(|(.., stat)| !stat.is_zombie) else {
                self.others.insert(pid);
                continue;
            };
            let started = stat.started_since_boot;
            let mut matched = match earlier.filter(|it| (it.port, it.started) == (port, started)) {
                Some(earlier) => Match { identity, ..earlier },
                None => Match { identity, port, started, socket: None, next_look: started, trouble: None },
            };
            matched.socket.take_if(|socket| !socket.is_open());
            if matched.socket.is_none() && clock::since_boot() >= matched.next_look && search.has_time() {
                matched.look(pid, &mut search.listeners);
            }
            self.by_pid.insert(pid, matched);
        }
    }

    /// One for each address. Where several processes have it, the youngest is taken to serve it, since a
    /// supervisor may have opened it for that.
    pub fn servers(&self) -> Vec<Server> {
        let server = |it: &Match| {
            Some(Server { identity: it.identity.clone(), socket: it.socket.clone()?, started: it.started })
        };
        let mut servers: Vec<Server> = self.by_pid.values().filter_map(server).collect();
        servers.sort_by_key(|it| std::cmp::Reverse((it.started, it.socket.pid)));
        let mut seen = HashSet::default();
        servers.retain(|it| seen.insert((it.socket.namespace, it.socket.address)));
        servers
    }

    /// A rule also matches a service's shells and helpers, so it is enough that one process listens.
    pub fn troubles(&self) -> BTreeSet<String> {
        let listening = self.by_pid.values().filter(|it| it.socket.is_some());
        let served: HashSet<(&str, u16)> = listening.map(|it| (&*it.identity.service, it.port)).collect();
        let sentence = |it: &Match| {
            let (service, cause) = (printable(&it.identity.service), it.trouble.as_ref()?);
            Some(format!("Cannot scrape {service} on port {}: {cause}", it.port))
        };
        self.by_pid
            .values()
            .filter(|it| !served.contains(&(&*it.identity.service, it.port)))
            .filter_map(sentence)
            .collect()
    }
}

impl Match {
    fn look(&mut self, pid: u32, listeners: &mut Listeners) {
        let (now, found) = (clock::since_boot(), listeners.socket(pid, self.port));
        let age = now.saturating_sub(self.started);
        self.next_look = now + (age / 4).min(LONGEST_PAUSE);
        self.trouble = match &found {
            Ok(None) if age >= TIME_TO_LISTEN => Some("none of its processes listens there.".to_owned()),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Some(format!("its sockets cannot be listed. {}", advice::OTHER_USERS))
            }
            _ => None,
        };
        self.socket = found.ok().flatten();
    }
}
