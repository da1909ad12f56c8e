//! The harness. A [`World`] is one user's machine: a state folder, a working folder and a clean environment.
//!
//! ```ignore
//! let world = World::new();
//! let repo = world.repo("shop", &[("README.md", "hello\n")]);
//! let sandbox = world.launch(&[repo.path(), "--script", &world.script("echo A=1 >> $PS_ENV")]);
//! assert_eq!(sandbox.sh("echo $A").ok().stdout, "1\n");
//! ```
#![allow(dead_code, unused_imports, reason = "each topic uses its own part of the harness")]

mod clean_up;
mod cluster;
mod engine;
mod fleet;
pub mod git_server;
mod mcp;
mod namespace;
mod ordinary_user;
mod postgres;
mod process;
mod repo;
mod sandbox;
mod server;
pub mod standard;
pub mod template;
mod terminal;
pub mod web_app;
mod world;

pub use cluster::Cluster;
pub use engine::Engine;
pub use fleet::Load;
pub use mcp::McpClient;
pub use namespace::Namespace;
pub use postgres::Postgres;
pub use process::{
    Ran, Run, Running, command_lines, eventually, freeze, process_running, until_running, with_time_enough,
};
pub use repo::{Repo, git_daemon};
pub use sandbox::Sandbox;
pub use server::{Answer, Client, Events, Sent, Server};
pub use template::{IMAGE, root_tar, service_root};
pub use terminal::Terminal;
pub use world::{World, closed_address};

/// The binary under test.
pub const PRESTAGE: &str = env!("CARGO_BIN_EXE_prestage");

/// Bash text that gives the Docker inside a sandbox the image `mini`, of a few of the sandbox's own programs.
pub const MINI_IMAGE: &str = r"programs=$(echo /bin/{bash,cat,rm,sh,sleep})
    { echo $programs; ldd $programs /usr/bin/perl | grep -o '/[^ :]*' | grep lib; } | xargs -n 1 | sort -u |
        tar -ch -T - 2> /dev/null | docker import - mini";

/// Whether these tests run as part of `tests/docker_backend`, where every [`World`] launches on Docker.
pub fn on_docker() -> bool {
    env!("CARGO_CRATE_NAME") == "docker_backend"
}

/// Whether these tests run as part of `tests/kubernetes_backend`, where every [`World`] launches on a cluster.
pub fn on_kubernetes() -> bool {
    env!("CARGO_CRATE_NAME") == "kubernetes_backend"
}

/// The lines of an HTTP request, up to the empty one.
pub fn request_head(client: impl std::io::BufRead) -> Vec<String> {
    client.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

/// Made here, so that no file holds something that looks like a live token.
pub fn github_token() -> String {
    format!("ghp_{}", "a1B2c3D4e5F6".repeat(3))
}

/// A path in this repository.
pub fn project_path(relative: &str) -> String {
    format!("{}/../../{relative}", env!("CARGO_MANIFEST_DIR"))
}
