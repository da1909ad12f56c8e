//! Asks for an answer that can be searched, and masks it.

use http::header::{ACCEPT_ENCODING, ALT_SVC, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use hyper::body::{Body as _, Incoming};
use prestage_mask::Secrets;

use super::body::{self, Body, Pace};
use super::filter::Filter;
use super::masks::Masks;
use super::range::Wanted;

/// Parts of the names of media types that are text.
const TEXT: [&str; 6] = ["text/", "json", "xml", "javascript", "yaml", "urlencoded"];

/// Colour codes inside a value make it longer, and nobody waits for the middle of a file.
const FILE_LAG: usize = 64 << 10;

/// The entries of a header that is a list, in lower case.
pub fn listed(headers: &HeaderMap, name: HeaderName) -> Vec<String> {
    let lines = headers.get_all(name).iter().map(|line| String::from_utf8_lossy(line.as_bytes()).to_lowercase());
    let entries = |line: String| line.split(',').map(|entry| entry.trim().to_owned()).collect::<Vec<_>>();
    lines.flat_map(entries).filter(|entry| !entry.is_empty()).collect()
}

/// Leaves gzip as the only compression that the request accepts, and widens its range.
pub fn ask_plainly(headers: &mut HeaderMap, masks: &Masks) -> Option<Wanted> {
    let wanted = Wanted::widen(headers, masks.reach);
    let takes_gzip = wanted.is_none() && listed(headers, ACCEPT_ENCODING).iter().any(|coding| coding == "gzip");
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(if takes_gzip { "gzip" } else { "identity" }));
    wanted
}

/// The answer as the sandbox may see it, or why it may not.
pub fn masked(
    answer: Response<Incoming>,
    wanted: Option<Wanted>,
    masks: &Masks,
) -> Result<Response<Body>, &'static str> {
    let (mut head, incoming) = answer.into_parts();
    let (headers, mut part) = (&mut head.headers, 0..u64::MAX);
    if listed(headers, TRANSFER_ENCODING).iter().any(|coding| coding != "chunked") {
        return Err("its answer has a transfer coding that cannot be searched for the value");
    }
    let ends_with_connection = !headers.contains_key(TRANSFER_ENCODING) && !headers.contains_key(CONTENT_LENGTH);
    if headers.remove(TRANSFER_ENCODING).is_some() {
        headers.remove(CONTENT_LENGTH);
    }
    // That would send the client to QUIC, where no value is put in.
    headers.remove(ALT_SVC);

    let is_partial = head.status == StatusCode::PARTIAL_CONTENT;
    if is_partial {
        part = wanted.and_then(|it| it.narrow(headers)).ok_or("it answered with a range that was not asked for")?;
        if part.is_empty() {
            head.status = StatusCode::RANGE_NOT_SATISFIABLE;
        }
    }
    let kinds = listed(headers, CONTENT_TYPE);
    let is_text = kinds.first().is_none_or(|kind| TEXT.iter().any(|text| kind.contains(text)));
    let secrets = if is_text { &masks.text } else { &masks.binary };
    let is_live =
        !headers.contains_key(CONTENT_LENGTH) || kinds.iter().any(|kind| kind.starts_with("text/event-stream"));
    let pace = Pace { lag: masks.reach as usize + if is_live { 0 } else { FILE_LAG }, is_live, ends_with_connection };
    let mut codings = listed(headers, CONTENT_ENCODING);
    codings.retain(|coding| coding != "identity" && !incoming.is_end_stream());
    let filter = match &codings[..] {
        [] => Filter::mask(secrets),
        [only] if is_partial || !["gzip", "x-gzip"].contains(&&**only) => return Err(UNSEARCHABLE),
        [_] if is_text => {
            headers.remove(CONTENT_ENCODING);
            headers.remove(CONTENT_LENGTH);
            Filter::unpack(secrets)
        }
        [_] => Filter::watch(secrets),
        _ => return Err(UNSEARCHABLE),
    };
    // A new answer, so that the server's own words for the status stay behind.
    let mut response = Response::new(body::filtered(incoming, filter, part, pace));
    (*response.status_mut(), *response.headers_mut()) = (head.status, masked_headers(&head.headers, &masks.text));
    Ok(response)
}

const UNSEARCHABLE: &str =
    "its answer is compressed in a way that was not asked for, and cannot be searched for the value";

pub fn masked_headers(headers: &HeaderMap, secrets: &Secrets) -> HeaderMap {
    let mask = |(name, value): (&HeaderName, &HeaderValue)| {
        let is_clean = secrets.matches(name.as_ref()).iter().all(|found| !found.distinctive);
        let shown = if name == CONTENT_LENGTH { value.as_bytes().into() } else { secrets.mask(value.as_bytes()) };
        Some((name.clone(), HeaderValue::from_bytes(&shown).ok().filter(|_| is_clean)?))
    };
    headers.iter().filter_map(mask).collect()
}
