//! Plugins: written, added, run in launches, and kept within their limits.

mod authoring;
mod bundled;
mod containment;
mod diagnoses;
mod scopes;

use std::process::Command;
use std::sync::LazyLock;

use crate::support::{PRESTAGE, Ran, Run, World, github_token, project_path};

/// A program with what an author has: this machine's toolchains and package settings, and `prestage` on the PATH.
pub fn as_author(world: &World, program: &str) -> Command {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let wasm = Command::new(project_path("scripts/build-plugins")).arg("--toolchain").start().slow().finish();
        let ours = PRESTAGE.trim_end_matches("/prestage");
        format!("{ours}:{}:{}", wasm.ok().stdout.trim(), std::env::var("PATH").unwrap())
    });
    let mut command = Command::new(program);
    command.current_dir(world.dir()).env("PATH", &*PATH).env("PRESTAGE_HOME", world.home());
    command.env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/plugin-builds"));
    command
}

/// Runs `prestage plugin ARGS...` as an author.
#[track_caller]
fn author(world: &World, args: &[&str]) -> Ran {
    as_author(world, PRESTAGE).arg("plugin").args(args).start().slow().finish()
}

fn build(project: &str) -> String {
    author(&World::bare(), &["build", &project_path(project)]).ok().stdout.trim().into()
}

static MISBEHAVING: LazyLock<String> = LazyLock::new(|| build("tests/cli/fixtures/misbehaving"));
static COMPANY_KEYS: LazyLock<String> = LazyLock::new(|| build("examples/plugins/company-keys"));

const COMPANY_KEY: &str = "acme_4f9Qk27LmZx81TbW";

#[track_caller]
fn add(world: &World, source: &str, scope: &str, settings: &[&str]) -> Ran {
    let settings = settings.iter().flat_map(|setting| ["--set", setting]);
    world.run(&["plugin", "add", source, "--scope", scope].into_iter().chain(settings).collect::<Vec<_>>())
}
