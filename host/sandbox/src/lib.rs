//! Sandbox backends and the layers that they stack.
//!
//! A [`Backend`] is thin: it starts and stops sandboxes and opens a stream to the runner in each. All that happens
//! inside goes over that stream. Images, checkouts and Prestage's own tools are immutable [`Layers`].

mod backend;
mod backends;
#[cfg_attr(not(feature = "docker"), path = "without_docker.rs")]
mod docker;
mod helper;
mod ids;
mod layers;
mod native;
#[cfg(feature = "docker")]
mod relay;
mod tools;

pub use backend::{Backend, Check, Connection, Duplex, SandboxId, Spec};
pub use backends::{Backends, Engine, Placement};
pub use layers::{Hold, LayerId, Layers};
pub use native::{Native, on_path, short_path};
pub use tools::{KEPT_BY_SUDO, TRUST_VARIABLES};

use prestage_model::{Context, Result};

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.or_fail("sandbox", "finish a sandbox operation")?
}
