//! elfutils' own debuginfod, on a folder of the test's.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::{Workshop, annotate, hot, lacks, profile, sampled, unnamed};
use crate::support::server::{Server, eventually};

struct Debuginfod {
    url: String,
    process: Child,
}

impl Debuginfod {
    fn start(workshop: &Workshop, build_id: &str) -> Self {
        workshop.shell(
            "mkdir served; cp shop.stripped shop.debug served; cc -shared -fPIC -o loopback.so loopback.c",
        );
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let process = Command::new("debuginfod")
            .args(["--port", &port, "--scan-file-dir", "--concurrency", "1", "--database"])
            .args([workshop.path("index.sqlite"), workshop.path("served")])
            .env("LD_PRELOAD", workshop.path("loopback.so"))
            // It must not pass requests on.
            .env_remove("DEBUGINFOD_URLS")
            .stderr(Stdio::null())
            .spawn()
            .expect("debuginfod is installed by `scripts/setup test`");
        let debuginfod = Self { url: format!("http://127.0.0.1:{port}"), process };
        let source = format!("source{}", workshop.path("tax.h").display());
        for kind in ["executable", "debuginfo", &source] {
            eventually("debuginfod has scanned", || {
                debuginfod.get(&format!("buildid/{build_id}/{kind}")).is_some()
            });
        }
        debuginfod
    }

    fn get(&self, path: &str) -> Option<Vec<u8>> {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        agent.get(format!("{}/{path}", self.url)).call().ok()?.body_mut().read_to_vec().ok()
    }

    fn requests(&self) -> u64 {
        let metrics = String::from_utf8(self.get("metrics").unwrap()).unwrap();
        let counts = metrics
            .lines()
            .filter(|line| line.starts_with("http_requests_total") && !line.contains("metrics"));
        counts.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }
}

impl Drop for Debuginfod {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn a_configured_debuginfod_gives_names_code_and_sources_and_no_other_is_asked() {
    let workshop = Workshop::with_shop("");
    let (id, start) = (workshop.build_id("shop"), workshop.address("shop", "price_cart"));
    let debuginfod = Debuginfod::start(&workshop, &id);
    let lines = sampled("worker", &unnamed(&id, start), &id, &[(start, 3)]);
    let unknown = sampled("worker", &unnamed("abcd", 0x10), "abcd", &[(0x10, 1)]);
    let at_first = debuginfod.requests();
    assert!(at_first >= 3);

    let unconfigured = Server::start_with_variables(&[("DEBUGINFOD_URLS", &debuginfod.url)]);
    profile(&unconfigured, "a", "1", &lines);
    assert_eq!(lacks(&annotate(&unconfigured, &format!("shop+{start:#x}"), &[])), ["names"]);
    assert_eq!(debuginfod.requests(), at_first);

    let server = Server::start_with(&["--debuginfod", &debuginfod.url]);
    profile(&server, "a", "1", &lines);
    profile(&server, "a", "1", &unknown);
    eventually("the frame is named", || {
        server.folded(&[("service", "shop")]) == "worker;price_cart 30, worker;shop+0x10 10"
    });
    let annotation = annotate(&server, "price_cart", &[]);
    assert_eq!(lacks(&annotation), [""; 0]);
    let text =
        json!("__attribute__((noinline)) static long price_cart(const volatile long *prices, int count) {");
    assert_eq!(hot(&annotation["lines"], "text"), [(&text, 30)]);
    assert_ne!(annotation["instructions"][0]["text"], "");

    // What it lacks is not asked for again at once.
    assert_eq!(lacks(&annotate(&server, "shop+0x10", &[])), ["names"]);
    let asked = debuginfod.requests();
    assert_eq!(lacks(&annotate(&server, "shop+0x10", &[])), ["names"]);
    assert_eq!(debuginfod.requests(), asked);
}
