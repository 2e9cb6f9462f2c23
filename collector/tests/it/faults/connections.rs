//! Connections that break, on either side of the server and of a commit.

use super::database::{CommitCut, Database, Link};
use super::fleet::Fleet;
use super::proxy::Cut;
use crate::support::{Scratch, Server, wait_until};

#[test]
fn connections_are_cut_before_and_after_a_commit() {
    require!(perf events);
    let (postgres, scratch) = (Server::start(), Scratch::new());
    let database = Database::in_dir(&postgres.data_dir()).another();
    let link = Link::to(&database);
    let server = Server::launch(Server::command(&scratch).args(["--database-url", &link.url]));
    let fleet = Fleet::start(&[&server], database);

    fleet.proxy.state().cuts.extend([Cut::InTheBody, Cut::BeforeTheReply, Cut::AfterTheReply].repeat(3));
    wait_until("the collectors' connections are cut", || fleet.proxy.state().cuts.is_empty());
    fleet.progress();

    for statement in ["INSERT INTO receipts", "INSERT INTO blocks"] {
        link.cuts.lock().unwrap().extend([true, false].map(|commits| CommitCut { statement, commits }));
    }
    wait_until("the server's connections are cut", || link.cuts.lock().unwrap().is_empty());
    fleet.progress();
    assert!(fleet.proxy.state().unavailable > 0);
    assert_eq!(fleet.verify(&[&server]), 0);
    assert!(server.metric(r#"flamekeep_uploads_total{outcome="repeated"}"#) >= 3.0);
}
