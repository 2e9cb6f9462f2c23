//! The HTTP client of every driver.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use ureq::http::{Response, StatusCode};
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
    if status.is_success() {
        return Ok(body);
    }
    Err(anyhow!(ErrorStatus(status))).context(String::from_utf8_lossy(&body).into_owned())
}

/// Tells a query that was too much for the server from every other error. Gives the former's status.
pub fn unless_refused<T>(result: Result<T>) -> Result<Result<T, u16>> {
    match result {
        Ok(answer) => Ok(Ok(answer)),
        Err(error) => match error.downcast_ref::<ErrorStatus>().map(|status| status.0.as_u16()) {
            Some(status @ (422 | 429 | 504)) => Ok(Err(status)),
            _ => Err(error),
        },
    }
}

#[derive(Debug)]
struct ErrorStatus(StatusCode);

impl fmt::Display for ErrorStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the server answered {}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_query_that_is_too_much_counts_as_refused() {
        let answer = |status: u16| {
            let response = Response::builder().status(status).body(Body::builder().data("why")).unwrap();
            unless_refused(successful_body(response))
        };
        assert_eq!(answer(200).unwrap(), Ok(b"why".to_vec()));
        assert_eq!(answer(422).unwrap(), Err(422));
        let error = format!("{:#}", answer(500).unwrap_err());
        assert_eq!(error, "why: the server answered 500 Internal Server Error");
    }
}
