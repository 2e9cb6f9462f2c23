//! Whether time and memory grow faster than the input, along each dimension that has a limit.

use std::fmt::Write;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::Setup;
use crate::load::in_parallel;
use crate::report::{fact, heading, quantile, rounded};
use crate::stores::{PprofStore, Server, Sink};
use crate::time::{HOUR, now};

const REPEATS: usize = 3;

/// What is uploaded, and then asked.
#[derive(Clone, Copy)]
struct Input {
    stacks: usize,
    depth: usize,
    name_bytes: usize,
    labels: usize,
    hosts: usize,
    /// How many of the hosts a regular expression lists; 0 for no matcher.
    matched_hosts: usize,
    max_nodes: usize,
    /// Each sends all of the above, at the same time as the others.
    senders: usize,
}

const SMALL: Input = Input {
    stacks: 10,
    depth: 10,
    name_bytes: 20,
    labels: 1,
    hosts: 1,
    matched_hosts: 0,
    max_nodes: 8192,
    senders: 1,
};

type Dimension = (&'static str, Input, fn(&mut Input) -> &mut usize);

const DIMENSIONS: [Dimension; 8] = [
    ("Stacks", Input { stacks: 20_000, ..SMALL }, |it| &mut it.stacks),
    ("Frames in a stack", Input { stacks: 200, depth: 1_000, ..SMALL }, |it| &mut it.depth),
    ("Bytes in a name", Input { stacks: 500, name_bytes: 2_000, ..SMALL }, |it| &mut it.name_bytes),
    ("Labels", Input { hosts: 2_000, labels: 6, ..SMALL }, |it| &mut it.labels),
    ("Series", Input { hosts: 2_000, ..SMALL }, |it| &mut it.hosts),
    ("Hosts in a matcher", Input { hosts: 2_000, matched_hosts: 150, ..SMALL }, |it| &mut it.matched_hosts),
    ("Nodes in an answer", Input { stacks: 50_000, ..SMALL }, |it| &mut it.max_nodes),
    ("Uploads at once", Input { stacks: 2_000, senders: 16, ..SMALL }, |it| &mut it.senders),
];

pub fn run(setup: &Setup) -> Result<()> {
    heading("Growth: an upload and its flame graph, at a usual size and at ten times that");
    for (name, mut usual, size) in DIMENSIONS {
        let mut large = usual;
        *size(&mut large) *= 10;
        let ([ms, mb], [large_ms, large_mb]) = (usual.measure(setup)?, large.measure(setup)?);
        let [ms, large_ms, slower, mb, large_mb, larger] =
            [ms, large_ms, large_ms / ms, mb, large_mb, large_mb / mb].map(rounded);
        fact(
            &format!("{name}, from {}", size(&mut usual)),
            format!("{ms} to {large_ms} ms: {slower}×; {mb} to {large_mb} MB: {larger}×"),
        );
    }
    Ok(())
}

impl Input {
    /// The median milliseconds, and the megabytes by which the first round raised a new server's peak.
    fn measure(&self, setup: &Setup) -> Result<[f64; 2]> {
        let server = setup.start_server()?;
        SMALL.round(&server, "warm")?;
        let before = server.peak_memory_bytes()?;
        let mut times = vec![self.round(&server, "first")?];
        let grown = server.peak_memory_bytes()? - before;
        for round in 1..REPEATS {
            times.push(self.round(&server, &format!("round-{round}"))?);
        }
        Ok([quantile(&times, 0.5), grown as f64 / 1e6])
    }

    fn round(&self, server: &Server, service: &str) -> Result<f64> {
        let body = [zstd::bulk::compress(self.text(service)?.as_bytes(), 1)?];
        let hosts = Vec::from_iter((0..self.matched_hosts).map(|host| format!("h{host}"))).join("|");
        let matchers = if hosts.is_empty() { hosts } else { format!("host=~\"{hosts}\"") };
        let max_nodes = self.max_nodes.to_string();

        let started = Instant::now();
        in_parallel(self.senders, self.senders as u64, |_| server.send(&body))?;
        let query = [("service", service), ("match", &matchers), ("max_nodes", &max_nodes)];
        let answer = server.api.get("api/v1/flamegraph", &query)?;
        let elapsed = started.elapsed();

        let weight = serde_json::from_slice::<serde_json::Value>(&answer)?["total"]["weight"].take();
        let hosts = if self.matched_hosts == 0 { self.hosts } else { self.matched_hosts };
        let sent = self.senders * hosts * self.stacks;
        ensure!(weight == sent, "the flame graph has {weight} ns, but {sent} were sent");
        Ok(elapsed.as_secs_f64() * 1e3)
    }

    /// Stacks share only their first frame or two, so nodes grow with both their number and their depth.
    fn text(&self, service: &str) -> Result<String> {
        let (mut text, start) = ("# flamekeep 1\n".to_owned(), (now() - HOUR / 2) * 1000);
        let padding = "n".repeat(self.name_bytes - 4);
        for host in 0..self.hosts {
            writeln!(text, "# profile {service}\n# type nanoseconds cpu\n# window {start} {start}")?;
            writeln!(text, "# label host=h{host}")?;
            (1..self.labels).try_for_each(|label| writeln!(text, "# label name{label}=value"))?;
            for stack in 0..self.stacks {
                write!(text, "{padding}{:04}", stack / 1000)?;
                (1..self.depth)
                    .try_for_each(|frame| write!(text, ";{padding}{:04}", stack * frame % 1000))?;
                text.push_str(" 1 1\n");
            }
        }
        Ok(text + "# end\n")
    }
}
