//! A receiver of notices, on loopback.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::database::RUNTIME;

#[derive(Clone, Debug)]
pub struct Post {
    pub uri: String,
    pub headers: HeaderMap,
    pub body: Value,
    /// What it was answered.
    pub status: u16,
}

pub struct Receiver {
    pub url: String,
    state: Arc<State>,
    task: JoinHandle<()>,
}

struct State {
    posts: Mutex<Vec<Post>>,
    status: AtomicU16,
    gate: tokio::sync::Mutex<()>,
}

impl Receiver {
    pub fn start() -> Self {
        let state = Arc::new(State { posts: Mutex::default(), status: 200.into(), gate: Default::default() });
        let shared = state.clone();
        let take = move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| async move {
            let status = shared.status.load(Ordering::SeqCst);
            shared.posts.lock().unwrap().push(Post { uri: uri.to_string(), headers, body, status });
            drop(shared.gate.lock().await);
            StatusCode::from_u16(status).unwrap()
        };
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let task =
            RUNTIME.spawn(async { axum::serve(listener, Router::new().fallback(take)).await.unwrap() });
        Self { url, state, task }
    }

    pub fn posts(&self) -> Vec<Post> {
        self.state.posts.lock().unwrap().clone()
    }

    pub fn answer_with(&self, status: u16) {
        self.state.status.store(status, Ordering::SeqCst);
    }

    /// Posts get no answer until this is dropped.
    pub fn hold(&self) -> impl Drop {
        self.state.gate.blocking_lock()
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.task.abort();
    }
}
