//! Keeps other web pages from using a visitor's cookie, or their way to a server that asks for no token.

use std::net::IpAddr;

use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Method, header};

use super::credentials::has_bearer;
use crate::http::{ApiError, PublicUrl};

/// Refuses what a browser sends for a page of another origin. A program sends neither header.
pub fn check_origin(head: &Parts, public_url: Option<&PublicUrl>) -> Result<(), ApiError> {
    let is_own = match (text(head, "sec-fetch-site"), text(head, "origin")) {
        // A browser adds this header for another origin only if a preflight allows it, and we allow none.
        _ if has_bearer(&head.headers) => true,
        (Some("same-origin" | "none"), _) | (None, None) => true,
        // A link that was followed: its page cannot see the answer.
        (Some(_), _) => head.method == Method::GET && text(head, "sec-fetch-dest") == Some("document"),
        // Over plain HTTP beyond loopback, browsers send no more than this.
        (None, Some(origin)) => {
            let ours = [host(head), text(head, "x-forwarded-host"), public_url.map(PublicUrl::authority)];
            let theirs = origin.split_once("://").map_or(origin, |(_, authority)| authority);
            ours.into_iter().flatten().any(|authority| authority.eq_ignore_ascii_case(theirs))
        }
    };
    let refusal = "this request comes from another site's page. If it is Flamekeep's own, behind a proxy, start \
                   the server with --public-url";
    if is_own { Ok(()) } else { Err(ApiError::CrossSite(refusal)) }
}

/// Whoever owns a name can point it at 127.0.0.1, and their page is then of the same origin as the server.
pub fn check_host(head: &Parts, public_url: Option<&PublicUrl>) -> Result<(), ApiError> {
    let is_safe = |authority: Authority| {
        let name = authority.host();
        is_localhost(name) || address(name).is_some() || public_url.is_some_and(|url| url.has_host(name))
    };
    let refusal = "this server asks for no token, so it answers only to localhost and to addresses. To reach it by \
                   another name, make a token with `flamekeep token create`, or give --no-auth and --public-url";
    if host(head).is_none_or(|host| host.parse().is_ok_and(is_safe)) {
        Ok(())
    } else {
        Err(ApiError::CrossSite(refusal))
    }
}

/// Whether the browser's own connection is, which may end at a proxy.
pub fn is_https(head: &Parts) -> bool {
    text(head, "origin").is_some_and(|origin| origin.starts_with("https://"))
}

pub fn is_loopback(host: &str) -> bool {
    is_localhost(host) || address(host).is_some_and(|address| address.is_loopback())
}

fn is_localhost(host: &str) -> bool {
    host.trim_end_matches('.').rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"))
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

/// HTTP/2 has it in the URI.
fn host(head: &Parts) -> Option<&str> {
    head.uri.authority().map(Authority::as_str).or_else(|| text(head, header::HOST.as_str()))
}

/// A header that is not text is there all the same, and matches nothing.
fn text<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}
