//! Profiles: setup scripts kept at a scope, and the choice among them that each launch makes.

mod changes;
mod check;
mod examples;
mod first;
mod plan;
mod read;
mod syntax;
mod write;

pub(crate) use changes::check_limits;
pub use changes::{ProfileChanges, Setting};
pub(crate) use check::check_setup;
pub use check::read_script;
pub use examples::{Example, example, examples};
pub(crate) use first::{TAKE_HAND_OVER, first_of};
pub(crate) use plan::{Plan, pin_choice, revision};
pub use read::{ExplainProfile, Explanation, ListProfiles, ListedProfile, SecretUse, ShowProfile, ShownProfile};
pub(crate) use syntax::{review_both, shebang_options};
pub use write::{AddProfile, ArchiveProfile, EditProfile, SavedProfile};
