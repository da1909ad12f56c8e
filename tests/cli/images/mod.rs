//! Images: imported, pulled, made on first need and built; the runtimes in them; and the example profiles.

mod build;
mod examples;
mod import;
mod layer;
mod pins;
mod pull;
pub mod server;
pub mod standard;

use crate::support::{Ran, World};

/// Runs bash text in a new sandbox of this image.
#[track_caller]
fn inside(world: &World, image: &str, text: &str) -> Ran {
    world.run(&["run", "--no-repo", "--image", image, "--", "bash", "-c", text])
}

fn names(world: &World) -> Vec<String> {
    let images = world.run(&["image", "list", "--json"]).ok().json();
    images.as_array().unwrap().iter().map(|image| image["name"].as_str().unwrap().into()).collect()
}
