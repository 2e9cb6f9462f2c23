//! Scraping, of real Go programs and of servers that misbehave.

mod faults;
mod processes;
mod profiles;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use flamekeep_profile::Labels;
use flamekeep_profile::upload::{decode_frame, read_upload};

use crate::support::{MockServer, Running, Scratch, source, wait_until};

/// What `scraped.go` allocates at a time.
const BLOCK: u128 = 16 << 20;

/// With the program `scraped`.
fn with_go() -> Scratch {
    let scratch = Scratch::new();
    scratch.shell(&format!("go build -o scraped '{}'", source("scraped.go")));
    scratch
}

fn make_certificate(scratch: &Scratch, name: &str) {
    scratch.shell(&format!(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=shop \
         -keyout key.pem -out cert.pem -addext subjectAltName={name} -addext basicConstraints=CA:FALSE"
    ));
}

/// A program that has printed its address.
struct Program {
    running: Running,
    address: String,
}

impl Program {
    /// The words are split at spaces.
    fn start(scratch: &Scratch, words: &str) -> Self {
        let mut running = Running::start(scratch.command("env").args(words.split(' ')));
        let address = running.line();
        assert_ne!(address, "", "{words} ended early");
        Self { running, address }
    }

    fn order(&mut self, line: &str) {
        writeln!(self.running.0.stdin.as_ref().unwrap(), "{line}").unwrap();
        assert_eq!(self.running.line(), "done");
    }
}

/// A running collector, and what it has uploaded.
struct Watch {
    server: MockServer,
    collector: Running,
}

/// One scraped profile.
struct Scraped {
    labels: Labels,
    length_ms: u64,
    snapshots: u128,
    /// Each as its frames' names, with `;` on both sides.
    stacks: Vec<(String, u128)>,
}

impl Watch {
    fn start(collector: &mut Command) -> Self {
        let server = MockServer::start(|_| "200 OK");
        collector.args(["--server", &server.url, "--interval", "300ms", "--max-captures", "0"]);
        Self { collector: Running::start(collector), server }
    }

    /// In the order of their windows.
    fn profiles(&self, service: &str, type_name: &str) -> Vec<Scraped> {
        let mut uploads: Vec<_> =
            self.server.requests().iter().map(|it| (it.sequence(), it.body.clone())).collect();
        uploads.sort();
        uploads.dedup();
        let mut found = Vec::new();
        for (_, body) in uploads {
            let text = zstd::decode_all(&body[..]).unwrap();
            for section in read_upload(&text, &Default::default()).unwrap().sections {
                let head = section.head;
                if head.service == service
                    && head.profile_type.name == type_name
                    && head.labels["source"] == "scrape"
                {
                    let stacks = section.lines.iter().map(|line| {
                        let names: String =
                            line.frames().map(|it| format!("{};", decode_frame(it).name)).collect();
                        (format!(";{names}"), line.amount.weight)
                    });
                    let (length_ms, snapshots) = (head.window.duration_ms(), head.quality.snapshots);
                    found.push(Scraped {
                        labels: head.labels,
                        length_ms,
                        snapshots,
                        stacks: stacks.collect(),
                    });
                }
            }
        }
        found
    }

    fn sum(&self, service: &str, type_name: &str, part: &str) -> u128 {
        self.profiles(service, type_name).iter().map(|profile| profile.weight(part)).sum()
    }

    /// The first that holds.
    #[track_caller]
    fn await_profile(&self, service: &str, type_name: &str, holds: impl Fn(&Scraped) -> bool) -> Scraped {
        let find = || self.profiles(service, type_name).into_iter().find(&holds);
        wait_until(&format!("{service} has such a profile of {type_name}"), || find().is_some());
        find().unwrap()
    }

    fn troubles(&self) -> Vec<String> {
        let requests = self.server.requests();
        requests
            .iter()
            .max_by_key(|it| it.sequence())
            .map(|it| it.upload.head.troubles.clone())
            .unwrap_or_default()
    }

    #[track_caller]
    fn await_trouble(&self, subject: &str, cause: &str) {
        let is_it = |it: &String| it.starts_with(&format!("Cannot scrape {subject} ")) && it.contains(cause);
        wait_until(&format!("{subject} has the trouble {cause:?}"), || self.troubles().iter().any(is_it));
    }
}

impl Scraped {
    fn weight(&self, part: &str) -> u128 {
        self.stacks.iter().filter(|(path, _)| path.contains(part)).map(|(_, weight)| weight).sum()
    }
}

/// A server that answers as it is told to, and remembers the head of each request.
struct MockTarget {
    url: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl MockTarget {
    fn start(answer: impl Fn(&str, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (heads, answer) = (Arc::<Mutex<Vec<String>>>::default(), Arc::new(answer));
        let log = heads.clone();
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let (log, answer) = (log.clone(), answer.clone());
                std::thread::spawn(move || {
                    let lines = BufReader::new(&connection).lines().map_while(Result::ok);
                    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
                    log.lock().unwrap().push(head.clone());
                    answer(&head, &mut connection);
                });
            }
        });
        Self { url, heads }
    }

    /// `head` is the status, and any headers after it.
    fn always(head: &str, body: impl Into<Vec<u8>>) -> Self {
        let (head, body) = (head.to_owned(), body.into());
        Self::start(move |_, connection| reply(connection, &head, &body))
    }

    fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn reply(connection: &mut TcpStream, head: &str, body: &[u8]) {
    let head = format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    let _ = connection.write_all(&[head.as_bytes(), body].concat());
}

fn doctor(collector: &mut Command) -> String {
    String::from_utf8(collector.args(["--output", "unused", "doctor"]).output().unwrap().stdout).unwrap()
}
