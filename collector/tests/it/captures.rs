//! Captures on demand, with the real server and its command line.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{
    Metrics, Running, Scratch, Server, TestCgroup, assert_near, run, server_binary, wait_until,
};

fn capture(server: &Server, scratch: &Scratch, options: &str) -> Command {
    let mut command = scratch.command(server_binary());
    command.args(["capture", "--server", &server.url]).args(options.split(' '));
    command
}

/// Returns its id.
fn start(server: &Server, scratch: &Scratch, options: &str) -> String {
    let printed = run(capture(server, scratch, options).args(["--no-wait", "--json"])).stdout;
    serde_json::from_slice::<Value>(&printed).unwrap()["id"].as_str().unwrap().to_owned()
}

fn state(server: &Server, id: &str) -> Value {
    server.get(&format!("captures?id={id}"))["captures"][0].take()
}

fn finished(server: &Server, id: &str) -> Value {
    wait_until("the capture ends", || {
        !matches!(state(server, id)["state"].as_str(), Some("waiting" | "running"))
    });
    state(server, id)
}

/// By the capture's own selection.
fn top_of(server: &Server, capture: &Value) -> Value {
    let [service, kind] = ["service", "type"].map(|field| capture["result"][field].as_str().unwrap());
    server.get(&format!(
        "top?service={service}&type={kind}&from={}&to={}",
        capture["result"]["from"], capture["result"]["to"]
    ))
}

fn has_samples(server: &Server, service: &str) -> bool {
    server.top(&format!("service={service}"))["total"]["weight"] != 0
}

#[test]
fn two_overlapping_captures_finish_and_leave_the_always_on_total_alone() {
    require!(perf events);
    let (server, scratch) = (Server::start(), Scratch::with("split"));
    // The shell's `times` gives the kernel's figure for all that it has run.
    let work = "until [ -e enough ]; do ./split 3000 > /dev/null; done; times";
    let options = format!(
        "--server {} --service shop --label host=h1 --interval 1s --frequency 199 -- bash -c",
        server.url
    );
    let mut collector = Running::start(scratch.collector(&options).arg(work));
    wait_until("the service is sampled", || has_samples(&server, "shop"));

    let long = start(&server, &scratch, "-s shop --frequency 999 --duration 7s");
    wait_until("the first capture runs", || state(&server, &long)["state"] != "waiting");
    let printed =
        run(&mut capture(&server, &scratch, "-s shop --host h1 --frequency 499 --duration 3s")).stdout;
    let printed = String::from_utf8(printed).unwrap();
    let short = printed.lines().next().unwrap().rsplit_once("capture=").expect("a link").1;
    assert!(printed.contains("h1    done") && printed.contains("sixty"), "{printed}");
    let captures = [finished(&server, &long), finished(&server, short)];
    assert!(
        captures[1]["created_at"].as_i64().unwrap() < captures[0]["result"]["to"].as_i64().unwrap() - 3,
        "they overlap"
    );

    scratch.shell("touch enough");
    let seconds = |time: &str| {
        let (minutes, seconds) = time.trim_end_matches('s').split_once('m').unwrap();
        60.0 * minutes.parse::<f64>().unwrap() + seconds.replace(',', ".").parse::<f64>().unwrap()
    };
    let by_kernel: f64 = format!("{} {}", collector.line(), collector.line()).split(' ').map(seconds).sum();
    assert!(collector.finish().success());
    let always_on = server.top("service=shop")["total"]["weight"].as_f64().unwrap() / 1e9;
    eprintln!("always on: {always_on:.3} s; by the kernel: {by_kernel:.3} s");
    assert_near("the always-on total", always_on / by_kernel, 1.0, 0.05);

    let mut captured = 0.0;
    for (capture, hertz) in captures.iter().zip([999.0, 499.0]) {
        let top = top_of(&server, capture);
        let (samples, weight) =
            (top["total"]["samples"].as_f64().unwrap(), top["total"]["weight"].as_f64().unwrap());
        assert_eq!((&capture["state"], capture["samples"].as_f64()), (&"done".into(), Some(samples)));
        assert_near("the frequency", samples / weight * 1e9, hertz, 1.0);
        assert!(samples > 20.0 && weight / 1e9 < always_on, "{top}");
        captured += weight / 1e9;
    }
    assert!(captured > 0.1 * always_on, "counting {captured} s twice would not have shown");
}

#[test]
fn a_capture_stays_out_of_the_metrics() {
    require!(perf events);
    let (server, scratch) = (Server::start(), Scratch::with("split"));
    let options = format!(
        "--server {} --service shop --interval 200ms --frequency 9 --metrics-listen 127.0.0.1:0 -- sh -c",
        server.url
    );
    let work = "until [ -e enough ]; do ./split 300 > /dev/null; done";
    let mut collector = Running::start(scratch.collector(&options).arg(work).stderr(Stdio::piped()));
    let metrics = Metrics::of(&mut collector);
    wait_until("the service is sampled", || has_samples(&server, "shop"));

    let capture = finished(&server, &start(&server, &scratch, "-s shop --frequency 999 --duration 2s"));
    let (counted, captured) = (metrics.figure("samples_total"), capture["samples"].as_f64().unwrap());
    scratch.shell("touch enough");
    assert!(collector.finish().success());
    assert!(counted > 0.0 && counted < captured / 2.0, "{counted} are counted, and {captured} captured");
}

#[test]
fn a_host_holds_captures_to_its_limits() {
    require!(perf events);
    let (server, scratch) = (Server::start(), Scratch::with("split"));
    let collector = |host: &str, limits: &str| {
        let options = format!("--server {} --service shop --label host={host} {limits}", server.url);
        Running::start(scratch.collector(&options).args([
            "--interval",
            "500ms",
            "--",
            "sh",
            "-c",
            "./split 300; cat",
        ]))
    };
    let mut off = collector("off", "--max-captures 0");
    let mut single = collector("single", "--max-captures 1");
    let mut strict = collector("strict", "--max-capture-frequency 50 --max-capture-duration 1s");
    wait_until("the service is known", || server.get("services")["services"][0].is_object());

    let held = finished(&server, &start(&server, &scratch, "-s shop --host strict --duration 1h"));
    let message = held["hosts"][0]["message"].as_str().unwrap();
    assert!(message.starts_with("Held to 50 Hz by --max-capture-frequency. Held to 1 s by"), "{held}");

    let first = start(&server, &scratch, "-s shop --host single,off --duration 5m");
    wait_until("the first capture runs", || state(&server, &first)["state"] == "running");
    let refused = capture(&server, &scratch, "-s shop --host single").output().unwrap();
    assert!(
        !refused.status.success() && String::from_utf8_lossy(&refused.stdout).contains("its --max-captures"),
        "{refused:?}"
    );

    run(scratch.command(server_binary()).args(["captures", "delete", "--server", &server.url, &first]));
    wait_until("deleting the first has made room", || {
        let next = start(&server, &scratch, "-s shop --host single,off --duration 5m");
        wait_until("it is answered", || state(&server, &next)["hosts"][1]["state"] != "waiting");
        state(&server, &next)["hosts"][1]["state"] == "running"
    });
    for collector in [&mut off, &mut single, &mut strict] {
        assert!(collector.finish().success());
    }
    let last = server.get("captures?limit=1")["captures"][0].take();
    assert!(matches!(last["hosts"][0]["state"].as_str(), Some("waiting" | "unanswered")), "{last}");
    assert!(last["hosts"][1]["message"].as_str().unwrap().contains("Cut short"), "{last}");
}

#[test]
fn a_capture_takes_only_its_service_and_can_sample_another_event() {
    require!(root);
    let cgroup = TestCgroup::v2();
    require!(cgroup.is_some(), "cgroup v2");
    let (cgroup, server, scratch) = (cgroup.unwrap(), Server::start(), Scratch::with("counted"));
    let options = format!("--server {} --interval 500ms --cgroup {}", server.url, cgroup.folder.display());
    let mut collector = Running::start(&mut scratch.collector(&options));
    let program = |name: &str| {
        let script = format!("{}; cp counted {name}; exec ./{name} 2000000000 0 0 0", cgroup.enter(""));
        Running::start(scratch.script(&script).env("FLAMEKEEP_SERVICE", name))
    };
    let _programs = [program("wanted"), program("bystander")];
    wait_until("both are sampled", || has_samples(&server, "wanted") && has_samples(&server, "bystander"));

    let capture = finished(&server, &start(&server, &scratch, "-s wanted --event page-faults --duration 1s"));
    let top = top_of(&server, &capture);
    let modules: Vec<&Value> = top["functions"].as_array().unwrap().iter().map(|it| &it["module"]).collect();
    assert!(
        top["type"] == "page-faults"
            && modules.contains(&&"wanted".into())
            && !modules.contains(&&"bystander".into()),
        "{top}"
    );
    assert!(collector.terminate().success());
}
