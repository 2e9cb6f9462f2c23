//! Clients that read a large answer slowly, or not at all.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, Type};

use crate::support::server::{Server, eventually};

const STACKS: usize = 20_000;

/// About 9 MB as folded text, and over 1 MiB in any form.
fn server_with_stacks(flags: &[&str]) -> Server {
    let server = Server::start_with(flags);
    let line = |_| {
        format!("{};f{:0>32x}{:0>32x} 1\n", "a".repeat(400), rand::random::<u128>(), rand::random::<u128>())
    };
    server.upload(&[("service", "shop"), ("type", "cpu")], (0..STACKS).map(line).collect::<String>()).json();
    server
}

fn path(format: &str) -> String {
    format!("/api/v1/flamegraph?service=shop&format={format}")
}

/// Returns once the answer has begun, or with `None` if it is a refusal.
fn download(server: &Server, format: &str, receive_buffer: Option<usize>) -> Option<TcpStream> {
    let address: SocketAddr = server.url.trim_start_matches("http://").parse().unwrap();
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    if let Some(bytes) = receive_buffer {
        socket.set_recv_buffer_size(bytes).unwrap();
    }
    socket.connect(&address.into()).unwrap();
    let mut stream = TcpStream::from(socket);
    write!(stream, "GET {} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n", path(format)).unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    (&status == b"HTTP/1.1 200").then_some(stream)
}

/// Reads at the least pace that is promised for six times `--client-timeout`, and then reads the rest.
fn read_slowly(mut from: impl Read) -> Vec<u8> {
    let (started, mut bytes) = (Instant::now(), Vec::new());
    for quarter in 1..=24 {
        from.by_ref().take(1024).read_to_end(&mut bytes).unwrap();
        sleep((started + Duration::from_millis(250) * quarter).saturating_duration_since(Instant::now()));
    }
    from.read_to_end(&mut bytes).unwrap();
    bytes
}

/// Whether an answer is as long as its head says.
fn is_whole(answer: &[u8]) -> bool {
    let answer = String::from_utf8_lossy(answer);
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    head.lines().any(|line| line == format!("content-length: {}", body.len()))
}

fn rest(mut stream: TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_client_that_reads_four_kib_a_second_gets_all_of_its_answer() {
    let server = server_with_stacks(&["--client-timeout", "1s"]);
    for format in ["folded", "speedscope"] {
        assert!(is_whole(&read_slowly(download(&server, format, None).unwrap())), "{format}");
    }
    let mut curl = Command::new("curl")
        .args(["--silent", "--noproxy", "*", "--http2-prior-knowledge"])
        .arg(server.url.clone() + &path("folded"))
        .stdout(Stdio::piped())
        .spawn()
        .expect("curl is installed");
    let folded = read_slowly(curl.stdout.take().unwrap());
    assert!(curl.wait().unwrap().success());
    assert_eq!(String::from_utf8(folded).unwrap().lines().count(), STACKS);
}

#[test]
fn a_client_that_reads_nothing_is_dropped() {
    let server = server_with_stacks(&["--client-timeout", "2s"]);
    let stream = download(&server, "folded", Some(4096)).unwrap();
    assert!(server.metric("flamekeep_download_bytes") > 0.0);
    eventually("its memory is free", || server.metric("flamekeep_download_bytes") == 0.0);
    assert!(!is_whole(&rest(stream)));
}

#[test]
fn exports_that_nobody_reads_take_no_memory_from_queries() {
    let server = server_with_stacks(&["--query-memory", "32MiB"]);
    let unread = [(); 12].map(|()| download(&server, "folded", None).expect("there is memory for it"));
    eventually("no query holds memory", || server.metric("flamekeep_query_bytes") == 0.0);
    assert_eq!(server.get("top", &[("service", "shop")]).json()["total"]["weight"], STACKS);
    assert!(unread.into_iter().all(|stream| is_whole(&rest(stream))));
}

#[test]
fn a_slow_download_keeps_its_room() {
    let server = server_with_stacks(&["--download-memory", "1MiB"]);
    let slow = download(&server, "folded", Some(64 << 10)).unwrap();
    let reader = std::thread::spawn(move || read_slowly(slow));
    sleep(Duration::from_secs(3));
    // It may be refused, or on a slow machine come after the reader's end.
    download(&server, "folded", None);
    assert!(is_whole(&reader.join().unwrap()));
}

#[test]
fn a_stalled_download_makes_room_and_the_one_that_got_furthest_stays() {
    // Each takes between 1.5 and 2 MiB.
    let server = server_with_stacks(&["--download-memory", "3MiB", "--client-timeout", "2s"]);
    let mut begun = download(&server, "folded", Some(64 << 10)).unwrap();
    let mut start = vec![0; 3 << 20];
    begun.read_exact(&mut start).unwrap();
    let unread = download(&server, "folded", Some(64 << 10)).unwrap();
    server.get("services", &[]).json();
    // Until both count as stalled.
    sleep(Duration::from_secs(3));
    let newcomer = download(&server, "folded", None).unwrap();
    assert!(is_whole(&rest(newcomer)));
    assert!(is_whole(&[start, rest(begun)].concat()));
    assert!(!is_whole(&rest(unread)));
}

#[test]
fn an_export_that_would_not_fit_the_memory_is_a_sample_with_the_right_total() {
    let server = Server::start_with(&["--query-memory", "8MiB"]);
    let shared = Vec::from_iter((0..60).map(|depth| format!("caller{depth}"))).join(";");
    let line =
        |number: usize| format!("{shared};a{};b{};c{} 3\n", number % 30, number / 30 % 30, number / 900);
    let query = [("service", "shop"), ("type", "cpu")];
    server.upload(&query, (0..STACKS).map(line).collect::<String>()).json();
    for format in ["folded", "pprof", "speedscope"] {
        let reply = server.get("flamegraph", &[("service", "shop"), ("format", format)]);
        assert!(reply.headers["flamekeep-warning"].to_str().unwrap().contains("a sample"), "{format}");
        let copy = [("service", format), ("type", "cpu")];
        server.upload(&copy, &reply.body).json();
        // A pprof file keeps its start, which is an hour ago and about to leave the default range.
        let copy = [copy[0], ("from", "now-2h")];
        let folded = server.folded(&copy);
        assert!((1000..STACKS).contains(&folded.matches(";c").count().div_ceil(60)), "{format}");
        assert_eq!(server.get("top", &copy).json()["total"]["weight"], 3 * STACKS);
    }
}
