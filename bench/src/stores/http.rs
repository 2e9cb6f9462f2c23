//! The HTTP client of both drivers.

use std::time::Duration;

use anyhow::{Result, ensure};
use ureq::http::Response;
use ureq::{Agent, Body};

/// More than any scenario has open at once, so that none is opened twice.
const KEPT_CONNECTIONS: usize = 512;

pub fn agent() -> Agent {
    Agent::config_builder()
        .http_status_as_error(false)
        .max_idle_connections(KEPT_CONNECTIONS)
        .max_idle_connections_per_host(KEPT_CONNECTIONS)
        .timeout_global(Some(Duration::from_secs(600)))
        .build()
        .into()
}

pub fn successful_body(mut response: Response<Body>) -> Result<Vec<u8>> {
    let body = response.body_mut().with_config().limit(u64::MAX).read_to_vec()?;
    let status = response.status();
    ensure!(status.is_success(), "the server answered {status}: {}", String::from_utf8_lossy(&body));
    Ok(body)
}
