//! The worked example of `docs/annotation.md`. It is a test program of its own, since cargo runs those one
//! at a time, and its two threads need a CPU each.

#[allow(dead_code, unused_imports)]
#[path = "it/support/mod.rs"]
mod support;

use std::path::Path;

use serde_json::Value;
use support::{COLLECTOR, Scratch, Server, assert_near, can_sample, is_root, run, skip};

const SECONDS: f64 = 4.0;
const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs");

/// The commands of the example's first block, with shorter runs.
fn example() -> String {
    let page = std::fs::read_to_string(format!("{DOCS}/annotation.md")).unwrap();
    let (_, section) = page.split_once("## A worked example").unwrap();
    let (_, block) = section.split_once("```sh\n").unwrap();
    let commands = block.split_once("```").unwrap().0;
    assert_eq!(commands.matches(" 10\n").count(), 2);
    commands.replace(" 10\n", &format!(" {SECONDS}\n"))
}

/// So that the threads get their CPUs on a busy machine too. A kernel with autogroups shares the CPUs among
/// sessions first, and goes by a process's niceness only within its session.
fn with_priority(scratch: &Scratch, script: &str) -> String {
    let script = format!("[ ! -e /proc/self/autogroup ] || echo -20 > /proc/self/autogroup\n{script}");
    let words = ["--wait", "nice", "-n", "-20", "sh", "-ec", &script];
    String::from_utf8(run(scratch.command("setsid").args(words)).stdout).unwrap()
}

/// The shares of a version's time in the spin loop, and at the fences. A sample skids past a fence.
fn spinning_and_fenced(server: &Server, selection: &str, functions: &[&str]) -> (f64, f64) {
    let (mut spinning, mut fenced) = (0.0, 0.0);
    for function in functions {
        let annotation = server.get(&format!("annotate?{selection}&function={function}"));
        let rows = |name: &str| annotation[name].as_array().unwrap().iter();
        let share =
            |row: &Value| row["weight"].as_f64().unwrap() / annotation["total"]["weight"].as_f64().unwrap();
        let has = |row: &Value, text: &str| row["text"].as_str().is_some_and(|it| it.contains(text));
        let spin_line = rows("lines").find(|line| has(line, "while (wants")).map(|line| &line["line"]);
        let mut follows_fence = false;
        for instruction in rows("instructions") {
            let is_fence = ["lock ", "mfence", "dmb "].iter().any(|name| has(instruction, name));
            if std::mem::replace(&mut follows_fence, is_fence) || is_fence {
                fenced += share(instruction);
            } else if instruction["places"].as_array().unwrap().last().map(|place| &place["line"])
                == spin_line
            {
                spinning += share(instruction);
            }
        }
    }
    (spinning, fenced)
}

#[test]
fn the_worked_example() {
    if !can_sample() {
        return skip("root, or kernel.perf_event_paranoid at 2 or below");
    }
    let (scratch, server) = (Scratch::new(), Server::start());
    let programs = Path::new(COLLECTOR).parent().unwrap().display();
    let script = format!(
        "export PATH='{programs}':$PATH FLAMEKEEP_SERVER={}; cp '{DOCS}/examples/peterson.c' .\n{}",
        server.url,
        example()
    );
    let printed = if is_root() { with_priority(&scratch, &script) } else { scratch.shell(&script) };
    println!("{printed}");
    let own_figures =
        printed.lines().filter_map(|line| line.split_once(" rounds on ")?.1.strip_suffix(" CPUs"));
    let cpus: Vec<f64> = own_figures.map(|figure| figure.parse().unwrap()).collect();
    let comparison = server.get("compare?service=peterson&base_version=O0&target_version=O3");

    let versions = [("O0", "base", &["lock", "unlock"][..]), ("O3", "target", &["contend"])];
    assert_eq!(cpus.len(), versions.len());
    for ((version, side, functions), cpus) in versions.into_iter().zip(cpus) {
        let selection = format!("service=peterson&match=%7Bversion=%22{version}%22%7D");
        let counters = server.get(&format!("counters?{selection}"));
        let counted = counters["counters"]["task-clock"].as_f64().unwrap() / 1e9 / SECONDS;
        assert_near("the counted time over the program's own figure", counted / cpus, 1.0, 0.1);
        assert_eq!(comparison[side]["counters"]["task-clock"], counters["counters"]["task-clock"]);
        let (spinning, fenced) = spinning_and_fenced(&server, &selection, functions);
        println!("{version}: {spinning:.2} in the spin loop, {fenced:.2} at the fences");
        assert!(spinning + fenced > 0.6, "{version}: {spinning} and {fenced}");
        assert_near("CPUs utilized", counters["readings"][0]["rate"].as_f64().unwrap(), cpus, 0.3);
        // Above this, the threads ran at once for most of the time.
        if cpus > 1.5 {
            assert!(spinning > 0.02 && fenced > 0.02, "{version}: {spinning} and {fenced}");
        } else {
            skip(&format!("two free CPUs to check the fences' own share, and {version} got {cpus}"));
        }
    }
    // The optimiser has inlined the lock into its caller.
    let has = |name: &str| comparison["functions"].as_array().unwrap().iter().any(|it| it["name"] == name);
    assert!(has("lock") && has("contend"), "{comparison}");
}
