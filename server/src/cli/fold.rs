//! `flamekeep fold`.

use anyhow::{Result, ensure};
use flamekeep_profile::export::{self, Annotations};
use flamekeep_profile::{Amount, ProfileType, Unit};

use super::files::Files;

/// Turn a profile into folded stacks, with no server
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  perf script | flamekeep fold > out.folded
  flamekeep fold --type page-faults --kernel perf.txt.gz")]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Add _[k] to the names of kernel functions
    #[arg(long, env = "FLAMEKEEP_FOLD_KERNEL")]
    kernel: bool,
    /// Add _[j] to the names of JIT-compiled functions
    #[arg(long, env = "FLAMEKEEP_FOLD_JIT")]
    jit: bool,
    /// Both --kernel and --jit
    #[arg(long, env = "FLAMEKEEP_FOLD_ALL")]
    all: bool,
    /// Count samples, where the default is to sum their periods
    #[arg(long, env = "FLAMEKEEP_FOLD_SAMPLES")]
    samples: bool,
    /// Leave out the first line, a comment that tells `render` and `upload` the type and its unit
    #[arg(long, env = "FLAMEKEEP_FOLD_NO_HEADER")]
    no_header: bool,
}

pub fn run(args: Args) -> Result<()> {
    let (profile_type, mut tree) = args.files.read()?;
    if args.samples {
        ensure!(tree.total().samples > 0, "the input does not count its samples: leave out --samples");
        tree.map_amounts(|amount| Amount::new(amount.samples, amount.samples));
    }
    let annotations = Annotations { kernel: args.kernel || args.all, jit: args.jit || args.all };
    // What a folded file is taken for anyway.
    let is_bare = args.samples || profile_type == ProfileType::new("samples", Unit::Count);
    args.files.write(|output| {
        if !is_bare && !args.no_header {
            writeln!(output, "{}", export::folded_type_header(&profile_type))?;
        }
        if !args.files.writes_to_terminal() {
            return export::write_folded(&tree, annotations, output);
        }
        let mut text = Vec::new();
        export::write_folded(&tree, annotations, &mut text)?;
        super::copy_printable(&text[..], output)
    })
}
