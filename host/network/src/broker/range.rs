//! A value that is cut by the edge of a range would not be recognised. So the server is asked for more on both sides,
//! and the client's part is taken from that once it is masked.

use std::ops::Range;

use http::header::{CONTENT_LENGTH, CONTENT_RANGE, RANGE};
use http::{HeaderMap, HeaderValue};

/// The range that the client asked for.
#[derive(Debug, Clone, Copy)]
pub enum Wanted {
    Between(u64, Option<u64>),
    Last(u64),
}

impl Wanted {
    /// Widens a request's range. Anything but one range of bytes is dropped, as a server may, so that the whole comes.
    pub fn widen(headers: &mut HeaderMap, margin: u64) -> Option<Self> {
        let asked = headers.remove(RANGE)?;
        let (wanted, wider) = match asked.to_str().ok()?.strip_prefix("bytes=")?.split_once('-')? {
            ("", length) => {
                let length: u64 = length.parse().ok()?;
                (Self::Last(length), format!("-{}", length.saturating_add(margin)))
            }
            (first, last) => {
                let first: u64 = first.parse().ok()?;
                let last = (!last.is_empty()).then(|| last.parse::<u64>()).transpose().ok()?;
                let end = last.map(|last| last.saturating_add(margin).to_string()).unwrap_or_default();
                (Self::Between(first, last), format!("{}-{end}", first.saturating_sub(margin)))
            }
        };
        headers.insert(RANGE, HeaderValue::try_from(format!("bytes={wider}")).ok()?);
        Some(wanted)
    }

    /// Makes the headers of a partial answer speak of the client's part, and says where in the body that is. An empty
    /// part means that the client's range lies past the end.
    pub fn narrow(self, headers: &mut HeaderMap) -> Option<Range<u64>> {
        let (sent, total) = headers.get(CONTENT_RANGE)?.to_str().ok()?.strip_prefix("bytes ")?.split_once('/')?;
        let (from, to) = sent.split_once('-')?;
        let (from, end) = (from.parse::<u64>().ok()?, to.parse::<u64>().ok()?.checked_add(1)?);
        let (start, end) = match self {
            Self::Between(first, last) => (first, last.map_or(end, |last| last.saturating_add(1).min(end))),
            Self::Last(length) => (end.saturating_sub(length), end),
        };
        let (skipped, length) = (start.checked_sub(from)?, end.saturating_sub(start));
        let range = if length == 0 { format!("bytes */{total}") } else { format!("bytes {start}-{}/{total}", end - 1) };
        headers.insert(CONTENT_RANGE, range.try_into().ok()?);
        headers.insert(CONTENT_LENGTH, length.into());
        Some(skipped..skipped + length)
    }
}
