//! `prestage setup`: real apps in real sandboxes, seen by a real browser.

mod end_to_end;
mod inputs;
mod model;
mod model_server;
mod planted;
mod profile;
mod proof;

pub use crate::support::web_app::world;
use crate::support::web_app::{app, package, serving};
use crate::support::{Ran, Repo, Run, World, project_path};

const RECORD: &str = ".prestage/env-setup.json";
const TOKEN: &str = "tangerine-90417x";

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
