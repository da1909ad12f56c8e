//! Deno.

use manifests::{Files, path};

use super::{Draft, node};
use crate::{layout, ports, words};

const MANIFESTS: [&str; 2] = ["deno.json", "deno.jsonc"];

/// Whether Deno installs a folder's package.json. Beside a Node lockfile, deno.json only serves publishing.
pub fn owns(files: &Files, dir: &str) -> bool {
    (files.first(dir, &MANIFESTS).is_some() || files.has(dir, "deno.lock")) && !node::is_locked(files, dir)
}

pub fn find(files: &Files) -> Vec<Draft> {
    let roots =
        layout::one_per_folder(files, &["deno.json", "deno.jsonc", "deno.lock"]).into_iter().filter(|manifest| {
            let dir = path::dir(manifest);
            let is_member = path::above(dir).any(|up| owns(files, up) || files.has(up, "pnpm-workspace.yaml"));
            owns(files, dir) && (!is_member || files.has(dir, "deno.lock"))
        });
    roots.map(|manifest| project(files, manifest)).collect()
}

fn project(files: &Files, manifest: &'static str) -> Draft {
    let mut draft = Draft::new(manifest, "deno", "deno");
    let dir = draft.dir;
    draft.needs("deno", "npm install --global --prefix ~/.local deno");
    match draft.lockfile(files, &["deno.lock"]) {
        Some(lockfile) => draft.set("install", "deno install --frozen", lockfile),
        None => draft.usual("install", "deno install"),
    }
    draft.usual("test", "deno test -A");
    let lists = [(files.first(dir, &MANIFESTS), "tasks"), (files.get(dir, "package.json"), "scripts")];
    let task = |name: &str| lists.iter().find_map(|(file, key)| files.json(".", (*file)?)[key][name].found());
    for (role, names) in [("build", &["build"][..]), ("test", &["test"]), ("start", &["dev", "start", "serve"])] {
        let Some((name, task)) = names.iter().find_map(|name| Some((name, task(name)?))) else { continue };
        draft.set(role, &format!("deno task {name}"), task.at());
        if role == "start" {
            let command = task.text().or(task["command"].text()).unwrap_or_default();
            draft.port = ports::named_in(command).map(|port| (port, task.at()));
            let serves = words(command).any(|word| crate::among("serve -A --allow-all -N --allow-net", word));
            draft.usual_port = ports::usual_for(command).or(serves.then_some(8000)).map(|port| (port, task.at()));
        }
    }
    draft
}
