//! What holds for every request, whoever answers it: the names that it may use, and the headers of its answer.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prestage::{Error, Result};
use url::Url;

use super::Api;
use super::problem::{self, Problem};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; \
    connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

pub async fn guard(State(api): State<Arc<Api>>, request: Request, next: Next) -> Response {
    let mut response = match check_names(&api.public_urls, request.headers()) {
        Ok(()) => problem::from_rejection(next.run(request).await).await,
        Err(error) => Problem::from(error).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub fn host(headers: &HeaderMap) -> Option<Authority> {
    headers.get(header::HOST)?.as_bytes().try_into().ok()
}

/// A page can point a name of its own at this server, but never an address: so any address may be the host.
fn check_names(public_urls: &[Url], headers: &HeaderMap) -> Result<()> {
    let is_ours = |host: &Authority| {
        let name = host.host().to_ascii_lowercase();
        name == "localhost"
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || public_urls.iter().any(|url| url.host_str() == Some(&name))
    };
    let Some(host) = host(headers).filter(is_ours) else {
        return Err(Error::new("http.host", "this server does not go by the name in the Host header")
            .hint("use its address, or start it with --public-url https://NAME"));
    };
    let is_our_page = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, authority)| host == authority)
            || public_urls.iter().any(|url| url.origin().ascii_serialization() == origin)
    };
    match headers.get(header::ORIGIN).is_none_or(|origin| origin.to_str().is_ok_and(is_our_page)) {
        true => Ok(()),
        false => Err(Error::new("http.origin", "a page of another site may not call this server")
            .hint("if that site is this server behind a proxy, start it with --public-url https://NAME")),
    }
}
