//! Answers on their way to clients. A query finishes its answer before any of it is sent, so that a slow
//! client holds only the answer's bytes: no memory for queries, and no thread.

use std::io::{self, Cursor, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::http::{HeaderMap, header};
use axum::response::Response;
use futures_util::{TryStreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;

use super::ApiError;
use crate::budget::Reservation;
use crate::offload::offload;

/// An answer that takes no more than this is neither counted nor refused, so the page works whatever is downloaded.
const SMALL_BYTES: usize = 1 << 20;
const PIECE_BYTES: u64 = 32 << 10;
const ZSTD_LEVEL: i32 = 1;
/// At that level: a window of 512 KiB, and the buffers around it.
const DECODER_BYTES: usize = 1 << 20;

pub struct Downloads {
    limit: usize,
    /// A download that has not moved for this long may have to make room. TCP lets a slow one move only
    /// now and then, so this has to be long.
    patience: Duration,
    large: Mutex<Vec<Weak<Mutex<Download>>>>,
}

struct Download {
    /// `None` once it has had to make room.
    content: Option<Content>,
    sent: usize,
    last_sent: Instant,
}

struct Content {
    reader: Box<dyn Read + Send>,
    length: usize,
    memory_bytes: usize,
}

impl Downloads {
    pub fn new(limit: usize, patience: Duration) -> Self {
        Self { limit: limit.max(1), patience, large: Mutex::default() }
    }

    pub fn bytes(&self) -> usize {
        memory_of(&Vec::from_iter(lock(&self.large).iter().filter_map(Weak::upgrade)))
    }

    /// Takes over a query's answer. One that is streamed is read to its end, and charged to `memory` meanwhile.
    pub async fn take(&self, response: Response, memory: Reservation) -> Result<Response, ApiError> {
        let (mut head, body) = response.into_parts();
        let (content, trailers) = match body.size_hint().exact() {
            Some(length) if length <= SMALL_BYTES as u64 => return Ok(Response::from_parts(head, body)),
            Some(_) => Content::whole(body).await?,
            None => (Content::compressed(body, memory).await?, None),
        };
        head.headers.insert(header::CONTENT_LENGTH, content.length.into());
        let download = self.admit(content)?;
        let pieces = std::iter::from_fn(move || lock(&download).next_piece().transpose());
        let frames = pieces.map(|piece| piece.map(Frame::data)).chain(trailers.map(Frame::trailers).map(Ok));
        Ok(Response::from_parts(head, Body::new(StreamBody::new(stream::iter(frames)))))
    }

    /// Refusing the newcomer would let clients that read nothing shut everybody else out. Of the downloads
    /// that have stalled, the one that has got least far goes first.
    fn admit(&self, content: Content) -> Result<Arc<Mutex<Download>>, ApiError> {
        let is_small = content.memory_bytes <= SMALL_BYTES;
        let new =
            Arc::new(Mutex::new(Download { content: Some(content), sent: 0, last_sent: Instant::now() }));
        if is_small {
            return Ok(new);
        }
        let mut large = lock(&self.large);
        let mut others = Vec::from_iter(large.iter().filter_map(Weak::upgrade));
        others.sort_by_cached_key(|download| lock(download).sent);
        let mut used = memory_of(&others);
        for download in &others {
            let mut download = lock(download);
            if used >= self.limit && download.last_sent.elapsed() >= self.patience {
                used -= download.content.take().map_or(0, |content| content.memory_bytes);
            }
        }
        if used >= self.limit {
            return Err(ApiError::Busy("other downloads take all of --download-memory"));
        }
        large.retain(|download| download.strong_count() > 0);
        large.push(Arc::downgrade(&new));
        Ok(new)
    }
}

impl Download {
    fn next_piece(&mut self) -> io::Result<Option<Bytes>> {
        let content = self.content.as_mut().ok_or_else(|| io::Error::other("it had to make room"))?;
        let mut piece = Vec::with_capacity(content.length.min(PIECE_BYTES as usize));
        self.sent += content.reader.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
        self.last_sent = Instant::now();
        Ok((!piece.is_empty()).then(|| piece.into()))
    }
}

impl Content {
    /// With the trailers that gRPC has.
    async fn whole(body: Body) -> Result<(Self, Option<HeaderMap>), ApiError> {
        let collected = body.collect().await.map_err(internal)?;
        let trailers = collected.trailers().cloned();
        let bytes = collected.to_bytes();
        let length = bytes.len();
        Ok((Self { reader: Box::new(Cursor::new(bytes)), length, memory_bytes: length }, trailers))
    }

    /// What is streamed is folded text, which repeats itself so much that it packs smaller than its tree.
    async fn compressed(body: Body, mut memory: Reservation) -> Result<Self, ApiError> {
        let mut encoder = zstd::Encoder::new(Vec::new(), ZSTD_LEVEL).map_err(internal)?;
        let (mut pieces, mut length) = (body.into_data_stream(), 0);
        while let Some(piece) = pieces.try_next().await.map_err(internal)? {
            length += piece.len();
            encoder = offload(move || encoder.write_all(&piece).map(|()| encoder)).await.map_err(internal)?;
            memory.grow_to(encoder.get_ref().len())?;
        }
        let packed = offload(move || encoder.finish()).await.map_err(internal)?.into_boxed_slice();
        let memory_bytes = packed.len() + length.min(DECODER_BYTES);
        let decoder = zstd::Decoder::with_buffer(Cursor::new(packed)).map_err(internal)?;
        Ok(Self { reader: Box::new(decoder), length, memory_bytes })
    }
}

fn memory_of(downloads: &[Arc<Mutex<Download>>]) -> usize {
    downloads.iter().filter_map(|it| lock(it).content.as_ref().map(|content| content.memory_bytes)).sum()
}

fn internal(error: impl std::error::Error) -> ApiError {
    ApiError::Internal(format!("cannot prepare an answer: {error}"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
