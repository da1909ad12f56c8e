use std::path::PathBuf;
use std::sync::Arc;

use prestage_model::{BackendKind, Progress, Result, Settings};
use prestage_plugin::PluginHost;
use prestage_sandbox::{Backend, Backends, Cluster, Clusters, Layers, Placement};
use prestage_store::Store;
use tokio::sync::OnceCell;

use crate::access::LaunchScopes;
use crate::calls::Intervals;
use crate::launch::{Followers, Keepers, Watcher};
use crate::remote::{Server, only_on_the_host};
use crate::secrets::SecretProvider;
use crate::{Builder, Caller, Home, Operation};

/// Runs operations against one state folder. Clones share everything, and each part is opened on first use.
#[derive(Clone)]
pub struct Launcher {
    shared: Arc<Shared>,
    caller: Caller,
    /// Whether this is inside a change that the audit log has already.
    is_audited: bool,
    server: Option<Server>,
    progress: Progress,
    watcher: Watcher,
    keepers: Keepers,
    /// For a keeper, the cluster that its launch is on.
    cluster: Option<Box<Cluster>>,
}

struct Shared {
    home: Home,
    settings: Settings,
    secret_provider: Option<Arc<dyn SecretProvider>>,
    custom_backend: Option<Arc<dyn Backend>>,
    store: OnceCell<Store>,
    plugin_host: PluginHost,
    clusters: Clusters,
    followers: Followers,
    launch_scopes: LaunchScopes,
    fleet: crate::servers::Fleet,
}

impl Launcher {
    pub(crate) fn built(builder: Builder) -> Self {
        let Builder { home, settings, keepers, secret_provider, custom_backend, handles_faults } = builder;
        let settings: Settings = settings.into_iter().collect();
        let plugin_host = PluginHost::with_fault_handlers(home.path().join("plugin-cache"), handles_faults);
        Self {
            shared: Arc::new(Shared {
                home,
                settings: settings.clone(),
                secret_provider,
                custom_backend,
                plugin_host,
                store: OnceCell::new(),
                followers: Followers::default(),
                clusters: Clusters::new(prestage_image::open_repository(settings.clone())),
                launch_scopes: LaunchScopes::default(),
                fleet: Default::default(),
            }),
            caller: Caller::Operator,
            is_audited: false,
            server: None,
            progress: Progress::default(),
            watcher: Watcher::default(),
            keepers,
            cluster: None,
        }
    }

    /// Runs one operation, if the caller may.
    pub async fn run<O: Operation>(&self, mut operation: O) -> Result<O::Output> {
        let audited = match &self.server {
            None => self.admit(&O::schema_name(), operation.needs()).await?,
            Some(server) => match Box::pin(self.open_for(server, operation.remotely())).await? {
                Some(sending) => return sending.send(self, operation).await,
                None => None,
            },
        };
        let inside = audited.is_some().then(|| Self { is_audited: true, ..self.clone() });
        let result = operation.run(inside.as_ref().unwrap_or(self)).await;
        if let Some(audited) = audited {
            let outcome = result.as_ref().map(O::made);
            self.conclude(audited, outcome).await;
        }
        result
    }

    /// This launcher, acting for `caller`.
    #[must_use]
    pub fn with_caller(&self, caller: Caller) -> Self {
        Self { caller, ..self.clone() }
    }

    /// This launcher, driving a server in place of its own state folder, which then holds only caches.
    #[must_use]
    pub fn with_server(&self, server: Server) -> Self {
        Self { server: Some(server), ..self.clone() }
    }

    /// The server that it drives, if any.
    pub fn server(&self) -> Option<&Server> {
        self.server.as_ref()
    }

    /// For Prestage's own work, which no caller has a say in: keeping a launch, or making the standard image.
    pub(crate) fn on_its_own(&self) -> Self {
        Self { caller: Caller::Operator, is_audited: true, ..self.clone() }
    }

    pub(crate) fn is_audited(&self) -> bool {
        self.is_audited
    }

    pub(crate) fn launch_scopes(&self) -> &LaunchScopes {
        &self.shared.launch_scopes
    }

    /// This launcher, with operations that report their long work to `progress`.
    #[must_use]
    pub fn with_progress(&self, progress: Progress) -> Self {
        Self { progress, ..self.clone() }
    }

    /// Where operations report their long work.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// This launcher, with launches that show `watcher` what happens while they are set up.
    #[must_use]
    pub fn with_watcher(&self, watcher: Watcher) -> Self {
        Self { watcher, ..self.clone() }
    }

    pub(crate) fn watcher(&self) -> &Watcher {
        &self.watcher
    }

    /// This launcher, with the keepers that it starts running there.
    #[must_use]
    pub fn with_keepers(&self, keepers: Keepers) -> Self {
        Self { keepers, ..self.clone() }
    }

    pub(crate) fn keepers(&self) -> &Keepers {
        &self.keepers
    }

    pub(crate) fn intervals(&self) -> Result<Intervals> {
        Intervals::from_settings(self.settings())
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    pub(crate) fn secret_provider(&self) -> Option<&dyn SecretProvider> {
        self.shared.secret_provider.as_deref()
    }

    pub(crate) fn followers(&self) -> &Followers {
        &self.shared.followers
    }

    pub(crate) fn backend(&self) -> Result<Arc<dyn Backend>> {
        Ok(Arc::new(self.backends()?))
    }

    pub(crate) fn backends(&self) -> Result<Backends> {
        self.backends_on(self.cluster.clone())
    }

    pub(crate) fn backends_on(&self, cluster: Option<Box<Cluster>>) -> Result<Backends> {
        let backends = Backends::new(self.layers()?, self.settings(), self.shared.custom_backend.clone());
        match cluster {
            Some(cluster) => backends.on_cluster(&self.shared.clusters, cluster),
            None => Ok(backends),
        }
    }

    /// This launcher, with backends that find a launch's sandboxes where they were placed.
    pub(crate) fn placed(&self, placement: &Placement) -> Self {
        let cluster = if let Placement::Kubernetes(cluster) = placement { Some(cluster.clone()) } else { None };
        Self { cluster, ..self.clone() }
    }

    /// The backend that was asked for, or else that of `PRESTAGE_BACKEND`.
    pub(crate) fn wanted_backend(&self, asked: Option<BackendKind>) -> Result<Option<BackendKind>> {
        let default = || self.settings().get("PRESTAGE_BACKEND").map(|name| name.parse());
        asked.map(Ok).or_else(default).transpose()
    }

    /// Who this launcher acts for.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The state folder.
    pub fn home(&self) -> &Home {
        &self.shared.home
    }

    /// For files that pass between a keeper and its client.
    pub(crate) fn scratch_dir(&self) -> Result<PathBuf> {
        self.home().dir("scratch")
    }

    /// The layers on this machine.
    pub fn layers(&self) -> Result<Layers> {
        Layers::open(self.home().dir("machine")?)
    }

    /// Compiles, caches and runs plugins.
    pub fn plugin_host(&self) -> &PluginHost {
        &self.shared.plugin_host
    }

    pub(crate) fn fleet(&self) -> &crate::servers::Fleet {
        &self.shared.fleet
    }

    /// The store: at `PRESTAGE_DATABASE_URL`, or else in the state folder. Its key is in
    /// `PRESTAGE_KEY_FILE` or else in the state folder.
    pub async fn store(&self) -> Result<&Store> {
        if self.server.is_some() {
            return Err(only_on_the_host());
        }
        self.shared.store.get_or_try_init(|| Box::pin(self.open_store())).await
    }
}
