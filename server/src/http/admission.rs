//! Bounds how many queries run at once and for how long, so that they leave room for uploads.

use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::body::{MAX_SMALL_BYTES, read_small};
use super::{ApiError, AppState};

const MAX_WAITING: usize = 200;
const MAX_WAIT: Duration = Duration::from_secs(20);

pub struct Admission {
    running: Semaphore,
    running_or_waiting: Semaphore,
    time_limit: Duration,
}

impl Admission {
    pub fn new(at_once: usize, time_limit: Duration) -> Self {
        Self {
            running: Semaphore::new(at_once),
            running_or_waiting: Semaphore::new(at_once + MAX_WAITING),
            time_limit,
        }
    }

    /// When a client leaves, its request's future is dropped, and `query` with it.
    pub async fn run<T>(&self, query: impl Future<Output = T>) -> Result<T, ApiError> {
        let busy = || ApiError::Busy("too many queries are running");
        let _place = self.running_or_waiting.try_acquire().map_err(|_| busy())?;
        let _slot = timeout(MAX_WAIT, self.running.acquire()).await.map_err(|_| busy())?;
        timeout(self.time_limit, query).await.map_err(|_| ApiError::Timeout(self.time_limit))
    }
}

pub async fn admit(State(app): AppState, request: Request, next: Next) -> Result<Response, ApiError> {
    // A client that is slow to send its question must not hold a slot meanwhile.
    let (head, body) = request.into_parts();
    let body = read_small(body, MAX_SMALL_BYTES, &app).await?;
    let query = async {
        let response = next.run(Request::from_parts(head, body.into())).await;
        app.downloads.take(response, app.engine.memory.reservation()).await
    };
    app.admission.run(query).await?
}
