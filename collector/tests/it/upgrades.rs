//! Spools that releases have written. `fixtures/README.md` has the rule.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{MockServer, Running, Scratch, Server, run, wait_until};

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Has a collector empty a copy of the spool, and returns the stacks that a server makes of it.
fn deliver(spool: &Path) -> String {
    let (mock, server, scratch) = (MockServer::start(|_| "200 OK"), Server::start(), Scratch::new());
    run(scratch.command("cp").arg("-r").arg(spool).arg("spool"));
    let _collector =
        Running::start(&mut scratch.collector(&format!("--server {} --interval 1h -- cat", mock.url)));
    wait_until("the spool is empty", || entries(&scratch.path("spool")).is_empty());
    // At a full hour, the collector adds a window of its own.
    let spooled: Vec<Vec<u8>> = entries(spool).iter().map(|entry| fs::read(entry).unwrap()).collect();
    let mut requests = std::mem::take(&mut *mock.requests());
    requests.retain(|request| spooled.contains(&request.body));
    assert_eq!(requests.len(), spooled.len());

    // Some day they will be beyond retention, so they go on with the clock that timed them.
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    for request in requests.iter().flat_map(|request| [request; 2]) {
        let Some(section) = request.upload.sections.first() else { continue };
        let post = agent.post(format!("{}/api/v1/profiles", server.url));
        post.header("flamekeep-clock", section.window.end.0 + 60_000).send(&request.body[..]).unwrap();
    }
    server.folded("service=shop").join("\n") + "\n"
}

#[test]
fn the_spool_of_every_release_gives_the_same_stacks() {
    require!(perf events);
    let releases = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures"));
    let releases: Vec<_> = releases.into_iter().filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    for release in releases {
        assert_eq!(
            deliver(&release.join("spool")),
            fs::read_to_string(release.join("spool.folded")).unwrap()
        );
    }
}

#[test]
fn this_release_writes_its_fixture() {
    require!(perf events);
    let (away, scratch) = (MockServer::start(|_| "503 Away"), Scratch::with("split"));
    let options = "--service shop --label host=web-1 --interval 200ms -- ./split 500";
    run(&mut scratch.collector(&format!("--server {} {options}", away.url)));
    let folded = deliver(&scratch.path("spool"));
    assert!(folded.contains(";main;sixty"), "{folded}");
    if let Some(folder) = std::env::var_os("FLAMEKEEP_TEST_FIXTURE_DIR") {
        run(scratch.command("cp").args(["-r", "spool"]).arg(&folder));
        fs::write(Path::new(&folder).join("spool.folded"), folded).unwrap();
    }
}
