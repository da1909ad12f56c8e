//! The runtime versions that a launch should use, without the cost of a scan.

use std::path::Path;

use prestage_model::Result;
use prestage_model::scan::Scan;
use prestage_plugin::{PluginSet, Repository as Files};

use super::commit;
use crate::Launcher;
use crate::repo::Git;
use crate::util::blocking;

impl Launcher {
    /// What the files at a folder's top pin: [`Scan::pins`], with [`Scan::warnings`]. No plugin is loaded unless one
    /// of those files concerns it.
    pub(crate) async fn pins_in_folder(&self, plugins: &PluginSet, dir: &Path) -> Result<Scan> {
        self.pins(plugins, Files::top_of(dir)?).await
    }

    /// The same for a commit or tree of the git repository at `dir`, which may be bare.
    pub(crate) async fn pins_at_commit(&self, plugins: &PluginSet, dir: &Path, commit: &str) -> Result<Scan> {
        self.pins(plugins, commit::files(&Git::at(dir), Some(commit), false).await?).await
    }

    async fn pins(&self, plugins: &PluginSet, top: Files) -> Result<Scan> {
        let (host, plugins) = (self.plugin_host().clone(), plugins.clone());
        blocking(move || host.pins(&plugins, top)).await
    }
}
