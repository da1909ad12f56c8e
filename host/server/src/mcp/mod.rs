//! The Model Context Protocol, for an agent that lives outside its sandbox.
//!
//! The client's model is as untrusted as any agent. It can name no script, secret or scope, reaches only the
//! repositories that the operator allowed, and can neither push nor throw work away.

mod bounded;
mod launches;
mod reach;
mod sandbox;
mod tool;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use prestage::launch::{Update, Watcher};
use prestage::model::{Context, EventKind};
use prestage::{Launcher, Progress, Result};
pub use reach::Reach;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::task::TaskTracker;
use tool::{Offer, Session, offer};

const INSTRUCTIONS: &str = "Prestage gives you a sandbox with the user's repository, already set up. Call `launch`, \
    work with `bash` and the file tools, check with `diff`, and hand the work to the user with `pull`. Then `remove` \
    the launch, or `stop` it to go on later. Nothing that you do in a sandbox touches the user's files.";

/// Serves one client until it hangs up. Its launches live on.
pub async fn serve(
    launcher: Launcher,
    reach: Reach,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<()> {
    let tools = vec![
        offer::<launches::Scan>(),
        offer::<launches::Launch>(),
        offer::<sandbox::Bash>(),
        offer::<sandbox::ReadFile>(),
        offer::<sandbox::WriteFile>(),
        offer::<sandbox::EditFile>(),
        offer::<launches::Diff>(),
        offer::<launches::Pull>(),
        offer::<launches::Timeline>(),
        offer::<launches::Logs>(),
        offer::<launches::List>(),
        offer::<launches::Stop>(),
        offer::<launches::Start>(),
        offer::<launches::Remove>(),
    ];
    match (Server { launcher, reach: Arc::new(reach), editing: Arc::default(), tools }).serve((input, output)).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        greeted => greeted.or_fail("mcp", "greet the client")?.waiting().await.map(drop).or_fail("mcp", "serve"),
    }
}

struct Server {
    launcher: Launcher,
    reach: Arc<Reach>,
    editing: Arc<tokio::sync::Mutex<()>>,
    tools: Vec<Offer>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("prestage", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(|offer| offer.tool.clone()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no tool {:?}", request.name), None);
        let offer = self.tools.iter().find(|offer| offer.tool.name == request.name).ok_or_else(unknown)?;
        let reports = TaskTracker::new();
        let session = Session {
            launcher: self.reporting_to(&context, reports.clone()),
            reach: self.reach.clone(),
            cancel: context.ct,
            editing: self.editing.clone(),
        };
        let answer = (offer.call)(session, request.arguments.unwrap_or_default()).await.unwrap_or_else(Into::into);
        // A client drops progress that comes after the answer.
        reports.close();
        reports.wait().await;
        let content = vec![ContentBlock::text(bounded::shorten(&answer.text))];
        Ok(if answer.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }.into())
    }
}

impl Server {
    /// The launcher, with setup's steps and other long work sent as progress if the client asked for that.
    fn reporting_to(&self, context: &RequestContext<RoleServer>, reports: TaskTracker) -> Launcher {
        let Some(token) = context.meta.get_progress_token() else { return self.launcher.clone() };
        let (peer, sent) = (context.peer.clone(), AtomicU64::new(0));
        let report = Arc::new(move |message: String| {
            let number = sent.fetch_add(1, Ordering::Relaxed) as f64;
            let (peer, update) = (peer.clone(), ProgressNotificationParam::new(token.clone(), number));
            reports.spawn(async move { peer.notify_progress(update.with_message(message)).await });
        });
        let (on_step, last) = (report.clone(), parking_lot::Mutex::new(String::new()));
        let watcher = Watcher::new(move |update| {
            if let Update::Event(event) = update
                && let EventKind::StepStarted { name, .. } = &event.kind
            {
                on_step(name.clone());
            }
        });
        let progress = Progress::new(move |update| {
            if std::mem::replace(&mut *last.lock(), update.what.clone()) != update.what {
                report(update.what);
            }
        });
        self.launcher.with_watcher(watcher).with_progress(progress)
    }
}
