//! Projects: which scope a repository launches in.

mod bind;
mod identify;
mod manage;

pub use bind::locate;
pub(crate) use bind::{bind, binding_for, find_repository};
pub use identify::FindProject;
pub(crate) use manage::plugins_at;
pub use manage::{AddProject, AddedProject, ListProjects, Project, RemoveProject, ShowProject, ShownProject};
