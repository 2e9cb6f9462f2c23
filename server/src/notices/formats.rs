//! A notice as each kind of receiver takes it.

use flamekeep_profile::display::printable;
use serde_json::{Value, json};
use ureq::http::Uri;

use super::{Notice, NoticeKind};
use crate::clock::{HOUR, rfc3339};
use crate::store::Delivery;

/// Slack refuses a message with a longer text.
const SLACK_CHARACTERS: usize = 3000;

/// A notice is sent once, so its alert has to end by itself: after Alertmanager's usual waits for a group,
/// and before it would repeat the alert.
const ALERT_SECONDS: i64 = HOUR;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Slack,
    Alertmanager,
}

impl Format {
    pub const ALERTMANAGER_PATH: &str = "/api/v2/alerts";

    pub fn named(name: &str) -> Option<Self> {
        match name {
            "json" => Some(Self::Json),
            "slack" => Some(Self::Slack),
            "alertmanager" => Some(Self::Alertmanager),
            _ => None,
        }
    }

    pub fn usual_at(uri: &Uri) -> Self {
        match uri.host() {
            Some("hooks.slack.com") => Self::Slack,
            _ if uri.path().ends_with(Self::ALERTMANAGER_PATH) => Self::Alertmanager,
            _ => Self::Json,
        }
    }

    pub fn body(self, Delivery { id, notice, .. }: &Delivery, page_url: &str, now: i64) -> Value {
        let link = link(notice, page_url);
        match self {
            Self::Json => json!({
                "id": id,
                "kind": notice.kind,
                "service": notice.service,
                "type": notice.type_name,
                "began": notice.began,
                "title": notice.title,
                "text": notice.text,
                "link": link,
                "labels": notice.labels,
                "details": notice.details,
            }),
            Self::Slack => slack(notice, &link, page_url),
            Self::Alertmanager => alertmanager(notice, &link, now),
        }
    }
}

fn link(notice: &Notice, page_url: &str) -> String {
    let mut params = notice.page.clone();
    params.insert("service".to_owned(), notice.service.clone());
    params.insert("type".to_owned(), notice.type_name.clone());
    format!("{page_url}/?{}", serde_html_form::to_string(params).expect("texts can be written as a query"))
}

/// Names stand only in plain text, where `*`, `_`, `:smile:` and `@here` mean nothing.
fn slack(notice: &Notice, link: &str, page_url: &str) -> Value {
    let plain = |text: &str| json!({"type": "plain_text", "text": slack_text(text), "emoji": false});
    let open = |url: &str| format!("<{}|Open in Flamekeep>", url.replace('&', "&amp;"));
    let open = Some(open(link)).filter(|it| it.len() <= SLACK_CHARACTERS).unwrap_or_else(|| open(page_url));
    json!({
        // What a notification shows.
        "text": slack_text(&notice.title),
        "mrkdwn": false,
        "unfurl_links": false,
        "blocks": [
            {"type": "section", "text": plain(&notice.title)},
            {"type": "section", "text": plain(&notice.text)},
            {"type": "section", "text": {"type": "mrkdwn", "text": open, "verbatim": true}},
        ],
    })
}

fn slack_text(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        if escaped.len() + "&amp;…".len() > SLACK_CHARACTERS {
            escaped.push('…');
            break;
        }
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            _ => escaped.push(character),
        }
    }
    escaped
}

fn alertmanager(notice: &Notice, link: &str, now: i64) -> Value {
    let name = match notice.kind {
        NoticeKind::Deployment => "FlamekeepRegressedDeployment",
        NoticeKind::Finding => "FlamekeepFinding",
    };
    let mut labels = notice.labels.clone();
    let common = [
        ("alertname", name),
        ("severity", "warning"),
        ("service", &notice.service),
        ("type", &notice.type_name),
    ];
    labels.extend(common.map(|(name, value)| (name.to_owned(), value.to_owned())));
    json!([{
        "labels": labels,
        "annotations": {"summary": notice.title, "description": notice.text},
        "startsAt": rfc3339(notice.began.min(now)),
        "endsAt": rfc3339(now + ALERT_SECONDS),
        "generatorURL": link,
    }])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_cut_to_what_slack_takes_and_between_two_characters() {
        let text = slack_text(&"<é".repeat(1000));
        assert!(text.len() <= SLACK_CHARACTERS && text.len() > SLACK_CHARACTERS - 10, "{}", text.len());
        assert_eq!(text.replace("&lt;", "").replace('é', ""), "…");
    }
}
