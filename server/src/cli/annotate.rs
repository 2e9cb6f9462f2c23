//! `flamekeep annotate`.

use std::fmt::Write;

use anyhow::{Result, bail};
use flamekeep_profile::display::{self, printable};
use flamekeep_profile::{ProfileType, Unit};
use serde::Deserialize;

use super::client::Connection;
use super::selection::Selection;
use super::spans::SpanIds;
use super::table::Align::{Left, Right};
use super::table::Table;
use super::{Service, TableOutput, empty, names, print, warn};
use crate::query::Total;
use crate::query::annotate::{AnnotatedInstruction, AnnotatedLine, Annotation, Lack};

const SOURCE_COLUMN: usize = 60;

/// Show a function's source lines and instructions, with the weight of each
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep annotate -s checkout flamekeep_demo::pricing::best_promotion
  flamekeep annotate -s checkout -m 'version=\"1.4\"' --module libc.so.6 --show instructions malloc")]
pub struct Args {
    /// The function's name, as `flamekeep top` gives it
    function: String,
    #[command(flatten)]
    service: Service,
    /// The function's module [default: any]
    #[arg(long, env = "FLAMEKEEP_MODULE", value_name = "NAME")]
    module: Option<String>,
    /// Only in the processes or threads of this name
    #[arg(long, env = "FLAMEKEEP_PROCESS", value_name = "NAME")]
    process: Option<String>,
    /// The build to show [default: the one in which the function weighs most]
    #[arg(long, env = "FLAMEKEEP_BUILD_ID", value_name = "HEX")]
    build_id: Option<String>,
    /// Which listings to print
    #[arg(long, env = "FLAMEKEEP_SHOW", default_value = "both", value_parser = ["both", "lines", "instructions"])]
    show: String,
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    spans: SpanIds,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
struct Summary {
    #[serde(rename = "type")]
    type_name: String,
    unit: Unit,
    total: Total,
    warnings: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let query =
        (args.selection.query().with("service", &args.service.service).with("function", &args.function))
            .with_each("module", &args.module)
            .with_each("process", &args.process)
            .with_each("build_id", &args.build_id);
    let client = args.connection.open()?;
    names::check_selection(&client, &args.service.service, &args.selection)?;
    let json = client.get("annotate", &args.spans.add_to(query))?.into_json()?;
    args.output.print(&client, "annotate", Some(&*args.show).filter(|&it| it == "instructions"), &json)?;
    empty::check_totals(&json)?;
    let (summary, annotation): (Summary, Annotation) = (json.parse()?, json.parse()?);
    if let Some(missing) = annotation.missing.iter().rfind(|missing| missing.what == Lack::Samples) {
        bail!("{}", printable(&missing.message));
    } else if args.output.is_chosen() {
        return Ok(());
    }
    summary.warnings.iter().for_each(|warning| warn(warning));
    annotation.missing.iter().for_each(|missing| warn(&missing.message));
    let mut parts = vec![heading(&summary, &annotation)];
    if args.show != "instructions" {
        let files = annotation.lines.chunk_by(|a, b| a.file == b.file);
        parts.extend(files.map(|lines| lines_table(lines, &annotation)));
    }
    if args.show != "lines" && !annotation.instructions.is_empty() {
        parts.push(instructions_table(&annotation));
    }
    print(&parts.join("\n\n"))
}

fn heading(summary: &Summary, annotation: &Annotation) -> String {
    let weight = |weight| display::weight(weight, &ProfileType::new(&summary.type_name, summary.unit));
    let own = annotation.own.weight;
    let of_all = 100.0 * own as f64 / summary.total.weight.max(1) as f64;
    let mut text = format!(
        "{}: {} of its own, {of_all:.1}% of the selection",
        printable(&annotation.function),
        weight(own)
    );
    if let Some(total) = annotation.with_callees {
        let _ = write!(text, "\nWith its callees: {}, which the shares are of", weight(total.weight));
        if let Some(inlined) = annotation.inlined.filter(|inlined| inlined.weight > 0) {
            let _ = write!(text, "; inlined in {}", share(inlined.weight, total.weight));
        }
    }
    for build in &annotation.builds {
        let mark = if annotation.build_id.as_ref() == Some(&build.build_id) { "Shown:" } else { "Other:" };
        let versions = if build.versions.is_empty() {
            String::new()
        } else {
            format!(" ({})", build.versions.join(", "))
        };
        let weight = build.weight.map_or_else(|| "no symbols".to_owned(), weight);
        let line = format!("{mark} {} build {}{versions}, {weight}", build.module, build.build_id);
        let _ = write!(text, "\n{}", printable(&line));
    }
    if annotation.may_skid {
        text.push_str("\nSamples may have skidded: an instruction's time often shows on the one after it.");
    }
    text
}

/// Empty for nothing, so that what is hot stands out.
fn share(weight: u128, whole: u128) -> String {
    if weight == 0 { String::new() } else { format!("{:.1}%", 100.0 * weight as f64 / whole.max(1) as f64) }
}

fn lines_table(lines: &[AnnotatedLine], annotation: &Annotation) -> String {
    let (second_column, whole) = match annotation.with_callees {
        Some(total) => ("Total", total.weight),
        None => ("Inlined", annotation.annotated.weight),
    };
    let mut rows = Vec::new();
    for (at, it) in lines.iter().enumerate() {
        if at > 0 && it.text.is_some() && lines[at - 1].line.saturating_add(1) != it.line {
            rows.push([String::new(), String::new(), "...".to_owned(), String::new()]);
        }
        let text =
            it.text.as_deref().unwrap_or(if it.line == 0 { "(no line)" } else { "" }).replace('\t', "    ");
        let second = it.total_weight.unwrap_or(it.inlined_weight);
        rows.push([share(it.weight, whole), share(second, whole), it.line.to_string(), text]);
    }
    let file = printable(&lines[0].file);
    Table::new([("Self", Right), (second_column, Right), ("Line", Right), (&file, Left)], rows).text()
}

fn instructions_table(annotation: &Annotation) -> String {
    let (mut rows, mut last_source) = (Vec::new(), String::new());
    for it in &annotation.instructions {
        if it.follows_gap {
            rows.push([String::new(), "...".to_owned(), String::new(), String::new()]);
        }
        let callee = it.target_function.as_ref().map(|name| format!(" <{}>", cut(name))).unwrap_or_default();
        let source = source_of(it, &annotation.lines);
        let is_new = std::mem::replace(&mut last_source, source.clone()) != source;
        rows.push([
            share(it.weight, annotation.annotated.weight),
            format!("{} {}", if it.is_jump_target { ">" } else { " " }, it.address),
            format!("{}{callee}", it.text),
            if is_new { source } else { String::new() },
        ]);
    }
    Table::new([("Self", Right), ("Address", Right), ("Instruction", Left), ("Source", Left)], rows).text()
}

/// `cart.c:12 [sales_tax] return price * rate;`
fn source_of(instruction: &AnnotatedInstruction, lines: &[AnnotatedLine]) -> String {
    let Some(place) = instruction.places.last() else { return String::new() };
    let mut text = format!("{}:{}", place.file.rsplit('/').next().unwrap_or_default(), place.line);
    if instruction.places.len() > 1 {
        let _ = write!(text, " [{}]", cut(&place.function));
    }
    let line = lines.iter().find(|line| line.line == place.line && line.file == place.file);
    format!("{text}  {}", cut(line.and_then(|line| line.text.as_deref()).unwrap_or_default().trim()))
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(SOURCE_COLUMN) {
        Some((at, _)) => format!("{}…", &text[..at]),
        None => text.to_owned(),
    }
}
