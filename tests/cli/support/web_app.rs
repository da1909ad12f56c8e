//! Small Node apps for `prestage setup`, and a world that can prove them.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Repo, Run, World, project_path, standard, template};

/// A world with the standard image and the browser, which is installed once for all tests.
pub fn world() -> World {
    static TEMPLATE: LazyLock<PathBuf> = LazyLock::new(|| {
        let recipe = std::fs::read_to_string(project_path("host/launcher/src/setup/browser/install.sh")).unwrap();
        let images = standard::world().run(&["image", "list", "--json"]).ok().stdout;
        template::keep("setup", &(recipe + &images), || {
            let world = standard::world();
            let first = app(&world, "first", &serving("'<h1>Hello</h1>'"));
            world.command(&["setup", first.path()]).start().slow().finish().ok().says("Installing Chromium");
            world
        })
    });
    let mut world = World::bare();
    world.unset("PRESTAGE_IMAGE");
    template::copy(&TEMPLATE, world.home());
    world
}

/// A server whose every answer is this JavaScript expression, which may use `request` and `response`.
pub fn serving(answer: &str) -> String {
    format!(
        "require('http').createServer((request, response) => {{ response.setHeader('Content-Type', 'text/html');
        response.end({answer}); }}).listen(4100);"
    )
}

pub fn package(scripts: Value) -> String {
    json!({ "name": "app", "scripts": scripts }).to_string()
}

/// A Node app with no dependencies.
pub fn app<'a>(world: &'a World, name: &str, server: &str) -> Repo<'a> {
    let package = package(json!({ "start": "node server.js" }));
    let quiet = "audit=false\nupdate-notifier=false\npackage-lock=false\n";
    world.repo(name, &[("package.json", &package), ("server.js", server), (".npmrc", quiet)])
}
