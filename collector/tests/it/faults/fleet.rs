//! Three real collectors, each on two services, behind the proxy.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::Signal;

use super::database::Database;
use super::oracle::Oracle;
use super::proxy::Proxy;
use crate::support::{Running, Scratch, Server, run, wait_until};

pub const HOSTS: usize = 3;

const SERVICES: &str =
    "exec 3<&0; FLAMEKEEP_SERVICE=cart ./wander <&3 & FLAMEKEEP_SERVICE=shop ./wander; wait";

pub struct Fleet {
    pub proxy: Proxy,
    pub database: Database,
    collectors: Vec<Running>,
    spools: PathBuf,
    scratch: Scratch,
}

impl Fleet {
    /// Returns once uploads are flowing.
    pub fn start(servers: &[&Server], database: Database) -> Self {
        Self::spooling_in(Path::new(""), servers, database)
    }

    pub fn spooling_in(folder: &Path, servers: &[&Server], database: Database) -> Self {
        let (proxy, scratch) = (Proxy::start(), Scratch::with("wander"));
        proxy.route_to(servers);
        let mut fleet =
            Self { proxy, database, collectors: Vec::new(), spools: scratch.path("").join(folder), scratch };
        fleet.collectors = (0..HOSTS).map(|host| fleet.collector(host)).collect();
        fleet.progress();
        fleet
    }

    /// Waits until every host has had more samples acknowledged, and gives the rollups work.
    pub fn progress(&self) {
        self.wait_for_uploads();
        self.database.hurry_rollups();
    }

    /// The next one starts on its spool.
    pub fn kill_collector(&mut self, host: usize) {
        self.collectors[host].signal(Signal::SIGKILL);
        self.collectors[host].finish();
        self.collectors[host] = self.collector(host);
    }

    /// Oldest first.
    pub fn spooled(&self, host: usize) -> Vec<PathBuf> {
        let files = fs::read_dir(self.spool(host)).into_iter().flatten().map(|file| file.unwrap().path());
        Vec::from_iter(files.filter(|path| path.extension().unwrap() == "zst").collect::<BTreeSet<_>>())
    }

    /// Ends the load, and checks every server's answers before and after the rollups. Returns how many
    /// windows the collectors have dropped.
    pub fn verify(self, servers: &[&Server]) -> usize {
        self.finish(|oracle| servers.iter().for_each(|server| oracle.check_all(server)))
    }

    /// Calls `check` while there are uploads in the inbox, and again once all are in the coarsest tiers.
    pub fn finish(mut self, check: impl Fn(&Oracle)) -> usize {
        let held = self.database.hold("pending_rollups");
        self.wait_for_uploads();
        self.collectors.iter_mut().for_each(|collector| drop(collector.0.stdin.take()));
        self.collectors.iter_mut().for_each(|collector| assert!(collector.finish().success()));
        for host in 0..HOSTS {
            wait_until("the spool is empty", || {
                let is_empty = self.spooled(host).is_empty();
                if !is_empty {
                    run(self.command(host).args(["--", "true"]));
                }
                is_empty
            });
        }
        let oracle = Oracle::of(&self.proxy.state().acknowledged);
        assert_ne!(self.database.count("inbox"), 0);
        check(&oracle);

        drop(held);
        wait_until("all is rolled up", || {
            self.database.hurry_rollups();
            std::thread::sleep(std::time::Duration::from_millis(300));
            self.database.count("(SELECT FROM inbox UNION ALL SELECT FROM pending_rollups) AS work") == 0
        });
        assert_eq!(self.database.count("(SELECT DISTINCT tier FROM blocks) AS tiers"), 10);
        check(&oracle);
        oracle.dropped_windows
    }

    pub fn wait_for_uploads(&self) {
        let count = |host: usize| {
            let state = self.proxy.state();
            let uploads = state.acknowledged.values().filter(|upload| !upload.stacks.is_empty());
            uploads.filter(|upload| upload.head.collector["host"] == format!("h{host}")).count()
        };
        let before: Vec<usize> = (0..HOSTS).map(count).collect();
        wait_until("uploads are acknowledged", || (0..HOSTS).all(|host| count(host) >= before[host] + 2));
    }

    fn spool(&self, host: usize) -> PathBuf {
        self.spools.join(format!("spool-{host}"))
    }

    fn command(&self, host: usize) -> Command {
        let options = "--interval 400ms --frequency 999 --max-captures 0";
        let mut command =
            self.scratch.collector(&format!("--server {} --label host=h{host} {options}", self.proxy.url));
        command.env("FLAMEKEEP_SPOOL_DIR", self.spool(host)).env("FLAMEKEEP_LOG", "error");
        command
    }

    fn collector(&self, host: usize) -> Running {
        Running::start(self.command(host).args(["--", "sh", "-c", SERVICES]))
    }
}
