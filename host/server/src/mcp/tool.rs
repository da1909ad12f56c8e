//! What a tool is: its arguments' type, whose docs are its description, and what it does with them.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use prestage::launch::FindLaunch;
use prestage::model::{Context, LaunchId};
use prestage::{Error, Launcher, Result};
use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::Reach;

pub trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const IS_READ_ONLY: bool = false;
    /// Whether it watches [`Session::cancel`] itself. Any other is dropped.
    const CANCELS_ITSELF: bool = false;

    fn call(self, session: &Session) -> impl Future<Output = Result<Answer>> + Send;
}

/// What one call may use.
pub struct Session {
    pub launcher: Launcher,
    pub reach: Arc<Reach>,
    pub cancel: CancellationToken,
    /// Held from an edit's read to its write, since a model may send several edits of one file at once.
    pub editing: Arc<tokio::sync::Mutex<()>>,
}

impl Session {
    /// The launch with this id, if the client may use it.
    pub async fn launch(&self, id: &str) -> Result<LaunchId> {
        let launch = self.launcher.run(FindLaunch { id: id.into() }).await?;
        if self.reach.covers(&launch) { Ok(launch.id) } else { Err(self.reach.refusal(&format!("launch {id}"))) }
    }
}

pub struct Answer {
    pub text: String,
    pub is_error: bool,
}

impl Answer {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: false }
    }

    pub fn json(value: &impl Serialize) -> Result<Self> {
        serde_json::to_string(value).map(Self::text).or_fail("internal", "encode an answer")
    }
}

impl From<Error> for Answer {
    fn from(error: Error) -> Self {
        let hint = error.way_out().map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
        Self { text: format!("error[{}]: {error}{hint}", error.code), is_error: true }
    }
}

/// A tool as the client sees it, and the way to call it.
pub struct Offer {
    pub tool: rmcp::model::Tool,
    pub call: fn(Session, JsonObject) -> BoxFuture<'static, Result<Answer>>,
}

pub fn offer<T: Tool>() -> Offer {
    let schema = schemars::schema_for!(T);
    let description = schema.get("description").and_then(|text| text.as_str()).unwrap_or_default().replace('\n', " ");
    let tool = rmcp::model::Tool::new(T::NAME, description, JsonObject::new())
        .with_input_schema::<T>()
        .with_annotations(ToolAnnotations::new().read_only(T::IS_READ_ONLY));
    Offer { tool, call: |session, arguments| Box::pin(call::<T>(session, arguments)) }
}

async fn call<T: Tool>(session: Session, arguments: JsonObject) -> Result<Answer> {
    let work =
        serde_json::from_value::<T>(arguments.into()).or_fail("mcp.arguments", "read the arguments")?.call(&session);
    if T::CANCELS_ITSELF {
        return work.await;
    }
    let cancelled = || Error::new("mcp.cancelled", "the call was cancelled, and its outcome is unknown");
    session.cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(cancelled()))
}
