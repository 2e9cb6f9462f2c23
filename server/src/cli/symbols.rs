//! `flamekeep symbols`: fills the symbol store, and says what it has and lacks.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use flamekeep_profile::symbols::SymbolLevel;
use flamekeep_profile::{ProfileType, display, is_build_id};
use ureq::http::Method;

use super::client::{Client, Connection, Json, Query};
use super::selection::Selection;
use super::sources::SourceRoot;
use super::table::Align::{Left, Right};
use super::table::Table;
use super::{Output, TableOutput, names, print, warn};
use crate::clock::rfc3339;
use crate::query::{UnnamedModule, UnnamedModules};
use crate::store::Build;
use crate::symbols::{Added, Builds, MAX_SOURCE_BYTES};

/// Add binaries to the symbol store, or see what it has and lacks
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    Upload(UploadArgs),
    /// List the stored builds, the most recently used first
    List(ListArgs),
    /// List the modules whose missing symbols hide the most weight
    Missing(MissingArgs),
    /// Remove a build, with its sources
    Delete(DeleteArgs),
}

/// Upload executables, libraries and debug files. They name old profiles too
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep symbols upload shop shop.debug
  flamekeep symbols upload --sources . target/release/shop
  flamekeep symbols upload --sources /build/src=. shop      # it was built elsewhere")]
struct UploadArgs {
    #[arg(required = true, value_name = "BINARY")]
    files: Vec<PathBuf>,
    /// Also upload the source files that the binaries name under this folder; may be repeated
    #[arg(long, env = "FLAMEKEEP_SOURCES", value_name = "[BUILT_IN=]DIR", value_parser = SourceRoot::parse)]
    sources: Vec<SourceRoot>,
    /// Use these builds for this service's profiles only; may be repeated [default: a limited token's own, else any that runs them]
    #[arg(long, env = "FLAMEKEEP_ONLY_FOR", value_name = "SERVICE")]
    only_for: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Args)]
struct ListArgs {
    /// How many rows
    #[arg(long, short = 'n', env = "FLAMEKEEP_LIMIT", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Args)]
struct MissingArgs {
    /// The service [default: all of them]
    #[arg(long, short, env = "FLAMEKEEP_SERVICE", value_name = "NAME")]
    service: Option<String>,
    #[command(flatten)]
    list: ListArgs,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Debug, clap::Args)]
struct DeleteArgs {
    build_id: String,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> Result<()> {
    match args.action {
        Action::Upload(args) => upload(&args),
        Action::List(args) => args.show("symbols", Query::default(), |it| Ok(builds_table(&it.parse()?))),
        Action::Missing(MissingArgs { service, list, selection }) => {
            names::check_selection_or_fleet(&list.connection.open()?, service.as_deref(), &selection)?;
            let query = selection.query().with_each("service", service);
            list.show("symbols/missing", query, |it| Ok(missing_table(&it.parse()?)))
        }
        Action::Delete(DeleteArgs { build_id, connection }) => {
            if !is_build_id(&build_id.to_ascii_lowercase()) {
                bail!("{build_id:?} is no build id; `flamekeep symbols list` shows them");
            }
            connection.open()?.send(
                Method::DELETE,
                &format!("symbols/{build_id}"),
                &Query::default(),
                &[],
                &[],
            )?;
            print(&format!("Deleted the build {build_id}."))
        }
    }
}

impl ListArgs {
    fn show(&self, route: &str, query: Query, text: impl Fn(&Json) -> Result<String>) -> Result<()> {
        let client = self.connection.open()?;
        let json = client.get(route, &query.with("limit", self.limit))?.into_json()?;
        if self.output.is_chosen() {
            self.output.print(&client, route, None, &json)
        } else {
            print(&text(&json)?)
        }
    }
}

fn upload(args: &UploadArgs) -> Result<()> {
    let client = args.connection.open()?;
    super::store_each(&args.files, |_, path| upload_one(args, &client, path))
}

fn upload_one(args: &UploadArgs, client: &Client, path: &Path) -> Result<String> {
    let query = Query::default().with_each("name", path.file_name().map(|name| name.to_string_lossy()));
    let query = query.with_each("only_for", &args.only_for);
    let body = zstd::encode_all(File::open(path)?, 0)?;
    let json = client.send(Method::POST, "symbols", &query, &[], &body)?.into_json()?;
    let Added { build, is_new, files, warnings } = json.parse()?;
    warnings.iter().for_each(|warning| warn(&format!("{}: {warning}", path.display())));
    if !is_build_id(&build.build_id) {
        bail!("the answer is not what a Flamekeep server sends; check --server");
    }

    let (built_at, mut sent, mut newer) = (path.metadata()?.modified()?, 0, Vec::new());
    for file in &files {
        let Some(found) = args.sources.iter().find_map(|root| root.find(file)) else { continue };
        if found.metadata()?.len() > MAX_SOURCE_BYTES as u64 {
            warn(&format!(
                "{} is left out: it is over {}",
                found.display(),
                ByteSize(MAX_SOURCE_BYTES as u64)
            ));
            continue;
        }
        let text = std::fs::read(&found).with_context(|| format!("cannot read {}", found.display()))?;
        let route = format!("symbols/{}/sources", build.build_id);
        let is_newer = found.metadata()?.modified()? > built_at;
        let query = Query::default().with("path", file).with_each("only_for", &args.only_for);
        let query = query.with_each("is_newer", is_newer.then_some("true"));
        client.send(Method::POST, &route, &query, &[], &text)?.into_json()?;
        sent += 1;
        newer.extend(is_newer.then_some(found));
    }
    if let Some(first) = newer.first() {
        warn(&format!(
            "{0}: {1} of its sources, such as {2}, changed after it was built, so lines may have moved; \
             upload the text that was compiled, and `touch {0}` first if you are sure of it",
            path.display(),
            newer.len(),
            first.display()
        ));
    }
    if let Some(first) = files.first().filter(|_| sent == 0 && !args.sources.is_empty()) {
        warn(&format!(
            "{}: none of its sources, such as {first}, is under --sources; try BUILT_IN=DIR",
            path.display()
        ));
    }
    if files.is_empty() && !args.sources.is_empty() {
        warn(&format!(
            "{}: it names no source file; build it with -g, or add its debug file",
            path.display()
        ));
    }
    if args.output.json {
        return Ok(json.text().to_owned());
    }
    let has = if is_new { "now has" } else { "already had" };
    let sources =
        if sent > 0 { format!("; source files sent: {sent} of {}", files.len()) } else { String::new() };
    let line = format!(
        "{}: the build {} {has} {}{sources}{}",
        path.display(),
        build.build_id,
        contents(&build),
        only_for(&build)
    );
    Ok(display::printable(&line).into_owned())
}

fn only_for(Build { only_for, .. }: &Build) -> String {
    if only_for.is_empty() { String::new() } else { format!("; only for {}", only_for.join(", ")) }
}

fn contents(build: &Build) -> &'static str {
    match (build.has_code, build.symbols) {
        (true, SymbolLevel::Lines) => "code, names and lines",
        (true, SymbolLevel::Names) => "code and names",
        (true, _) => "code and exported names",
        (false, SymbolLevel::Lines) => "names and lines",
        (false, SymbolLevel::Names) => "names",
        (false, _) => "nothing of use",
    }
}

fn builds_table(Builds { builds }: &Builds) -> String {
    let row = |it: &Build| {
        let sources = if it.source_bytes > 0 { ", with sources" } else { "" };
        let size = ByteSize(it.bytes.unsigned_abs()).to_string();
        [
            it.build_id.clone(),
            size,
            rfc3339(it.last_used),
            format!("{}{sources}{}", contents(it), only_for(it)),
            it.name.clone(),
        ]
    };
    let columns = [("Build id", Left), ("Size", Right), ("Last used", Left), ("Has", Left), ("Name", Left)];
    if builds.is_empty() {
        "The symbol store is empty.".to_owned()
    } else {
        Table::new(columns, builds.iter().map(row)).text()
    }
}

fn missing_table(missing: &UnnamedModules) -> String {
    if missing.modules.is_empty() {
        return "No frame in this range lacks a name.".to_owned();
    }
    let profile_type = ProfileType::new(&missing.type_name, missing.unit);
    let share = |weight: u128| format!("{:.1}%", 100.0 * weight as f64 / missing.weight.max(1) as f64);
    let row = |it: &UnnamedModule| {
        let build_id = it.build_id.clone().unwrap_or_else(|| "none".to_owned());
        let own = display::weight(it.own, &profile_type);
        [own, share(it.own), share(it.total), it.module.clone(), build_id, it.services.join(", ")]
    };
    let columns = [
        ("Self", Right),
        ("", Right),
        ("Total", Right),
        ("Module", Left),
        ("Build id", Left),
        ("Services", Left),
    ];
    let table = Table::new(columns, missing.modules.iter().map(row)).text();
    format!(
        "{table}\n\nTo name a build, run `flamekeep symbols upload FILE` on its unstripped binary or its debug file."
    )
}
