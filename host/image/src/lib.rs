//! Images from tar files, OCI registries and Debian's archive.
//!
//! An [`Importer`] turns each of these into a [`Stack`] of stored layers. Names are the launcher's business.

mod bootstrap;
mod importer;
mod push;
mod registry;
mod stack;
mod tarball;
mod tree;

pub use importer::Importer;
pub use push::open_repository;
pub use registry::{Descriptor, Manifest, Registry};
pub use stack::Stack;
pub use tree::Tree;
