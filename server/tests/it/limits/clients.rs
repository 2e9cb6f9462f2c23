//! Clients that are slow, idle or many.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::support::server::{Server, eventually};

fn send(server: &Server, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    // Less than the default --client-timeout, and there only so that a failure ends.
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

/// All that arrives until the server closes.
fn rest(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).expect("the server closes the connection");
    String::from_utf8_lossy(&bytes).into_owned()
}

const HEALTH: &str = "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n";

fn post(path: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: 100000\r\n\r\n{{"
    )
}

#[test]
fn a_client_that_stalls_or_trickles_is_dropped() {
    let server = Server::start_with(&["--client-timeout", "2s"]);
    let silent = ["", "GET / HT", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"].map(|text| send(&server, text));
    let (idle, stalled) = (send(&server, HEALTH), send(&server, &post("/api/v1/profiles")));
    for start in [post("/api/v1/profiles"), format!("{HEALTH}GET / HTTP/1.1\r\nslow: ")] {
        let mut trickling = send(&server, &start);
        trickling.set_nonblocking(true).unwrap();
        let mut ignored = [0; 4096];
        eventually("the trickle is cut", || {
            trickling.write(b"a").is_err() || matches!(trickling.read(&mut ignored), Ok(0))
        });
    }
    assert!(rest(idle).ends_with("ok\n"));
    assert!(rest(stalled).contains("slow_body"));
    assert!(silent.map(rest).iter().all(|text| !text.contains("HTTP/1.1 200")));
}

#[test]
fn idle_connections_make_room_and_slow_questions_hold_no_slot() {
    let server = Server::start_with(&["--max-connections", "4", "--max-queries", "1"]);
    let mut slow = send(&server, &post("/querier.v1.QuerierService/Series"));
    let idle = [(); 3].map(|()| send(&server, HEALTH));
    server.get("services", &[]).json();
    // The others were evicted, or will be by these.
    let _later = [(); 8].map(|()| send(&server, HEALTH));
    assert!(idle.map(rest).iter().all(|text| text.ends_with("ok\n")));
    slow.write_all(format!("{}}}", " ".repeat(99_998)).as_bytes()).unwrap();
    assert!(rest(slow).starts_with("HTTP/1.1 200"));
}

#[test]
fn headers_have_a_limit() {
    let server = Server::start();
    let request = |bytes: usize| {
        rest(send(
            &server,
            &format!("GET /healthz HTTP/1.1\r\nconnection: close\r\nx: {}\r\n\r\n", "a".repeat(bytes)),
        ))
    };
    assert!(request(100_000).starts_with("HTTP/1.1 200"));
    assert!(request(1_000_000).starts_with("HTTP/1.1 431"));
}
