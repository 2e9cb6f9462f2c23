//! `flamekeep flamegraph` and `flamekeep diff`, which save what the server draws.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use flamekeep_profile::display::printable;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::client::{Answer, Client, Connection, Query};
use super::selection::{Selection, Shape, Sides};
use super::spans::SpanIds;
use super::{empty, names};

const NO_SUCH_STACK: &str =
    "no stack of the selection has that --function or --focus; `flamekeep top` lists the functions";

/// Save a flame graph, or the stacks behind it
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep flamegraph -s checkout -o checkout.svg
  flamekeep flamegraph -s checkout --from now-7d -m 'version=\"1.4\"' -o default.pgo
  flamekeep flamegraph -s checkout --function parse --invert | head")]
pub struct FlamegraphArgs {
    #[command(flatten)]
    service: super::Service,
    /// [default: by the output's extension, else folded]
    #[arg(long, env = "FLAMEKEEP_FLAMEGRAPH_FORMAT", value_parser = ["svg", "folded", "pprof", "speedscope", "json"])]
    format: Option<String>,
    /// Begin folded text with a line that states its type and unit, so that it can be uploaded again
    #[arg(long, env = "FLAMEKEEP_TYPE_HEADER")]
    type_header: bool,
    #[command(flatten)]
    download: Download,
    #[command(flatten)]
    spans: SpanIds,
}

/// Save two deployments, or any two selections, as one flame graph
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep diff -s checkout -o release.svg
  flamekeep diff -s checkout --base-version 1.3 --target-version 1.5 --view share --color all -o diff.svg
  flamekeep diff -s checkout --base 'region=\"eu\"' --target 'region=\"us\"' > both.folded")]
pub struct DiffArgs {
    #[command(flatten)]
    service: super::Service,
    /// [default: by the output's extension, else folded]
    #[arg(long, env = "FLAMEKEEP_DIFF_FORMAT", value_parser = ["svg", "folded", "json"])]
    format: Option<String>,
    /// What an SVG holds equal: traffic, the total, or time on one instance [default: adjusted]
    #[arg(long, env = "FLAMEKEEP_VIEW", value_parser = ["adjusted", "share", "absolute"])]
    view: Option<String>,
    /// Which frames of an SVG to colour [default: significant]
    #[arg(long, env = "FLAMEKEEP_DIFF_COLOR", value_parser = ["significant", "all"])]
    color: Option<String>,
    #[command(flatten)]
    download: Download,
    #[command(flatten)]
    sides: Sides,
}

#[derive(Debug, clap::Args)]
struct Download {
    /// The file to write [default: standard output]
    #[arg(long, short, env = "FLAMEKEEP_OUTPUT", value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    json: super::Output,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    connection: Connection,
}

pub fn flamegraph(args: FlamegraphArgs) -> Result<()> {
    let (client, download) = (args.download.connection.open()?, &args.download);
    names::check_selection(&client, &args.service.service, &download.selection)?;
    let selection = || args.spans.add_to(download.selection.query()).with("service", &args.service.service);
    let query = selection().with("type_header", args.type_header);
    if let Some(graph) = download.ask(&client, "flamegraph", query, args.format.as_deref())? {
        return download.save(graph);
    }
    empty::check_totals(&client.get("top", &selection().with("limit", 1))?.into_json()?)?;
    bail!(NO_SUCH_STACK)
}

pub fn diff(args: DiffArgs) -> Result<()> {
    #[derive(Deserialize)]
    struct Comparison {
        sentence: String,
        base: empty::Summary,
        target: empty::Summary,
    }
    let (client, download) = (args.download.connection.open()?, &args.download);
    names::check_selection(&client, &args.service.service, &download.selection)?;
    let sides = || args.sides.add_to(download.selection.query()).with("service", &args.service.service);
    let query = sides().with_each("view", &args.view).with_each("color", &args.color);
    if let Some(graph) = download.ask(&client, "diff", query, args.format.as_deref())? {
        return download.save(graph);
    }
    let Comparison { sentence, base, target } = client.get("compare", &sides())?.into_json()?.parse()?;
    if base.total.weight == 0 || target.total.weight == 0 {
        bail!("there are not two sides to draw. {}", printable(&sentence));
    }
    bail!(NO_SUCH_STACK)
}

impl Download {
    fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    /// `None` if the graph is empty. It must not replace an earlier file, such as a build's `default.pgo`.
    fn ask(
        &self,
        client: &Client,
        route: &str,
        query: Query,
        format: Option<&str>,
    ) -> Result<Option<Answer>> {
        let path = self.path();
        let format =
            format.or(self.json.json.then_some("json")).or(path.and_then(format_of)).unwrap_or("folded");
        if format == "pprof" && path.is_none() && io::stdout().is_terminal() {
            bail!("pprof is binary: name a file with --output");
        }
        let answer = client.get(route, &self.shape.add_to(query).with("format", format))?;
        Ok((answer.header("flamekeep-empty") != Some("true")).then_some(answer))
    }

    fn save(&self, graph: Answer) -> Result<()> {
        if let Some(warnings) = graph.header("flamekeep-warning").filter(|text| !text.is_empty()) {
            super::warn(&percent_decode_str(warnings).decode_utf8_lossy());
        }
        let mut answer = graph.into_reader();
        match self.path() {
            Some(path) => File::create(path)
                .and_then(|mut file| io::copy(&mut answer, &mut file))
                .map(drop)
                .with_context(|| format!("cannot save {}", path.display()))?,
            None if io::stdout().is_terminal() => {
                super::copy_printable(io::BufReader::new(answer), &mut io::stdout().lock())?;
            }
            None => super::allow_closed_pipe(io::copy(&mut answer, &mut io::stdout().lock()).map(drop))?,
        }
        Ok(())
    }
}

fn format_of(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let endings = [
        (".svg", "svg"),
        (".speedscope.json", "speedscope"),
        (".json", "json"),
        (".pprof", "pprof"),
        (".pb.gz", "pprof"),
        (".pgo", "pprof"),
    ];
    endings.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, format)| format)
}
