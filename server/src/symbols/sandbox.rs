//! Reads an uploaded file in a process of its own, which has limits on its memory and time and can open
//! no file. A crafted binary can end only that process.
//!
//! The process takes the file on its standard input. It writes a length and a [`Report`] as JSON, then for
//! each page its part, its two addresses, a length and its data.

use std::io::{self, BufRead, BufWriter, Read, Write};
use std::process::Stdio;

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use futures_util::{Stream, StreamExt};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};

use super::index::{Index, index};
use super::{SymbolError, SymbolLimits};
use crate::store::{BuildHead, Page, Part};

const CPU_SECONDS: u64 = 300;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// Of the paths in a report. They are all that makes it large.
const MOST_PATH_BYTES: usize = 3 << 20;
const BATCH_BYTES: usize = 4 << 20;

#[derive(Debug, clap::Args)]
pub struct IndexArgs {
    file_bytes: u64,
    memory_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub head: BuildHead,
    pub files: Vec<String>,
    pub warnings: Vec<String>,
    pages: usize,
}

#[derive(Serialize, Deserialize)]
enum Outcome {
    Indexed(Report),
    TooLarge,
    Refused(String),
}

/// The process's own side.
pub fn index_standard_input(args: &IndexArgs) -> anyhow::Result<()> {
    // If memory runs out all the same, the kernel should end this process and not the server.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    for (resource, limit) in [
        (Resource::RLIMIT_DATA, args.memory_bytes),
        (Resource::RLIMIT_CPU, CPU_SECONDS),
        (Resource::RLIMIT_CORE, 0),
        (Resource::RLIMIT_NOFILE, 0),
    ] {
        let limit = limit.min(getrlimit(resource)?.1);
        setrlimit(resource, limit, limit)?;
    }
    let (outcome, pages) =
        match read_input(args.file_bytes).and_then(|file| file.as_deref().map(index).transpose()) {
            Ok(Some(index))
                if index.pages.iter().map(|page| page.data.len() as u64).sum::<u64>() <= args.file_bytes =>
            {
                let Index { head, pages, files, warnings } = index;
                let mut bytes = 0;
                let fits = |file: &String| {
                    bytes += file.len();
                    bytes < MOST_PATH_BYTES
                };
                let files = files.into_iter().take_while(fits).collect();
                (Outcome::Indexed(Report { head, files, warnings, pages: pages.len() }), pages)
            }
            Ok(_) => (Outcome::TooLarge, Vec::new()),
            Err(error) => (Outcome::Refused(format!("{error:#}")), Vec::new()),
        };
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let json = serde_json::to_vec(&outcome)?;
    out.write_all(&[&(json.len() as u32).to_be_bytes(), &json[..]].concat())?;
    for Page { part, addresses, data } in pages {
        let (start, end) = (addresses.start.to_be_bytes(), addresses.end.to_be_bytes());
        out.write_all(
            &[&[part as u8][..], &start, &end, &(data.len() as u32).to_be_bytes(), &data].concat(),
        )?;
    }
    Ok(out.flush()?)
}

/// `None` where it is longer than `limit`.
fn read_input(limit: u64) -> anyhow::Result<Option<Vec<u8>>> {
    let mut stdin = io::stdin().lock();
    ensure!(!stdin.fill_buf()?.is_empty(), "the request has no body: send the file as that");
    let mut start = Vec::new();
    stdin.by_ref().take(4).read_to_end(&mut start)?;
    let (mut file, input) = (Vec::new(), Read::chain(start.as_slice(), stdin));
    if start == ZSTD_MAGIC {
        zstd::Decoder::new(input)?.take(limit + 1).read_to_end(&mut file).context("cannot decompress it")?;
    } else {
        input.take(limit + 1).read_to_end(&mut file)?;
    }
    Ok(Some(file).filter(|file| file.len() as u64 <= limit))
}

/// The server's side. Dropping it ends the process.
pub struct Indexer {
    _process: Child,
    output: BufReader<ChildStdout>,
    pages_left: usize,
}

impl Indexer {
    /// Returns once the process has read and checked the whole file.
    pub async fn run<Piece: AsRef<[u8]>>(
        limits: &SymbolLimits,
        mut body: impl Stream<Item = Result<Piece, SymbolError>> + Unpin,
    ) -> Result<(Self, Report), SymbolError> {
        // This path holds even once an upgrade has replaced the program's file.
        let mut process = Command::new("/proc/self/exe")
            .args(["index-binary", &limits.file_bytes.to_string(), &limits.memory_bytes.to_string()])
            .env_clear()
            // Otherwise the allocator takes a gigabyte of address space before the limit is set.
            .env("MIMALLOC_ARENA_RESERVE", "32MiB")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let mut input = process.stdin.take();
        let mut output = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut received = 0;
        while let Some(piece) = body.next().await.transpose()? {
            received += piece.as_ref().len() as u64;
            if received > limits.file_bytes {
                return Err(SymbolError::TooLarge(ByteSize(limits.file_bytes)));
            }
            // The rest is read even if the process has given up, or the client would not see why.
            if let Some(pipe) = &mut input
                && pipe.write_all(piece.as_ref()).await.is_err()
            {
                input = None;
            }
        }
        drop(input);
        let Ok(json) = read_sized(&mut output).await else {
            return Err(SymbolError::Unreadable(format!(
                "it cannot be read within {} of memory (--symbol-memory) and {CPU_SECONDS} s: it is damaged or too large",
                ByteSize(limits.memory_bytes)
            )));
        };
        match serde_json::from_slice(&json).map_err(io::Error::other)? {
            Outcome::Indexed(report) => {
                Ok((Self { _process: process, output, pages_left: report.pages }, report))
            }
            Outcome::TooLarge => Err(SymbolError::TooLarge(ByteSize(limits.file_bytes))),
            Outcome::Refused(cause) => Err(SymbolError::Unreadable(cause)),
        }
    }

    /// A few megabytes at a time; empty at the end.
    pub async fn next_pages(&mut self) -> io::Result<Vec<Page>> {
        let (mut pages, mut bytes) = (Vec::new(), 0);
        while self.pages_left > 0 && bytes < BATCH_BYTES {
            let number = self.output.read_u8().await?;
            let part = [Part::Code, Part::Functions, Part::Lines, Part::Links]
                .into_iter()
                .find(|&part| part as u8 == number);
            let part = part.ok_or(io::ErrorKind::InvalidData)?;
            let addresses = self.output.read_u64().await?..self.output.read_u64().await?;
            let data = read_sized(&mut self.output).await?;
            bytes += size_of::<Page>() + data.len();
            pages.push(Page { part, addresses, data });
            self.pages_left -= 1;
        }
        Ok(pages)
    }
}

async fn read_sized(output: &mut BufReader<ChildStdout>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; output.read_u32().await? as usize];
    output.read_exact(&mut bytes).await?;
    Ok(bytes)
}
