//! What the store takes, refuses and lets go.

use flamekeep::clock::{Clock, DAY, MINUTE};
use flamekeep::store::{Audience, BuildHead, OfferAnswer, Page, Purpose, SourceFile, StoreOptions};
use flamekeep_profile::symbols::SymbolLevel;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{Workshop, annotate, profile, sampled, send};
use crate::support::database::{Database, RUNTIME};
use crate::support::server::Server;
use crate::support::store::Node;

#[test]
fn a_file_adds_only_what_its_build_lacks_and_one_sender_is_asked_for_it() {
    let (workshop, server) = (Workshop::with_shop(""), Server::start());
    let id = workshop.build_id("shop");
    let offer = |has_code, symbols| {
        let query = [("has_code", has_code), ("symbols", symbols)];
        server.request("POST", &format!("/api/v1/symbols/{id}/offer"), &query, &[], b"").json()["answer"]
            .clone()
    };
    let mut answers = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| offer("true", "stripped"))).map(|it| it.join().unwrap().to_string())
    });
    answers.sort();
    assert_eq!(answers.concat(), r#""later""later""later""later""later""send""#);
    assert_eq!(server.get("symbols", &[]).json(), json!({"builds": []}));

    assert!(workshop.upload(&server, "shop.stripped").ends_with("now has code and exported names\n"));
    assert_eq!([offer("true", "stripped"), offer("false", "lines")], ["stored", "send"]);
    let said = workshop.upload(&server, "shop.debug shop.stripped shop");
    let ends: Vec<&str> = said.lines().map(|line| line.split_once(&id).unwrap().1).collect();
    assert_eq!(
        ends,
        [
            " now has code, names and lines",
            " already had code, names and lines",
            " already had code, names and lines"
        ]
    );
    assert_eq!(offer("true", "lines"), "stored");
    let (_, list) = workshop.flamekeep(&server, "symbols list");
    assert!(list.contains(&id) && list.contains("code, names and lines  shop.stripped"), "{list}");

    let (succeeded, said) = workshop.flamekeep(&server, "symbols upload shop.c absent shop");
    assert!(
        !succeeded && said.contains("shop.c: this is not an ELF file") && said.contains("2 of 3"),
        "{said}"
    );
    workshop.shell("mkdir elsewhere");
    assert!(workshop.upload(&server, "--sources elsewhere shop").contains("none of its sources"));
}

#[test]
fn bad_files_are_refused_with_the_cause_and_damaged_ones_harm_nothing() {
    let workshop = Workshop::with_shop("");
    let server = Server::start_with(&["--max-binary-size", "1MiB", "--symbol-memory", "128MiB"]);
    workshop.shell(
        "cc -c shop.c; cc -Wl,--build-id=none -o anonymous shop.c
         head -c 200000000 /dev/zero > zeros
         objcopy --update-section .debug_str=zeros shop large; objcopy --compress-debug-sections large bomb",
    );
    let (shop, zeros) = (workshop.read("shop"), vec![0; 2 << 20]);
    let packed = zstd::encode_all(&shop[..], 0).unwrap();
    for (file, status, cause) in [
        (Vec::new(), 400, "no body"),
        (b"#!/bin/sh".to_vec(), 400, "not an ELF file"),
        (shop[..2000].to_vec(), 400, "not a whole"),
        (packed[..packed.len() / 2].to_vec(), 400, "cannot decompress"),
        (workshop.read("shop.o"), 400, "not linked"),
        (workshop.read("anonymous"), 400, "-Wl,--build-id"),
        (zstd::encode_all(&zeros[..], 0).unwrap(), 413, "--max-binary-size"),
        (workshop.read("bomb"), 400, "--symbol-memory"),
    ] {
        let message = send(&server, &file).refusal(status);
        assert!(message.contains(cause), "{message}");
    }
    let post = |path: &str, query: &[(&str, &str)]| {
        server.request("POST", &format!("/api/v1/symbols/{path}"), query, &[], b"")
    };
    post("abcd/offer", &[("has_code", "true"), ("symbols", "lines"), ("bytes", "2000000")]).refusal(413);
    post("xyz/offer", &[("has_code", "true"), ("symbols", "lines")]).refusal(400);
    post("abcd/sources", &[("path", "/a.c")]).refusal(404);
    server.request("DELETE", "/api/v1/symbols/abcd", &[], &[], b"").refusal(404);
    assert_eq!(server.database.as_ref().unwrap().count("builds"), 0);

    let (id, start) = (workshop.build_id("shop"), workshop.address("shop", "price_cart"));
    profile(&server, "a", "1", &sampled("worker", "shop`price_cart", &id, &[(start, 1), (start + 9, 1)]));
    let (mut random, mut annotated) = (StdRng::seed_from_u64(1), 0);
    for _ in 0..40 {
        let mut damaged = shop.clone();
        for _ in 0..random.random_range(1..60) {
            damaged[random.random_range(0..shop.len())] = random.random();
        }
        let reply = send(&server, &damaged);
        assert!(matches!(reply.status, 200 | 400), "{}", reply.text());
        annotated += usize::from(annotate(&server, "price_cart", &[])["annotated"]["weight"] == 20);
        server.request("DELETE", &format!("/api/v1/symbols/{id}"), &[], &[], b"");
    }
    assert!(annotated > 5, "most damage leaves the function readable, but {annotated} did");
}

#[test]
fn builds_go_when_nobody_has_used_them_or_space_runs_out() {
    let (database, clock) = (Database::for_store(), Clock::default());
    let node = Node::open(&database, &clock, StoreOptions::default());
    let (store, all) = (&node.store.for_reader(Default::default()), &Audience::default());
    let add = async |id: &str| {
        let (build_id, architecture) = (id.to_owned(), "x86_64".to_owned());
        let head =
            BuildHead { build_id, architecture, has_code: true, symbols: SymbolLevel::Names, code_shift: 0 };
        let mut writer = store.begin_build("shop", all, &head).await.unwrap();
        writer.add(Page::of_code(0x1000, &[0x90; 95]).collect()).await.unwrap();
        writer.commit().await.unwrap();
        let file = |byte| SourceFile { text: vec![byte; 95], is_newer: false };
        assert_eq!(store.add_source(id, all, "/a.c", file(b' '), 400).await.unwrap(), Some(true));
        assert_eq!(store.add_source(id, all, "/a.c", file(b'x'), 400).await.unwrap(), Some(true));
        assert_eq!(store.add_source(id, all, "/b.c", file(b' '), 400).await.unwrap(), Some(false));
        clock.advance(MINUTE);
    };
    let after = async |seconds| {
        clock.advance(seconds);
        store.keep_up().await.unwrap();
        store
            .list_builds(&Default::default(), 10)
            .await
            .unwrap()
            .into_iter()
            .map(|build| build.build_id)
            .collect::<Vec<_>>()
    };
    RUNTIME.block_on(async {
        store.set_symbol_retention(Some(10 * DAY), Some(1300)).await.unwrap();
        for id in ["aa", "bb", "cc", "dd"] {
            add(id).await;
        }
        let mut memory = node.engine.memory.reservation();
        let built = store.builds_for("shop", &["aa"], Purpose::Annotation).await.unwrap();
        assert_eq!(
            store.code(&built[0], [0x1001..0x1003, 0..9], &mut memory).await.unwrap(),
            [(0x1001, vec![0x90; 2])]
        );
        assert_eq!(after(6 * DAY).await, ["dd", "cc", "bb"]);

        let offer = async |id| store.offer_build(id, all, true, SymbolLevel::Names).await.unwrap();
        let answers = [offer("bb").await, offer("ee").await, offer("ee").await];
        assert_eq!(answers, [OfferAnswer::Stored, OfferAnswer::Send, OfferAnswer::Later]);
        clock.advance(11 * MINUTE);
        assert_eq!(offer("ee").await, OfferAnswer::Send);
        store.save_build_use().await.unwrap();
        assert_eq!(after(6 * DAY).await, ["bb"]);
    });
    assert_eq!(["builds", "build_pages", "build_sources"].map(|table| database.count(table)), [1, 1, 1]);
}
