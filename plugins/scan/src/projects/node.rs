//! Node's install roots and package managers.

use std::collections::{BTreeMap, BTreeSet};

use manifests::version::Version;
use manifests::{Files, Node, path, pins};
use prestage_plugin_sdk::detector::{Evidence, Runtime};

use super::{Draft, node_app};
use crate::layout;

/// In the order that settles a conflict.
const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
];

pub fn is_locked(files: &Files, dir: &str) -> bool {
    files.first(dir, &LOCKFILES.map(|(name, _)| name)).is_some()
}

pub fn find(files: &Files) -> Vec<Draft> {
    // A workspace's members are never read here, so that a monorepo costs no more than one package.
    let mut roots: BTreeMap<&str, (Vec<String>, Vec<&str>)> = BTreeMap::new();
    let mut in_workspace = BTreeSet::new();
    let manifests = layout::one_per_folder(files, &["package.json"]);
    for level in manifests.chunk_by(|a, b| a.matches('/').count() == b.matches('/').count()) {
        let mut own = Vec::new();
        for manifest in level {
            let dir = path::dir(manifest);
            let workspace =
                path::above(dir).find(|up| roots.get(up).is_some_and(|(globs, _)| layout::takes_in(up, globs, dir)));
            match workspace.and_then(|up| roots.get_mut(up)) {
                Some((_, members)) => {
                    members.push(dir);
                    in_workspace.insert(dir);
                }
                None if super::deno::owns(files, dir) => {}
                // Within a member, a package with no lockfile is that member's material.
                None if !is_locked(files, dir) && path::above(dir).any(|up| in_workspace.contains(up)) => {}
                None => own.push(*manifest),
            }
        }
        files.fetch(&own);
        roots.extend(own.into_iter().map(path::dir).map(|dir| (dir, (workspace_globs(files, dir), Vec::new()))));
    }
    roots.iter().filter_map(|(dir, (_, members))| project(files, dir, members)).collect()
}

fn workspace_globs(files: &Files, dir: &str) -> Vec<String> {
    let workspaces = &files.json(dir, "package.json")["workspaces"];
    let mut lists = vec![workspaces, &workspaces["packages"]];
    lists.extend(files.get(dir, "pnpm-workspace.yaml").map(|file| &files.yaml(".", file)["packages"]));
    lists.extend(files.get(dir, "lerna.json").map(|file| &files.json(".", file)["packages"]));
    lists.into_iter().flat_map(Node::texts).map(String::from).collect()
}

fn project(files: &Files, dir: &str, members: &[&str]) -> Option<Draft> {
    let manifest = files.get(dir, "package.json")?;
    let package = files.json(".", manifest);
    let declares = |key| !package[key].entries().is_empty();
    // A nested file that installs nothing only marks a module type or an entry point.
    let nested = path::above(dir).any(|up| files.has(up, "package.json"));
    let installs =
        declares("dependencies") || declares("devDependencies") || !members.is_empty() || is_locked(files, dir);
    if !installs && package.exists() && (nested || (dir != "." && !declares("scripts"))) {
        return None;
    }
    let uses_workspace = |key| {
        package[key]
            .entries()
            .iter()
            .any(|(_, range)| range.text().is_some_and(|range| range.starts_with("workspace:")))
    };
    if nested
        && members.is_empty()
        && !is_locked(files, dir)
        && (uses_workspace("dependencies") || uses_workspace("devDependencies"))
    {
        return None;
    }

    let (manager, version, evidence) = package_manager(files, dir, package);
    let mut draft = Draft::new(manifest, "node", manager);
    draft.claims = pins::declared(files, dir, "node");
    if let Some((version, evidence)) = version.clone().zip(evidence.clone()) {
        draft.project.runtimes.push(Runtime {
            tool: manager.into(),
            version: version.shown,
            range: version.range,
            evidence,
        });
    } else {
        draft.tools.push(manager);
    }
    draft.project.evidence.extend(evidence);
    let own_lockfiles: Vec<&str> = LOCKFILES.iter().filter(|(_, own)| *own == manager).map(|(name, _)| *name).collect();
    let lockfile = draft.lockfile(files, &own_lockfiles);
    let install = match (manager, &lockfile) {
        ("npm", Some(_)) => "npm ci".into(),
        ("yarn", Some(_)) if is_berry(files, dir, version.as_ref()) => "yarn install --immutable".into(),
        (_, Some(_)) => format!("{manager} install --frozen-lockfile"),
        (_, None) => format!("{manager} install"),
    };
    match manager {
        "bun" => draft.needs("bun", "npm install --global --prefix ~/.local bun"),
        "pnpm" if version.is_none() && draft.locked => pin_pnpm(files, &mut draft),
        "yarn" if version.is_none() && install.ends_with("immutable") && !has_own_yarn(files, dir) => {
            draft.prepare("corepack install --global yarn@4");
        }
        _ => {}
    }
    draft.set("install", &install, lockfile.unwrap_or(draft.at()));
    node_app::describe(files, &mut draft, members);
    Some(draft)
}

/// The package manager, its pinned version, and what says so where that is not a lockfile.
fn package_manager(files: &Files, dir: &str, package: &Node) -> (&'static str, Option<Version>, Option<Evidence>) {
    let known = |name: &str| ["pnpm", "yarn", "bun", "npm"].into_iter().find(|known| *known == name.trim());
    let field = package["packageManager"].text().and_then(|text| {
        let (name, version) = text.split_once('@').unwrap_or((text, ""));
        Some((known(name)?, Version::pinned(name, version), Some(package["packageManager"].at())))
    });
    let for_development = package["devEngines"]["packageManager"].items().first().and_then(|manager| {
        Some((known(manager["name"].text()?)?, manager["version"].text().and_then(Version::npm), Some(manager.at())))
    });
    let lockfiles: Vec<(&str, &str)> =
        LOCKFILES.iter().filter_map(|(name, manager)| Some((files.get(dir, name)?, *manager))).collect();
    let by_settings = [("pnpm-workspace.yaml", "pnpm"), (".yarnrc.yml", "yarn"), ("bunfig.toml", "bun")]
        .into_iter()
        .find_map(|(name, manager)| Some((manager, None, Some(Evidence::new(files.get(dir, name)?, 1)))));
    let by_engines =
        ["pnpm", "yarn", "bun"].into_iter().filter(|_| !package["engines"]["npm"].exists()).find_map(|manager| {
            let range =
                package["engines"][manager].found().filter(|range| range.text().and_then(Version::npm).is_some())?;
            Some((manager, None, Some(range.at())))
        });
    let by_lockfile = lockfiles.first().map(|(_, manager)| (*manager, None, None));
    let chosen =
        field.or(for_development).or(by_lockfile).or(by_settings).or(by_engines).unwrap_or(("npm", None, None));
    for (file, other) in lockfiles.iter().filter(|(_, manager)| *manager != chosen.0) {
        let winner = chosen.2.as_ref().map_or(lockfiles[0].0.into(), |at| format!("{}:{}", at.file, at.line));
        files.warn(
            Evidence::new(file, 1),
            format!("this {other} lockfile conflicts with {} in {winner}, which wins", chosen.0),
        );
    }
    chosen
}

fn is_berry(files: &Files, dir: &str, version: Option<&Version>) -> bool {
    match version {
        Some(version) => version.shown.split('.').next() != Some("1"),
        None => {
            let head = || files.source(dir, "yarn.lock").lines("#").take(3).any(|line| line.text == "__metadata:");
            files.has(dir, ".yarnrc.yml") || head()
        }
    }
}

fn has_own_yarn(files: &Files, dir: &str) -> bool {
    files.has(dir, ".yarnrc.yml") && files.yaml(dir, ".yarnrc.yml")["yarnPath"].exists()
}

/// A frozen install refuses a lockfile in an older format, so it gets the last pnpm that wrote that one.
fn pin_pnpm(files: &Files, draft: &mut Draft) {
    let format = files
        .source(draft.dir, "pnpm-lock.yaml")
        .lines("#")
        .next()
        .and_then(|line| line.after("lockfileVersion")?.digits());
    let major = match format {
        Some("5.4") => 7,
        Some(format) if format.starts_with('5') => 6,
        Some(format) if format.starts_with('6') => 8,
        _ => return,
    };
    draft.prepare(&format!("corepack install --global pnpm@{major}"));
}
