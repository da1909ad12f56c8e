//! The words of Prestage as types, with no I/O.
//!
//! A [`Launch`] takes a sandbox from nothing to ready, and its [`Event`]s are the one record of how that went.
//! Every crate reports failure as an [`Error`], which names the cause and the way out.

mod automation;
mod bound;
mod call;
mod error;
mod error_kind;
mod event;
mod finding;
mod firing;
pub mod handover;
mod launch;
mod name;
pub mod network;
mod profile;
mod progress;
mod remote;
mod resolution;
pub mod scan;
mod scope;
mod secret;
mod settings;
mod setup;
mod text;
mod time;
mod way_out;

pub use automation::Automation;
pub use bound::{BoundHost, Placeholder};
pub use call::{Call, Session};
pub use error::{Context, Error, Result, root_cause};
pub use error_kind::ErrorKind;
pub use event::{Event, EventKind, Outcome, Script};
pub use finding::{Diagnosis, LeakVerdict, Severity};
pub use firing::{Firing, FiringStatus, Schedule, Trigger};
pub use launch::{BackendKind, Launch, LaunchId, Status, Work};
pub use name::Name;
pub use profile::{Choice, Profile, ProfileRef, ProfileSettings, Revision, StartedBy};
pub use progress::{Progress, ProgressUpdate};
pub use remote::{normalize_remote, remote_without_credentials};
pub use resolution::{Holds, Level, Resolution, find_profile, resolve};
pub use scope::Scope;
pub use secret::Secret;
pub use settings::Settings;
pub use setup::{FailurePolicy, Limits, SecretRef, Setup};
pub use time::Time;
