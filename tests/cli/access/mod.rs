//! Who may do what, seen from the machine of someone who has only a token.

mod credentials;
mod host;
mod remote;
mod rights;

use crate::support::{Server, World, closed_address};

const SHOP: &str = "acme/web/shop";
const BLOG: &str = "acme/web/blog";
const SECRET: &str = "tangerine-90417x";

/// Another machine, on which `prestage` drives the server with a new token.
#[track_caller]
fn client(server: &Server, role: &str, scope: &str) -> World {
    bearing(server, &server.with_token(role, scope).token)
}

fn bearing(server: &Server, token: &str) -> World {
    let mut world = World::bare();
    world.set("PRESTAGE_SERVER", &server.url);
    world.set("PRESTAGE_TOKEN", token);
    world
}
