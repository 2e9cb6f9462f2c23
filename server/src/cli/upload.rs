//! `flamekeep upload`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use flamekeep_profile::formats::{decompressing, is_perf_data};
use flamekeep_profile::upload::{is_upload, split_recording};
use flamekeep_profile::{Limits, ProfileType, Unit, display};
use nix::sys::signal::Signal::SIGPIPE;
use serde::{Deserialize, Serialize};
use ureq::http::Method;
use xxhash_rust::xxh3::xxh3_128;

use super::client::{Client, Connection, Query};
use super::fetch::{Fetch, shown_name, url_in};
use crate::clock::TimeRange;

const COMPRESSED_MAGICS: [&[u8]; 2] = [&[0x1f, 0x8b], &[0x28, 0xb5, 0x2f, 0xfd]];

/// Send profiles to the server: perf.data, folded stacks, pprof, JFR, .cpuprofile, samply, bpftrace and more
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep upload -s checkout -l version=1.5 perf.data
  flamekeep upload -s checkout cpu.pprof heap.pprof
  flamekeep upload -s checkout http://127.0.0.1:6060/debug/pprof/heap
  py-spy record -f raw -r 100 -o out.folded -- python app.py; flamekeep upload -s app --rate 100 out.folded")]
pub struct Args {
    /// The files, plain, gzip or zstd; `-` is standard input, and an http or https URL is fetched
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The service. A collector's file names its own, and this replaces them
    #[arg(long, short, env = "FLAMEKEEP_SERVICE", value_name = "NAME")]
    service: Option<String>,
    /// A label for the profiles; may be repeated
    #[arg(long = "label", short, env = "FLAMEKEEP_UPLOAD_LABEL", value_name = "NAME=VALUE")]
    labels: Vec<String>,
    /// When the profile began [default: the file's own time, else now]
    #[arg(long, env = "FLAMEKEEP_UPLOAD_FROM", value_name = "TIME")]
    from: Option<String>,
    /// When it ended
    #[arg(long, env = "FLAMEKEEP_UPLOAD_TO", value_name = "TIME")]
    to: Option<String>,
    /// What a folded file measures; `cpu` means that its values are nanoseconds
    #[arg(long = "type", short, env = "FLAMEKEEP_UPLOAD_TYPE", value_name = "TYPE")]
    type_name: Option<String>,
    /// The unit of a folded file's values
    #[arg(long, env = "FLAMEKEEP_UPLOAD_UNIT")]
    unit: Option<String>,
    /// The values are sample counts, taken this many times a second
    #[arg(long, env = "FLAMEKEEP_UPLOAD_RATE", value_name = "HZ")]
    rate: Option<f64>,
    /// The files' format [default: recognised by content]
    #[arg(long, env = "FLAMEKEEP_UPLOAD_FORMAT")]
    format: Option<String>,
    /// Makes a repeat of this command count once
    #[arg(long, env = "FLAMEKEEP_IDEMPOTENCY_KEY", value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    fetch: Fetch,
    #[command(flatten)]
    output: super::Output,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Default, Deserialize, Serialize)]
struct Receipt {
    profiles: Vec<Stored>,
    warnings: Vec<String>,
    range: Option<TimeRange>,
}

#[derive(Deserialize, Serialize)]
struct Stored {
    #[serde(rename = "type")]
    type_name: String,
    unit: Unit,
    samples: Option<u128>,
    weight: u128,
    range: Option<TimeRange>,
}

impl Receipt {
    fn add(&mut self, part: Self) {
        for stored in part.profiles {
            match self
                .profiles
                .iter_mut()
                .find(|it| it.type_name == stored.type_name && it.unit == stored.unit)
            {
                Some(sum) => {
                    sum.samples = sum.samples.zip(stored.samples).map(|(one, other)| one + other);
                    sum.weight += stored.weight;
                    sum.range = sum.range.into_iter().chain(stored.range).reduce(TimeRange::spanning);
                }
                None => self.profiles.push(stored),
            }
        }
        for warning in part.warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        self.range = self.range.into_iter().chain(part.range).reduce(TimeRange::spanning);
    }
}

pub fn run(args: Args) -> Result<()> {
    let client = args.connection.open()?;
    args.fetch.check(&args.files)?;
    let names: Vec<PathBuf> = args.files.iter().map(|path| shown_name(path)).collect();
    super::store_each(&names, |index, path| {
        let receipt = send(&args, &client, index, &args.files[index])?;
        let range = receipt.range.context("it holds no profile, so nothing was stored")?;
        if args.output.json {
            return Ok(serde_json::to_string(&receipt)?);
        }
        Ok(describe(&path.to_string_lossy(), &receipt, range, &args, &client))
    })
}

fn send(args: &Args, client: &Client, index: usize, path: &Path) -> Result<Receipt> {
    let query = Query::default()
        .with_each("service", &args.service)
        .with_each("label", &args.labels)
        .with_each("from", &args.from)
        .with_each("to", &args.to)
        .with_each("type", &args.type_name)
        .with_each("unit", &args.unit)
        .with_each("rate", args.rate)
        .with_each("format", &args.format);
    let key = args
        .idempotency_key
        .as_ref()
        .map(|key| if index == 0 { key.clone() } else { format!("{key}/{index}") });
    let post = |key: Option<String>, body: &[u8]| -> Result<Receipt> {
        let headers: Vec<(&str, &str)> = key.iter().map(|key| ("idempotency-key", key.as_str())).collect();
        client.send(Method::POST, "profiles", &query, &headers, body)?.into_json()?.parse()
    };
    let body = match url_in(path) {
        Some(url) => compressed(&args.fetch.get(url, args.connection.timeout())?[..])?,
        None => compressed_body(path)?,
    };
    let recording = recording_text(&body);
    let parts = recording.as_deref().map(|text| split_recording(text, &Limits::default())).transpose()?;
    let Some(parts) = parts.flatten() else { return post(key, &body) };

    let mut receipt = Receipt::default();
    for (part, number) in parts.zip(1..) {
        // Parts commit one by one, so each has a key even if none was given. One that follows from its text
        // holds when the file is mended further on.
        let key = match &key {
            Some(key) if number == 1 => key.clone(),
            Some(key) => format!("{key}/part-{number}"),
            None => format!("{:x}-{:x}-{number}", xxh3_128(&part), xxh3_128(query.encode().as_bytes())),
        };
        receipt.add(post(Some(key), &zstd::encode_all(&part[..], 0)?).with_context(|| {
            format!("part {number} failed, after {} that were stored and that a repeat skips", number - 1)
        })?);
    }
    Ok(receipt)
}

/// The text of a collector's file. If its compression is damaged, that is for the server to explain.
fn recording_text(body: &[u8]) -> Option<Vec<u8>> {
    let (mut plain, mut text) = (decompressing(body).ok()?, Vec::new());
    plain.by_ref().take(64).read_to_end(&mut text).ok()?;
    (is_upload(&text) && plain.read_to_end(&mut text).is_ok()).then_some(text)
}

fn compressed_body(path: &Path) -> Result<Vec<u8>> {
    let is_stdin = path == Path::new("-");
    let input: Box<dyn Read> = if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut input = BufReader::new(input);
    if is_perf_data(input.fill_buf()?) && !is_stdin {
        return Ok(perf_script(path, false, |text| zstd::encode_all(text, 0))??);
    }
    compressed(input)
}

fn compressed(mut input: impl BufRead) -> Result<Vec<u8>> {
    let start = input.fill_buf()?;
    if start.is_empty() {
        bail!("the file is empty");
    } else if COMPRESSED_MAGICS.iter().any(|magic| start.starts_with(magic)) {
        let mut body = Vec::new();
        input.read_to_end(&mut body)?;
        Ok(body)
    } else {
        Ok(zstd::encode_all(input, 0)?)
    }
}

/// perf.data holds addresses. Only the host that has the binaries can name them, so that is done here.
pub(super) fn perf_script<T>(path: &Path, wants_pid: bool, read: impl FnOnce(ChildStdout) -> T) -> Result<T> {
    let mut perf = Command::new("perf")
        .args(["script", "--show-lost-events", "--input"])
        .arg(path)
        // Once any field is named, perf prints a tracepoint's stack only if asked to.
        .args(wants_pid.then_some("--fields=+pid,+ip,+sym,+dso"))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| {
            anyhow!(
                "reading perf.data takes perf, which cannot be run ({error}). Install it (linux-perf on Debian, \
                 linux-tools-generic on Ubuntu), or upload the output of `perf script` from the recording host"
            )
        })?;
    let body = read(perf.stdout.take().expect("stdout is piped"));
    match perf.wait()? {
        // A reader that gave up has its own cause to tell.
        status if status.success() || status.signal() == Some(SIGPIPE as i32) => Ok(body),
        status => bail!("`perf script` failed ({status})"),
    }
}

fn describe(name: &str, receipt: &Receipt, range: TimeRange, args: &Args, client: &Client) -> String {
    for warning in &receipt.warnings {
        super::warn(&format!("{name}: {warning}"));
    }
    let lines = receipt.profiles.iter().map(|stored| {
        let weight = display::weight(stored.weight, &ProfileType::new(&stored.type_name, stored.unit));
        let samples = stored
            .samples
            .filter(|&samples| samples != stored.weight)
            .map(|samples| format!(" in {samples} samples"))
            .unwrap_or_default();
        let range = stored.range.unwrap_or(range);
        let page = Query::default()
            .with("view", if args.service.is_some() { "explore" } else { "fleet" })
            .with_each("service", &args.service)
            .with("type", &stored.type_name)
            .with("from", range.from)
            .with("to", range.to);
        let summary = format!("{name}: stored as {}, {weight}{samples}", stored.type_name);
        format!("{}\n  {}", display::printable(&summary), client.page(&format!("?{}", page.encode())))
    });
    lines.collect::<Vec<_>>().join("\n")
}
