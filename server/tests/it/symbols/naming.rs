//! Symbols that arrive after the profiles.

use flamekeep_profile::formats::{self, ReadOptions};
use flamekeep_profile::{FrameKind, Limits};
use serde_json::json;

use super::{Workshop, annotate, hot, profile, send, unnamed};
use crate::support::server::Server;

const SHOP: &[(&str, &str)] = &[("service", "shop")];

#[test]
fn late_symbols_name_old_frames_in_every_view_and_on_every_server() {
    let (workshop, server) = (Workshop::with_shop(""), Server::start());
    let id = workshop.build_id("shop");
    let [main, cart, discount] =
        ["main", "price_cart", "discount"].map(|name| workshop.address("shop", name));
    let stack = format!("`worker`t;{};{}", unnamed(&id, main), unnamed(&id, cart));
    let lines = format!("# quality unnamed_weight=70\n{stack} 6 60\n{stack};{} 1 10", unnamed(&id, discount));
    profile(&server, "a", "1", &lines);
    // A host that had the symbols, and a build that will never have them.
    profile(&server, "b", "2", "`worker`t;shop`main;shop`price_cart 2 20");
    profile(
        &server,
        "c",
        "2",
        &format!("# quality unnamed_weight=5\n`worker`t;{} 1 5", unnamed("abcd", cart)),
    );
    let database = server.database.as_ref().unwrap();
    let second = Server::beside(database);
    let before = second.folded(SHOP);
    assert!(before.contains(&format!("worker;shop+{main:#x};shop+{cart:#x} 60")), "{before}");

    let missing = server.get("symbols/missing", &[]).json();
    let module = |id: &str, weight| json!({"module": "shop", "build_id": id, "self": weight, "total": weight, "services": ["shop"]});
    assert_eq!(
        (&missing["weight"], &missing["modules"]),
        (&json!(95), &json!([module(&id, 70), module("abcd", 5)]))
    );
    let (_, table) = workshop.flamekeep(&server, "symbols missing -s shop");
    assert!(table.contains(&format!("73.7%  shop    {id}")) && table.contains("symbols upload"), "{table}");

    let stored =
        || database.sql("SELECT md5(string_agg(data::text, '' ORDER BY end_link)) FROM dictionary_chunks");
    let dictionary = stored();
    workshop.upload(&server, "shop.debug");
    let named =
        format!("worker;main;price_cart 80, worker;main;price_cart;discount 10, worker;shop+{cart:#x} 5");
    assert_eq!([server.folded(SHOP), second.folded(SHOP)], [named.clone(), named]);
    assert_eq!(stored(), dictionary);

    let top = second.get("top", SHOP).json();
    assert_eq!(
        (&top["functions"][0]["name"], &top["functions"][0]["self"]),
        (&json!("price_cart"), &json!(80))
    );
    assert_eq!(top["quality"]["unnamed_weight"], 5);
    assert_eq!(server.get("symbols/missing", SHOP).json()["modules"], json!([module("abcd", 5)]));
    let timeline = server.get("timeline", &[("service", "shop"), ("function", "discount")]).json();
    assert_eq!(
        timeline["series"][0]["weights"].as_array().unwrap().iter().filter_map(|it| it.as_u64()).sum::<u64>(),
        10
    );
    let sides = [("service", "shop"), ("base", r#"{version="1"}"#), ("target", r#"{version="2"}"#)];
    for (route, query) in [
        ("flamegraph", SHOP),
        ("flamegraph", &[("service", "shop"), ("format", "svg")]),
        ("flamegraph", &[("service", "shop"), ("format", "speedscope")]),
        ("fleet/top", &[]),
        ("diff", &sides),
        ("compare", &sides),
    ] {
        let text = server.get(route, query).text();
        assert!(
            text.contains("discount") && !text.contains(&format!("shop+{discount:#x}")),
            "{route}: {text}"
        );
    }
    let pprof = server.get("flamegraph", &[("service", "shop"), ("format", "pprof")]).body;
    let pprof = formats::decompress(&pprof, &Limits::default()).unwrap();
    let exported =
        formats::read(&pprof, &ReadOptions::default(), &Limits::default()).unwrap().profiles.remove(0);
    let frame = exported.stacks.frames().find(|frame| &*frame.name == "discount").unwrap();
    let source = frame.source.as_ref().unwrap();
    assert_eq!((frame.kind, &*source.file), (FrameKind::Function, workshop.path("shop.c").to_str().unwrap()));
    assert!((4..=5).contains(&source.start_line), "{source:?}");

    // Frames that come after the names have been cached, and names that go again.
    profile(&server, "a", "1", &format!("`late`t;{} 1 1", unnamed(&id, workshop.address("shop", "_start"))));
    assert!(second.folded(SHOP).starts_with("late;_start 1, worker;main;price_cart 80"));
    assert!(workshop.flamekeep(&server, &format!("symbols delete {id}")).0);
    assert!(second.folded(SHOP).ends_with(&before));
}

fn field(number: u8, content: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2][..], &varint(content.len() as u64), content].concat()
}

fn numbers(fields: &[(u8, u64)]) -> Vec<u8> {
    fields.iter().flat_map(|&(number, value)| [vec![number << 3], varint(value)].concat()).collect()
}

fn varint(value: u64) -> Vec<u8> {
    if value < 0x80 { vec![value as u8] } else { [vec![value as u8 | 0x80], varint(value >> 7)].concat() }
}

/// A profiler in a process knows where the file is mapped, and no more. The code's address differs from
/// its offset in the file here, as it does in whatever lld links.
#[test]
fn addresses_from_pprof_and_otlp_get_their_names_lines_and_instructions() {
    let workshop = Workshop::with_shop("-pie -fPIE -Wl,-Ttext-segment=0x20000");
    let (server, id) = (Server::start(), workshop.build_id("shop"));
    let instructions = workshop.instructions("shop", "price_cart");
    let &(multiply, _) = instructions.iter().find(|(_, text)| text.contains("435")).unwrap();
    let (mapped_at, in_file) = (0x5555_0000_0000, multiply - 0x20000);
    let strings = ["", "cpu", "nanoseconds", "/srv/shop", &id].map(|text| field(6, text.as_bytes()));
    let pprof = [
        field(1, &numbers(&[(1, 1), (2, 2)])),
        field(2, &numbers(&[(1, 1), (2, 30)])),
        field(3, &numbers(&[(1, 1), (2, mapped_at), (3, mapped_at + 0x10000), (5, 3), (6, 4)])),
        field(4, &numbers(&[(1, 1), (2, 1), (3, mapped_at + in_file)])),
        strings.concat(),
    ];
    // With the same source, or only one of the two would count.
    server.upload(&[SHOP, &[("label", "source=otlp")]].concat(), pprof.concat()).json();
    let otlp = json!({
        "resourceProfiles": [{
            "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]},
            "scopeProfiles": [{"profiles": [{
                "sampleType": {"typeStrindex": 1, "unitStrindex": 2},
                "samples": [{"stackIndex": 1, "values": ["12"]}],
            }]}],
        }],
        "dictionary": {
            "stringTable": ["", "cpu", "nanoseconds", "shop", "process.executable.build_id.gnu", "profile.frame.type"],
            "attributeTable": [
                {},
                {"keyStrindex": 4, "value": {"stringValue": id}},
                {"keyStrindex": 5, "value": {"stringValue": "native"}},
            ],
            "mappingTable": [{}, {"filenameStrindex": 3, "attributeIndices": [1]}],
            "locationTable": [{}, {"mappingIndex": 1, "address": multiply.to_string(), "attributeIndices": [2]}],
            "stackTable": [{}, {"locationIndices": [1]}],
        },
    });
    let json = [("content-type", "application/json")];
    server.request("POST", "/v1development/profiles", &[], &json, otlp.to_string().as_bytes()).json();
    let before = server.folded(SHOP);
    assert!(
        before.contains(&format!("shop+{in_file:#x} 30"))
            && before.contains(&format!("shop+{multiply:#x} 12"))
    );

    // The debug file alone has to tell where the code was in the file.
    send(&server, &workshop.read("shop.debug")).json();
    assert_eq!(server.folded(SHOP), "price_cart 42");
    send(&server, &workshop.read("shop.stripped")).json();
    let annotation = annotate(&server, "price_cart", &[]);
    assert_eq!(hot(&annotation["instructions"], "address"), [(&json!(format!("{multiply:#x}")), 42)]);
    assert_eq!(hot(&annotation["lines"], "line"), [(&json!(2), 42)]);
}
