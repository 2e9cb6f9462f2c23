//! Targets that misbehave, and who gets which token.

use std::fs;
use std::io::Read;

use super::*;

fn table(service: &str, url: &str, more: &str) -> String {
    format!("[[scrape]]\nservice = '{service}'\nurl = '{url}'\n{more}\n")
}

#[test]
fn a_target_that_misbehaves_is_reported_and_holds_up_no_other() {
    let scratch = with_go();
    let program = Program::start(&scratch, "./scraped");
    let elsewhere = MockTarget::always("200 OK", "");
    let endless = MockTarget::start(|_, connection| {
        let _ = connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
        while connection.write_all(&[b'a'; 1 << 16]).is_ok() {}
    });
    let bomb = zstd::encode_all(std::io::repeat(0).take(65 << 20), 1).unwrap();
    let cases = [
        (
            "hangs",
            MockTarget::start(|_, connection| drop(connection.read(&mut [0]))),
            "does not answer in time",
        ),
        (
            "fails",
            MockTarget::always("500 Oops\r\nContent-Type: text/plain", "it is off\x1b\nmore"),
            "(it is off\u{fffd})",
        ),
        ("endless", endless, "sends more than 8 MiB"),
        ("bomb", MockTarget::always("200 OK", bomb), "too large"),
        (
            "moved",
            MockTarget::always(&format!("302 Found\r\nLocation: {}", elsewhere.url), ""),
            "no redirect",
        ),
        ("page", MockTarget::always("200 OK", "<html>Welcome</html>"), "a web page"),
        ("status", MockTarget::always("200 OK", "OK 200\n"), "is no heap profile"),
        ("cut", MockTarget::always("200 OK", *b"\x1f\x8b\x08\0\0\0\0\0\0\xffabc"), "truncated or damaged"),
        ("bare", MockTarget::always("404 Not Found", ""), "serves no profiles"),
    ];
    let mut config = table("shop", &format!("http://{}", program.address), "");
    config.extend(cases.iter().map(|(service, target, _)| {
        table(service, &target.url, if *service == "bare" { "" } else { "profiles = ['heap']" })
    }));
    fs::write(scratch.path("config.toml"), config).unwrap();
    let mut watch = Watch::start(&mut scratch.collector("--scrape-only --config config.toml"));

    for (service, _, cause) in &cases {
        watch.await_trouble(service, cause);
    }
    let so_far = watch.profiles("shop", "inuse_space").len();
    wait_until("the good one goes on", || watch.profiles("shop", "inuse_space").len() > so_far + 1);
    assert!(watch.collector.terminate().success());
    assert_eq!(elsewhere.heads(), [""; 0]);
    for request in watch.server.requests().iter() {
        assert!(
            request.upload.sections.iter().all(|it| it.service == "shop"),
            "{:?}",
            request.upload.sections
        );
    }
}

#[test]
fn a_token_goes_over_tls_to_its_own_target_and_nowhere_else() {
    let scratch = with_go();
    make_certificate(&scratch, "IP:127.0.0.1");
    let program = Program::start(&scratch, "./scraped -token sesame");
    let (url, other) = (format!("https://{}", program.address), MockTarget::always("500 Oops", ""));
    let config = [
        table("shop", &format!("{url}/debug/pprof/heap"), "token_file = 'token'\nca_file = 'cert.pem'"),
        table("untrusted", &format!("{url}/debug/pprof/mutex"), "token_file = 'token'"),
        table("other", &other.url, ""),
    ];
    fs::write(scratch.path("config.toml"), config.concat()).unwrap();
    fs::write(scratch.path("token"), "expired\r\n").unwrap();
    let flags = format!("--service flag --scrape {url}/debug/pprof/goroutine --scrape-ca-file cert.pem");
    let mut collector = scratch.collector(&format!("--config config.toml --token of-the-server {flags}"));
    let watch = Watch::start(collector.env("FLAMEKEEP_SCRAPE_TOKEN", "sesame"));

    watch.await_profile("flag", "goroutine", |_| true);
    watch.await_trouble("untrusted", "certificate");
    watch.await_trouble("shop", "401 Unauthorized (not valid: Bearer [token])");
    fs::write(scratch.path("token"), "\u{feff}sesame\r\n").unwrap();
    watch.await_profile("shop", "inuse_space", |_| true);
    wait_until("the trouble has gone", || !watch.troubles().concat().contains("scrape shop"));
    watch.await_trouble("other", "500");
    assert!(!other.heads().concat().to_lowercase().contains("authorization"), "{:?}", other.heads());
    assert_eq!(watch.server.requests()[0].headers["authorization"], "Bearer of-the-server");

    let report = doctor(&mut scratch.collector(&format!("{flags} --scrape-token sesame")));
    assert!(
        report.contains(&format!("ok    scraping       flag at {url}/debug/pprof/goroutine gives goroutine"))
    );
    let report = doctor(&mut scratch.collector(&flags));
    assert!(report.contains("401") && report.contains("FAIL  scraping"), "{report}");
}

#[test]
fn a_mistake_stops_the_collector_before_it_asks_any_target() {
    let (scratch, one, other) =
        (Scratch::new(), MockTarget::always("200 OK", ""), MockTarget::always("200 OK", ""));
    let (url, secret) = (&one.url, one.url.replace("//", "//user:secret@"));
    let port = url.rsplit(':').next().unwrap();
    let rule = |more: &str| format!("[[rule]]\nmatch = {{ service = 'shop' }}\n{more}");
    for (options, config, cause) in [
        (format!("--scrape {url}"), String::new(), "needs --service, or a command"),
        (format!("--service a --scrape {secret}?seconds=1"), String::new(), "with no query"),
        (format!("--service a --scrape {url} --scrape {url}/debug/pprof/heap"), String::new(), "given twice"),
        (
            format!("--service a --scrape {url} --scrape {} --scrape-token t", other.url),
            String::new(),
            "2 servers",
        ),
        (String::new(), String::new(), "needs --scrape"),
        ("--scrape-token t".to_owned(), table("a", url, ""), "only for --scrape"),
        (String::new(), table("a", url, "token_file = 'missing'"), "cannot read missing"),
        (String::new(), table("a", url, "profiles = ['memory']"), "no profile to scrape"),
        (String::new(), table("[host]", url, ""), "is kept for"),
        (String::new(), rule("scrape_path = '/admin'"), "needs a scrape_port"),
        (
            String::new(),
            rule(&format!("scrape_port = {port}\nscrape_token_file = 't'")),
            "would get the token",
        ),
        (String::new(), rule(&format!("scrape_port = {port}")), "processes that are sampled"),
    ] {
        fs::write(scratch.path("config.toml"), config).unwrap();
        let output = scratch
            .collector(&format!("--scrape-only -o out --config config.toml {options}"))
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && said.contains(cause) && !said.contains("secret"),
            "{cause}: {said}"
        );
    }
    assert_eq!([one.heads(), other.heads()].concat(), [""; 0]);
}
