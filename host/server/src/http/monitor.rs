//! Health checks, metrics and the log. All name a route by its pattern, so none can hold what a request carried.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prestage::access::{Needs, Target};
use prestage::background::Background;
use prestage::model::{Event, EventKind, LaunchId};
use prestage::{Error, Result};

use super::metrics::{MEDIA_TYPE, Metrics};
use super::{Api, Problem, Server, auth};

const STORE_PATIENCE: Duration = Duration::from_secs(5);

struct Monitor {
    api: Arc<Api>,
    background: Background,
    metrics: Arc<Metrics>,
}

impl Server {
    /// Adds `/healthz`, `/readyz` and `/metrics`, and counts and logs launches and the requests to every route so far.
    pub fn monitored(self, background: &Background) -> Result<Self> {
        let metrics = Arc::new(Metrics::new());
        let counted = metrics.clone();
        self.api.launcher.observe(move |id, event| {
            counted.count_event(&event.kind);
            log_event(id, event);
        })?;
        let monitor = Monitor { api: self.api.clone(), background: background.clone(), metrics: metrics.clone() };
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(ready))
            .route("/metrics", get(scrape))
            .with_state(Arc::new(monitor));
        let router = self.router.merge(routes).layer(axum::middleware::from_fn_with_state(metrics, measure));
        Ok(Self { router, ..self })
    }
}

/// Anyone may ask, so the reason for a failure goes only to the log.
async fn ready(State(monitor): State<Arc<Monitor>>) -> Result<&'static str, Problem> {
    let not_ready = |why: &str| Err(Error::new("server.unavailable", why).into());
    if !monitor.background.has_settled() {
        return not_ready("the server has yet to pick up its sandboxes");
    }
    let read = async { monitor.api.launcher.store().await?.lease_holder("").await };
    match tokio::time::timeout(STORE_PATIENCE, read).await {
        Ok(Ok(_)) => Ok("ok\n"),
        failure => {
            tracing::error!(?failure, "the store does not answer");
            not_ready("the store does not answer")
        }
    }
}

async fn scrape(State(monitor): State<Arc<Monitor>>, request: Request) -> Result<Response, Problem> {
    let Monitor { api, background, metrics } = &*monitor;
    let (head, _) = request.into_parts();
    let holder = auth::identify(api, &head).await?;
    let _counted = api.limits.request(holder.id())?;
    holder.launcher.permit(Needs::view(Target::Server)).await?;
    Ok(([(header::CONTENT_TYPE, MEDIA_TYPE)], metrics.text(&api.launcher, background).await?).into_response())
}

async fn measure(State(metrics): State<Arc<Metrics>>, request: Request, next: Next) -> Response {
    let (began, route) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    // A client must not be able to invent labels.
    let methods = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"];
    let method = methods.into_iter().find(|method| request.method() == *method).unwrap_or("other");
    let response = next.run(request).await;
    let (route, status) = (route.as_ref().map_or("none", MatchedPath::as_str), response.status().as_u16());
    metrics.count_request(method, route, status, began.elapsed());
    let duration_ms = began.elapsed().as_millis() as u64;
    match status {
        ..400 => tracing::debug!(method, route, status, duration_ms, "request"),
        _ => tracing::info!(method, route, status, duration_ms, "request"),
    }
    response
}

/// Only codes and numbers: the text of a timeline is for those who may read its project.
fn log_event(id: &LaunchId, event: &Event) {
    let launch = id.as_str();
    match &event.kind {
        EventKind::Ready { duration_ms } => tracing::info!(launch, duration_ms, "ready"),
        EventKind::Failed { error } => tracing::info!(launch, code = &*error.code, "failed"),
        EventKind::Stopped { .. } => tracing::info!(launch, "stopped"),
        EventKind::Removed => tracing::info!(launch, "removed"),
        _ => {}
    }
}
