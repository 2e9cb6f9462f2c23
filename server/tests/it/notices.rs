//! The outbox and its receivers, and turns at background work.

use std::collections::BTreeMap;
use std::net::TcpStream;

use flamekeep::clock::{Clock, DAY};
use flamekeep::notices::{Notice, NoticeKind};
use flamekeep::store::{ReceiverKey, ServiceId, StoreError, StoreOptions};
use nix::sys::signal::Signal;
use serde_json::json;
use sqlx::{Connection, PgConnection};

use crate::support::database::{Database, RUNTIME};
use crate::support::receiver::Receiver;
use crate::support::server::{Server, eventually, now};
use crate::support::store::{Node, entry, stacks};

const FUNCTION: &str = "<!channel> *Vec<&T>::__new__* :smile:";

fn node(database: &Database) -> Node {
    Node::open(database, &Clock::default(), StoreOptions::default())
}

/// As a server without `--notify` would, about the first service.
fn queue(database: &Database, titles: &[&str]) {
    let node = node(database);
    let function = BTreeMap::from([("function".to_owned(), FUNCTION.to_owned())]);
    RUNTIME.block_on(async {
        let mut connection = PgConnection::connect(&database.url).await.unwrap();
        for title in titles {
            let notice = Notice {
                kind: NoticeKind::Finding,
                service: "a&b".into(),
                type_name: "cpu".into(),
                began: 1_700_000_000,
                title: title.to_string(),
                text: format!("{FUNCTION} costs more."),
                labels: function.clone(),
                page: BTreeMap::from([("view".to_owned(), "compare".to_owned())]),
                details: json!({"cores": 2}),
            };
            node.store.add_notice(&mut connection, ServiceId(1), &notice).await.unwrap();
        }
    });
}

#[test]
fn each_receiver_gets_its_own_format_with_a_link() {
    let (database, receivers) = (Database::for_store(), [(); 3].map(|()| Receiver::start()));
    let [plain, slack, alertmanager] = receivers.each_ref().map(|receiver| &receiver.url);
    let others = format!("slack={slack}/hook {alertmanager}/api/v2/alerts");
    let flags = ["--notify", plain, "--notify", &others, "--public-url", "http://localhost:8080/profiles/"];
    let _server = Server::start_on(&database, &flags);
    queue(&database, &["a < b"]);
    eventually("all are delivered", || database.count("notices") == 0);

    let [plain, slack, alertmanager] = receivers.each_ref().map(|receiver| receiver.posts().remove(0));
    let link = "http://localhost:8080/profiles/?service=a%26b&type=cpu&view=compare";
    let text = format!("{FUNCTION} costs more.");
    assert_eq!(
        plain.body,
        json!({
            "id": plain.headers["idempotency-key"].to_str().unwrap(), "kind": "finding", "service": "a&b",
            "type": "cpu", "began": 1_700_000_000, "title": "a < b", "text": text, "link": link,
            "labels": {"function": FUNCTION}, "details": {"cores": 2},
        })
    );

    assert_eq!((&slack.body["text"], &slack.body["mrkdwn"]), (&json!("a &lt; b"), &json!(false)));
    let escaped = "&lt;!channel&gt; *Vec&lt;&amp;T&gt;::__new__* :smile: costs more.";
    assert_eq!(
        slack.body["blocks"][1]["text"],
        json!({"type": "plain_text", "text": escaped, "emoji": false})
    );
    let open = format!("<{}|Open in Flamekeep>", link.replace('&', "&amp;"));
    assert_eq!(slack.body["blocks"][2]["text"]["text"], open);

    let alert = &alertmanager.body[0];
    assert_eq!(
        alert["labels"],
        json!({"alertname": "FlamekeepFinding", "severity": "warning", "service": "a&b", "type": "cpu", "function": FUNCTION})
    );
    assert_eq!((&alert["startsAt"], &alert["generatorURL"]), (&json!("2023-11-14T22:13:20Z"), &json!(link)));
    assert!(alert["endsAt"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second() > now());
}

#[test]
fn a_refused_notice_outlives_its_server_and_no_secret_is_logged_or_stored() {
    let (database, receiver) = (Database::for_store(), Receiver::start());
    let url = format!("{}/hunter1?key=hunter2", receiver.url.replace("//", "//me:hunter%2F3@"));
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut command = Server::command_on(&database, &["--notify", &url]);
    let server = Server::launch(command.env("FLAMEKEEP_LOG", "trace").stderr(log.reopen().unwrap()));
    receiver.answer_with(503);
    queue(&database, &["one"]);
    eventually("it has failed", || !receiver.posts().is_empty());
    eventually("that is counted", || {
        server.metric("flamekeep_background_errors_total{task=\"notices\"}") > 0.0
    });
    drop(server);

    let log = std::fs::read_to_string(log).unwrap();
    assert!(log.contains(&format!("notices for {}: it answered 503", receiver.url)));
    let stored = database.sql("SELECT n::text || encode(receiver, 'escape') FROM notices AS n").concat();
    assert!(stored.contains("one") && !stored.contains("hunter") && !log.contains("hunter"));

    receiver.answer_with(200);
    let _next = Server::start_on(&database, &["--notify", &url]);
    eventually("it is delivered", || database.count("notices") == 0);
    let posts = receiver.posts();
    let [taken] = &Vec::from_iter(posts.iter().filter(|post| post.status == 200))[..] else {
        panic!("{posts:?}")
    };
    assert_eq!((&*taken.uri, &taken.body["id"]), ("/hunter1?key=hunter2", &posts[0].body["id"]));
    // me:hunter/3
    assert_eq!(taken.headers["authorization"], "Basic bWU6aHVudGVyLzM=");
}

#[test]
fn two_servers_post_each_notice_once() {
    let (database, receiver) = (Database::for_store(), Receiver::start());
    let _servers = [(); 2].map(|()| Server::start_on(&database, &["--notify", &receiver.url]));
    let held = receiver.hold();
    let titles = Vec::from_iter((10..40).map(|number| number.to_string()));
    queue(&database, &Vec::from_iter(titles.iter().map(String::as_str)));
    eventually("both are posting", || receiver.posts().len() == 2);
    drop(held);
    eventually("all are delivered", || database.count("notices") == 0);
    let mut posted =
        Vec::from_iter(receiver.posts().iter().map(|it| it.body["title"].as_str().unwrap().to_owned()));
    posted.sort();
    assert_eq!(posted, titles);
}

#[test]
fn a_server_that_is_stopped_finishes_its_post() {
    let (database, receiver) = (Database::for_store(), Receiver::start());
    let server = Server::start_on(&database, &["--notify", &receiver.url]);
    let held = receiver.hold();
    queue(&database, &["one"]);
    eventually("it is posting", || receiver.posts().len() == 1);
    server.signal(Signal::SIGTERM);
    eventually("it is stopping", || TcpStream::connect(server.url.trim_start_matches("http://")).is_err());
    drop(held);
    drop(server);
    assert_eq!(database.count("notices"), 0);
}

#[test]
fn notices_go_with_their_service_or_after_a_week() {
    let database = Database::for_store();
    let node = node(&database);
    node.write("shop", vec![entry(now(), &[], &stacks(&[("main", 1)]))]);
    RUNTIME.block_on(node.store.register_receiver(&ReceiverKey::of("gone"))).unwrap();
    let counts = || ["notices", "notice_receivers"].map(|table| database.count(table));
    queue(&database, &["one"]);
    assert_eq!(counts(), [1, 1]);
    RUNTIME.block_on(node.store.delete_service("shop")).unwrap();
    assert_eq!(counts(), [0, 1]);

    queue(&database, &["two"]);
    node.pass(6 * DAY);
    assert_eq!(counts(), [1, 1]);
    node.pass(DAY);
    assert_eq!(counts(), [0, 0]);
}

#[test]
fn a_turn_passes_on_only_from_a_silent_server_which_then_cannot_write() {
    let database = Database::for_store();
    let [first, second] = [(); 2].map(|()| node(&database));
    let turn_of = |node: &Node, task| RUNTIME.block_on(node.store.turn_at(task)).unwrap();
    let turn = turn_of(&first, "sweep").unwrap();
    let begin = || RUNTIME.block_on(async { turn.begin().await.map(drop) });
    let started = std::time::Instant::now();
    begin().unwrap();
    assert!(turn_of(&second, "dust").is_some());

    eventually("the first has been silent", || turn_of(&second, "sweep").is_some());
    assert!(started.elapsed().as_secs() >= 4);
    assert!(matches!(begin(), Err(StoreError::Interrupted)));
}
