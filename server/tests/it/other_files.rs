//! What the server makes of files that state no date.

use serde_json::Value;

use crate::support::server::{Server, now};

fn upload(server: &Server, name: &str) -> Value {
    let file =
        std::fs::read(format!("{}/../profile/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    server.request("POST", "/api/v1/profiles", &[("service", "shop")], &[], &file).json()
}

fn top(server: &Server, type_name: &str) -> Value {
    let [from, to] = [-600, 60].map(|seconds| (now() + seconds).to_string());
    server.get("top", &[("service", "shop"), ("type", type_name), ("from", &from), ("to", &to)]).json()
}

#[test]
fn a_cpu_profile_of_node_is_stored_at_the_present_with_its_length() {
    let server = Server::start();
    upload(&server, "node.cpuprofile");
    let top = top(&server, "cpu");
    assert_eq!(top["total"]["weight"], 111_575_000);
    assert_eq!(top["quality"]["duration_ms"], 172);
}

#[test]
fn the_allocations_in_a_heap_file_count_once() {
    let server = Server::start();
    for name in ["gperftools.heap", "gperftools.heap", "go-debug-heap.txt", "go-debug-heap.txt"] {
        upload(&server, name);
    }
    assert_eq!(top(&server, "alloc_space")["total"]["weight"], 30_000_000 + 29_264_868);
}
