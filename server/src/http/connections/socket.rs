//! A client's socket.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::activity::Activity;

/// What is written counts as the client's progress. Left alone, the kernel would take megabytes for a client
/// that reads nothing, and ask for more only once a third of them had gone.
const MAX_UNSENT_BYTES: u32 = 64 << 10;
const LONGEST_LINGER: Duration = Duration::from_secs(10);
const LINGER_SILENCE: Duration = Duration::from_millis(500);

pub struct Socket {
    /// Taken on drop.
    open: Option<(TcpStream, OwnedSemaphorePermit)>,
    activity: Activity,
}

impl Socket {
    pub fn new(stream: TcpStream, place: OwnedSemaphorePermit, patience: Duration) -> Self {
        // Without this, a reply that is written in two parts waits for the client's delayed ACK.
        let _ = stream.set_nodelay(true);
        let _ = SockRef::from(&stream).set_tcp_notsent_lowat(MAX_UNSENT_BYTES);
        Self { open: Some((stream, place)), activity: Activity::new(patience) }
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
