//! The routes of other systems. `make interop` tries them with the released clients.

mod drilldown;
mod querier;
mod uploads;

use serde_json::Value;

use crate::support::server::{Query, Reply, Server};

const JSON: (&str, &str) = ("content-type", "application/json");

impl Server {
    pub fn post_json(&self, path: &str, headers: Query, body: &Value) -> Reply {
        self.request("POST", path, &[], &[&[JSON], headers].concat(), body.to_string().as_bytes())
    }

    #[track_caller]
    fn ingest(&self, query: Query, headers: Query, body: &str) {
        let reply = self.request("POST", "/ingest", query, headers, body.as_bytes());
        assert_eq!((reply.status, reply.text().as_str()), (200, ""));
    }
}

/// An error as Connect words it.
#[track_caller]
fn check_refusal(reply: &Reply, status: u16, code: &str, words: &str) {
    let error: Value = serde_json::from_slice(&reply.body).unwrap();
    assert_eq!((reply.status, error["code"].as_str()), (status, Some(code)), "{error}");
    assert!(error["message"].as_str().unwrap().contains(words), "{error}");
    assert_eq!(reply.headers["content-type"], "application/json");
}
