use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::Running;

/// The address of a collector's metrics.
pub struct Metrics(String);

impl Metrics {
    /// For one that has `--metrics-listen`, and its log in a pipe.
    pub fn of(collector: &mut Running) -> Self {
        let mut log = BufReader::new(collector.0.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = |line: String| Some(line.split_once("http://")?.1.strip_suffix("/metrics")?.to_owned());
        Self(log.find_map(address).unwrap())
    }

    pub fn figure(&self, name: &str) -> f64 {
        let (mut connection, mut text) = (TcpStream::connect(&self.0).unwrap(), String::new());
        connection.write_all(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n").unwrap();
        connection.read_to_string(&mut text).unwrap();
        text.lines()
            .find_map(|line| line.strip_prefix(&format!("flamekeep_collector_{name} "))?.parse().ok())
            .expect(&text)
    }
}
