//! Projects: which scope a repository launches in.

mod bind;
mod identify;
mod manage;

pub use bind::locate;
pub(crate) use bind::{bind, binding_for};
pub use identify::FindProject;
pub use manage::{AddProject, ListProjects, Project, RemoveProject, ShowProject, ShownProject};
