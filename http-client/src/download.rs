//! Fetches a file, such as a profile, from a server that is not Flamekeep's.

use std::error::Error;
use std::fmt;
use std::io::Read;

use ureq::Agent;
use ureq::http::{Response, StatusCode, Uri};

/// Of the text with which a server refuses.
const SHOWN_BYTES: usize = 200;

/// Its text holds no token, but may hold what the server said.
#[derive(Debug)]
pub enum DownloadError {
    /// With the first line of the server's reason, if it gave one in plain text.
    Refused(StatusCode, String),
    TooLarge(u64),
    TimedOut,
    Failed(ureq::Error),
}

/// `agent` is made from [`agent_config`](crate::agent_config), so it follows no redirect.
pub fn download(
    agent: &Agent,
    url: &str,
    token: Option<&str>,
    most_bytes: u64,
) -> Result<Vec<u8>, DownloadError> {
    let mut request = agent.get(url);
    if let Some(token) = token {
        request = request.header("authorization", format!("Bearer {token}"));
    }
    let mut response = request.call()?;
    if response.status() != StatusCode::OK {
        return Err(DownloadError::Refused(response.status(), reason(&mut response, token)));
    }
    Ok(response.body_mut().with_config().limit(most_bytes).read_to_vec()?)
}

/// The scheme, host and port: what a token is given for. `None` if `url` is no HTTP or HTTPS address.
pub fn origin(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    let (scheme, usual_port) = match uri.scheme_str()? {
        "http" => ("http", 80),
        "https" => ("https", 443),
        _ => return None,
    };
    let host = uri.host().filter(|host| !host.is_empty())?.to_ascii_lowercase();
    // `Uri` takes a port that is out of range for none.
    let port = match uri.authority()?.as_str().rsplit('@').next()?.get(host.len()..)? {
        "" => usual_port,
        _ => uri.port_u16()?,
    };
    Some(format!("{scheme}://{host}:{port}"))
}

/// For logs and messages.
pub fn without_password(url: &str) -> String {
    let is_in_path = origin(url).is_some() && url.split('/').nth(2).is_some_and(|host| !host.contains('@'));
    let Some((user, place)) = url.rsplit_once('@').filter(|_| !is_in_path) else { return url.to_owned() };
    user.split_once("://").map_or_else(|| place.to_owned(), |(scheme, _)| format!("{scheme}://{place}"))
}

fn reason(response: &mut Response<ureq::Body>, token: Option<&str>) -> String {
    if response.body().mime_type() != Some("text/plain") {
        return String::new();
    }
    let mut start = Vec::new();
    let _ = response.body_mut().as_reader().take(16 << 10).read_to_end(&mut start);
    let text = String::from_utf8_lossy(&start);
    let line = text.lines().next().unwrap_or_default().trim();
    let line = token.map_or_else(|| line.to_owned(), |token| line.replace(token, "[token]"));
    line[..line.floor_char_boundary(SHOWN_BYTES)].to_owned()
}

impl From<ureq::Error> for DownloadError {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::BodyExceedsLimit(bytes) => Self::TooLarge(bytes),
            ureq::Error::Timeout(_) => Self::TimedOut,
            error => Self::Failed(error),
        }
    }
}

impl fmt::Display for DownloadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(status, _) if status.is_redirection() => {
                write!(formatter, "it answers {status}, and no redirect is followed")
            }
            Self::Refused(status, reason) if reason.is_empty() => write!(formatter, "it answers {status}"),
            Self::Refused(status, reason) => write!(formatter, "it answers {status} ({reason})"),
            Self::TooLarge(bytes) => write!(formatter, "it sends more than {} MiB", bytes >> 20),
            Self::TimedOut => formatter.write_str("it does not answer in time"),
            Self::Failed(ureq::Error::Io(error)) => write!(formatter, "the connection failed ({error})"),
            Self::Failed(error) => write!(formatter, "the request failed ({error})"),
        }
    }
}

impl Error for DownloadError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_has_one_spelling_and_no_password() {
        assert_eq!(origin("https://a:b@Shop.example/x?y").unwrap(), "https://shop.example:443");
        assert_eq!(origin("http://[::1]:6060").unwrap(), "http://[::1]:6060");
        for url in ["shop:6060", "ftp://shop", "http://", "http://shop:66000", "heap.pb.gz"] {
            assert_eq!(origin(url), None, "{url}");
        }
    }

    #[test]
    fn a_password_is_left_out_also_of_what_is_no_url() {
        for (url, shown) in [
            ("https://ann:secret@shop/heap", "https://shop/heap"),
            ("http://ann:se/cret@shop", "http://shop"),
            ("ann:secret@shop:6060", "shop:6060"),
            ("http://shop/a@b", "http://shop/a@b"),
        ] {
            assert_eq!(without_password(url), shown);
        }
    }
}
