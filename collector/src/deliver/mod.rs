//! The third stage: gets each window to the server, by way of the spool, or into a file.

mod binaries;
mod captures;
mod client;
mod file;
mod spool;
mod uploader;

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use anyhow::Result;
use flamekeep_profile::upload::{StreamPosition, UploadHead};
use foldhash::HashMap;

pub use binaries::BinaryOffers;
pub use captures::CaptureClient;
pub use client::{Client, Outcome};
pub use file::OutputFile;
pub use spool::Spool;
pub use uploader::Uploader;

use crate::fold::Folded;

/// In a collector's last upload, why it has stopped.
pub const STOPPED_FACT: &str = "stopped";
const MOST_REMEMBERED_SERVICES: usize = 10_000;

pub enum Destination {
    Server { uploader: Uploader, next: StreamPosition, last_seen: HashMap<String, u32> },
    File(OutputFile),
    Capture { client: CaptureClient, id: String, next: StreamPosition },
}

impl Destination {
    pub fn server(client: Client, spool: Spool) -> Result<Self> {
        Ok(Self::Server {
            uploader: Uploader::start(client, spool)?,
            next: StreamPosition { stream: rand::random(), sequence: 0 },
            last_seen: HashMap::default(),
        })
    }

    pub fn capture(client: CaptureClient, id: &str) -> Self {
        Self::Capture {
            client,
            id: id.to_owned(),
            next: StreamPosition { stream: rand::random(), sequence: 0 },
        }
    }

    pub fn deliver(&mut self, folded: &Folded<'_>, mut head: UploadHead) -> Result<()> {
        match self {
            Self::File(file) => file.append(folded),
            Self::Capture { client, id, next } => {
                head.position = Some(*next);
                next.sequence += 1;
                client.upload(id, &compress(|out| folded.write(out, &head, &HashMap::default()).map(drop))?)
            }
            Self::Server { uploader, next, last_seen } => {
                head.position = Some(*next);
                uploader.report(&mut head);
                let body = compress(|out| folded.write(out, &head, last_seen).map(drop))?;
                uploader.post(*next, body, head.collector.contains_key(STOPPED_FACT));
                if last_seen.len() > MOST_REMEMBERED_SERVICES {
                    last_seen.clear();
                }
                last_seen.extend(folded.services().map(|service| (service.clone(), next.sequence)));
                next.sequence += 1;
                Ok(())
            }
        }
    }

    /// Waits until all is delivered, the server proves to be away, or `patience` runs out.
    pub fn finish(self, patience: Duration) {
        if let Self::Server { uploader, .. } = self {
            uploader.finish(patience);
        }
    }
}

/// `write` runs twice, so that the frame can state its size without the text ever being in memory.
fn compress(write: impl Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<Vec<u8>> {
    struct Counter(u64);

    impl Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len() as u64;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    write(&mut counter)?;
    let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
    encoder.set_pledged_src_size(Some(counter.0))?;
    encoder.include_checksum(true)?;
    let mut buffered = BufWriter::with_capacity(32 << 10, encoder);
    write(&mut buffered)?;
    buffered.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
}
