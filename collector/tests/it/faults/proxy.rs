//! A load balancer between collectors and servers. It notes what was acknowledged, and cuts connections.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::support::{Recording, Request, Server};

/// Collectors seem to be this many seconds ahead, so their windows are stored as late data, which is due
/// for rollups at once.
pub const SHIFT: i64 = 3600;

/// It asks for a retry soon, so that the tests need not wait for a collector's pauses to pass.
const BAD_GATEWAY: &[u8] = b"HTTP/1.1 502 Bad Gateway\r\nRetry-After: 0\r\nContent-Length: 0\r\n\r\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    /// The collector gets what the server says to half of a body.
    InTheBody,
    /// The server has the whole request, and loses its client.
    BeforeTheReply,
    /// The server has committed and answered, and the collector never hears of it.
    AfterTheReply,
}

pub struct Proxy {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// By stream and sequence number.
    pub acknowledged: BTreeMap<(u128, u32), Recording>,
    /// How many uploads a server has answered with 503.
    pub unavailable: usize,
    /// How many found no server.
    pub turned_away: usize,
    /// One for each of the next uploads that have samples.
    pub cuts: VecDeque<Cut>,
    /// The streams whose last request was cut. Their next one passes.
    just_cut: BTreeSet<u128>,
    servers: VecDeque<String>,
}

impl Proxy {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = proxy.state.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || relay(connection, &state));
            }
        });
        proxy
    }

    pub fn route_to(&self, servers: &[&Server]) {
        self.state().servers = servers.iter().map(|server| server.url.replace("http://", "")).collect();
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn relay(mut collector: TcpStream, shared: &Mutex<State>) -> io::Result<()> {
    let request = Request::read(&collector)?;
    let position = request.upload.head.position.unwrap();
    let (servers, cut) = {
        let mut state = shared.lock().unwrap();
        let first = state.servers.pop_front();
        state.servers.extend(first);
        let is_spared = state.just_cut.remove(&position.stream) || request.upload.stacks.is_empty();
        let cut = if is_spared { None } else { state.cuts.pop_front() };
        state.just_cut.extend(cut.map(|_| position.stream));
        (state.servers.clone(), cut)
    };
    let server = servers.iter().find_map(|address| TcpStream::connect(address).ok());
    let reply = server.and_then(|server| forward(server, &request, cut).ok()).unwrap_or_default();
    if matches!(cut, Some(Cut::BeforeTheReply | Cut::AfterTheReply)) {
        return Ok(());
    }
    let mut state = shared.lock().unwrap();
    state.turned_away += usize::from(reply.is_empty());
    state.unavailable += usize::from(reply.starts_with(b"HTTP/1.1 503"));
    if reply.starts_with(b"HTTP/1.1 200") {
        state.acknowledged.insert((position.stream, position.sequence), request.upload);
    }
    drop(state);
    collector.write_all(if reply.is_empty() { BAD_GATEWAY } else { &reply })
}

fn forward(mut server: TcpStream, request: &Request, cut: Option<Cut>) -> io::Result<Vec<u8>> {
    let clock = request.headers["flamekeep-clock"].parse::<i64>().unwrap() + 1000 * SHIFT;
    let length = request.body.len();
    let head = format!(
        "POST /api/v1/profiles HTTP/1.1\r\nHost: {}\r\nConnection: close\r\nFlamekeep-Clock: {clock}\r\n\
         Content-Length: {length}\r\n\r\n",
        server.peer_addr()?
    );
    let sent = if cut == Some(Cut::InTheBody) { length / 2 } else { length };
    server.write_all(&[head.as_bytes(), &request.body[..sent]].concat())?;
    let mut reply = Vec::new();
    match cut {
        Some(Cut::InTheBody) => server.shutdown(Shutdown::Write)?,
        Some(Cut::BeforeTheReply) => return Ok(reply),
        _ => {}
    }
    server.read_to_end(&mut reply).map(|_| reply)
}
