//! What the bundled detectors share: files with their line numbers, and the versions of tools that they pin.

mod files;
mod node;
pub mod path;
pub mod pins;
mod source;
pub mod version;
mod xml;
mod yaml;

pub use files::Files;
pub use node::{Merge, Node, Value};
pub use source::{Line, Source};
