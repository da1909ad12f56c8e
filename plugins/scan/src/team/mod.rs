//! What the team wrote down, which outranks a guess.

mod environments;
mod tasks;

use manifests::{Files, path};
use prestage_plugin_sdk::detector::Evidence;
pub use tasks::MAKEFILES;
use tasks::Task;

use crate::projects::Draft;
use crate::{among, mentions, ports, quote, words};

pub const GLOBS: [&str; 4] = [
    ".devcontainer/devcontainer.json",
    ".devcontainer/*/devcontainer.json",
    ".cursor/environment.json",
    ".github/workflows/copilot-setup-steps.y*ml",
];

/// Each ecosystem's programs, and the words with which they fetch dependencies.
const PROGRAMS: [(&str, &str, &str); 17] = [
    ("node", "npm pnpm yarn bun npx node bunx vitest jest", "install ci i --frozen-lockfile --immutable"),
    (
        "python",
        "python python3 pip pip3 uv poetry pdm pipenv pytest tox gunicorn uvicorn flask daphne streamlit",
        "install sync",
    ),
    ("go", "go", "download tidy get vendor"),
    ("rust", "cargo", "fetch build"),
    ("ruby", "bundle rails rake rspec ruby", "install setup"),
    (
        "java",
        "mvn mvnw gradle gradlew java",
        "install package build dependencies dependency:go-offline dependency:resolve",
    ),
    ("php", "composer php artisan", "install"),
    ("dotnet", "dotnet", "restore build"),
    ("elixir", "mix iex", "deps.get setup"),
    ("deno", "deno", "install cache"),
    ("dart", "dart flutter", "get"),
    ("swift", "swift", "resolve build"),
    ("scala", "sbt mill", "update compile"),
    ("clojure", "lein clojure clj", "deps -P"),
    ("haskell", "stack cabal", "build"),
    ("gleam", "gleam", "download"),
    ("crystal", "shards crystal", "install"),
];

/// The usual names of each role's task, likeliest first.
const ROLES: [(&str, &[&str]); 4] = [
    ("install", &["setup", "bootstrap", "deps", "dependencies", "install", "install-dev", "init"]),
    ("build", &["build"]),
    ("start", &["dev", "run", "start", "serve", "server"]),
    ("test", &["test", "tests", "check"]),
];

/// The weakest source goes first, so that each one overwrites those before it.
pub fn apply(files: &Files, drafts: &mut [Draft]) {
    for neighbours in drafts.chunk_by_mut(|a, b| a.dir == b.dir) {
        procfile(files, neighbours, "Procfile");
        apply_tasks(files, neighbours);
        procfile(files, neighbours, "Procfile.dev");
    }
    environments::apply(files, drafts);
}

fn programs(ecosystem: &str) -> (&'static str, &'static str) {
    PROGRAMS.iter().find(|(own, ..)| *own == ecosystem).map_or(("", ""), |(_, programs, verbs)| (programs, verbs))
}

fn uses(text: &str, ecosystem: &str) -> bool {
    words(text).any(|word| among(programs(ecosystem).0, path::name(word)))
}

/// Whether bash text installs an ecosystem's dependencies, as opposed to a tool or nothing.
fn installs(text: &str, ecosystem: &str) -> bool {
    text.split(['\n', ';', '&', '|']).any(|command| {
        let all: Vec<&str> = words(command).collect();
        let (programs, verbs) = programs(ecosystem);
        let Some(start) = all.iter().position(|word| among(programs, path::name(word))) else { return false };
        let Some(verb) = all[start..].iter().position(|word| among(verbs, word)) else {
            return all == ["yarn"] || all == ["bundle"];
        };
        let rest = &all[start + verb + 1..];
        let names_own = rest.iter().any(|word| among("-r -e --requirement --editable", word) || word.starts_with('.'));
        let names_others = match ecosystem {
            "python" if all.iter().any(|word| path::name(word).starts_with("pip") && !word.ends_with("pipenv")) => {
                !names_own && !all.contains(&"sync")
            }
            "python" => all[..start + verb].iter().any(|word| among("tool python pre-commit playwright", word)),
            "node" => all.iter().any(|word| among("-g --global global playwright husky corepack", word)),
            _ => false,
        };
        !names_others
    })
}

fn warn_of_other_manager(files: &Files, draft: &Draft, does: &str, evidence: &Evidence) {
    let manager = draft.package_manager;
    let has_rivals = draft.locked && among("node python", draft.ecosystem);
    if has_rivals && installs(does, draft.ecosystem) && !words(does).any(|word| path::name(word) == manager) {
        files.warn(
            evidence.clone(),
            format!("this install wins, but conflicts with the {manager} lockfile in {}", draft.dir),
        );
    }
}

/// The project that a command in their shared folder is about: the one whose programs it uses, or else the first.
fn subject<'a>(neighbours: &'a mut [Draft], text: &str) -> Option<&'a mut Draft> {
    let place = neighbours.iter().position(|draft| uses(text, draft.ecosystem));
    neighbours.get_mut(place.unwrap_or(0))
}

fn set_start(draft: &mut Draft, run: &str, does: &str, evidence: Evidence) {
    // A command that only wraps the guess leaves its port as it was.
    if let Some(port) = ports::named_in(does) {
        draft.port = Some((port, evidence.clone()));
    } else if let Some(port) =
        ports::usual_for(does).filter(|port| draft.usual_port.as_ref().is_none_or(|usual| usual.0 != *port))
    {
        (draft.port, draft.usual_port) = (None, Some((port, evidence.clone())));
    }
    draft.set("start", run, evidence);
}

fn procfile(files: &Files, neighbours: &mut [Draft], name: &str) {
    let Some(file) = files.get(neighbours[0].dir, name) else { return };
    let web = files.source(".", file).lines("#").find_map(|line| {
        let (process, command) = line.text.split_once(':')?;
        (process.trim() == "web").then(|| (command.trim(), line.at()))
    });
    let Some((command, evidence)) = web else { return };
    let Some(draft) = subject(neighbours, command) else { return };
    let mut run = command.to_string();
    // A platform would set the port, and put what it built on the PATH.
    if (command.contains("$PORT") || command.contains("${PORT}")) && ports::named_in(command).is_none() {
        let port = draft.port.as_ref().or(draft.usual_port.as_ref()).map_or(5000, |(port, _)| *port);
        run = format!("export PORT={port}; {command}");
    }
    match draft.ecosystem {
        "go" if !uses(command, "go") => {
            let build = if command.split(' ').next().is_some_and(|program| program.contains('/')) {
                "go build -o bin/ ./..."
            } else {
                "GOBIN=~/.local/bin go install ./..."
            };
            draft.set("build", build, evidence.clone());
        }
        "rust" if command.contains("target/release") => draft.set("build", "cargo build --release", evidence.clone()),
        _ => {}
    }
    set_start(draft, &run, &run, evidence);
}

fn apply_tasks(files: &Files, neighbours: &mut [Draft]) {
    let tasks = tasks::in_folder(files, neighbours[0].dir);
    let with_recipe = |task: &'_ Task| tasks::recipe(&tasks, task);
    for (role, names) in ROLES {
        let candidates = names.iter().flat_map(|name| tasks.iter().filter(move |task| task.name == *name));
        for task in candidates {
            let does = with_recipe(task);
            // A task that works through containers says nothing of how to run the code in a sandbox.
            let contained = mentions(&does, &["docker", "docker-compose", "podman"]) || does.contains("DOCKER");
            let chosen: Vec<&mut Draft> = match role {
                "install" => {
                    neighbours.iter_mut().filter(|draft| !contained && installs(&does, draft.ecosystem)).collect()
                }
                // A Makefile beside CMake's or Meson's files is another build, unless it calls them.
                _ if among("cmake meson", neighbours[0].package_manager)
                    && !mentions(&does, &["cmake", "ctest", "meson"]) =>
                {
                    Vec::new()
                }
                _ if contained && neighbours.iter().any(|draft| draft.get(role).is_some()) => Vec::new(),
                // In Autotools' words `check` runs the tests; elsewhere it runs linters.
                "test" if task.name == "check" && neighbours[0].get("test").is_some() => Vec::new(),
                _ => subject(neighbours, &does).into_iter().collect(),
            };
            let taken = !chosen.is_empty();
            for draft in chosen {
                task.runner.provide(draft);
                if role == "install" {
                    warn_of_other_manager(files, draft, &does, &task.evidence);
                }
                match role {
                    "start" => set_start(draft, &task.command(), &does, task.evidence.clone()),
                    _ => draft.set(role, &task.command(), task.evidence.clone()),
                }
            }
            if taken {
                break;
            }
        }
    }
}

/// Bash text with that of the tasks and scripts that it runs, and whether there were any.
fn unfold(files: &Files, dir: &str, command: &str) -> (String, bool) {
    let (mut text, tasks) = (command.to_string(), tasks::in_folder(files, dir));
    let mut runs_own = false;
    let runs_tasks = mentions(command, &["make", "just", "mise"]);
    for word in words(command).take(200) {
        if word.ends_with(".sh") || ["./", "bin/", "script/", "scripts/"].iter().any(|start| word.starts_with(start)) {
            runs_own = true;
            text.extend(files.source(dir, word).lines("#").flat_map(|line| ["\n", line.text]));
        } else if let Some(task) = tasks.iter().find(|task| runs_tasks && task.name == word) {
            runs_own = true;
            text.extend(["\n", &tasks::recipe(&tasks, task)]);
        }
    }
    (text, runs_own)
}

/// A command that was written for one folder, to be run from another.
fn moved(command: &str, written_for: &str, dir: &str) -> String {
    if written_for == dir {
        return command.into();
    }
    let up = "../".repeat(path::above(dir).count());
    format!("cd {} && {command}", quote(&path::join(&up, written_for)))
}
