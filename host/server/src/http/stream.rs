//! Server-sent events. Each stream has a task that reads only as fast as its client, so a slow one costs nobody else.

use std::convert::Infallible;

use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, StreamExt};
use prestage::Result;
use prestage::model::Context;
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::fields::Object;
use super::lapse::Watch;
use super::limits::Counted;
use super::problem::Problem;
use super::reply::{Reply, response};
use super::route::Asked;

pub struct Events(mpsc::Receiver<Event>);

pub struct Sender(mpsc::Sender<Event>);

#[derive(Deserialize, JsonSchema)]
pub struct Resume {
    /// The id of the last event that arrived. The header `Last-Event-ID` wins over this.
    last_event_id: Option<String>,
}

impl Resume {
    pub fn of(asked: &Asked) -> Result<Option<String>> {
        let given = asked.options::<Self>()?.last_event_id;
        Ok(asked.header("last-event-id").map(String::from).or(given).filter(|id| !id.is_empty()))
    }
}

impl Sender {
    pub async fn send(&self, name: &str, id: Option<String>, data: impl Serialize) -> Result<()> {
        let event = id.into_iter().fold(Event::default().event(name), Event::id);
        let event = event.json_data(data).or_fail("internal", "encode an event")?;
        // With the client gone, the stream's task is about to end.
        let _ = self.0.send(event).await;
        Ok(())
    }
}

/// A stream that the token has room for.
pub struct Opening {
    counted: Counted,
    watch: Watch,
    stop: CancellationToken,
}

impl Events {
    pub fn open(asked: &Asked) -> Result<Opening> {
        let (api, holder) = (&asked.api, asked.holder()?);
        let counted = api.limits.stream(holder.id())?;
        Ok(Opening { counted, watch: api.watches.of(api, holder), stop: api.stop.clone() })
    }
}

impl Opening {
    /// Runs `produce` until it ends, the client leaves, the token lapses or the server stops.
    pub fn start<F>(self, produce: impl FnOnce(Sender) -> F) -> Events
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let Self { counted, watch, stop } = self;
        let (sender, events) = mpsc::channel(1);
        let (produce, sender) = (Box::pin(produce(Sender(sender.clone()))), Sender(sender));
        tokio::spawn(async move {
            let _counted = counted;
            let ended = tokio::select! {
                biased;
                error = watch.lapsed() => Err(error),
                () = sender.0.closed() => return,
                () = stop.cancelled() => return,
                ended = produce => ended,
            };
            match ended {
                Ok(()) => drop(sender.send("end", None, json!({})).await),
                Err(error) => drop(sender.send("problem", None, Problem::from(error)).await),
            }
        });
        Events(events)
    }
}

impl IntoResponse for Events {
    fn into_response(mut self) -> Response {
        // Some clients and proxies show nothing, not even the headers, before the first bytes.
        let opening = stream::iter([Event::default().comment("open")]);
        let events = opening.chain(stream::poll_fn(move |context| self.0.poll_recv(context))).map(Ok::<_, Infallible>);
        ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new())).into_response()
    }
}

impl Reply for Events {
    fn describe(_: &mut SchemaGenerator) -> Object {
        response(StatusCode::OK, "text/event-stream", json!({}))
    }
}
