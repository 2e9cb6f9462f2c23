//! Rows in the format of 0.1.0 that its fixture lacks: large ones, and damaged ones.

use std::collections::BTreeMap;

use flamekeep::clock::{Clock, DAY, HOUR, TimeRange, floor_to};
use flamekeep::store::{StoreError, StoreOptions};
use flamekeep_profile::upload::encode_frame;
use flamekeep_profile::{Amount, Frame};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::database::{Database, RUNTIME};
use crate::support::server::{Server, flamekeep};
use crate::support::store::{Folded, Node, entry, stacks};

const BOTH_CHAINS: [&str; 2] = ["", r#"{host="a"}"#];

fn put(out: &mut Vec<u8>, numbers: impl IntoIterator<Item = usize>) {
    for mut number in numbers {
        while number >= 0x80 {
            out.push(number as u8 | 0x80);
            number >>= 7;
        }
        out.push(number as u8);
    }
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    put(&mut out, [bytes.len()]);
    [&out, bytes].concat()
}

/// As an SQL literal.
fn sealed(content: &[u8]) -> String {
    let checksum = (xxhash_rust::xxh3::xxh3_64(content) as u32).to_le_bytes();
    let digits: String = content.iter().chain(&checksum).map(|byte| format!("{byte:02x}")).collect();
    format!(r"'\x01{digits}'")
}

/// A dictionary's only chunk, and the `stacks` of a row with one member.
fn old_format(folded: &Folded) -> (String, String) {
    let (mut names, mut ids, mut nodes, mut leaves) =
        (Vec::new(), BTreeMap::new(), Vec::new(), BTreeMap::new());
    for (stack, amount) in folded {
        let leaf = stack.split(';').fold(0, |parent, name| {
            let frame = names.iter().position(|known| *known == name).unwrap_or_else(|| {
                names.push(name);
                names.len() - 1
            });
            *ids.entry((parent, frame)).or_insert_with(|| {
                nodes.push((parent, frame));
                nodes.len()
            })
        });
        leaves.insert(leaf, *amount);
    }
    let (mut chunk, mut member, mut last) = (Vec::new(), Vec::new(), 0);
    put(&mut chunk, [0, names.len(), 1, nodes.len(), 0]);
    chunk.extend(names.iter().flat_map(|&name| with_length(encode_frame(&Frame::named(name)).as_bytes())));
    put(&mut chunk, (1..).zip(&nodes).map(|(node, (parent, _))| node - parent));
    put(&mut chunk, nodes.iter().map(|&(_, frame)| frame));
    put(&mut member, [nodes.len() + 1, 0]);
    for (leaf, amount) in leaves {
        put(&mut member, [2 * (leaf - last) + 1, amount.samples as usize, amount.weight as usize]);
        last = leaf;
    }
    (sealed(&chunk), sealed(&with_length(&member)))
}

/// One profile of the service `shop`, in the tiers up to an hour's. Only `stacks` and the dictionary differ
/// from what this release writes.
fn stored_by_the_old_release(database: &Database, folded: &Folded) -> Clock {
    let clock = Clock::default();
    clock.advance(floor_to(clock.now(), DAY) - 12 * HOUR - clock.now());
    let node = open(database, &clock);
    node.write("shop", vec![entry(clock.now() - 3 * HOUR, &[("host", "a")], folded)]);
    node.pass(0);
    let (chunk, stacks) = old_format(folded);
    database.sql(&format!("UPDATE blocks SET stacks = {stacks}, pages = NULL"));
    database.sql(&format!("UPDATE dictionary_chunks SET data = {chunk}"));
    database.sql("UPDATE dictionaries SET is_old = true");
    database.sql("UPDATE service_heads SET generation = 0, generation_closes_at = 0, link_count = 0");
    assert_eq!(["blocks", "inbox"].map(|table| database.count(table)), [5, 0]);
    clock
}

fn open(database: &Database, clock: &Clock) -> Node {
    Node::open(database, clock, StoreOptions::default())
}

fn is_damaged(node: &Node, matchers: &str) -> bool {
    matches!(RUNTIME.block_on(node.ask("shop", matchers, TimeRange::EVER)), Err(StoreError::Damaged(_)))
}

fn check(database: &Database) -> String {
    let output = flamekeep().args(["check", "--database-url", &database.url]).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn large_rows_get_pages_and_keep_every_stack_and_figure() {
    let (mut random, mut folded) = (StdRng::seed_from_u64(1), Folded::new());
    // By function: its self weight and its total.
    let mut figures: BTreeMap<String, [u64; 2]> = BTreeMap::new();
    // Enough for an outline.
    for _ in 0..20_000 {
        let mut names = Vec::from_iter((0..6).map(|_| format!("f{}", random.random_range(0..30))));
        let weight: u64 = random.random_range(1..1000);
        *folded.entry(names.join(";")).or_default() += Amount::new(1, weight.into());
        figures.entry(names[5].clone()).or_default()[0] += weight;
        names.sort();
        names.dedup();
        names.into_iter().for_each(|name| figures.entry(name).or_default()[1] += weight);
    }
    let database = Database::for_store();
    let clock = stored_by_the_old_release(&database, &folded);
    let node = open(&database, &clock);
    assert_eq!(database.count("blocks WHERE pages IS NULL"), 0);
    for matchers in BOTH_CHAINS {
        assert!(node.all("shop", matchers).0 == folded, "{matchers}");
    }
    let server = Server::start_on(&database, &["--as-of", &clock.now().to_string()]);
    let top = server.get("top", &[("service", "shop"), ("from", "now-2d")]).json();
    let found = top["functions"].as_array().unwrap().iter().map(|row| {
        (row["name"].as_str().unwrap().to_owned(), ["self", "total"].map(|it| row[it].as_u64().unwrap()))
    });
    assert_eq!(found.collect::<BTreeMap<_, _>>(), figures);
    drop(server);
    node.pass(5 * DAY);
    assert!(node.all("shop", "").0 == folded);
    assert_eq!(check(&database), "Nothing is damaged.\n");
}

#[test]
fn a_damaged_dictionary_keeps_its_weight() {
    let database = Database::for_store();
    let clock = stored_by_the_old_release(&database, &stacks(&[("main;read", 2), ("main;write", 3)]));
    database.sql("UPDATE dictionary_chunks SET data = set_byte(data, 9, get_byte(data, 9) # 1)");
    let node = open(&database, &clock);
    assert_eq!(node.store.take_damage_count(), 1);
    for matchers in BOTH_CHAINS {
        assert_eq!(node.all("shop", matchers).0, [("[damaged]".to_owned(), Amount::new(2, 5))].into());
    }
}

#[test]
fn a_damaged_row_stays_damaged_and_the_others_answer() {
    let (database, folded) = (Database::for_store(), stacks(&[("main;read", 2), ("main", 3)]));
    let clock = stored_by_the_old_release(&database, &folded);
    database.sql("UPDATE blocks SET stacks = set_byte(stacks, 3, get_byte(stacks, 3) # 1) WHERE tier = 2");
    let node = open(&database, &clock);
    assert!(is_damaged(&node, BOTH_CHAINS[0]));
    assert_eq!(node.all("shop", BOTH_CHAINS[1]).0, folded);
    assert!(check(&database).contains("in the cohort_1h block"));
}

#[test]
fn a_page_that_postgres_cannot_read_puts_off_the_upgrade_of_its_service() {
    let (database, folded) = (Database::plain(), stacks(&[("main;read", 2)]));
    let clock = stored_by_the_old_release(&database, &folded);
    database.make_first_dictionary_unreadable();
    let node = open(&database, &clock);
    assert_eq!(node.store.take_damage_count(), 1);
    assert!(is_damaged(&node, ""));
    for service in ["shop", "bank"] {
        node.write(service, vec![entry(clock.now(), &[("host", "a")], &folded)]);
    }
    clock.advance(DAY);
    RUNTIME.block_on(node.store.roll_up()).outcome.unwrap();
    assert_eq!(node.all("bank", "").0, folded);
    assert_eq!(["inbox", "damaged_blocks"].map(|table| database.count(table)), [1, 0]);
    assert!(check(&database).contains(r#""shop" has not been upgraded yet"#));

    database.sql("DROP VIEW dictionary_chunks; ALTER TABLE chunks RENAME TO dictionary_chunks");
    let node = open(&database, &clock);
    node.pass(0);
    for matchers in BOTH_CHAINS {
        assert_eq!(node.all("shop", matchers).0, [("main;read".to_owned(), Amount::new(2, 4))].into());
    }
}
