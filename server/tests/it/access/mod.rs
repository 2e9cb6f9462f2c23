//! Who may do what.

mod browser;
mod keys;
mod network;
mod routes;
mod services;
mod tokens;

use std::process::Output;

use serde_json::{Value, json};

use crate::support::server::{Query, Reply, Server, flamekeep};

pub const ADMIN: &str = "the-admin-token-of-the-tests";
const JSON: (&str, &str) = ("content-type", "application/json");

impl Server {
    pub fn guarded() -> Self {
        Self::start_with(&["--admin-token", ADMIN])
    }

    pub fn ask(&self, token: &str, method: &str, path: &str, query: Query, body: impl AsRef<[u8]>) -> Reply {
        self.request(
            method,
            path,
            query,
            &[JSON, ("authorization", &format!("Bearer {token}"))],
            body.as_ref(),
        )
    }

    fn status_for(&self, token: &str) -> u16 {
        self.ask(token, "GET", "/api/v1/services", &[], "").status
    }

    pub fn make_token(&self, name: &str, scope: &str, services: Value) -> String {
        let grant = json!({"name": name, "scopes": [scope], "services": services}).to_string();
        self.ask(ADMIN, "POST", "/api/v1/tokens", &[], grant).json()["token"].as_str().unwrap().to_owned()
    }

    /// The method, path and scope of every route. A route that takes no token has no scope.
    pub fn routes(&self) -> Vec<(String, String, Option<String>)> {
        let document = self.get("openapi.json", &[]).json();
        let routes = document["paths"].as_object().unwrap().iter().flat_map(|(path, operations)| {
            operations.as_object().unwrap().iter().map(|(method, operation)| {
                let scope = operation["security"][0]["bearer"][0].as_str().map(str::to_owned);
                (method.to_uppercase(), path.replace(['{', '}'], ""), scope)
            })
        });
        routes.collect()
    }
}

/// The arguments are split at spaces.
fn command(variables: Query, arguments: &str) -> Output {
    flamekeep().envs(variables.iter().copied()).args(arguments.split(' ')).output().unwrap()
}

#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[track_caller]
fn check_fails(output: Output, words: &str) {
    assert!(
        !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(words),
        "{output:?}"
    );
}
