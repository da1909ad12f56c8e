//! The words of Prestage as types, with no I/O.
//!
//! A [`Launch`] takes a sandbox from nothing to ready, and its [`Event`]s are the one record of how that went.
//! Every crate reports failure as an [`Error`], which names the cause and the way out.

mod error;
mod event;
pub mod handover;
mod launch;
mod scope;
mod secret;
mod setup;

pub use error::{Context, Error, Result};
pub use event::{Event, EventKind, Outcome};
pub use launch::{Launch, LaunchId, Status, Work};
pub use scope::Scope;
pub use secret::Secret;
pub use setup::{FailurePolicy, Limits, SecretRef, Setup};
