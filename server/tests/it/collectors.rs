//! What collectors leave behind: their place in the list, and their recordings.

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::server::{Server, flamekeep, now};

#[test]
fn collectors_on_one_host_are_listed_apart_until_one_is_replaced() {
    let server = Server::start();
    for (event, target, trouble) in [
        ("cpu-clock", "the whole host", "Fixed since."),
        ("cpu-clock", "the whole host", "First."),
        ("page-faults", "the whole host", "Second."),
        ("page-faults", "pid 7", "Third."),
    ] {
        let facts =
            ["host=web", &format!("event={event}"), &format!("target={target}")].join("\n# collector ");
        server
            .upload(&[], format!("# flamekeep 1\n# collector {facts}\n# trouble {trouble}\n# end\n"))
            .json();
    }
    let troubles = || -> Value {
        let list = server.get("collectors", &[]).json();
        list["collectors"].as_array().unwrap().iter().map(|it| it["troubles"][0].clone()).collect()
    };
    assert_eq!(troubles(), json!(["First.", "Third.", "Second."]));
    let database = server.database.as_ref().unwrap();
    database.sql("UPDATE collectors SET last_heard = last_heard - 600 WHERE sampling LIKE '%pid 7'");
    assert_eq!(troubles(), json!(["First.", "Third.", "Second."]), "its silence is to be seen");
    database.sql("UPDATE collectors SET last_heard = last_heard - 3600 WHERE sampling LIKE '%pid 7'");
    assert_eq!(troubles(), json!(["First.", "Second."]));
    database.sql("UPDATE collectors SET last_heard = last_heard - 86400");
    assert_eq!(troubles(), json!(["First.", "Second."]), "a host that falls silent stays listed");
}

#[test]
fn a_recording_beyond_one_uploads_limits_is_sent_in_parts_that_count_once() {
    let server = Server::start();
    let first_window = now() - 3000;
    let profile = |number: i64| {
        let start = (first_window + number / 100 * 10) * 1000;
        let head = format!("# profile shop\n# type nanoseconds cpu\n# window {start} {}", start + 10_000);
        format!("{head}\n# label worker={}\nmain 1 7\n", number % 100)
    };
    let whole = format!("# flamekeep 1\n{}# end\n", (0..20_100).map(profile).collect::<String>());
    assert!(server.upload(&[], &whole).refusal(400).contains("at most 20000 profiles"));

    let file = NamedTempFile::new().unwrap();
    let upload = |text: &str| {
        std::fs::write(&file, zstd::encode_all(text.as_bytes(), 1).unwrap()).unwrap();
        flamekeep().args(["upload", "--json", "--server", &server.url]).arg(file.path()).output().unwrap()
    };
    let stored = || server.folded(&[("service", "shop")]);
    let cut_off = upload(whole.trim_end_matches("# end\n"));
    assert!(String::from_utf8_lossy(&cut_off.stderr).contains("cut off"), "{cut_off:?}");
    assert_eq!(stored(), "");
    let reserved_name =
        whole.replace("# end", &(profile(0).replace("shop", "a@capture-0123456789ab") + "# end"));
    let refused = upload(&reserved_name);
    assert!(String::from_utf8_lossy(&refused.stderr).contains("part 9 failed, after 8"), "{refused:?}");
    for _ in 0..2 {
        let output = upload(&whole);
        let receipt: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        let sum = json!([{"type": "cpu", "unit": "nanoseconds", "samples": 20_100, "weight": 140_700,
                          "range": receipt["range"]}]);
        assert_eq!(receipt["profiles"], sum);
        assert_eq!(stored(), "main 140700");
    }
}
