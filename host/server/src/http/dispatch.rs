//! Takes a request from its token to its route's handler.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, Query, RawPathParams, Request, State, WebSocketUpgrade};
use axum::http::{HeaderMap, header};
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use prestage::model::Context;
use prestage::{Error, Result};
use tracing::Instrument;

use super::fields::{gather, invalid};
use super::limits::READ_PATIENCE;
use super::problem::Problem;
use super::route::{Asked, Route};
use super::{Api, auth, hints, idempotency};

pub fn router(routes: Vec<Route>) -> Router<Arc<Api>> {
    let mut paths = BTreeMap::<_, MethodRouter<_>>::new();
    for route in routes.into_iter().map(Arc::new) {
        let (path, method) = (route.path, MethodFilter::try_from(route.method.clone()).expect("it is a usual method"));
        let handler = move |State(api): State<Arc<Api>>, request: Request| async move {
            let answer = dispatch(api, route.clone(), request).await;
            answer.map_err(|error| Problem::from(hints::for_fields(error, &route.fields)))
        };
        let methods = paths.remove(path).unwrap_or_default();
        paths.insert(path, methods.on(method, handler));
    }
    paths.into_iter().fold(Router::new(), |router, (path, methods)| router.route(path, methods))
}

async fn dispatch(api: Arc<Api>, route: Arc<Route>, request: Request) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    // The body of a stranger is not read.
    let (holder, counted) = match route.role {
        Some(_) => {
            let holder = auth::identify(&api, &head).await?;
            let counted = api.limits.request(holder.id())?;
            (Some(holder), Some(counted))
        }
        None => (None, None),
    };
    let bytes = read_body(body, route.max_body).await?;
    if route.takes_json() && !bytes.is_empty() && !is_json(&head.headers) {
        return Err(Error::new("http.media_type", "the body must be JSON").hint("send Content-Type: application/json"));
    }
    let path = RawPathParams::from_request_parts(&mut head, &()).await.map_err(|cause| invalid(cause.body_text()))?;
    let path = path.iter().map(|(name, text)| (name.into(), text.into())).collect();
    let Query(query) = Query::try_from_uri(&head.uri).map_err(|cause| invalid(cause.body_text()))?;
    let (given, options) = gather(&route, path, query, &bytes)?;

    let upgrade = WebSocketUpgrade::from_request_parts(&mut head, &()).await.ok();
    let asked = Asked { api: api.clone(), holder, headers: head.headers, bytes, options, launch_id: None, upgrade };
    let work = async move {
        let _counted = counted;
        let key = if route.takes_key { idempotency::key(&asked)?.map(String::from) } else { None };
        match key {
            Some(key) => idempotency::once(&route, &key, asked, given).await,
            None => (route.handler)(asked, given).await,
        }
    };
    // A task of its own goes on when the client leaves, and turns a panic into an answer.
    api.work.spawn(work.in_current_span()).await.or_fail("internal", "finish the request")?
}

fn is_json(headers: &HeaderMap) -> bool {
    let media_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("application/json"))
}

async fn read_body(body: Body, most: usize) -> Result<Bytes> {
    let too_large = || Error::new("http.size", format!("this route takes a body of at most {} KiB", most >> 10));
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(READ_PATIENCE, Limited::new(body, most).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(cause)) if cause.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(cause)) => Err(invalid(format!("could not read the body: {cause}"))),
        Err(_) => Err(Error::new("http.slow", format!("the body took over {} seconds", READ_PATIENCE.as_secs()))),
    }
}
