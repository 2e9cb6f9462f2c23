//! Where wall profiles go: to the server by default, into captures, and into a file only when asked for.

use serde_json::Value;

use super::{has, in_namespace, watch_with};
use crate::support::{COLLECTOR, Running, Scratch, Server, has_namespaces, run, server_binary, wait_until};

#[test]
fn a_file_holds_one_type_unless_wall_is_asked_for() {
    require!(perf events);
    let scratch = Scratch::new();
    for (options, has_wall) in [("", false), ("--wall-frequency 0", false), ("--wall-frequency 1", true)] {
        run(&mut scratch.collector(&format!("{options} --interval 100ms --output out -- sleep 1")));
        assert_eq!(!scratch.recording().wall.is_empty(), has_wall, "{options}");
    }
}

#[test]
fn a_service_that_only_waits_has_a_version_and_can_be_captured() {
    require!(bpf);
    let (server, scratch) = (Server::start(), Scratch::with("wall/states"));
    let program = Running::ready(&mut scratch.command("./states"));
    let options = format!("--server {} --service shop --interval 500ms --pid {}", server.url, program.0.id());
    let mut collector = Running::start(&mut scratch.collector(&options));
    let has_function =
        |top: &Value, name: &str| top["functions"].as_array().unwrap().iter().any(|it| it["name"] == name);
    wait_until("the service is known", || server.get("services")["services"][0].is_object());
    let on_locks = "service=shop&type=wall&match=%7Bstate%3D%22lock%22,version!%3D%22%22%7D";
    wait_until("it waits for a lock", || has_function(&server.top(on_locks), "on_mutex"));
    assert!(!has_function(&server.top(on_locks), "on_epoll"));

    let words =
        format!("capture --server {} -s shop --event wall --frequency 50 --duration 2s --json", server.url);
    let capture: Value =
        serde_json::from_slice(&run(scratch.command(server_binary()).args(words.split(' '))).stdout).unwrap();
    assert!(capture["state"] == "done" && capture["result"]["type"] == "wall", "{capture}");
    let service = capture["result"]["service"].as_str().unwrap();
    let total = &server.top(&format!("service={service}&type=wall"))["total"];
    assert_eq!(total["samples"], capture["samples"]);
    let seconds = total["weight"].as_f64().unwrap() / 1e9 / 14.0;
    assert!(seconds >= 1.9, "{total}");
    assert_eq!(total["samples"].as_u64().unwrap() % 14, 0, "each look finds all 14 threads");
    assert!(collector.terminate().success());
}

#[test]
fn a_hosts_sleeping_daemons_are_left_out_unless_they_are_stuck() {
    require!(root);
    require!(has_namespaces(), "the right to make namespaces");
    let scratch = Scratch::with("wall/states");
    let script = format!(
        "FLAMEKEEP_SERVICE=asleep sleep 600 | FLAMEKEEP_SERVICE=stuck ./states > /dev/null & \
         exec '{COLLECTOR}' --event cpu-clock \"$@\""
    );
    let recording = watch_with(&scratch, &mut in_namespace(&scratch, &script), |recording| {
        has(";on_mutex;", 10)(recording) && recording.wall.iter().all(|stack| stack.service != "asleep")
    });
    assert!(recording.wall.iter().any(|stack| stack.service == "stuck" && stack.state == "idle"));
}
