//! The symbol store and annotation, on binaries that real compilers and linkers have made.

mod annotate;
mod debuginfod;
mod frame_lines;
mod naming;
mod store;
mod teams;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::server::{Reply, Server, flamekeep, now};

/// A folder with the test programs' sources, in which they are built.
struct Workshop(TempDir);

impl Workshop {
    /// With `shop`, which has everything, and `shop.stripped` and `shop.debug`, its halves.
    fn with_shop(flags: &str) -> Self {
        let workshop = Self(TempDir::new().unwrap());
        workshop.shell(&format!("cp '{}'/tests/programs/* .", env!("CARGO_MANIFEST_DIR")));
        workshop.shell(&format!(
            "cc -O1 -g -Wl,--build-id {flags} -o shop shop.c
             objcopy --only-keep-debug --compress-debug-sections shop shop.debug; strip -o shop.stripped shop"
        ));
        workshop
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    #[track_caller]
    fn shell(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn build_id(&self, file: &str) -> String {
        self.shell(&format!("readelf -n {file} | sed -n 's/.*Build ID: //p'"))
    }

    fn address(&self, file: &str, function: &str) -> u64 {
        hex(&self.shell(&format!("nm {file} | grep ' {function}$'"))[..16])
    }

    /// A function's instructions, by objdump.
    fn instructions(&self, file: &str, function: &str) -> Vec<(u64, String)> {
        let listing = self.shell(&format!("objdump --no-show-raw-insn --disassemble={function} {file}"));
        let rows = listing.lines().filter_map(|line| line.split_once(":\t"));
        rows.map(|(address, text)| (hex(address.trim()), text.to_owned())).collect()
    }

    /// Runs a client command in the folder. Gives whether it succeeded, and all that it printed.
    fn flamekeep(&self, server: &Server, words: &str) -> (bool, String) {
        let mut command = flamekeep();
        command.args(words.split(' ')).env("FLAMEKEEP_SERVER", &server.url).current_dir(self.path(""));
        let output = command.output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    #[track_caller]
    fn upload(&self, server: &Server, words: &str) -> String {
        let (succeeded, said) = self.flamekeep(server, &format!("symbols upload {words}"));
        assert!(succeeded, "{said}");
        said
    }
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

fn send(server: &Server, file: &[u8]) -> Reply {
    server.request("POST", "/api/v1/symbols", &[("name", "shop")], &[], file)
}

/// As a collector on `host` would upload `lines` for the service `shop`. They may start with a type.
fn profile(server: &Server, host: &str, version: &str, lines: &str) {
    let of_type = if lines.starts_with("# type") { "" } else { "# type nanoseconds cpu\n" };
    let start = (now() - 60) * 1000;
    let text = format!(
        "# flamekeep 1\n# profile shop\n{of_type}# window {start} {}\n# label source=collector\n\
         # label host={host}\n# label version={version}\n{lines}\n# end\n",
        start + 10_000
    );
    server.upload(&[], text).json();
}

/// A frame in `shop` that has no name.
fn unnamed(build_id: &str, start: u64) -> String {
    format!("shop`shop+{start:#x}`u`o{start:x}`b{build_id}")
}

/// One stack that ends in `frame`, with a sample of weight 10 for each count at each address.
fn sampled(process: &str, frame: &str, build_id: &str, counts: &[(u64, u64)]) -> String {
    let all: u64 = counts.iter().map(|(_, count)| count).sum();
    let addresses: String =
        counts.iter().map(|(at, count)| format!("\n# at {at:x} {count} {count}0")).collect();
    format!("`{process}`t;{frame} {all} {all}0\n# code {build_id} skid shop`{process}{addresses}")
}

fn annotate(server: &Server, function: &str, more: &[(&str, &str)]) -> Value {
    server.get("annotate", &[&[("service", "shop"), ("function", function)], more].concat()).json()
}

fn lacks(annotation: &Value) -> Vec<&str> {
    annotation["missing"].as_array().unwrap().iter().map(|it| it["what"].as_str().unwrap()).collect()
}

/// The rows of `lines` or `instructions` that have weight, each as one of its fields and that weight.
fn hot<'a>(rows: &'a Value, field: &str) -> Vec<(&'a Value, u64)> {
    let rows = rows.as_array().unwrap().iter().map(|row| (&row[field], row["weight"].as_u64().unwrap()));
    rows.filter(|&(_, weight)| weight > 0).collect()
}
