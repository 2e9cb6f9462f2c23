//! Whether a client keeps up.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use hyper::body::{Frame, SizeHint};
use tokio::time::{Instant, sleep_until};

use crate::http::pace::Pace;

/// For the handshake and the first request's headers, which come before any token.
const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// What a client may have been sent and not have read yet. A socket's receive buffer grows to this size, as
/// does an HTTP/2 window, and the server sees no progress while the client works through it.
const CLIENT_BUFFER_BYTES: usize = 32 << 20;

/// While no request is being handled, the client must take its answer or send the next request in time.
#[derive(Clone)]
pub struct Activity(Arc<Mutex<State>>);

struct State {
    patience: Duration,
    requests: usize,
    /// Those whose body has not all been written.
    answers: usize,
    /// Whether the socket refused the last write: an answer is then still on its way.
    is_backed_up: bool,
    /// It goes on after an answer's last byte is written, since the client has yet to read that.
    pace: Pace,
}

/// Lives as long as a request is being handled.
pub struct Busy(Activity);

/// Lives until the last byte of an answer's body has been written or given up.
struct Sending(Activity);

/// A body that keeps its connection's [`Activity`] informed.
pub struct Answer {
    body: Body,
    sending: Arc<Sending>,
}

/// Hyper drops a body once it has the last piece, which may be all of it and wait for a long time.
struct Piece {
    bytes: Bytes,
    _sending: Arc<Sending>,
}

impl Activity {
    pub fn new(patience: Duration) -> Self {
        Self(Arc::new(Mutex::new(State {
            patience,
            requests: 0,
            answers: 0,
            is_backed_up: false,
            pace: Pace::through_buffers(patience.min(FIRST_REQUEST), CLIENT_BUFFER_BYTES),
        })))
    }

    pub fn begin_request(&self) -> Busy {
        self.state().requests += 1;
        Busy(self.clone())
    }

    /// It does not shorten the time for an answer that is on its way.
    pub fn hurry(&self, within: Duration) {
        let mut state = self.state();
        if state.answers == 0 && !state.is_backed_up {
            state.pace.deadline = state.pace.deadline.min(Instant::now() + within);
        }
    }

    pub async fn overdue(&self) {
        loop {
            let deadline = {
                let state = self.state();
                if state.requests == 0 { state.pace.deadline } else { Instant::now() + state.patience }
            };
            if deadline <= Instant::now() {
                return;
            }
            sleep_until(deadline).await;
        }
    }

    pub fn note_write(&self, outcome: &Poll<io::Result<usize>>) {
        let mut state = self.state();
        if let Poll::Ready(Ok(bytes)) = outcome {
            state.pace.credit(*bytes);
        }
        state.is_backed_up = outcome.is_pending();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn renew_patience(&mut self) {
        self.pace.deadline = self.pace.deadline.max(Instant::now() + self.patience);
    }
}

impl Busy {
    pub fn answer(self, body: Body) -> Answer {
        self.0.state().answers += 1;
        Answer { body, sending: Arc::new(Sending(self.0.clone())) }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.requests -= 1;
        state.renew_patience();
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.answers -= 1;
        state.renew_patience();
    }
}

impl HttpBody for Answer {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        let piece = |bytes| Bytes::from_owner(Piece { bytes, _sending: self.sending.clone() });
        frame.map_ok(|frame| frame.map_data(piece))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
