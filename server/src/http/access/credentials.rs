//! The two ways in which a request proves who sent it. Only hashes leave this file.

use axum::http::{HeaderMap, header};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};

use crate::tokens::{SecretHash, random_bytes};

const COOKIE_NAME: &str = "flamekeep_session";

/// A browser sends one for each path that matches, so two servers on one host may give it two.
const MAX_COOKIES: usize = 3;

/// A Basic password counts too, since some SDKs can send nothing else.
pub fn token(headers: &HeaderMap) -> Option<SecretHash> {
    let (scheme, credentials) = authorization(headers)?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = STANDARD.decode(credentials).ok()?;
        return pair.splitn(2, |&byte| byte == b':').nth(1).map(SecretHash::of);
    }
    has_bearer(headers).then(|| SecretHash::of(credentials.as_bytes()))
}

pub fn has_bearer(headers: &HeaderMap) -> bool {
    authorization(headers).is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
}

fn authorization(headers: &HeaderMap) -> Option<(&str, &str)> {
    let (scheme, credentials) =
        str::from_utf8(headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    Some((scheme, credentials.trim()))
}

/// The hash of the token that signed in, then random bytes. It counts while the database has its own hash.
pub struct Cookie([[u8; 32]; 2]);

impl Cookie {
    pub fn new(token: SecretHash) -> Self {
        Self([token.0, random_bytes()])
    }

    pub fn all_of(headers: &HeaderMap) -> Vec<Self> {
        let pairs =
            headers.get_all(header::COOKIE).iter().flat_map(|it| it.as_bytes().split(|&byte| byte == b';'));
        let cookies = pairs.filter_map(|pair| {
            let value = pair.trim_ascii().strip_prefix(COOKIE_NAME.as_bytes())?.strip_prefix(b"=")?;
            match URL_SAFE_NO_PAD.decode(value).ok()?.as_chunks() {
                (&[token, random], []) => Some(Self([token, random])),
                _ => None,
            }
        });
        cookies.take(MAX_COOKIES).collect()
    }

    pub fn token(&self) -> SecretHash {
        SecretHash(self.0[0])
    }

    pub fn hash(&self) -> SecretHash {
        SecretHash::of(self.0.as_flattened())
    }
}

/// `None` removes the cookie. With no `Path`, a browser keeps it to `…/api/v1`, whatever prefix a proxy adds.
pub fn set_cookie(cookie: Option<&Cookie>, seconds: i64, is_https: bool) -> String {
    let value = cookie.map(|cookie| URL_SAFE_NO_PAD.encode(cookie.0.as_flattened())).unwrap_or_default();
    let secure = if is_https { "; Secure" } else { "" };
    format!("{COOKIE_NAME}={value}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}")
}
