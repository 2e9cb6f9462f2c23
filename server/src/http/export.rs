//! A call tree as a file to download.

use std::convert::Infallible;
use std::io::{self, BufWriter, Write};

use axum::body::{Body, Bytes};
use axum::http::{HeaderName, header};
use axum::response::{IntoResponse, Response};
use flamekeep_profile::export::{self, Annotations, ExportInfo};
use flamekeep_profile::{CallTree, UnixMillis, Window};
use futures_util::stream;
use tokio::sync::mpsc;

use super::ApiError;
use super::error::header_safe;
use crate::clock::rfc3339;
use crate::query::{Answer, Selection, Summary};

/// For each frame of each stack, in a format that spells them out: as a number, and then encoded.
pub const STACK_FRAME_BYTES: usize = 20;

#[derive(Clone, Copy)]
pub struct FileFormat {
    content_type: &'static str,
    write: fn(&CallTree, &ExportInfo) -> Vec<u8>,
    frame_bytes: usize,
}

pub const SVG: FileFormat = FileFormat { content_type: "image/svg+xml", write: export::svg, frame_bytes: 0 };
pub const PPROF: FileFormat = FileFormat {
    content_type: "application/octet-stream",
    write: export::pprof,
    frame_bytes: STACK_FRAME_BYTES,
};
pub const SPEEDSCOPE: FileFormat = FileFormat {
    content_type: "application/json",
    write: export::speedscope,
    frame_bytes: STACK_FRAME_BYTES,
};

pub fn file(answer: Answer, selection: &Selection, format: FileFormat) -> Result<Response, ApiError> {
    let Answer { summary, tree, mut memory } = answer;
    memory.grow(format.frame_bytes * tree.summed_depth())?;
    let range = summary.range;
    let info = ExportInfo {
        title: format!("{}, {} to {}", selection.service, rfc3339(range.from), rfc3339(range.to)),
        profile_type: summary.profile_type(),
        window: Some(Window {
            start: UnixMillis::from_seconds(range.from),
            end: UnixMillis::from_seconds(range.to),
        }),
    };
    let is_empty = empty_header(tree.total().weight == 0);
    Ok((headers(&summary, format.content_type), is_empty, (format.write)(&tree, &info)).into_response())
}

/// Streamed, since folded text repeats every prefix and can be a hundred times the size of its tree.
pub fn folded(answer: Answer, has_type_header: bool) -> Response {
    let headers = headers(&answer.summary, "text/plain; charset=utf-8");
    let is_empty = empty_header(answer.tree.total().weight == 0);
    let body = streamed(move |out| {
        let Answer { summary, tree, memory: _memory } = answer;
        if has_type_header {
            writeln!(out, "{}", export::folded_type_header(&summary.profile_type()))?;
        }
        export::write_folded(&tree, Annotations::default(), out)
    });
    (headers, is_empty, body).into_response()
}

/// A body that `write` makes on another thread, no faster than it is read.
pub fn streamed(write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static) -> Body {
    let (sender, mut receiver) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(256 << 10, Pipe(sender));
        // The only error is that the query has been given up.
        let _ = write(&mut out).and_then(|()| out.flush());
    });
    Body::from_stream(stream::poll_fn(move |context| receiver.poll_recv(context)))
}

pub fn headers(summary: &Summary, content_type: &'static str) -> [(HeaderName, String); 7] {
    [
        (header::CONTENT_TYPE, content_type.to_owned()),
        (HeaderName::from_static("flamekeep-from"), summary.range.from.to_string()),
        (HeaderName::from_static("flamekeep-to"), summary.range.to.to_string()),
        (HeaderName::from_static("flamekeep-resolution"), summary.range.resolution_seconds.to_string()),
        (HeaderName::from_static("flamekeep-unit"), summary.unit.to_string()),
        (HeaderName::from_static("flamekeep-weight"), summary.total.weight.to_string()),
        (HeaderName::from_static("flamekeep-warning"), header_safe(&summary.warnings.join("; "))),
    ]
}

/// Whether there is nothing to draw, which a client cannot tell from the total: a view may leave out every stack.
pub fn empty_header(is_empty: bool) -> [(HeaderName, String); 1] {
    [(HeaderName::from_static("flamekeep-empty"), is_empty.to_string())]
}

struct Pipe(mpsc::Sender<Result<Bytes, Infallible>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
