//! The collector's own figures, and the listener that serves them to Prometheus.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use prometheus::core::Collector;
use prometheus::{Counter, Gauge, IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder};
use ureq::http::Uri;

use crate::host::clock;
use crate::host::procfs;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    registry: Registry,
    pub samples: IntCounter,
    pub lost_samples: IntCounter,
    pub truncated_samples: IntCounter,
    pub unnamed_samples: IntCounter,
    pub throttles: IntCounter,
    pub uploads: IntCounter,
    pub failed_uploads: IntCounter,
    dropped_windows: IntCounterVec,
    pub scrapes: IntCounter,
    pub failed_scrapes: IntCounter,
    pub scrape_targets: IntGauge,
    pub spool_bytes: IntGauge,
    pub spool_windows: IntGauge,
    pub processes: IntGauge,
    pub binaries: IntGauge,
    pub frequency: IntGauge,
    pub wall_frequency: Gauge,
    pub ring_bytes: IntGauge,
    pub profiled_seconds: Counter,
    cpu_seconds: Counter,
    anonymous_bytes: IntGauge,
}

#[derive(Clone, Copy)]
pub enum Dropped {
    SpoolFull,
    Corrupt,
    Refused,
}

impl Dropped {
    pub const ALL: [Self; 3] = [Self::SpoolFull, Self::Corrupt, Self::Refused];
}

impl Metrics {
    fn new() -> Self {
        fn add<M: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<M>) -> M {
            let metric = metric.expect("the name is valid");
            registry.register(Box::new(metric.clone())).expect("the name is unique");
            metric
        }
        let registry =
            Registry::new_custom(Some("flamekeep_collector".into()), None).expect("the prefix is valid");
        let counter = |name, help| add(&registry, IntCounter::new(name, help));
        let gauge = |name, help| add(&registry, IntGauge::new(name, help));
        let dropped = Opts::new("dropped_windows_total", "Windows that will never reach the server.");
        Self {
            samples: counter("samples_total", "Samples folded into profiles."),
            lost_samples: counter("lost_samples_total", "Samples that the kernel could not deliver."),
            truncated_samples: counter(
                "truncated_samples_total",
                "Samples whose stack does not reach an entry point.",
            ),
            unnamed_samples: counter("unnamed_samples_total", "Samples whose leaf has no name."),
            throttles: counter("throttles_total", "Times that the kernel paused sampling."),
            uploads: counter("uploads_total", "Windows that the server has stored."),
            failed_uploads: counter("failed_uploads_total", "Uploads that failed and will be tried again."),
            dropped_windows: add(&registry, IntCounterVec::new(dropped, &["reason"])),
            scrapes: counter("scrapes_total", "Profiles that were scraped."),
            failed_scrapes: counter("failed_scrapes_total", "Profiles that could not be scraped."),
            scrape_targets: gauge("scrape_targets", "URLs and processes being scraped."),
            spool_bytes: gauge("spool_bytes", "Disk space taken by the spool."),
            spool_windows: gauge("spool_windows", "Windows waiting in the spool."),
            processes: gauge("processes", "Processes being followed."),
            binaries: gauge("binaries", "Executables and libraries held open."),
            frequency: gauge("frequency_hertz", "Samples a second on each CPU; zero under a fixed period."),
            wall_frequency: add(
                &registry,
                Gauge::new("wall_frequency_hertz", "Looks a second at every thread."),
            ),
            ring_bytes: gauge("ring_bytes", "Memory shared with the kernel."),
            profiled_seconds: add(
                &registry,
                Counter::new("profiled_cpu_seconds_total", "CPU time of the profiled processes."),
            ),
            cpu_seconds: add(&registry, Counter::new("cpu_seconds_total", "CPU time of the collector.")),
            anonymous_bytes: gauge("anonymous_memory_bytes", "Resident memory that is not backed by a file."),
            registry,
        }
    }

    pub fn dropped(&self, reason: Dropped) -> IntCounter {
        self.dropped_windows.with_label_values(&[match reason {
            Dropped::SpoolFull => "spool_full",
            Dropped::Corrupt => "corrupt",
            Dropped::Refused => "refused",
        }])
    }

    fn render(&self) -> String {
        self.cpu_seconds.inc_by((clock::own_cpu().as_secs_f64() - self.cpu_seconds.get()).max(0.0));
        let kilobytes = procfs::status(std::process::id(), "RssAnon")
            .and_then(|words| words.first()?.parse::<i64>().ok());
        self.anonymous_bytes.set(kilobytes.unwrap_or(0) * 1024);
        // A reason that has never happened is to read zero, not to be absent.
        let _ = Dropped::ALL.map(|reason| self.dropped(reason));
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}

pub fn serve(address: SocketAddr) -> Result<()> {
    let listener = TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address} (--metrics-listen)"))?;
    tracing::info!("metrics on http://{}/metrics", listener.local_addr()?);
    std::thread::Builder::new().name("metrics".into()).spawn(move || {
        for connection in listener.incoming() {
            if connection.and_then(answer).is_err() {
                std::thread::sleep(Duration::from_millis(50));
            }
        }
    })?;
    Ok(())
}

fn answer(mut connection: TcpStream) -> io::Result<()> {
    connection.set_read_timeout(Some(Duration::from_secs(2)))?;
    connection.set_write_timeout(Some(Duration::from_secs(2)))?;
    let (status, body) = match requested_path(&connection)?.as_deref() {
        Some("/metrics") => ("200 OK", METRICS.render()),
        Some(_) => ("404 Not Found", "Only /metrics is served here.\n".to_owned()),
        None => ("400 Bad Request", "This is no HTTP request, or its head is too long.\n".to_owned()),
    };
    let headers = format!(
        "Content-Type: {}\r\nContent-Length: {}\r\nConnection: close",
        prometheus::TEXT_FORMAT,
        body.len()
    );
    connection.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes())
}

/// `None` for what is not the head of a request.
fn requested_path(mut connection: impl Read) -> io::Result<Option<String>> {
    let (mut head, mut length) = ([0; 16 << 10], 0);
    while let read @ 1.. = connection.read(&mut head[length..])? {
        length += read;
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&head[..length]) {
            Ok(httparse::Status::Partial) => {}
            Ok(httparse::Status::Complete(_)) => {
                let uri = request.path.and_then(|target| target.parse::<Uri>().ok());
                return Ok(uri.map(|uri| uri.path().to_owned()));
            }
            Err(_) => break,
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_may_come_in_pieces_and_anything_else_is_refused() {
        let path = |first: &str, rest: &str| requested_path(first.as_bytes().chain(rest.as_bytes())).unwrap();
        assert_eq!(path("GET /met", "rics?a=b HTTP/1.1\r\nHost: x\r\n\r\n").unwrap(), "/metrics");
        assert_eq!(path("GET http://x/metrics HTTP/1.0\r\n", "\r\n").unwrap(), "/metrics");
        assert_eq!(path("GET /metrics HTTP/1.1\r\n", "Host: cut"), None);
        assert_eq!(path("hello /metrics\r\n", "\r\n"), None);
        assert_eq!(path("GET /metrics HTTP/1.1\r\nA: ", &format!("{}\r\n\r\n", "a".repeat(20_000))), None);
    }
}
