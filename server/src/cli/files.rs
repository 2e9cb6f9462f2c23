//! What `flamekeep fold` and `flamekeep render` share: profiles in from files or a pipe, and one
//! file out, with no server.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flamekeep_profile::formats::{self, Format, Parsed, PerfDetail, ReadOptions};
use flamekeep_profile::view::{Inlined, View};
use flamekeep_profile::{CallTree, Limits, ProfileType, display};

use super::upload::perf_script;

const NO_SAMPLES: &str = "the input holds no samples";

#[derive(Debug, clap::Args)]
pub struct Files {
    /// perf.data, or a profile in any format that --format lists: plain, gzip or zstd. Several are summed
    /// [default: standard input]
    #[arg(value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// Write here [default: standard output]
    #[arg(long, short, env = "FLAMEKEEP_OUTPUT", value_name = "FILE")]
    output: Option<PathBuf>,
    /// Which event or type of the input to take, or what a folded file measures
    #[arg(long = "type", short, env = "FLAMEKEEP_FILE_TYPE", value_name = "TYPE")]
    type_name: Option<String>,
    /// Which event to take, as perf names it
    #[arg(long, env = "FLAMEKEEP_FILE_EVENT_FILTER", value_name = "EVENT", conflicts_with = "type_name")]
    event_filter: Option<String>,
    /// The unit of a folded file's values: ns, us, ms, s, bytes, count or samples
    #[arg(long, env = "FLAMEKEEP_FILE_UNIT")]
    unit: Option<String>,
    /// The values are sample counts, taken this many times a second
    #[arg(long, env = "FLAMEKEEP_FILE_RATE", value_name = "HZ")]
    rate: Option<f64>,
    /// folded, perf-script, pprof, speedscope, jfr, cpuprofile, heapprofile, firefox (also samply), bpftrace, dtrace
    /// (also bcc), pprof-text (also gperftools and jemalloc) or flamekeep [default: recognised by content]
    #[arg(long, env = "FLAMEKEEP_FILE_FORMAT")]
    format: Option<Format>,
    /// Add the process id to each thread's name; text needs `perf script -F +pid`
    #[arg(long, env = "FLAMEKEEP_FILE_PID")]
    pid: bool,
    /// Add the process and thread ids to each thread's name
    #[arg(long, env = "FLAMEKEEP_FILE_TID")]
    tid: bool,
    /// Name code that has no symbol by its address, not only by its module
    #[arg(long, env = "FLAMEKEEP_FILE_ADDRS")]
    addrs: bool,
    /// Give an inlined call a frame, or fold it into its caller [default: show]
    #[arg(long, env = "FLAMEKEEP_INLINED", value_parser = ["show", "fold"])]
    inlined: Option<String>,
}

impl Files {
    /// The stacks of one type, over all inputs and sample labels. Warnings go to standard error.
    pub fn read(&self) -> Result<(ProfileType, CallTree)> {
        if self.inputs.is_empty() && io::stdin().is_terminal() {
            bail!("name a file, or pipe one in: perf script | flamekeep render > graph.svg");
        }
        let standard_input = [PathBuf::from("-")];
        let mut types = BTreeMap::<ProfileType, CallTree>::new();
        for path in if self.inputs.is_empty() { &standard_input } else { &self.inputs[..] } {
            let name = if path == Path::new("-") { "standard input".into() } else { path.to_string_lossy() };
            let name = display::printable(&name).into_owned();
            let parsed = self.read_one(path).with_context(|| name.clone())?;
            for warning in &parsed.warnings {
                super::warn(&format!("{name}: {warning}"));
            }
            for profile in parsed.profiles {
                match types.entry(profile.profile_type) {
                    Entry::Vacant(entry) => drop(entry.insert(profile.stacks)),
                    Entry::Occupied(mut entry) => drop(entry.get_mut().merge(&profile.stacks)),
                }
            }
        }
        types.retain(|_, tree| tree.total().weight > 0);
        ensure!(!types.is_empty(), NO_SAMPLES);
        let (profile_type, mut tree) = match &self.event_filter {
            Some(event) => of_event(types, event)?,
            None => choose(types)?,
        };
        if self.inlined.as_deref() == Some("fold") {
            tree = View { inlined: Inlined::Fold, ..View::default() }.of_whole_tree(&tree);
        }
        Ok((profile_type, tree))
    }

    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let output: Box<dyn Write> = match &self.output {
            Some(path) if path != Path::new("-") => {
                Box::new(File::create(path).with_context(|| format!("cannot create {}", path.display()))?)
            }
            _ => Box::new(io::stdout().lock()),
        };
        let mut output = BufWriter::with_capacity(1 << 18, output);
        super::allow_closed_pipe(write(&mut output).and_then(|()| output.flush()))
            .context("cannot write the output")
    }

    pub fn writes_to_terminal(&self) -> bool {
        self.output.is_none() && io::stdout().is_terminal()
    }

    fn read_one(&self, path: &Path) -> Result<Parsed> {
        let options = ReadOptions {
            format: self.format,
            type_name: self.type_name.clone(),
            unit: self.unit.clone(),
            rate_hz: self.rate,
            detail: PerfDetail { pid: self.pid, tid: self.tid, addresses: self.addrs },
        };
        // The user's own files may take what the machine has.
        let limits = Limits {
            decompressed_bytes: usize::MAX,
            depth: 1 << 20,
            nodes: 1 << 31,
            profiles: 1 << 31,
            ..Limits::default()
        };
        if path == Path::new("-") {
            return Ok(formats::read_stream(io::stdin().lock(), &options, &limits)?);
        }
        let mut file = BufReader::new(File::open(path)?);
        if formats::is_perf_data(file.fill_buf()?) {
            let read = |text| formats::read_stream(text, &options, &limits);
            return Ok(perf_script(path, self.pid || self.tid, read)??);
        }
        Ok(formats::read_stream(file, &options, &limits)?)
    }
}

/// Unlike `--type`, it never renames the only type.
fn of_event(mut types: BTreeMap<ProfileType, CallTree>, event: &str) -> Result<(ProfileType, CallTree)> {
    let name = String::from_utf8_lossy(formats::event_name(event.as_bytes())).into_owned();
    let names = [format!("{name}:samples"), name.clone(), ProfileType::of_event(&name).name];
    let found = names.iter().find_map(|name| types.keys().find(|of| of.name == *name).cloned());
    found.and_then(|of| types.remove_entry(&of)).with_context(|| {
        let others: Vec<&str> = types.keys().map(|of| of.name.as_str()).collect();
        display::printable(&format!("the input has no event {event}, but {}", others.join(", "))).into_owned()
    })
}

/// Types are never summed, so of several it takes `cpu` or else the best sampled, and names the rest.
fn choose(mut types: BTreeMap<ProfileType, CallTree>) -> Result<(ProfileType, CallTree)> {
    let preference =
        |&(of, tree): &(&ProfileType, &CallTree)| (*of == ProfileType::cpu(), tree.total().samples);
    let chosen = types.iter().max_by_key(preference).map(|(of, _)| of.clone());
    let (chosen, tree) = chosen.and_then(|of| types.remove_entry(&of)).context(NO_SAMPLES)?;
    if !types.is_empty() {
        let describe = |(of, tree): (&ProfileType, &CallTree)| {
            format!("{} ({})", of.name, display::weight(tree.total().weight, of))
        };
        let others: Vec<String> = types.iter().map(describe).collect();
        let note =
            format!("this is {}; --type gives the others: {}", describe((&chosen, &tree)), others.join(", "));
        super::warn(&note);
    }
    Ok((chosen, tree))
}
