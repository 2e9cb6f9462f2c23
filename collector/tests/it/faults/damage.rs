//! Bytes that change on disk, on either side.

use std::fs;

use super::database::Database;
use super::fleet::Fleet;
use crate::support::{Scratch, Server, run, server_binary, wait_until};

#[test]
fn a_damaged_block_and_a_damaged_window_are_reported_and_hold_up_nothing() {
    require!(perf events);
    let server = Server::start();
    let mut fleet = Fleet::start(&[&server], Database::in_dir(&server.data_dir()));

    fleet.proxy.route_to(&[]);
    let before = fleet.spooled(0).len();
    wait_until("windows have piled up", || fleet.spooled(0).len() > before + 3);
    // Under this name it is the newest, and the first that the next collector takes.
    let window = fleet.spooled(0).into_iter().nth_back(1).unwrap();
    let mut bytes = fs::read(&window).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0x10;
    fs::write(window.with_file_name("999999999999999_1_boot_0_0.folded.zst"), bytes).unwrap();
    fs::remove_file(window).unwrap();
    fleet.kill_collector(0);
    fleet.proxy.route_to(&[&server]);

    let held = fleet.database.hold("pending_rollups");
    let damage = "UPDATE inbox SET stacks = set_byte(stacks, 2, get_byte(stacks, 2) # 16) WHERE ctid = (
                      SELECT inbox.ctid FROM inbox JOIN services USING (service_id)
                      WHERE name = 'cart' AND octet_length(stacks) > 6 LIMIT 1 FOR UPDATE OF inbox SKIP LOCKED)
                  RETURNING 'done'";
    wait_until("a block is damaged", || fleet.database.sql(damage) == "done");
    drop(held);
    wait_until("a rollup has met it", || server.metric("flamekeep_damaged_blocks_total") == 1.0);
    fleet.progress();

    let whole = std::cell::Cell::new(0);
    let dropped_windows = fleet.finish(|oracle| {
        oracle.check(&server, "shop");
        whole.set(oracle.weight("cart"));
        for range in oracle.ranges() {
            let (status, text) = server.reply(&format!("/api/v1/top?service=cart&{range}"));
            assert!(
                status == 500 && text.contains("the inbox block at 2") && text.contains("cart"),
                "{text}"
            );
        }
    });
    assert_eq!(dropped_windows, 1);

    run(Scratch::new()
        .command(server_binary())
        .args(["check", "--discard", "--data-dir"])
        .arg(server.data_dir()));
    let left = server.get("top?service=cart&from=now-3h")["total"]["weight"].as_u64().unwrap();
    assert!((whole.get() / 2..whole.get()).contains(&left.into()), "{left} of {whole:?}");
}
