//! The one route of the `prestage` command. The library holds all that comes through it to the token's rights.

use axum::Json;
use axum::extract::ws::{Message, WebSocket};
use axum::response::{IntoResponse, Response};
use prestage::Result;
use prestage::access::Role::View;
use prestage::model::Context;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::json;
use tokio::net::UnixStream;

use super::Nothing;
use crate::http::fields::Object;
use crate::http::reply::Reply;
use crate::http::route::{Asked, Route};
use crate::remote::pump::{MESSAGE_BYTES, pump};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /v1/remote", "remote", View, open).about(
            "Gives the server's version. The `prestage` command opens a WebSocket here, whose protocol is its own.",
        ),
    ]
}

/// The server.
#[derive(Serialize, JsonSchema)]
struct ServerVersion {
    /// Its version of Prestage.
    version: &'static str,
}

struct Opened(Response);

impl IntoResponse for Opened {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Reply for Opened {
    fn describe(generator: &mut SchemaGenerator) -> Object {
        let mut answers = Json::<ServerVersion>::describe(generator);
        answers.insert("101".into(), json!({ "description": "Switching Protocols" }));
        answers
    }
}

async fn open(mut asked: Asked, _: Nothing) -> Result<Opened> {
    let Some(upgrade) = asked.upgrade.take() else {
        return Ok(Opened(Json(ServerVersion { version: env!("CARGO_PKG_VERSION") }).into_response()));
    };
    let (launcher, stop) = (asked.launcher()?.clone(), asked.api.stop.clone());
    let counted = asked.api.limits.stream(asked.holder()?.id())?;
    let (ours, theirs) = UnixStream::pair().or_fail("io", "make a socket")?;
    let serve = move |socket: WebSocket| async move {
        let _counted = counted;
        let bytes_of = |message| if let Message::Binary(bytes) = message { Some(bytes) } else { None };
        let (carry, answer) =
            (pump(socket, theirs, Message::Ping(Default::default()), bytes_of), launcher.answer(ours));
        stop.run_until_cancelled(async { tokio::join!(carry, Box::pin(answer)) }).await;
    };
    Ok(Opened(upgrade.max_message_size(MESSAGE_BYTES).on_upgrade(serve)))
}
