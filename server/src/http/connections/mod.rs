//! Accepts connections, and bounds how many there are and how long a client may hold one idle.

mod activity;
mod socket;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use activity::Activity;
use socket::Socket;
pub use tls::Tls;

/// The request line and the headers together.
const MAX_HEAD_BYTES: usize = 128 << 10;
const MAX_STREAMS: u32 = 100;

/// What a connection gets before it has to make room for others, and again once it has been told to.
const GRACE: Duration = Duration::from_secs(1);

pub struct Listener {
    pub socket: TcpListener,
    pub tls: Option<Tls>,
    pub max_connections: usize,
}

struct Shared {
    router: Router,
    tls: Option<Tls>,
    stop: CancellationToken,
    /// Wakes the oldest connection first.
    crowded: Notify,
}

/// Ends once `stop` is cancelled and the requests that were under way are answered.
pub async fn serve(listener: Listener, router: Router, client_timeout: Duration, stop: CancellationToken) {
    let Listener { socket, tls, max_connections } = listener;
    let shared = Arc::new(Shared { router, tls, stop, crowded: Notify::new() });
    let places = Arc::new(Semaphore::new(max_connections));
    let mut connections = JoinSet::new();
    let accepting = async {
        loop {
            match socket.accept().await {
                Ok((stream, _)) => {
                    let socket = Socket::new(stream, shared.make_room(&places).await, client_timeout);
                    connections.spawn(shared.clone().attend(socket));
                }
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(GRACE).await;
                }
            }
            while connections.try_join_next().is_some() {}
        }
    };
    shared.stop.run_until_cancelled(accepting).await;
    drop(socket);
    while connections.join_next().await.is_some() {}
}

impl Shared {
    /// Refusing the newcomer would let idle connections shut everybody else out.
    async fn make_room(&self, places: &Arc<Semaphore>) -> OwnedSemaphorePermit {
        loop {
            if let Ok(place) = places.clone().try_acquire_owned() {
                return place;
            }
            self.crowded.notify_one();
            if let Ok(Ok(place)) = timeout(Duration::from_millis(1), places.clone().acquire_owned()).await {
                return place;
            }
        }
    }

    async fn must_leave(&self) {
        let is_in_the_way = async {
            sleep(GRACE).await;
            self.crowded.notified().await;
        };
        self.stop.run_until_cancelled(is_in_the_way).await;
    }

    async fn attend(self: Arc<Self>, socket: Socket) {
        let activity = socket.activity();
        let Some(tls) = &self.tls else { return self.converse(socket, activity).await };
        let stream = tokio::select! {
            stream = tls.accept(socket) => stream,
            () = activity.overdue() => None,
            () = self.must_leave() => None,
        };
        if let Some(stream) = stream {
            self.converse(stream, activity).await;
        }
    }

    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        activity: Activity,
    ) {
        let (router, of_requests) = (TowerToHyperService::new(self.router.clone()), activity.clone());
        let service = service_fn(move |request| {
            let (busy, response) = (of_requests.begin_request(), router.call(request));
            async move { response.await.map(|response| response.map(|body| busy.answer(body))) }
        });
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().max_buf_size(MAX_HEAD_BYTES);
        builder.http2().max_header_list_size(MAX_HEAD_BYTES as u32).max_concurrent_streams(MAX_STREAMS);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            _ = connection.as_mut() => return,
            () = activity.overdue() => {}
            () = self.must_leave() => {}
        }
        connection.as_mut().graceful_shutdown();
        activity.hurry(GRACE);
        tokio::select! {
            biased;
            _ = connection => {}
            () = activity.overdue() => {}
        }
    }
}
