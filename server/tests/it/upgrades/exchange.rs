//! A request, and what a release answered.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::server::Server;

/// The fields that are written for people, which any release may reword.
const PROSE: [&str; 4] = ["warnings", "statement", "message", "fix"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exchange {
    pub route: String,
    pub query: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    /// It makes the request a POST.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    pub status: u16,
    pub answer: Value,
}

impl Exchange {
    /// With what `server` answers now.
    pub fn asked(&self, server: &Server) -> Self {
        fn pairs(owned: &[(String, String)]) -> Vec<(&str, &str)> {
            owned.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
        }
        let (method, body) = self.body.as_ref().map_or(("GET", ""), |body| ("POST", body));
        let path = format!("/api/v1/{}", self.route);
        let reply =
            server.request(method, &path, &pairs(&self.query), &pairs(&self.headers), body.as_bytes());
        let mut answer = serde_json::from_slice(&reply.body).unwrap_or_else(|_| {
            let mut lines: Vec<String> = reply.text().lines().map(str::to_owned).collect();
            lines.sort();
            lines.into()
        });
        drop_prose(&mut answer);
        drop_rates(&mut answer);
        Self { status: reply.status, answer, ..self.clone() }
    }

    #[track_caller]
    pub fn check(&self, server: &Server) {
        let now = self.asked(server);
        assert!(
            now.status == self.status && holds(&now.answer, &self.answer),
            "{} {:?}\nwas {} {}\nis  {} {}",
            self.route,
            self.query,
            self.status,
            self.answer,
            now.status,
            now.answer
        );
    }
}

fn drop_prose(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| !PROSE.contains(&name.as_str()));
            fields.values_mut().for_each(drop_prose);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_prose),
        _ => {}
    }
}

/// A rate over a range that reaches up to now depends on the moment at which it is asked for.
fn drop_rates(answer: &mut Value) {
    let Value::Object(fields) = answer else { return };
    fields.remove("rate");
    let functions = fields.get_mut("functions").and_then(Value::as_array_mut).into_iter().flatten();
    for function in functions.filter_map(Value::as_object_mut) {
        function.retain(|name, _| !name.ends_with("_cost"));
    }
    if fields.contains_key("rate_unit") {
        let series = fields.get_mut("series").and_then(Value::as_array_mut).into_iter().flatten();
        series.filter_map(Value::as_object_mut).for_each(|series| drop(series.remove("rates")));
    }
}

/// An answer may gain fields, and must keep all that it had.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(name, old)| new.get(name).is_some_and(|new| holds(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn only_new_fields_pass_for_the_same_answer() {
    use serde_json::json;
    let old = json!({"rows": [{"weight": 1}]});
    assert!(holds(&json!({"rows": [{"weight": 1, "more": 2}], "more": 3}), &old));
    for new in [json!({"rows": [{"weight": 2}]}), json!({"rows": [{}]}), json!({"rows": []}), json!({})] {
        assert!(!holds(&new, &old), "{new}");
    }
}
