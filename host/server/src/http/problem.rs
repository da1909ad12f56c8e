//! Errors as `application/problem+json` (RFC 9457).

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use prestage::{Error, ErrorKind};
use schemars::JsonSchema;
use serde::Serialize;

use super::reply::text;

pub const MEDIA_TYPE: &str = "application/problem+json";
const MAX_REJECTION_BYTES: usize = 4096;

/// A failure, with its cause and the way out.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Problem {
    /// Always `about:blank`: `code` tells problems apart.
    r#type: &'static str,
    /// The name of the status.
    title: &'static str,
    /// The HTTP status.
    status: u16,
    /// What went wrong.
    detail: String,
    /// A stable name to branch on, such as `launch.unknown`.
    code: String,
    /// What to do about it.
    hint: Option<String>,
}

pub fn status_of(error: &Error) -> StatusCode {
    match (&*error.code, error.kind()) {
        ("http.host", _) => StatusCode::MISDIRECTED_REQUEST,
        ("http.idempotency", _) => StatusCode::UNPROCESSABLE_ENTITY,
        ("http.media_type", _) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        ("http.slow", _) => StatusCode::REQUEST_TIMEOUT,
        (code, ErrorKind::Limit) if code.ends_with(".size") || code == "variable.limit" => {
            StatusCode::PAYLOAD_TOO_LARGE
        }
        (_, ErrorKind::Limit) => StatusCode::TOO_MANY_REQUESTS,
        (_, ErrorKind::Invalid) => StatusCode::BAD_REQUEST,
        (_, ErrorKind::NotFound) => StatusCode::NOT_FOUND,
        (_, ErrorKind::Conflict) => StatusCode::CONFLICT,
        (_, ErrorKind::Unauthenticated) => StatusCode::UNAUTHORIZED,
        (_, ErrorKind::Denied) => StatusCode::FORBIDDEN,
        (_, ErrorKind::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl Problem {
    fn new(status: StatusCode, error: Error) -> Self {
        let (hint, Error { code, message, .. }) = (error.way_out().map(String::from), error);
        let title = status.canonical_reason().unwrap_or_default();
        Self { r#type: "about:blank", title, status: status.as_u16(), detail: message, code: code.into(), hint }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::new(status_of(&error), error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(code = self.code, "{}", self.detail);
        }
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::TOO_MANY_REQUESTS => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        (status, advice, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response()
    }
}

/// Turns axum's own refusals, which are plain text or empty, into problems.
pub async fn from_rejection(response: Response) -> Response {
    let (status, media_type) = (response.status(), response.headers().get(header::CONTENT_TYPE));
    let is_plain = |media_type: &HeaderValue| media_type.as_bytes().starts_with(b"text/plain");
    if status < StatusCode::BAD_REQUEST || !media_type.is_none_or(is_plain) {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let said = axum::body::to_bytes(body, MAX_REJECTION_BYTES).await.unwrap_or_default();
    let error = match status {
        StatusCode::NOT_FOUND => Error::new("http.not_found", "there is nothing at this path")
            .hint("/openapi.json lists the routes; in a path, write the scope acme/web as acme:web"),
        StatusCode::METHOD_NOT_ALLOWED => Error::new("http.method", "this path does not take this method")
            .hint("the Allow header lists those it does"),
        _ if said.is_empty() => Error::new("http.request", status.to_string()),
        _ => Error::new("http.request", text(&said)),
    };
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.remove(header::CONTENT_TYPE);
    (head.headers, Problem::new(status, error)).into_response()
}
