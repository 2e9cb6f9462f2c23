//! A client's socket, and whether the client keeps up.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep_until, timeout};

use crate::http::pace::Pace;

/// For the handshake and the first request's headers, which come before any token.
const FIRST_REQUEST: Duration = Duration::from_secs(10);
const LONGEST_LINGER: Duration = Duration::from_secs(10);
const LINGER_SILENCE: Duration = Duration::from_millis(500);

pub struct Socket {
    /// Taken on drop.
    open: Option<(TcpStream, OwnedSemaphorePermit)>,
    activity: Activity,
}

/// While no request is being handled, the client must take its answer or send the next request in time.
#[derive(Clone)]
pub struct Activity(Arc<Mutex<State>>);

struct State {
    requests: usize,
    pace: Pace,
    patience: Duration,
    /// Whether the socket refused the last write: an answer is then still on its way.
    is_backed_up: bool,
}

/// Lives as long as a request is being handled.
pub struct Busy(Activity);

impl Activity {
    pub fn begin_request(&self) -> Busy {
        self.state().requests += 1;
        Busy(self.clone())
    }

    pub fn hurry(&self, within: Duration) {
        let mut state = self.state();
        if !state.is_backed_up {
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

    fn note_write(&self, outcome: &Poll<io::Result<usize>>) {
        let mut state = self.state();
        state.is_backed_up = outcome.is_pending();
        if let Poll::Ready(Ok(bytes)) = outcome {
            state.pace.credit(*bytes);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.requests -= 1;
        state.pace = Pace::new(state.patience);
    }
}

impl Socket {
    pub fn new(stream: TcpStream, place: OwnedSemaphorePermit, patience: Duration) -> Self {
        // Without this, a reply that is written in two parts waits for the client's delayed ACK.
        let _ = stream.set_nodelay(true);
        let pace = Pace::new(patience.min(FIRST_REQUEST));
        let state = State { requests: 0, pace, patience, is_backed_up: false };
        Self { open: Some((stream, place)), activity: Activity(Arc::new(Mutex::new(state))) }
    }

    pub fn activity(&self) -> Activity {
        self.activity.clone()
    }

    pub async fn first_byte(&mut self) -> Option<u8> {
        let mut byte = [0];
        (self.stream().peek(&mut byte).await.ok()? == 1).then_some(byte[0])
    }

    fn stream(&mut self) -> Pin<&mut TcpStream> {
        Pin::new(&mut self.open.as_mut().expect("it is open until it is dropped").0)
    }
}

/// Closing a socket with unread input resets it, and a client that is still sending would never read its refusal.
impl Drop for Socket {
    fn drop(&mut self) {
        let (Some((mut stream, place)), Ok(runtime)) =
            (self.open.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        runtime.spawn(timeout(LONGEST_LINGER, async move {
            let (_place, _) = (place, stream.shutdown().await);
            let mut ignored = vec![0; 16 << 10];
            while let Ok(Ok(1..)) = timeout(LINGER_SILENCE, stream.read(&mut ignored)).await {}
        }));
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream().poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let outcome = self.stream().poll_write_vectored(context, slices);
        self.activity.note_write(&outcome);
        outcome
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(context)
    }
}
