//! A project sets itself up, proves that it runs, and keeps what worked as its profile.
//!
//! [`NewSetup`] scans and stores a run, which is then pending or waits for input. [`RunSetup`] does the work, and is
//! also how a waiting run goes on. [`FindSetup`] shows a run at any time.

mod attempt;
mod browser;
mod draft;
mod drive;
mod inputs;
mod keep;
mod model;
mod operations;
mod proof;
mod read;
mod record;
mod run;
mod scripts;
mod search;
mod storage;

pub use inputs::{LOGIN_PASSWORD, LOGIN_USER};
pub use model::DEFAULT_BUDGET;
pub use operations::{NewSetup, RunSetup};
pub use read::{FindSetup, ListSetups, ReadScreenshot, ResumableSetups, Screenshot};
pub use record::{App, Author, EnvFile, RECORD_FILE, Record, Setting, Step};
pub use run::{Consent, Need, Note, Proof, ProofKind, SetupRun, SetupStatus, Storage};
pub(crate) use storage::{SCREENSHOTS, unknown_setup};
