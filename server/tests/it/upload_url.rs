//! `flamekeep upload URL`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use crate::support::server::{Server, flamekeep};

/// Serves a Go heap profile, and redirects all else to it. Gives its URL, and the head of each request.
fn target() -> (String, Receiver<String>) {
    let heap = include_bytes!("../../../profile/tests/fixtures/go-heap.pb.gz");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (log, heads) = channel();
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let lines = BufReader::new(&connection).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).map(|line| line + "\n").collect();
            let status = if head.starts_with("GET /heap?gc=1 ") { "200 OK" } else { "302 Found" };
            log.send(head).unwrap();
            let headers = format!("Location: /heap?gc=1\r\nContent-Length: {}", heap.len());
            let _ = write!(connection, "HTTP/1.1 {status}\r\nConnection: close\r\n{headers}\r\n\r\n");
            let _ = connection.write_all(heap);
        }
    });
    (url, heads)
}

#[test]
fn a_url_is_fetched_with_its_own_token_and_no_redirect() {
    let (server, (url, heads), (other_url, other_heads)) =
        (Server::start_with(&["--admin-token", "own", "--retention-1d", "3650d"]), target(), target());
    let upload = |arguments: &str| {
        let mut command = flamekeep();
        command.args(["upload", "-s", "shop", "--token", "own", "--server", &server.url]);
        let output = command.args(arguments.split(' ')).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let authorizations = || {
        let header =
            |head: String| head.lines().find_map(|it| Some(it.strip_prefix("authorization: ")?.to_owned()));
        Vec::from_iter(heads.try_iter().map(|head| header(head).unwrap_or_default()))
    };

    let (is_stored, said) = upload(&format!("{url}/heap?gc=1"));
    assert!(is_stored && said.contains(&format!("{url}/heap?gc=1: stored as inuse_space")), "{said}");
    assert_eq!(authorizations(), [""]);
    assert!(upload(&format!("--url-token theirs {url}/heap?gc=1")).0);
    assert_eq!(authorizations(), ["Bearer theirs"]);

    let (is_stored, said) = upload(&format!("{}/moved", url.replace("//", "//a:secret@")));
    assert!(!is_stored && said.contains("no redirect is followed") && !said.contains("secret"), "{said}");
    assert_eq!(authorizations(), ["Basic YTpzZWNyZXQ="]);

    let (is_stored, said) = upload(&format!("--url-token theirs {url}/heap?gc=1 {other_url}/heap?gc=1"));
    assert!(!is_stored && said.contains("would go to 2 servers"), "{said}");
    assert_eq!(heads.try_iter().chain(other_heads.try_iter()).count(), 0);
}
