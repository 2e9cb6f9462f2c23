//! Fills a database with something of every table and stored format, and notes the answers.

use std::fs;
use std::path::Path;
use std::process::Command;

use flamekeep::clock::{DAY, HOUR};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::exchange::Exchange;
use super::{AS_OF, NOW, node_at_the_fixtures_time, roll_up_after};
use crate::last_profiles::go_heap;
use crate::support::database::Database;
use crate::support::server::{Query, Server};

/// From days that only the daily tiers keep, to a window that is rolled up no further than 10 seconds,
/// and one that stays in the inbox.
const AGES: [i64; 8] = [200 * DAY, 30 * DAY, 5 * DAY, DAY, 2 * HOUR, 900, -300, -590];

struct History {
    server: Server,
    admin: String,
    exchanges: Vec<Exchange>,
}

pub fn write_fixture(folder: &Path) {
    let database = Database::plain();
    let server = Server::start_on(&database, &AS_OF);
    let mut history = History { server, admin: String::new(), exchanges: Vec::new() };
    history.admin = history.token("admin", json!({"scopes": ["admin"]}));
    let binary = history.add_binary();
    for (sequence, age) in AGES.into_iter().enumerate() {
        for host in [1, 2] {
            history.note("profiles", &[], &[], Some(binary.window(host, sequence, NOW - age)));
        }
    }
    history.add_files();
    history.add_span();
    let capture = history.add_capture(&binary);
    database.sql(
        "UPDATE inbox SET stacks = stacks || '\\x00'::bytea
         WHERE service_id = (SELECT service_id FROM services WHERE name = 'broken')",
    );
    // A day that is diverse enough would take megabytes.
    database.sql("INSERT INTO diverse_days SELECT min(service_id), max(first_day) FROM series");
    let node = node_at_the_fixtures_time(&database);
    roll_up_after(&node, 0);
    roll_up_after(&node, 330 - (node.store.clock().now() - NOW));
    history.ask_everything(&capture);
    history.check_access();

    drop((node, history.server));
    add_finding(&database);
    add_notice(&database);
    // A server fills these tables in its own time, and again if they are emptied.
    let tables = "SELECT relname::text FROM pg_class
                  WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
                  AND relname NOT IN ('turns', 'pending_verdicts', 'verdicts', 'rule_results')";
    let tiers = (0..7).map(|tier| format!("blocks WHERE tier = {tier} AND addresses IS NOT NULL"));
    let formats = [1, 2].map(|format| format!("blocks WHERE get_byte(stacks, 1) = {format}"));
    let parts = (1..=4).map(|part| format!("build_pages WHERE part = {part}"));
    let others = parts.chain(["blocks WHERE tier = 9 AND pages IS NOT NULL".to_owned()]);
    for rows in database.sql(tables).into_iter().chain(tiers).chain(formats).chain(others) {
        assert!(database.count(&rows) > 0, "the fixture lacks {rows}");
    }
    let lines: Vec<String> =
        history.exchanges.iter().map(|it| serde_json::to_string(it).unwrap() + "\n").collect();
    fs::write(folder.join("answers.jsonl"), lines.concat()).unwrap();
    fs::write(folder.join("database.sql"), portable_dump(&database)).unwrap();
}

/// As the watcher stores one. The history that it takes to find one would double the fixture.
fn add_finding(database: &Database) {
    let report = json!({
        "function": "main", "module": "", "kind": "function", "includes_callees": false, "path": ["main"],
        "shape": "jump", "cost_unit": "cores", "before": 1, "rise": 1, "rise_low": 0.9, "rise_high": 1.1,
        "share_percent": 50, "label": {"name": "version", "value": "2"}, "page": {"view": "compare"},
    });
    let function = json!({"name": "main", "module": "", "kind": "function"});
    let baseline = json!({
        "function": function, "is_total": false, "before": 1, "rise": 1, "share": 0.5, "proof_seconds": DAY,
        "references": [[function, 1]], "instances": 2,
    });
    let tracking = json!({
        "baseline": baseline, "is_waiting": false, "step_seconds": HOUR, "end": NOW, "found_at": NOW,
        "is_notified": true,
    });
    let change = json!({"cost_unit": "cores", "cost": [1, 2], "functions": [[function, [1, 2]]]});
    database.sql(&format!(
        "INSERT INTO findings VALUES ('3fa81c09d2e7', 1, 'cpu', {NOW} - {DAY}, {NOW}, NULL, false, '{report}', '{tracking}');
         INSERT INTO weekly_changes VALUES (1, 'cpu', {NOW} / {DAY} * {DAY} - {DAY}, '{change}') ON CONFLICT DO NOTHING;
         INSERT INTO watches VALUES (1, {NOW}) ON CONFLICT DO NOTHING;
         INSERT INTO late_ranges VALUES (1, {NOW} - {DAY}, {NOW} - {HOUR}, {NOW}, {NOW}, 0) ON CONFLICT DO NOTHING"
    ));
}

/// One that has yet to be delivered.
fn add_notice(database: &Database) {
    let notice = json!({
        "kind": "deployment", "service": "shop", "type": "cpu", "began": NOW, "title": "2 regressed",
        "text": "It costs more.", "labels": {"version": "2"}, "page": {"view": "compare"}, "details": {},
    });
    database.sql(&format!(
        "INSERT INTO notice_receivers VALUES (sha256('receiver'), {NOW});
         INSERT INTO notices (receiver, service_id, notice, created_at, due_at)
         VALUES (sha256('receiver'), 1, '{notice}', {NOW}, {NOW})"
    ));
}

/// Plain statements, without the settings and psql's commands that differ between versions of Postgres.
fn portable_dump(database: &Database) -> String {
    let flags = ["--no-owner", "--no-privileges", "--inserts", &database.url];
    let output = Command::new("pg_dump").args(flags).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let is_needed =
        |line: &&str| !line.is_empty() && !["--", "SET ", "\\"].iter().any(|it| line.starts_with(it));
    text.lines().filter(is_needed).flat_map(|line| [line, "\n"]).collect()
}

impl History {
    fn request(&self, method: &str, route: &str, query: Query, body: &[u8]) -> Value {
        let token = format!("Bearer {}", self.admin);
        let headers = [("authorization", token.as_str())];
        let headers = if self.admin.is_empty() { &[][..] } else { &headers };
        let reply = self.server.request(method, &format!("/api/v1/{route}"), query, headers, body);
        assert!(reply.status < 300, "{route}: {}", reply.text());
        serde_json::from_slice(&reply.body).unwrap_or_default()
    }

    /// Asks, and has every later release asked the same. Without headers, it is the admin who asks.
    fn note(&mut self, route: &str, query: Query, headers: Query, body: Option<String>) -> &Exchange {
        let owned =
            |pairs: Query| pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect::<Vec<_>>();
        let mut headers = owned(headers);
        if headers.iter().all(|(name, _)| name != "authorization" && name != "cookie") {
            headers.push(("authorization".into(), format!("Bearer {}", self.admin)));
        }
        let exchange =
            Exchange { route: route.into(), query: owned(query), headers, body, ..Exchange::default() };
        self.exchanges.push(exchange.asked(&self.server));
        self.exchanges.last().unwrap()
    }

    fn ask(&mut self, route: &str, query: Query) -> Value {
        let exchange = self.note(route, query, &[], None);
        assert_eq!(exchange.status, 200, "{route} {query:?}: {}", exchange.answer);
        exchange.answer.clone()
    }

    fn token(&self, name: &str, mut grant: Value) -> String {
        grant["name"] = name.into();
        self.request("POST", "tokens", &[], grant.to_string().as_bytes())["token"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    fn add_binary(&self) -> Binary {
        let (folder, sources) =
            (TempDir::new().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs"));
        let script = r#"cp "$0"/shop.c "$0"/tax.h .; cc -O1 -g -Wl,--build-id -ffile-prefix-map="$PWD"=/src -o shop shop.c
                        nm shop | grep ' price_cart$'"#;
        let built = Command::new("sh").args(["-ec", script, sources]).current_dir(&folder).output().unwrap();
        let address = u64::from_str_radix(&String::from_utf8_lossy(&built.stdout)[..16], 16).unwrap();
        let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
        let added = self.request("POST", "symbols", &[("name", "shop"), ("only_for", "shop")], &read("shop"));
        let id = added["build"]["build_id"].as_str().unwrap().to_owned();
        for name in ["shop.c", "tax.h"] {
            self.request(
                "POST",
                &format!("symbols/{id}/sources"),
                &[("path", &format!("/src/{name}"))],
                &read(name),
            );
        }
        Binary { id, address }
    }

    fn add_span(&mut self) {
        const SPAN: &str = "00f067aa0ba902b7";
        let (name, authorization) =
            (format!("traced.cpu{{span_id={SPAN}}}"), format!("Bearer {}", self.admin));
        let [from, until] = [NOW - 900, NOW - 890].map(|time| time.to_string());
        let query = [("name", name.as_str()), ("from", &from), ("until", &until)];
        let reply = self.server.request(
            "POST",
            "/ingest",
            &query,
            &[("authorization", &authorization)],
            b"main;pay 7",
        );
        assert_eq!(reply.status, 200, "{}", reply.text());
        let top = self.ask("top", &[("service", "traced"), ("span", SPAN), ("from", &from), ("to", &until)]);
        assert_eq!(top["functions"][0]["name"], "pay");
    }

    fn add_files(&mut self) {
        // Enough to be compressed, and in all past 64 bits.
        let wide: String =
            (0..60).map(|number| format!("main;f{number} {}\n", (u64::MAX >> 1) - number)).collect();
        // Enough for pages, an outline, a sample and function figures.
        let diverse: String = (0..20_000)
            .map(|number| {
                format!(
                    "main;a{};b{};c{} {}\n",
                    number % 30,
                    number / 30 % 30,
                    number / 900,
                    1 + 900 / (1 + number)
                )
            })
            .collect();
        let files = [
            ("diverse", "cpu", -100 * DAY, diverse.as_str()),
            ("wide", "cpu", -HOUR, wide.as_str()),
            ("héap \"✓\"", "inuse_space", -HOUR, "main;grow 4096"),
            ("héap \"✓\"", "inuse_space", 60 - HOUR, "main;grow 8192"),
            ("broken", "cpu", 300, "main 1"),
        ];
        for (number, (service, kind, after, text)) in files.into_iter().enumerate() {
            let (from, key) = ((NOW + after).to_string(), format!("file-{number}"));
            let query = [("service", service), ("type", kind), ("from", &from), ("label", "pod=a")];
            assert_eq!(
                self.note("profiles", &query, &[("idempotency-key", &key)], Some(text.into())).status,
                200
            );
        }
        let query = [("service", "go"), ("from", "now-1m")];
        self.request("POST", "profiles", &query, &go_heap("1"));
        let conflict = self.note(
            "profiles",
            &[("service", "wide")],
            &[("idempotency-key", "file-1")],
            Some("main 1".into()),
        );
        assert_eq!(conflict.status, 409);
    }

    /// Returns the service of its result.
    fn add_capture(&self, binary: &Binary) -> String {
        let order = json!({"service": "shop", "hosts": ["web-1"]}).to_string();
        let capture = self.request("POST", "captures", &[], order.as_bytes());
        let id = capture["id"].as_str().unwrap();
        self.request("POST", "captures/profiles", &[("id", id)], binary.window(1, 0, NOW + 10).as_bytes());
        let report = json!({"id": id, "host": "web-1", "collector": 7, "stage": "done", "seconds": 30, "samples": 9, "message": ""});
        self.request("POST", "captures/reports", &[], report.to_string().as_bytes());
        capture["result"]["service"].as_str().unwrap().to_owned()
    }

    fn ask_everything(&mut self, capture: &str) {
        let (from, to) = ((NOW - 300 * DAY).to_string(), (NOW + DAY).to_string());
        let ever = [("from", from.as_str()), ("to", &to)];
        let folded = ("format", "folded");
        for (matchers, hosts) in [("", &[1, 2][..]), (r#"{host="web-2"}"#, &[2])] {
            let shop = [("service", "shop"), ("match", matchers)];
            for (sequence, age) in (1..).zip(AGES) {
                let reach = (age / 2).max(10);
                let [from, to] = [NOW - age - reach, NOW - age + reach].map(|time| time.to_string());
                let stacks =
                    self.ask("flamegraph", &[&shop[..], &[("from", &from), ("to", &to), folded]].concat());
                let samples: usize = hosts.iter().map(|host| sequence * host + 2).sum();
                let named_late = format!("worker;main;price_cart {samples}0000000");
                assert!(stacks.as_array().unwrap().contains(&named_late.into()), "{stacks}");
            }
            self.ask("top", &[shop, ever].concat());
            self.ask("top", &[&shop[..], &ever, &[("type", "cycles")]].concat());
            self.ask("counters", &[&shop[..], &ever, &[("step", "8640000")]].concat());
            let annotation =
                self.ask("annotate", &[&shop[..], &ever, &[("function", "price_cart")]].concat());
            assert_eq!(annotation["missing"], json!([]));
        }
        self.ask(
            "timeline",
            &[&ever[..], &[("service", "shop"), ("by", "host"), ("step", "8640000")]].concat(),
        );
        self.ask("labels", &[&ever[..], &[("service", "shop")]].concat());
        self.ask("top", &[&ever[..], &[("service", "héap \"✓\""), ("type", "inuse_space")]].concat());
        let diverse = [&ever[..], &[("service", "diverse")]].concat();
        self.ask("top", &diverse);
        self.ask("flamegraph", &[&diverse[..], &[("max_nodes", "5")]].concat());
        self.ask("flamegraph", &[&diverse[..], &[("focus", "main;a7;b7"), folded]].concat());
        for service in ["wide", capture] {
            assert_ne!(
                self.ask("flamegraph", &[&ever[..], &[("service", service), folded]].concat()),
                json!([])
            );
        }
        let broken = self.note("top", &[&ever[..], &[("service", "broken")]].concat(), &[], None);
        assert_eq!(broken.answer["error"]["code"], "damaged");
        self.ask("services", &ever);
        self.ask("captures", &[]);
        self.ask("symbols", &[]);
        // This saves their reports. It is not noted, since a repeated upload changes when one was last heard.
        self.request("GET", "collectors", &[], b"");
    }

    fn check_access(&mut self) {
        let reader = self.token("reader", json!({"scopes": ["read"], "services": ["wide"]}));
        let revoked = self.token("revoked", json!({"scopes": ["read"]}));
        self.request("DELETE", "tokens", &[("name", "revoked")], b"");
        let signed_in = self.server.request(
            "POST",
            "/api/v1/session",
            &[],
            &[],
            json!({"token": reader}).to_string().as_bytes(),
        );
        let cookie = signed_in.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        let [reader, revoked] = [reader, revoked].map(|secret| format!("Bearer {secret}"));
        for (header, statuses) in [
            (("authorization", reader.as_str()), [200, 403]),
            (("cookie", cookie), [200, 403]),
            (("authorization", &revoked), [401, 401]),
        ] {
            let status = |service| self.note("labels", &[("service", service)], &[header], None).status;
            assert_eq!(["wide", "shop"].map(status), statuses);
        }
        self.ask("tokens", &[]);
    }
}

struct Binary {
    id: String,
    address: u64,
}

impl Binary {
    /// A collector's upload, with every kind of frame, counters, quality figures and hot addresses.
    fn window(&self, host: usize, sequence: usize, start: i64) -> String {
        let (Self { id, address }, samples) = (self, (sequence + 1) * host + 2);
        let place = format!(
            "# window {start}000 {}000\n# label source=collector\n# label host=web-{host}",
            start + 10
        );
        format!(
            "# flamekeep 1\n# stream {host:032x} {sequence}\n# collector host=web-{host}\n# trouble It is only a test.\n\
             # profile shop\n# type nanoseconds cpu\n{place}\n# label version=1.{}\n\
             # quality charged_ns=250000000\n# quality lost_samples=1\n# quality truncated_weight=10000000\n\
             # counter task-clock=250000000\n# counter cycles=700000000 estimated\n# counter r1a8={sequence}\n\
             `worker`t;shop`main;shop`shop+{address:#x}`u`o{address:x}`b{id} {samples} {samples}0000000\n\
             `worker`t;shop`main;shop`tax`ftax.h`l2`s1`i;[kernel]`write\\x3bé`k 1 10000000\n\
             `worker`t;`[truncated]`m;`wrapped`j 1 10000000\n\
             # code {id} skid shop`worker\n# at {address:x} {samples} {samples}0000000\n\
             # profile shop\n# type count cycles\n{place}\n# label machine=metal\n# quality charged_ns=30000000\n\
             `worker`t;shop`main;shop`spin 2 5003\n`worker`t;shop`main;shop`wait 1 2999\n# end\n",
            sequence / 4
        )
    }
}
