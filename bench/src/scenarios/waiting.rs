//! What collectors cost a server while they wait for captures, and how soon an order reaches them.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::Setup;
use crate::report::{fact, heading, rounded};
use crate::stores::{PprofStore, Store};

const IDLE: Duration = Duration::from_secs(10);
const ORDERED_HOSTS: usize = 20;

pub fn run(setup: &Setup) -> Result<()> {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    for collectors in [setup.hosts(1_000), setup.hosts(10_000)] {
        let server = setup.start_server()?;
        let (memory, cpu) = (server.peak_memory_bytes()?, server.cpu_seconds()?);
        let wait = |host: u64| -> Result<TcpStream> {
            let mut stream = TcpStream::connect(server.api.address())?;
            stream.set_read_timeout(Some(Duration::from_secs(30)))?;
            let request = format!(
                "GET /api/v1/captures/orders?host=h{host}&wait=55 HTTP/1.1\r\nHost: localhost\r\n\r\n"
            );
            stream.write_all(request.as_bytes())?;
            Ok(stream)
        };
        let mut streams = (0..collectors).map(wait).collect::<Result<Vec<_>>>()?;
        let connected = server.cpu_seconds()?;
        sleep(IDLE);
        let idle_cores = (server.cpu_seconds()? - connected) / IDLE.as_secs_f64();
        let [waiting] = server.api.gauges(["flamekeep_waiting_collectors"])?;
        ensure!(waiting == collectors as f64, "only {waiting} of {collectors} collectors wait");

        let hosts = Vec::from_iter((0..ORDERED_HOSTS.min(streams.len())).map(|host| format!("h{host}")));
        let started = Instant::now();
        server.api.start_capture("shop", &hosts)?;
        for stream in &mut streams[..hosts.len()] {
            let mut answer = Vec::new();
            while !answer.ends_with(b"]}") {
                let mut piece = [0; 1024];
                let length = stream.read(&mut piece)?;
                ensure!(length > 0, "the server closed a waiting connection");
                answer.extend(&piece[..length]);
            }
            ensure!(String::from_utf8_lossy(&answer).contains("shop"), "a host got no order");
        }
        let delay = started.elapsed();

        heading(&format!("{collectors} collectors that wait for captures"));
        let grown = (server.peak_memory_bytes()? - memory) as f64;
        fact("The server's memory", format!("{} MB more", rounded(grown / 1e6)));
        fact("CPU time to take their requests", format!("{} s", rounded(connected - cpu)));
        fact("CPU while they wait, with Postgres", format!("{idle_cores:.3} cores"));
        fact("Until the chosen hosts have an order", format!("{} ms", rounded(delay.as_secs_f64() * 1e3)));
    }
    Ok(())
}
