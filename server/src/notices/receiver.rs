//! One address of `--notify`. Its path, query and password may be secrets, so no message has them.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use flamekeep_http_client::agent_config;
use percent_encoding::percent_decode_str;
use ureq::Agent;
use ureq::http::Uri;
use ureq::http::header::{AUTHORIZATION, RETRY_AFTER};
use ureq::tls::RootCerts;

use super::formats::Format;
use crate::clock::HOUR;
use crate::offload::offload;
use crate::store::ReceiverKey;

pub(super) const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Receiver {
    pub(super) key: ReceiverKey,
    pub(super) format: Format,
    agent: Agent,
    /// The scheme, host and port.
    origin: String,
    /// Without the user and the password.
    url: String,
    authorization: Option<String>,
}

pub(super) struct Refusal {
    pub cause: String,
    pub retry_after_seconds: i64,
}

impl Receiver {
    /// From `URL` or `FORMAT=URL`.
    pub fn parse(text: &str, trusted: RootCerts) -> Result<Self> {
        const WANTED: &str =
            "it must be an http:// or https:// address, which may follow json=, slack= or alertmanager=";
        let named = text.split_once('=').and_then(|(name, url)| Some((Format::named(name)?, url)));
        let uri: Uri = named.map_or(text, |(_, url)| url).parse().ok().context(WANTED)?;
        let (scheme, authority) = uri.scheme_str().zip(uri.authority()).context(WANTED)?;
        let (user, host) = match authority.as_str().rsplit_once('@') {
            Some((user, host)) => (Some(user), host),
            None => (None, authority.as_str()),
        };
        // A password with a slash in it would be taken for the port, and be logged.
        anyhow::ensure!(
            host == authority.host() || authority.port_u16().is_some(),
            "its port is not a number; in a password, write / as %2F"
        );
        let origin = format!("{scheme}://{host}");
        let config = agent_config(&origin, trusted).context(WANTED)?;
        let format = named.map_or_else(|| Format::usual_at(&uri), |(format, _)| format);
        let path = match uri.path() {
            "/" if format == Format::Alertmanager => Format::ALERTMANAGER_PATH,
            path => path,
        };
        let url =
            format!("{origin}{path}{}", uri.query().map(|query| format!("?{query}")).unwrap_or_default());
        let basic = |user: &str| {
            let pair = if user.contains(':') { user.to_owned() } else { format!("{user}:") };
            format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair))))
        };
        Ok(Self {
            // A new password keeps the notices that the old one could not deliver.
            key: ReceiverKey::of(&url),
            format,
            agent: config.timeout_global(Some(TIMEOUT)).max_idle_connections(0).build().into(),
            origin,
            url,
            authorization: user.map(basic),
        })
    }

    pub(super) async fn post(&self, id: &str, body: String) -> Result<(), Refusal> {
        let mut request =
            self.agent.post(&self.url).content_type("application/json").header("Idempotency-Key", id);
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        // The answer's text is not shown, since it may quote the address.
        match offload(move || request.send(body)).await {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => {
                let asked = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
                Err(Refusal {
                    cause: format!("it answered {}", response.status()),
                    retry_after_seconds: asked.unwrap_or(0).min(HOUR),
                })
            }
            Err(error) => Err(Refusal { cause: error.to_string(), retry_after_seconds: 0 }),
        }
    }
}

impl fmt::Display for Receiver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.origin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_follows_from_the_address_unless_it_is_named() {
        for (text, format, url) in [
            (
                "https://hooks.slack.com/services/T/B/x",
                Format::Slack,
                "https://hooks.slack.com/services/T/B/x",
            ),
            ("http://am.test/a/api/v2/alerts", Format::Alertmanager, "http://am.test/a/api/v2/alerts"),
            ("alertmanager=http://[::1]:9093", Format::Alertmanager, "http://[::1]:9093/api/v2/alerts"),
            ("slack=https://chat.test/hooks/x", Format::Slack, "https://chat.test/hooks/x"),
            ("https://me:x@ci.test?slack=1,2", Format::Json, "https://ci.test/?slack=1,2"),
        ] {
            let receiver = Receiver::parse(text, RootCerts::WebPki).unwrap();
            assert_eq!((receiver.format, &*receiver.url), (format, url));
        }
    }

    #[test]
    fn a_bad_address_is_not_quoted() {
        for text in [
            "ci.test/secret",
            "ftp://ci.test/secret",
            "teams=https://ci.test/secret",
            "http://me:secret/x@ci.test",
        ] {
            let message = Receiver::parse(text, RootCerts::WebPki).err().expect(text).to_string();
            assert!(!message.contains("secret"), "{message}");
        }
    }
}
