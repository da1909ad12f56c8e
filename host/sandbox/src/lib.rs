//! Sandbox backends and the layers that they stack.
//!
//! A [`Backend`] is thin: it starts and stops sandboxes and opens a stream to the runner in each. All that happens
//! inside goes over that stream. Images, checkouts and Prestage's own tools are immutable [`Layers`].

mod backend;
mod backends;
mod cluster;
mod custom;
mod digest;
#[cfg_attr(not(feature = "docker"), path = "without_docker.rs")]
mod docker;
mod helper;
mod ids;
mod init;
#[cfg_attr(not(feature = "kubernetes"), path = "without_kubernetes.rs")]
mod kubernetes;
mod layer_id;
mod layers;
mod limits;
mod native;
#[cfg(any(feature = "docker", feature = "kubernetes"))]
mod oci;
mod programs;
#[cfg(any(feature = "docker", feature = "kubernetes"))]
mod relay;
mod seals;
mod tools;
mod wait;

pub use backend::{Backend, Check, Closed, Connection, Duplex, SandboxId, Spec, Start};
pub use backends::{Backends, Engine, Placement};
pub use cluster::{Cluster, OpenRepository, Repository};
pub use digest::digest;
pub use init::short_path;
pub use kubernetes::Clusters;
pub use layer_id::LayerId;
pub use layers::{Hold, Layers};
pub use native::Native;
pub use programs::on_path;
pub use tools::{KEPT_BY_SUDO, TRUST_VARIABLES};
pub use wait::{blocking, take_turn, try_turn};
