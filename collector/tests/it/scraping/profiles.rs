//! What scraped profiles hold.

use std::net::TcpListener;

use serde_json::json;

use super::*;
use crate::support::Server;

#[test]
fn counts_are_differences_and_neither_the_first_scrape_nor_a_restart_is_a_spike() {
    let scratch = with_go();
    // At an address of its own, so that no other test takes the port during the restart.
    let mut program = Program::start(&scratch, "./scraped -listen 127.0.19.1:0");
    let address = program.address.clone();
    let mut watch =
        Watch::start(&mut scratch.collector(&format!("--service shop --scrape http://{address}")));

    let heap = watch.await_profile("shop", "inuse_space", |_| true);
    assert_eq!((heap.weight(";main.warmUp;") / BLOCK, heap.snapshots, heap.length_ms), (3, 1, 0));
    assert_eq!((&heap.labels["instance"], heap.labels.contains_key("host")), (&address, true));
    watch.await_profile("shop", "goroutine", |it| {
        it.labels.contains_key("route") && it.weight(";main.idle;") == 30
    });
    for name in ["alloc_objects", "mutex_count", "mutex_duration", "block_count", "block_duration"] {
        assert!(watch.await_profile("shop", name, |_| true).length_ms > 0, "{name}");
        assert_eq!(watch.sum("shop", name, "main.contend") + watch.sum("shop", name, ";main.warmUp;"), 0);
    }

    let served = |watch: &Watch| watch.sum("shop", "alloc_space", ";main.serve;") / BLOCK;
    ["serve", "serve", "contend"].into_iter().for_each(|line| program.order(line));
    wait_until("two blocks are counted", || served(&watch) >= 2);
    watch.await_profile("shop", "block_duration", |it| it.weight("main.contend") > 0);

    drop(program);
    let mut program = Program::start(&scratch, &format!("./scraped -listen {address} -blocks 9"));
    watch.await_profile("shop", "inuse_space", |it| it.weight(";main.warmUp;") / BLOCK == 9);
    program.order("serve");
    wait_until("a third block is counted", || served(&watch) >= 3);
    let so_far = watch.profiles("shop", "alloc_space").len();
    wait_until("more scrapes have passed", || watch.profiles("shop", "alloc_space").len() > so_far + 1);
    assert!(watch.collector.terminate().success());
    assert_eq!((served(&watch), watch.sum("shop", "alloc_space", ";main.warmUp;")), (3, 0));

    for request in watch.server.requests().iter() {
        assert!(request.upload.sections.iter().all(|it| it.profile_type.name != "cpu"), "nothing is sampled");
    }
    assert!(watch.server.requests().iter().any(|it| it.upload.head.collector.contains_key("stopped")));
}

#[test]
fn a_commands_profiles_have_its_name_and_version_and_its_cpu_time_counts_once() {
    require!(perf events);
    let (scratch, server) = (with_go(), Server::start());
    let address = TcpListener::bind("127.0.19.2:0").unwrap().local_addr().unwrap();
    let options = format!(
        "--server {} --interval 1s --scrape http://{address} --scrape-profiles heap,cpu --scrape http://{address}/wrong \
         -- env OTEL_SERVICE_NAME=shop ./scraped -listen {address}",
        server.url
    );
    let mut running = Running::start(&mut scratch.collector(&options));
    let mut program = Program { address: running.line(), running };
    program.order("spin");

    let has =
        |query: &str, name: &str| server.reply(&format!("/api/v1/top?service=shop&{query}")).1.contains(name);
    let of = |source: &str| format!("match=%7Bsource%3D%22{source}%22%7D");
    wait_until("both have profiled it", || {
        has(&of("scrape"), "main.spin") && has(&of("collector"), "main.spin")
    });
    wait_until("the server sees them overlap", || has("type=cpu", r#""left_out":["scrape"]"#));
    wait_until("its heap is there", || has("type=inuse_space", "main.warmUp"));
    wait_until("Fleet has the trouble", || {
        server.get("collectors")["collectors"][0]["troubles"]
            .to_string()
            .contains("/wrong/debug/pprof/ for heap")
    });
    assert!(program.running.finish().success());
    let troubles = server.get("collectors")["collectors"][0]["troubles"].to_string();
    assert_eq!(troubles.matches("Cannot scrape").count(), 1, "its end is no trouble: {troubles}");

    let total = |selection: &str| {
        server.top(&format!("service=shop&{selection}"))["total"]["weight"].as_u64().unwrap()
    };
    let (counted, sampled, scraped) = (total("type=cpu"), total(&of("collector")), total(&of("scrape")));
    assert!(counted >= sampled && counted - sampled < scraped / 2, "{counted} of {sampled} and {scraped}");
    let versions = |query: &str| {
        let labels = server.get(&format!("labels?service=shop&{query}"));
        labels["labels"].as_array().unwrap().iter().find(|it| it["name"] == "version").unwrap()["values"]
            .clone()
    };
    assert_eq!(versions("type=inuse_space"), json!([versions("type=cpu")[0]]));
}

/// As the crate `jemalloc_pprof` writes it: one sample type, mappings that are placed nowhere, and names
/// only with its feature `symbolize`.
fn jemalloc_profile() -> Vec<u8> {
    let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
    let strings = ["", "inuse_space", "bytes", "/srv/cart", "0123456789abcdef0123", "cart::load"];
    let mut fields = vec![
        field(1, &[1 << 3, 1, 2 << 3, 2]),
        field(2, &[field(1, &[1, 2]), field(2, &[100])].concat()),
        field(3, &[1 << 3, 1, 5 << 3, 3, 6 << 3, 4]),
        field(4, &[1 << 3, 1, 2 << 3, 1, 3 << 3, 0x4a]),
        field(4, &[&[1 << 3, 2, 2 << 3, 1, 3 << 3, 0x60], &field(4, &[1 << 3, 1])[..]].concat()),
        field(5, &[1 << 3, 1, 2 << 3, 5]),
    ];
    fields.extend(strings.map(|text| field(6, text.as_bytes())));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&fields.concat()).unwrap();
    gzip.finish().unwrap()
}

#[test]
fn a_server_that_has_only_a_heap_under_another_name_is_no_trouble() {
    let target = MockTarget::start(|head, connection| match head.starts_with("GET /debug/pprof/allocs ") {
        true => reply(connection, "200 OK", &jemalloc_profile()),
        false => reply(connection, "404 Not Found", b""),
    });
    let scratch = Scratch::new();
    let watch = Watch::start(&mut scratch.collector(&format!("--service cart --scrape {}", target.url)));
    wait_until("it has been scraped often", || watch.profiles("cart", "inuse_space").len() >= 6);
    for profile in watch.profiles("cart", "inuse_space") {
        assert_eq!(
            (profile.stacks, profile.snapshots),
            (vec![(";cart::load;cart+0x4a;".to_owned(), 100)], 1)
        );
    }
    assert_eq!(watch.troubles(), [""; 0]);
    let requests = |name| target.heads().iter().filter(|head| head.contains(name)).count();
    wait_until("what it lacks is not asked for again and again", || {
        2 * requests("/heap ").max(requests("/mutex ")) < requests("/allocs ")
    });
}
