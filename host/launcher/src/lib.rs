//! Gives a coding agent a sandbox that is already set up.
//!
//! Everything is an [`Operation`] that a [`Launcher`] runs.

pub mod access;
pub mod agents;
pub mod apply;
pub mod automations;
mod bytes;
pub mod calls;
pub mod devcontainer;
mod frames;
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
mod repo;
mod runner;
pub mod scan;
pub mod secrets;
pub mod servers;
pub mod setup;
pub mod snapshots;
mod tree;
mod util;
pub mod variables;

pub use access::Caller;
pub use home::Home;
pub use launcher::Launcher;
pub use operation::Operation;
pub use prestage_model as model;
pub use prestage_model::{Error, ErrorKind, Progress, ProgressUpdate, Result};
