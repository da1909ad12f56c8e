//! What sets automations off.

use prestage::Result;
use prestage::access::Role::View;
use prestage::automations::{Delivered, MAX_PAYLOAD_BYTES, ReceiveWebhook, ShowFirings};
use serde_json::json;

use super::run;
use crate::http::reply::{Accepted, WithStatus, text};
use crate::http::route::{Asked, Route};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /v1/scopes/{scope}/automations/{name}/firings", "showFirings", View, run::<ShowFirings>),
        Route::new("POST /v1/hooks/{scope}/{name}", "webhook", View, receive)
            .about("Sets an automation off. It takes no token, but a signature in GitHub's or Standard Webhooks' form.")
            .fixed(json!({ "headers": [], "body": "" }))
            .bytes(MAX_PAYLOAD_BYTES)
            .open(),
    ]
}

async fn receive(asked: Asked, delivery: ReceiveWebhook) -> Result<Accepted<Delivered>> {
    let headers = asked.headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect();
    asked.api.launcher.run(ReceiveWebhook { headers, body: asked.bytes.to_vec(), ..delivery }).await.map(WithStatus)
}
