use std::sync::Arc;
use std::time::Duration;

use axum::body::{BodyDataStream, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use futures_util::TryStreamExt;
use tokio::time::timeout;

use super::{ApiError, App};
use crate::budget::Reservation;

/// A sender that is silent for this long has to give its memory back.
const MAX_SILENCE: Duration = Duration::from_secs(30);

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
        let announced = request.body().size_hint().lower() as usize;
        let mut pieces = request.into_body().into_data_stream();
        let mut bytes = Vec::new();
        let (mut received, mut has_room) = (0, true);
        while let Some(piece) = next_piece(&mut pieces).await? {
            received += piece.len();
            if announced.max(received) > memory.limit() {
                return Err(ApiError::BodyTooLarge(memory.limit()));
            }
            has_room = has_room && memory.grow_to(received).is_ok();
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

pub async fn next_piece(pieces: &mut BodyDataStream) -> Result<Option<Bytes>, ApiError> {
    match timeout(MAX_SILENCE, pieces.try_next()).await {
        Ok(piece) => piece.map_err(|error| ApiError::BadParameter(format!("the body is cut off: {error}"))),
        Err(_) => Err(ApiError::SlowBody(MAX_SILENCE)),
    }
}
