//! Projects: which scope a repository launches in.

mod bind;
mod credentials;
mod identify;
mod manage;

pub use bind::locate;
pub(crate) use bind::{bind, binding_for, find_repository, origin_of};
pub use credentials::{GitCredential, RemoveGitCredential, SetGitCredential};
pub use identify::{FindProject, IdentifyProject};
pub(crate) use manage::plugins_at;
pub use manage::{AddProject, AddedProject, ListProjects, Project, RemoveProject, ShowProject, ShownProject};
