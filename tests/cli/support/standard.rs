//! The standard image, built once from an empty state folder and then shared.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::{Run, World, project_path, template};

/// What decides the content of a state folder with the standard image. Building one takes too long for every edit.
const SOURCES: &str = "cat host/image/src/* host/launcher/src/images/* host/store/src/schema.rs | sha256sum";
/// What the first launches printed, in the state folder.
pub const FIRST_RUN: &str = "first-run.log";

fn with_default_image(mut world: World) -> World {
    world.unset("PRESTAGE_IMAGE");
    world
}

/// A world whose default is the standard image.
pub fn world() -> World {
    static TEMPLATE: LazyLock<PathBuf> = LazyLock::new(|| {
        let stamp = Command::new("bash").args(["-c", SOURCES]).current_dir(project_path("")).finish().ok().stdout;
        template::keep("standard", &stamp, || {
            let world = with_default_image(World::bare());
            let launches = [(); 3].map(|()| world.command(&["run", "--no-repo", "--", "true"]).start().slow());
            let shown = launches.map(|launch| launch.finish().ok().stderr).concat();
            std::fs::write(world.home().join(FIRST_RUN), shown).unwrap();
            template::warm_up(&world);
            world
        })
    });
    let world = with_default_image(World::bare());
    template::copy(&TEMPLATE, world.home());
    world
}
