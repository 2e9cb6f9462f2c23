//! `flamekeep render`.

use anyhow::{Result, ensure};
use clap::value_parser;
use flamekeep_profile::export::{self, BackgroundColor, ExportInfo, Palette, SvgStyle};
use flamekeep_profile::formats::unit_named;
use flamekeep_profile::view::View;
use flamekeep_profile::{Amount, CallTree, ProfileType, Unit};

use super::files::Files;

/// What `--minwidth` in pixels is a share of, where the graph fills its window.
const USUAL_WIDTH_PX: u16 = 1200;
/// A reversed tree has a node for nearly every frame of every stack, far more than can be drawn.
const REVERSED_NODES: usize = 500_000;

/// Draw a profile as an interactive SVG flame graph, with no server
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flamekeep render -o graph.svg perf.data
  perf script | flamekeep render > graph.svg
  flamekeep render --type inuse_space --colors mem -o heap.svg heap.pprof
  flamekeep render --rate 100 --title checkout -o graph.svg out.folded")]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The heading
    #[arg(long, env = "FLAMEKEEP_RENDER_TITLE", default_value = "Flame Graph")]
    title: String,
    /// The line below it [default: the type and the total]
    #[arg(long, env = "FLAMEKEEP_RENDER_SUBTITLE")]
    subtitle: Option<String>,
    /// The graph's width [default: the window's]
    #[arg(long, env = "FLAMEKEEP_RENDER_WIDTH", value_name = "PIXELS", value_parser = value_parser!(u16).range(100..))]
    width: Option<u16>,
    /// Each frame's height
    #[arg(long, env = "FLAMEKEEP_RENDER_HEIGHT", value_name = "PIXELS", default_value_t = 16)]
    #[arg(value_parser = value_parser!(u8).range(2..))]
    height: u8,
    /// The size of the text
    #[arg(long, env = "FLAMEKEEP_RENDER_FONTSIZE", value_name = "PIXELS", default_value_t = 12)]
    #[arg(value_parser = value_parser!(u8).range(1..))]
    fontsize: u8,
    /// Leave out narrower frames: pixels, or a share such as 0.5%
    #[arg(long, env = "FLAMEKEEP_RENDER_MINWIDTH", value_name = "WIDTH", default_value = "0.1")]
    minwidth: LeastWidth,
    /// What a folded file's values are: a unit such as us or bytes, or any word
    #[arg(long, env = "FLAMEKEEP_RENDER_COUNTNAME", value_name = "NAME", conflicts_with_all = ["unit", "rate"])]
    countname: Option<String>,
    /// hot, mem, io, wakeup, java, js, perl, python, rust, red, green, blue, aqua, yellow, purple or orange
    #[arg(
        long,
        visible_alias = "color",
        env = "FLAMEKEEP_RENDER_COLORS",
        value_name = "PALETTE",
        default_value = "hot"
    )]
    colors: Palette,
    /// yellow, blue, green, grey or #rrggbb [default: as suits the palette]
    #[arg(long, visible_alias = "bgcolor", env = "FLAMEKEEP_RENDER_BGCOLORS", value_name = "COLOUR")]
    bgcolors: Option<BackgroundColor>,
    /// Start from the leaves, to see who calls each function
    #[arg(long, env = "FLAMEKEEP_RENDER_REVERSE")]
    reverse: bool,
    /// Hang the graph from the top, as an icicle graph
    #[arg(long, env = "FLAMEKEEP_RENDER_INVERTED")]
    inverted: bool,
    /// Taken for flamegraph.pl's sake: a name always has the same colour
    #[arg(long, env = "FLAMEKEEP_RENDER_HASH")]
    hash: bool,
}

#[derive(Clone, Copy, Debug)]
enum LeastWidth {
    Pixels(f64),
    Percent(f64),
}

pub fn run(args: Args) -> Result<()> {
    ensure!(
        !args.files.writes_to_terminal(),
        "the graph is an SVG file: add `-o graph.svg` or `> graph.svg`"
    );
    let (mut profile_type, mut tree) = args.files.read()?;
    // A file that knows its unit keeps it.
    if let Some(name) = args.countname.filter(|_| profile_type.name.starts_with("samples")) {
        profile_type = name_counts(name, profile_type.unit, &mut tree);
    }
    if args.reverse {
        tree = View { invert: true, ..View::default() }.of_tree(&tree, REVERSED_NODES);
    }
    let style = SvgStyle {
        subtitle: args.subtitle,
        width_px: args.width.map(usize::from),
        frame_height_px: args.height.into(),
        font_size_px: args.fontsize.into(),
        least_width_percent: match args.minwidth {
            LeastWidth::Pixels(pixels) => pixels * 100.0 / f64::from(args.width.unwrap_or(USUAL_WIDTH_PX)),
            LeastWidth::Percent(percent) => percent,
        },
        most_text_bytes: 4 << 30,
        palette: args.colors,
        background: args.bgcolors,
        icicle: args.inverted,
    };
    let svg =
        export::styled_svg(&tree, &ExportInfo { title: args.title, profile_type, window: None }, &style);
    args.files.write(|output| output.write_all(&svg))
}

/// `--countname us` makes times of bare counts. Such graphs are as often of waiting as of CPU time.
fn name_counts(name: String, counted_in: Unit, tree: &mut CallTree) -> ProfileType {
    let Some((unit @ (Unit::Nanoseconds | Unit::Bytes), size)) = unit_named(&name) else {
        return ProfileType::new(name, counted_in);
    };
    let parts = if counted_in == Unit::Millionths { 1_000_000 } else { 1 };
    tree.map_amounts(|amount| Amount::new(0, amount.weight.saturating_mul(size.into()) / parts));
    ProfileType::new(if unit == Unit::Bytes { "size" } else { "time" }, unit)
}

impl std::str::FromStr for LeastWidth {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = text.trim_end_matches('%').parse().ok().filter(|number| (0.0..=100.0).contains(number));
        let number = number.ok_or("give pixels or a percentage, from 0 to 100")?;
        Ok(if text.ends_with('%') { Self::Percent(number) } else { Self::Pixels(number) })
    }
}
