//! Starts a sandbox, and gives it its console, its warden and its broker.

use std::sync::Arc;

use prestage_model::{Error, Result};
use prestage_sandbox::{SandboxId, Spec};
use prestage_wire::Task;

use super::Keeper;
use super::console::{self, Console};
use super::live::{self, Live};
use crate::repo::Author;

/// Who commits. It is in memory, so that a snapshot holds nobody's name.
pub const AUTHOR_FILE: &str = "/run/prestage/author";

impl Keeper {
    /// Starts a sandbox, new or stopped, and connects to it.
    pub(super) async fn boot(&self, id: &SandboxId, spec: &Spec) -> Result<Arc<Live>> {
        if !self.launcher.gather_layers(&spec.layers).await? && spec.start == prestage_sandbox::Start::Again {
            // If one stays missing, the backend says so.
            let _ = Box::pin(self.remake_caches()).await;
        }
        self.launcher.backend()?.start(id, spec).await?;
        let live = self.attach(id, false).await?.ok_or_else(live::ended)?;
        let prepare = Task::Prepare { resolv_conf: live.network.resolv_conf() };
        let (runner, author) = (live.runner().await?, gitconfig(&self.state(|state| state.record.author.clone())));
        tokio::try_join!(runner.ask(prepare), runner.write_file(AUTHOR_FILE, author)).map_err(|error| {
            Error::new("image.unusable", format!("could not prepare the sandbox: {error}"))
                .hint("use an image that has bash; if this one worked before, `prestage gc` looks for damage")
        })?;
        let proxies: String =
            live.network.sandbox_env().iter().map(|(name, value)| format!("{name}={value}\n")).collect();
        if !proxies.is_empty() {
            live.runner().await?.write_file(prestage_wire::inside::DOCKER_ENV, proxies).await?;
        }
        Ok(live)
    }

    /// `takes_over` says that another keeper had the sandbox before.
    pub(super) async fn attach(&self, id: &SandboxId, takes_over: bool) -> Result<Option<Arc<Live>>> {
        let secrets = self.values_to_mask().await?;
        let brokering = self.brokering(&secrets)?;
        let plugins = self.state(|state| state.record.recipe.plugins.clone());
        if self.launcher.shares_store() {
            for plugin in plugins.iter().cloned().collect::<Vec<_>>() {
                // One that has left the store is reported by the console, if it is needed.
                let _ = self.launcher.heal_cache(&plugin).await;
            }
        }
        let console = Console::new(console::Settings {
            journal: self.journal.clone(),
            dir: (!self.launcher.shares_store()).then(|| self.dir.clone()),
            host: self.launcher.plugin_host().clone(),
            plugins,
            secrets,
        });
        let console = Arc::new(console);
        let warden = self.warden(id, console.clone(), takes_over).await?;
        Ok(Live::attach(self.supervisor(id)?, console, warden, brokering, takes_over, self.changed.clone())
            .await?
            .map(Arc::new))
    }
}

fn gitconfig(author: &Author) -> String {
    let quoted = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', " ");
    // With no name or address, git would refuse the agent's commits.
    let name = quoted(author.name.as_deref().unwrap_or("sandbox"));
    let email = quoted(author.email.as_deref().unwrap_or("prestage@localhost"));
    format!("[user]\n\tname = \"{name}\"\n\temail = \"{email}\"\n")
}
