//! From a running program to its lines and instructions, with the real server.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::support::{COLLECTOR, Running, Scratch, Server, assert_near, run, source};

fn with_divide() -> Scratch {
    let scratch = Scratch::new();
    scratch.shell(&format!("cp '{}' .; cc -O1 -g -Wl,--build-id -o divide divide.c", source("divide.c")));
    scratch
}

pub fn upload_symbols(scratch: &Scratch, server: &Server, words: &[&str]) {
    let client = Path::new(COLLECTOR).with_file_name("flamekeep");
    run(scratch.command(client).args(["symbols", "upload", "--server", &server.url]).args(words));
}

/// Each row of `lines` or `instructions`, with its share of the function.
pub fn shares<'a>(annotation: &'a Value, listing: &str) -> impl Iterator<Item = (&'a Value, f64)> {
    let whole = annotation["annotated"]["weight"].as_f64().unwrap();
    annotation[listing]
        .as_array()
        .unwrap()
        .iter()
        .map(move |row| (row, row["weight"].as_f64().unwrap() / whole))
}

#[test]
fn each_instructions_weight_agrees_with_perf_annotate() {
    require!(perf events);
    let (scratch, server) = (with_divide(), Server::start());
    // Both sample the same run, at rates that do not keep step.
    scratch.shell(&format!(
        "'{COLLECTOR}' --server {} --service divide --event cpu-clock --frequency 997 -- \
         perf record --quiet --output perf.data --no-buildid-cache --event cpu-clock:u --freq 1201 ./divide 4000",
        server.url
    ));
    upload_symbols(&scratch, &server, &["divide"]);
    let listing =
        scratch.shell("DEBUGINFOD_URLS= perf annotate --input perf.data --stdio --no-source --symbol divide");
    let row = |line: &str| {
        let mut fields = line.split(':').map(str::trim);
        let percent: f64 = fields.next()?.parse().ok()?;
        Some((format!("{:#x}", u64::from_str_radix(fields.next()?, 16).ok()?), percent))
    };
    let by_perf: BTreeMap<String, f64> = listing.lines().filter_map(row).collect();
    assert_near("the sum of perf's shares", by_perf.values().sum(), 100.0, 1.0);

    let annotation = server.get("annotate?service=divide&function=divide&to=now%2B1m");
    let ours: BTreeMap<String, f64> = shares(&annotation, "instructions")
        .map(|(row, share)| (row["address"].as_str().unwrap().to_owned(), 100.0 * share))
        .collect();
    assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(by_perf.keys()));
    assert!(by_perf.values().filter(|&&percent| percent > 10.0).count() >= 2, "{listing}");
    for (address, percent) in by_perf {
        println!("{address}: {:.1}%, and by perf {percent:.1}%", ours[&address]);
        assert_near(&address, ours[&address], percent, 5.0);
    }
    assert_eq!(annotation["annotated"], annotation["self"]);
    assert_eq!(annotation["may_skid"], true);
}

#[test]
fn a_debug_file_gives_a_stripped_binarys_old_profile_its_names_and_lines() {
    require!(perf events);
    let (scratch, server) = (with_divide(), Server::start());
    scratch.shell("objcopy --only-keep-debug divide divide.debug; strip divide");
    let options = format!("--server {} --service divide --frequency 499 -- ./divide 1000", server.url);
    run(&mut scratch.collector(&options));
    let before = server.top("service=divide");
    assert!(before["functions"][0]["name"].as_str().unwrap().starts_with("divide+0x"), "{before}");

    upload_symbols(&scratch, &server, &["--sources", ".", "divide.debug"]);
    let after = server.top("service=divide");
    assert_eq!(
        (&after["functions"][0]["name"], &after["functions"][0]["self"]),
        (&"divide".into(), &before["functions"][0]["self"])
    );
    assert!(after["functions"].as_array().unwrap().iter().any(|function| function["name"] == "main"));
    let annotation = server.get("annotate?service=divide&function=divide&to=now%2B1m");
    assert_eq!(annotation["annotated"]["weight"], after["functions"][0]["self"]);
    // A sample skids to the line after a division's.
    let is_in_loop =
        |(line, _): &(&Value, f64)| line["text"].as_str().unwrap().starts_with("        value = ");
    let in_loop: f64 = shares(&annotation, "lines").filter(is_in_loop).map(|(_, share)| share).sum();
    assert!(in_loop > 0.7, "{annotation}");
}

#[test]
fn of_collectors_that_opt_in_one_sends_each_binary_and_its_debug_file() {
    require!(perf events);
    let (scratch, server) = (with_divide(), Server::start());
    scratch.shell(
        "objcopy --only-keep-debug divide divide.debug; strip divide; objcopy --add-gnu-debuglink=divide.debug divide",
    );
    let collector = |flags: &str, host: usize| {
        let options = format!(
            "--server {} --service divide --spool-dir spool{host} {flags} -- ./divide 1500",
            server.url
        );
        let log = std::fs::File::create(scratch.path(&format!("{host}.log"))).unwrap();
        Running::start(scratch.collector(&options).stderr(log))
    };
    assert!(collector("--hot-addresses off", 0).finish().success());
    assert_eq!(server.get("symbols")["builds"], serde_json::json!([]));
    let annotate = || server.get("annotate?service=divide&function=divide&to=now%2B1m");
    // Without addresses there is no build to ask for, only the lines that the frames have.
    let of_frames = annotate();
    assert_eq!(of_frames["builds"], serde_json::json!([]));
    assert!(shares(&of_frames, "lines").any(|(row, share)| row["line"] == 11 && share > 0.0), "{of_frames}");

    for mut running in [1, 2, 3].map(|host| collector("--upload-binaries", host)) {
        assert!(running.finish().success());
    }
    assert_eq!(scratch.shell("cat *.log | grep -c 'uploaded divide '").trim(), "2");
    let annotation = annotate();
    assert!(
        shares(&annotation, "instructions").any(|(row, _)| row["text"].as_str().unwrap().contains("div"))
    );
    assert!(
        shares(&annotation, "lines").any(|(row, share)| row["line"] == 11 && share > 0.0),
        "{annotation}"
    );
}
