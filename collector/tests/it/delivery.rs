//! What the collector does when the server is away, busy or unwilling.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use crate::support::{COLLECTOR, MockServer, Running, Scratch, assert_near, has_namespaces, run, wait_until};

/// Profiles a command that waits for its input to close.
fn idle_collector(scratch: &Scratch, server: &MockServer, options: &str) -> Running {
    Running::start(
        &mut scratch.collector(&format!("--server {} --interval 100ms {options} -- cat", server.url)),
    )
}

fn wait_for_trouble(server: &MockServer, part: &str) {
    let troubles = || {
        server.requests().iter().flat_map(|request| request.upload.head.troubles.clone()).collect::<Vec<_>>()
    };
    wait_until(part, || troubles().iter().any(|trouble| trouble.contains(part)));
}

#[test]
fn every_window_is_sent_with_the_token_the_clock_and_its_size() {
    require!(perf events);
    let (server, scratch) = (MockServer::start(|_| "200 OK"), Scratch::with("split"));
    let options = format!(
        "--server {}/ --token sesame --counters off --wall-frequency 0 --interval 100ms \
         --label host=h1 --label zone=a,b -- sh -c",
        server.url
    );
    let mut collector = Running::ready(scratch.collector(&options).arg("./split 200; cat; ./split 200"));
    wait_until("the sleeping command has left the uploads", || {
        server.requests().iter().any(|request| request.sequence() > 1 && request.upload.sections.is_empty())
    });
    assert!(collector.finish().success());

    let mut requests = server.requests();
    requests.sort_by_key(|request| request.sequence());
    let mut last_with_profile = None;
    for (request, sequence) in requests.iter().zip(0..) {
        assert_eq!(
            (request.sequence(), request.headers["authorization"].as_str()),
            (sequence, "Bearer sesame")
        );
        let now = UNIX_EPOCH.elapsed().unwrap() - request.at.elapsed();
        assert_near(
            "the clock",
            request.headers["flamekeep-clock"].parse().unwrap(),
            now.as_millis() as f64,
            5000.0,
        );
        assert_eq!(request.upload.head.collector["host"], "h1");
        let text = String::from_utf8(zstd::decode_all(&request.body[..]).unwrap()).unwrap();
        assert_eq!(zstd::zstd_safe::get_frame_content_size(&request.body).unwrap(), Some(text.len() as u64));
        if let Some(section) = request.upload.sections.first() {
            assert_eq!(section.labels["zone"], "a,b");
            let follows = text.lines().find_map(|line| line.strip_prefix("# follows ")?.parse().ok());
            assert_eq!(follows, last_with_profile.replace(sequence));
        }
    }
    assert!(last_with_profile.is_some() && requests.iter().any(|request| request.upload.sections.is_empty()));
    assert_eq!(fs::read_dir(scratch.path("spool")).unwrap().count(), 0);
}

#[test]
fn retry_after_is_honoured_and_the_same_bytes_follow_the_newer() {
    require!(perf events);
    let mut answers = ["429 Busy\r\nRetry-After: 2"].into_iter();
    let server = MockServer::start(move |_| answers.next().unwrap_or("200 OK"));
    let scratch = Scratch::new();
    let _collector = idle_collector(&scratch, &server, "");
    let resent = || {
        let requests = server.requests();
        requests.iter().skip(1).any(|request| request.body == requests[0].body)
    };
    wait_until("the first window is sent again", resent);
    let requests = server.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(2));
    assert!(requests[1].sequence() > requests[0].sequence() + 1, "the newest goes first");
}

#[test]
fn a_refused_a_failing_and_a_damaged_entry_block_no_other() {
    require!(perf events);
    let scratch = Scratch::new();
    scratch.shell("mkdir spool; echo damaged > spool/999999999999999_1_boot_0_0.folded.zst");
    let mut seen = Vec::new();
    let server = MockServer::start(move |request| {
        if !seen.contains(&request.sequence()) {
            seen.push(request.sequence());
        }
        let place = seen.iter().position(|&sequence| sequence == request.sequence());
        ["422 Unprocessable", "500 Broken"].get(place.unwrap()).unwrap_or(&"200 OK")
    });
    let mut collector = idle_collector(&scratch, &server, "");
    wait_for_trouble(
        &server,
        "refused: 1. For the last, the server answered 422 Unprocessable Entity: as scripted",
    );
    wait_for_trouble(&server, "damaged on disk: 1");
    wait_until("others have passed", || server.requests().len() > 8);
    assert!(collector.finish().success());
    assert_eq!(fs::read_dir(scratch.path("spool")).unwrap().count(), 1, "only the failing one is kept");
}

#[test]
fn an_entry_that_cannot_be_read_for_the_moment_is_kept() {
    require!(perf events);
    let (away, scratch) = (MockServer::start(|_| "503 Away"), Scratch::new());
    run(&mut scratch.collector(&format!("--server {} --interval 1h -- true", away.url)));
    let entry = fs::read_dir(scratch.path("spool")).unwrap().next().unwrap().unwrap().path();
    let body = fs::read(&entry).unwrap();
    fs::write(scratch.path("kept"), &body).unwrap();

    // The newest is sent first, and its answer waits until the other has become a link to itself. That
    // fails as a sound file does while descriptors are short.
    scratch.shell("cp kept spool/999999999999999_1_boot_0_0.folded.zst");
    let (link, mut is_first) = (entry.clone(), true);
    let server = MockServer::start(move |_| {
        if std::mem::take(&mut is_first) {
            fs::remove_file(&link).and_then(|()| std::os::unix::fs::symlink(&link, &link)).unwrap();
        }
        "200 OK"
    });
    let mut command = scratch.collector(&format!("--server {} --interval 1h -- cat", server.url));
    let _collector = Running::start(command.stderr(fs::File::create(scratch.path("log")).unwrap()));
    wait_until("it has failed", || {
        fs::read_to_string(scratch.path("log")).unwrap().contains("cannot be read now")
    });
    fs::rename(scratch.path("kept"), entry).unwrap();
    wait_until("it is sent", || server.requests().iter().filter(|request| request.body == body).count() == 2);
    let log = fs::read_to_string(scratch.path("log")).unwrap();
    assert!(!log.contains("the server takes uploads again"), "the server is not to blame: {log}");
}

#[test]
fn a_full_spool_drops_the_oldest_and_says_so() {
    require!(perf events);
    let (server, scratch) = (MockServer::start(|_| "401 Unauthorized"), Scratch::new());
    let mut collector = idle_collector(&scratch, &server, "--spool-size 8KiB");
    wait_for_trouble(&server, "because the spool was full");
    assert!(collector.finish().success());
    assert_eq!(fs::read_dir(scratch.path("spool")).unwrap().count(), 2);
}

#[test]
fn the_spool_leaves_half_of_the_free_space() {
    require!(has_namespaces(), "the right to make namespaces");
    let (server, scratch) = (MockServer::start(|_| "503 Away"), Scratch::new());
    let script = "mkdir spool; mount -t tmpfs -o size=32k none spool; \"$0\" --server $1 --interval 100ms -- sleep 3; ls spool | wc -l";
    let output =
        run(scratch.command("unshare").args(["--mount", "sh", "-ec", script, COLLECTOR, &server.url]));
    assert_eq!(String::from_utf8(output.stdout).unwrap().trim(), "4");
}

#[test]
fn without_room_for_a_spool_windows_are_still_sent() {
    require!(perf events);
    let (server, scratch) = (MockServer::start(|_| "200 OK"), Scratch::new());
    let _collector = idle_collector(&scratch, &server, "--spool-size 0");
    wait_for_trouble(&server, "The spool cannot be written");
}
