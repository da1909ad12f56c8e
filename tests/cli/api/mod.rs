//! `prestage serve`, through HTTP.

mod authorization;
mod clients;
mod idempotency;
mod launches;
mod operations;
mod requests;
mod resources;
mod sessions;
mod streams;

use serde_json::json;

use crate::support::{Client, Repo, World};

const SHOP: &str = "acme/web/shop";
/// Its path in the API.
const AT_SHOP: &str = "/v1/scopes/acme%2Fweb%2Fshop";
const SECRET: &str = "tangerine-90417x";

/// Bash that waits until [`open_gate`] is called, and prints `waiting` first.
const GATE: &str = "echo waiting; until [ -e /tmp/gate ]; do sleep 0.02; done";

/// Lets a call that ran [`GATE`] go on.
fn open_gate(client: &Client, launch: &str) {
    client.send("PUT", &format!("/v1/launches/{launch}/files?path=/tmp/gate"), "").is(204);
}

/// Gives the shop a profile with this script.
#[track_caller]
fn add_profile(client: &Client, script: &str) {
    client.post(&format!("{AT_SHOP}/profiles"), json!({ "name": "main", "settings": { "script": script } })).is(201);
}

/// The URL of a repository, for as long as the tests run. `before` is called ahead of each connection.
fn serve_git_after(world: &World, repo: &Repo, before: impl Fn() + Send + 'static) -> String {
    crate::support::git_daemon(world, repo.path(), before)
}

fn serve_git(world: &World, repo: &Repo) -> String {
    serve_git_after(world, repo, || {})
}
