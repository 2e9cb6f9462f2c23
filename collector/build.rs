//! Compiles the BPF programs into one object: the entry, and each runtime's `walk.bpf.c`.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const NEEDS_CLANG: &str = "The collector's BPF programs are compiled by clang 11 or later. Install it \
    (`apt-get install clang`, `dnf install clang` or `pacman -S clang`), or set CLANG to its path";

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed=CLANG");
    println!("cargo::rerun-if-changed=src/sources/bpf");
    println!("cargo::rerun-if-changed=src/runtimes");
    let mut walkers = Vec::new();
    for folder in fs::read_dir("src/runtimes")? {
        walkers.extend(Some(folder?.path().join("walk.bpf.c")).filter(|path| path.exists()));
    }
    walkers.sort();

    let mut clang = Command::new(env::var_os("CLANG").unwrap_or("clang".into()));
    // Loading needs the types that -g describes. Kernel 5.8 knows version 3 of the instruction set.
    clang.args("-target bpfel -mcpu=v3 -O2 -g -Wall -nostdinc -fdebug-compilation-dir . -c".split(' '));
    clang.arg(format!("-DTARGET_{}", env::var("CARGO_CFG_TARGET_ARCH")?)).arg("-Isrc/sources/bpf");
    for walker in walkers {
        clang.arg("-include").arg(walker);
    }
    let object = PathBuf::from(env::var("OUT_DIR")?).join("walkers.o");
    let status =
        clang.arg("src/sources/bpf/entry.bpf.c").arg("-o").arg(object).status().context(NEEDS_CLANG)?;
    ensure!(status.success(), "{NEEDS_CLANG}");
    Ok(())
}
