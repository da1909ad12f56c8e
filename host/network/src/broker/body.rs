//! An answer's body on its way to the sandbox.

use std::error::Error;
use std::io;
use std::ops::Range;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};

use super::filter::Filter;

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

/// How long a stream that has not ended its line must be silent for the client to get all of it.
const PAUSE: Duration = Duration::from_millis(100);

/// How a body is passed on.
#[derive(Clone, Copy)]
pub struct Pace {
    /// How many bytes it runs behind the server's.
    ///
    /// The filter holds a tail back only if it begins a value. A sandbox that could see this, in text that it had the
    /// server repeat, could guess the value a byte at a time. So a fixed length is held back, which covers that tail.
    pub lag: usize,
    /// Whether to catch up at the end of a line and when the server pauses.
    pub is_live: bool,
    /// Whether only the end of the connection ends it. Many servers then hang up without a word in TLS.
    pub ends_with_connection: bool,
}

struct Passage {
    /// `None` once it has ended.
    incoming: Option<Incoming>,
    unread: Bytes,
    filter: Filter,
    filtered: BytesMut,
    pace: Pace,
    /// The part to pass on, counted from the next byte.
    part: Range<u64>,
}

impl Passage {
    /// Moves on, and says how much of what has been filtered is due.
    async fn advance(&mut self) -> io::Result<usize> {
        let Some(incoming) = &mut self.incoming else { return Ok(self.filtered.len()) };
        if self.unread.is_empty() {
            let frame = tokio::select! {
                biased;
                frame = incoming.frame() => frame,
                () = tokio::time::sleep(PAUSE), if self.pace.is_live && !self.filtered.is_empty() => {
                    return Ok(self.filtered.len());
                }
            };
            let is_end = |error: &hyper::Error| {
                let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
                self.pace.ends_with_connection && cause.is_some_and(|it| it.kind() == io::ErrorKind::UnexpectedEof)
            };
            let Some(frame) = frame.filter(|frame| !frame.as_ref().is_err_and(is_end)) else {
                self.incoming = None;
                self.filtered.extend_from_slice(&self.filter.step(None)?);
                return Ok(self.filtered.len());
            };
            // Trailers are dropped.
            self.unread = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        }
        tokio::task::consume_budget().await;
        self.filtered.extend_from_slice(&self.filter.step(Some(&mut self.unread))?);
        let (length, held) = (self.filtered.len(), self.filter.held());
        let catches_up = self.pace.is_live && held == 0 && self.filtered.ends_with(b"\n");
        Ok(if catches_up { length } else { (length + held).saturating_sub(self.pace.lag).min(length) })
    }

    async fn next(&mut self) -> io::Result<Option<Bytes>> {
        while self.incoming.is_some() {
            let due = self.advance().await?;
            let (length, Range { start, end }) = (due as u64, self.part.clone());
            self.part = start.saturating_sub(length)..end.saturating_sub(length);
            let part = self.filtered.split_to(due).freeze().slice(start.min(length) as usize..end.min(length) as usize);
            if !part.is_empty() {
                return Ok(Some(part));
            }
        }
        Ok(None)
    }
}

/// That part of a body, after the filter. When the server's breaks off so does this, and what was held stays unseen.
pub fn filtered(incoming: Incoming, filter: Filter, part: Range<u64>, pace: Pace) -> Body {
    let passage =
        Passage { incoming: Some(incoming), unread: Bytes::new(), filter, filtered: BytesMut::new(), pace, part };
    let frames = stream::try_unfold(passage, |mut passage| async {
        io::Result::Ok(passage.next().await?.map(|bytes| (Frame::data(bytes), passage)))
    });
    StreamBody::new(frames).boxed_unsync()
}

pub fn whole(text: impl Into<Bytes>) -> Body {
    http_body_util::Full::new(text.into()).map_err(|never| match never {}).boxed_unsync()
}
