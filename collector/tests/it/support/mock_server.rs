use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use super::Recording;

/// Answers uploads as a test tells it to, for the faults that the real server cannot be made to have.
pub struct MockServer {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

pub struct Request {
    pub at: Instant,
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
    pub upload: Recording,
}

impl Request {
    pub fn read(connection: &TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(connection);
        let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let header =
            |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: HashMap<_, _> = lines.filter_map(header).collect();
        let mut body =
            vec![0; headers.get("content-length").ok_or(io::ErrorKind::UnexpectedEof)?.parse().unwrap()];
        reader.read_exact(&mut body)?;
        Ok(Self { at: Instant::now(), headers, upload: Recording::of(&body), body })
    }

    pub fn sequence(&self) -> u32 {
        self.upload.head.position.unwrap().sequence
    }
}

impl MockServer {
    /// `answer` gives the status, and any headers after it.
    pub fn start(mut answer: impl FnMut(&Request) -> &'static str + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let log = requests.clone();
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let Ok(request) = Request::read(&connection) else { continue };
                let (head, body) = (answer(&request), r#"{"error": {"message": "as scripted"}}"#);
                log.lock().unwrap().push(request);
                let _ = write!(
                    connection,
                    "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> MutexGuard<'_, Vec<Request>> {
        self.requests.lock().unwrap()
    }
}
