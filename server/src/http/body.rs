//! Reading a request's body, within bounds on its size and its pace.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use tokio::time::timeout_at;

use super::pace::Pace;
use super::{ApiError, App};
use crate::budget::Reservation;

/// For a body that is no upload.
pub const MAX_SMALL_BYTES: usize = 256 << 10;

/// A request's whole body, which counts against the memory for uploads while it lives.
pub struct UploadBody {
    bytes: Vec<u8>,
    _memory: Reservation,
}

impl std::ops::Deref for UploadBody {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl AsRef<[u8]> for UploadBody {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl FromRequest<Arc<App>> for UploadBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, ApiError> {
        let mut memory = app.ingest.body_reservation();
        let mut pieces = Pieces::new(request.into_body(), app.client_timeout);
        let (mut bytes, mut has_room) = (Vec::new(), true);
        loop {
            if pieces.least_length() > memory.limit() {
                return Err(ApiError::BodyTooLarge(memory.limit()));
            }
            let Some(piece) = pieces.next().await? else { break };
            has_room = has_room && memory.grow(piece.len()).is_ok();
            if has_room {
                bytes.extend_from_slice(&piece);
            } else {
                // The rest is still read, or the client would see a broken connection and not the 429.
                (bytes, memory) = (Vec::new(), app.ingest.body_reservation());
            }
        }
        if has_room {
            Ok(Self { bytes, _memory: memory })
        } else {
            Err(ApiError::Busy("too many uploads are waiting"))
        }
    }
}

pub struct JsonBody<T, const MAX_BYTES: usize>(pub T);

impl<T: DeserializeOwned, const MAX_BYTES: usize> FromRequest<Arc<App>> for JsonBody<T, MAX_BYTES> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, ApiError> {
        let bytes = read_small(request.into_body(), MAX_BYTES, app).await?;
        let value = serde_json::from_slice(&bytes);
        value
            .map(Self)
            .map_err(|error| ApiError::BadParameter(format!("the body's JSON is not valid: {error}")))
    }
}

pub async fn read_small(body: Body, max_bytes: usize, app: &App) -> Result<Vec<u8>, ApiError> {
    let (mut pieces, mut bytes) = (Pieces::new(body, app.client_timeout), Vec::new());
    while pieces.least_length() <= max_bytes {
        match pieces.next().await? {
            Some(piece) => bytes.extend_from_slice(&piece),
            None => return Ok(bytes),
        }
    }
    Err(ApiError::TooLarge(format!("this route takes a body of at most {} KiB", max_bytes >> 10)))
}

/// A body as it arrives. A sender that falls behind has to give its memory back.
pub struct Pieces {
    stream: BodyDataStream,
    pace: Pace,
    announced: usize,
    received: usize,
}

impl Pieces {
    pub fn new(body: Body, patience: Duration) -> Self {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        Self { stream: body.into_data_stream(), pace: Pace::new(patience), announced, received: 0 }
    }

    /// Known before the first piece, where the request states its length.
    pub fn least_length(&self) -> usize {
        self.announced.max(self.received)
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, ApiError> {
        let piece =
            timeout_at(self.pace.deadline, self.stream.try_next()).await.map_err(|_| ApiError::SlowBody)?;
        let piece = piece.map_err(|error| ApiError::CutOff(error.to_string()))?;
        let length = piece.as_ref().map_or(0, Bytes::len);
        self.received += length;
        self.pace.credit(length);
        Ok(piece)
    }
}
