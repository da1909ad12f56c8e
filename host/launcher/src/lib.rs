//! Gives a coding agent a sandbox that is already set up.
//!
//! Everything is an [`Operation`] that a [`Launcher`] runs. [`Launcher::builder`] makes one, [`Launcher::events`]
//! follows a launch, and [`background`] does what a server does by itself.
//!
//! A command's operations are in the module of its subject. `prestage run` is [`launch::NewLaunch`] and then
//! [`Launcher::exec`]. The routes of `serve`, and `mcp`, are in the `prestage-server` crate.
//!
//! Every failure is an [`Error`], with a stable code and an [`ErrorKind`]. A launch that is refused is an error, while
//! one that begins and then fails is an answer, with the status `Failed`.
//!
//! # Cancellation
//!
//! Drop an operation's future. The keeper then cleans up by itself, which needs the runtime to go on. A new launch is
//! removed, even if it had just become ready. A restart or a start leaves the sandbox stopped with its work, unless it
//! was already ready. A [`calls::ShellCall`] goes on.
//!
//! # Your own parts
//!
//! - [`Launcher::with_caller`] acts for a token, or for a [`Caller`] that you build for a user of yours.
//!   [`Launcher::store`], [`Launcher::home`] and [`Launcher::layers`] are the operator's, and check nothing.
//! - [`Builder::secret_provider`] supplies the secrets that the store lacks, to launches but not to `setup`.
//! - [`Builder::custom_backend`] runs the sandboxes, and may wrap [`sandbox::Native`]. If its traffic does not pass the
//!   keeper, a launch with a network limit or a bound value is refused.
//! - On a PostgreSQL store, a long-running program also calls [`Launcher::join_servers`].
//!
//! The Cargo features `docker`, `kubernetes` and `postgres` are on by default. Without them, the native backend and
//! SQLite remain.
//!
//! # What it does to your process
//!
//! It prints nothing, and logs through `tracing`. It never forks, and changes no limit, umask, folder, environment
//! variable or allocator setting. It is no subreaper, and installs no TLS provider or global thread pool. Tokio may catch
//! `SIGCHLD`, wasmtime [handles faults](Builder::without_fault_handlers), and `malloc_trim` follows heavy output.
//!
//! Whatever the builder is told, the host's own programs and libraries read the environment: git, a secret's command,
//! `PATH`, the trust store, Docker's contexts and TLS files, and the proxy for the host's own requests.
//!
//! Keepers are tasks of your process unless [`Builder::keepers`] says otherwise. Each takes a thread and up to eight
//! descriptors, and one more for each connection, so raise `RLIMIT_NOFILE` yourself. If the process ends, its sandboxes
//! live on without a network until a launcher on that state folder picks them up.

pub mod access;
pub mod agents;
pub mod apply;
pub mod automations;
pub mod background;
mod builder;
mod bytes;
pub mod calls;
pub mod devcontainer;
mod frames;
#[cfg(test)]
mod fuzzed;
mod home;
pub mod images;
mod keeper;
pub mod launch;
mod launcher;
pub mod network;
mod operation;
pub mod plugins;
pub mod profiles;
pub mod projects;
pub mod remote;
mod repo;
mod runner;
pub mod scan;
pub mod secrets;
pub mod servers;
pub mod setup;
pub mod snapshots;
mod text;
mod tree;
mod util;
pub mod variables;
pub mod words;

pub use access::Caller;
/// For implementing a [`SecretProvider`](secrets::SecretProvider) or a [`Backend`](sandbox::Backend).
pub use async_trait::async_trait;
pub use builder::Builder;
pub use home::Home;
pub use launcher::Launcher;
pub use operation::Operation;
pub use prestage_model as model;
pub use prestage_model::{Error, ErrorKind, Progress, ProgressUpdate, Result};
pub use prestage_sandbox as sandbox;

/// Compiles the manual's example.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/api.md")]
struct Manual;
