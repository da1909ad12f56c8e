//! Profiles: setup scripts kept at a scope, and the choice among them that each launch makes.

mod check;
mod plan;

pub use check::{check_setup, read_script};
pub use plan::Plan;
