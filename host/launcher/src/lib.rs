//! Gives a coding agent a sandbox that is already set up.
//!
//! Everything is an [`Operation`] that a [`Launcher`] runs. [`Launcher::builder`] makes one, [`Launcher::events`]
//! follows a launch, and [`background`] does what a server does by itself.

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
