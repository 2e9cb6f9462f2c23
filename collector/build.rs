//! Compiles the C: each runtime's `walk.bpf.c`, for the kernel and for the collector itself, and the BPF
//! program that lists threads.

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
    println!("cargo::rerun-if-changed=src/sources/wall/threads.bpf.c");
    let mut walkers = Vec::new();
    for folder in fs::read_dir("src/runtimes")? {
        walkers.extend(Some(folder?.path().join("walk.bpf.c")).filter(|path| path.exists()));
    }
    walkers.sort();

    let includes = Vec::from_iter(walkers.iter().map(|path| format!("-include{}", path.display())));
    let includes = Vec::from_iter(includes.iter().map(String::as_str));

    // Loading needs the types that -g describes. Kernel 5.8 knows version 3 of the instruction set.
    let for_kernel = ["--target=bpfel", "-mcpu=v3", "-g"];
    compile("src/sources/bpf/entry.bpf.c", &[&for_kernel[..], &includes].concat(), "walkers.o")?;
    compile("src/sources/wall/threads.bpf.c", &for_kernel, "threads.o")?;

    let names = walkers.iter().filter_map(|path| path.parent()?.file_name()?.to_str());
    let list = names.fold("-DWALKERS=".to_owned(), |list, name| list + "WALKER(" + name + ")");
    let target = format!("--target={}-linux-gnu", env::var("CARGO_CFG_TARGET_ARCH")?);
    let for_collector = [&*target, &list, "-DIN_COLLECTOR", "-fPIC", "-fno-strict-aliasing"];
    let object = compile(
        "src/sources/bpf/in_collector.c",
        &[&for_collector[..], &includes].concat(),
        "in_collector.o",
    )?;
    println!("cargo::rustc-link-arg={}", object.display());
    Ok(())
}

fn compile(source: &str, flags: &[&str], object: &str) -> Result<PathBuf> {
    let object = PathBuf::from(env::var("OUT_DIR")?).join(object);
    let mut clang = Command::new(env::var_os("CLANG").unwrap_or("clang".into()));
    clang.args("-O2 -Wall -nostdinc -fdebug-compilation-dir . -Isrc/sources/bpf -c".split(' ')).args(flags);
    clang.arg(format!("-DTARGET_{}", env::var("CARGO_CFG_TARGET_ARCH")?));
    let status = clang.arg(source).arg("-o").arg(&object).status().context(NEEDS_CLANG)?;
    ensure!(status.success(), "{NEEDS_CLANG}");
    Ok(object)
}
