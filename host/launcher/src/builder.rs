use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use prestage_model::BackendKind;
use prestage_sandbox::Backend;

use crate::calls::Intervals;
use crate::launch::Keepers;
use crate::secrets::SecretProvider;
use crate::{Home, Launcher};

/// Makes a [`Launcher`]. It takes no setting from the environment unless [`Builder::environment`] is called.
///
/// ```
/// # fn main() -> prestage::Result<()> {
/// let launcher = prestage::Launcher::builder(prestage::Home::at("/var/lib/hosting")?)
///     .image("standard")
///     .snapshot_quota(100 << 30)
///     .setting("HTTPS_PROXY", "http://proxy.example.com:3128")
///     .build();
/// # Ok(()) }
/// ```
#[must_use]
pub struct Builder {
    pub(crate) home: Home,
    pub(crate) settings: Vec<(OsString, OsString)>,
    pub(crate) keepers: Keepers,
    pub(crate) secret_provider: Option<Arc<dyn SecretProvider>>,
    pub(crate) custom_backend: Option<Arc<dyn Backend>>,
    pub(crate) handles_faults: bool,
}

impl Launcher {
    /// A launcher for the operator of this state folder, with the settings in this process's environment.
    pub fn new(home: Home) -> Self {
        Self::builder(home).environment().build()
    }

    /// Begins a launcher for the operator of this state folder.
    pub fn builder(home: Home) -> Builder {
        let (settings, keepers) = Default::default();
        Builder { home, settings, keepers, secret_provider: None, custom_backend: None, handles_faults: true }
    }
}

impl Builder {
    /// Takes each setting that is not given here from this process's environment, as it is now.
    pub fn environment(mut self) -> Self {
        self.settings.splice(..0, std::env::vars_os());
        self
    }

    /// Gives any setting, by the name and in the form of its environment variable.
    pub fn setting(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.settings.push((name.into(), value.into()));
        self
    }

    /// The image of a launch whose request and profile name none.
    pub fn image(self, name: &str) -> Self {
        self.setting("PRESTAGE_IMAGE", name)
    }

    /// The backend of a launch that names none.
    pub fn backend(self, kind: BackendKind) -> Self {
        self.setting("PRESTAGE_BACKEND", kind.as_str())
    }

    /// The file with the key that encrypts stored values, in place of one in the state folder.
    pub fn key_file(self, path: impl Into<PathBuf>) -> Self {
        self.setting("PRESTAGE_KEY_FILE", path.into())
    }

    /// The most disk that all snapshots together may take.
    pub fn snapshot_quota(self, bytes: u64) -> Self {
        self.setting("PRESTAGE_SNAPSHOT_QUOTA", bytes.to_string())
    }

    /// The times by which keepers supervise their sandboxes.
    pub fn intervals(self, intervals: Intervals) -> Self {
        intervals.to_env().fold(self, |builder, (name, value)| builder.setting(name, value))
    }

    /// Where keepers run, in place of this process.
    pub fn keepers(self, keepers: Keepers) -> Self {
        Self { keepers, ..self }
    }

    /// Where the secrets that are not in the store come from.
    pub fn secret_provider(self, provider: impl SecretProvider + 'static) -> Self {
        Self { secret_provider: Some(Arc::new(provider)), ..self }
    }

    /// Runs the sandboxes of every launch that names no backend, as [`BackendKind::Custom`].
    pub fn custom_backend(self, backend: impl Backend + 'static) -> Self {
        Self { custom_backend: Some(Arc::new(backend)), ..self }
    }

    /// Keeps wasmtime from installing its handlers for `SIGSEGV`, `SIGILL` and `SIGFPE`, which pass on every fault that
    /// is not a plugin's. Plugins then check each access to their memory: more slowly, and with no Spectre mitigation.
    pub fn without_fault_handlers(self) -> Self {
        Self { handles_faults: false, ..self }
    }

    /// Makes the launcher. Nothing is opened or started yet, and a bad setting is reported by what needs it.
    pub fn build(self) -> Launcher {
        Launcher::built(self)
    }
}
