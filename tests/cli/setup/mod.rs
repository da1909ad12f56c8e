//! `prestage setup`: real apps in real sandboxes, seen by a real browser.

mod end_to_end;
mod inputs;
mod model;
mod model_server;
mod planted;
mod profile;
mod proof;

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::images::standard;
use crate::support::{Ran, Repo, Run, World, project_path, template};

const RECORD: &str = ".prestage/env-setup.json";
const TOKEN: &str = "tangerine-90417x";

/// A world with the standard image and the browser, which is installed once for all tests.
pub fn world() -> World {
    static TEMPLATE: LazyLock<PathBuf> = LazyLock::new(|| {
        let recipe = std::fs::read_to_string(project_path("host/launcher/src/setup/browser/install.sh")).unwrap();
        let images = standard::world().run(&["image", "list", "--json"]).ok().stdout;
        template::keep("setup", &(recipe + &images), || {
            let world = standard::world();
            set_up(&world, &app(&world, "first", &serving("'<h1>Hello</h1>'")), &[]).ok().says("Installing Chromium");
            world
        })
    });
    let mut world = World::bare();
    world.unset("PRESTAGE_IMAGE");
    template::copy(&TEMPLATE, world.home());
    world
}

/// A server whose every answer is this JavaScript expression, which may use `request` and `response`.
fn serving(answer: &str) -> String {
    format!(
        "require('http').createServer((request, response) => {{ response.setHeader('Content-Type', 'text/html');
        response.end({answer}); }}).listen(4100);"
    )
}

fn package(scripts: Value) -> String {
    json!({ "name": "app", "scripts": scripts }).to_string()
}

/// A Node app with no dependencies.
fn app<'a>(world: &'a World, name: &str, server: &str) -> Repo<'a> {
    let package = package(json!({ "start": "node server.js" }));
    let quiet = "audit=false\nupdate-notifier=false\npackage-lock=false\n";
    world.repo(name, &[("package.json", &package), ("server.js", server), (".npmrc", quiet)])
}

/// Runs `prestage` in a repository.
#[track_caller]
fn at(world: &World, repo: &Repo, args: &[&str], input: &str) -> Ran {
    let mut running = world.command(args).current_dir(repo.path()).start().slow();
    running.write(input);
    running.finish()
}

#[track_caller]
fn set_up(world: &World, repo: &Repo, flags: &[&str]) -> Ran {
    at(world, repo, &[&["setup", "--json"], flags].concat(), "")
}

/// What the app answers in the next launch, which must be warm.
#[track_caller]
fn next_launch_shows(world: &World, repo: &Repo) -> String {
    let sandbox = world.launch(&[repo.path()]);
    assert_eq!(sandbox.launched.json()["warm"], true, "{}", sandbox.launched);
    sandbox.sh("curl -sS $PRESTAGE_APP_URL").ok().stdout
}

#[test]
fn the_published_schema_is_current() {
    let published = std::fs::read_to_string(project_path("docs/env-setup.schema.json")).unwrap();
    let current = World::bare().typed("setup --schema").ok().stdout;
    assert!(published == current, "run `prestage setup --schema > docs/env-setup.schema.json`");
}
