//! Python's install roots and package managers.

use std::collections::BTreeSet;

use manifests::pins::{self, Claim};
use manifests::version::Version;
use manifests::{Files, Line, Node, path};
use prestage_plugin_sdk::detector::Evidence;

use super::{Draft, python_app};
use crate::{among, layout, quote};

/// In the order that settles a conflict.
const LOCKFILES: [(&str, &str); 4] =
    [("uv.lock", "uv"), ("poetry.lock", "poetry"), ("pdm.lock", "pdm"), ("Pipfile.lock", "pipenv")];

/// The names of the extras, groups and requirements files that development needs.
const DEVELOPMENT: &str = "dev develop development local test tests testing";

/// What a project depends on.
pub struct Dependencies(Vec<(String, Evidence)>);

impl Dependencies {
    pub fn get(&self, name: &str) -> Option<Evidence> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, evidence)| evidence.clone())
    }

    fn add(&mut self, requirement: &str, evidence: Evidence) {
        let name = requirement.trim().split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next();
        self.0.extend(name.map(|name| (name.to_ascii_lowercase().replace('_', "-"), evidence)));
    }
}

pub fn find(files: &Files) -> Vec<Draft> {
    let mut manifests = layout::one_per_folder(files, &["pyproject.toml", "Pipfile", "setup.py", "environment.yml"]);
    manifests.extend(requirement_files(files).into_iter().filter(|file| !layout::is_hidden(path::dir(file))));
    let dirs: BTreeSet<&'static str> = manifests.iter().map(|file| owner(file)).collect();
    let roots: Vec<&str> = dirs.into_iter().filter(|dir| !is_member(files, dir)).collect();
    manifests.retain(|file| roots.binary_search(&owner(file)).is_ok() && !layout::is_aside(owner(file)));
    files.fetch(&manifests);
    roots.into_iter().filter_map(|dir| project(files, dir)).collect()
}

pub fn requirement_files(files: &Files) -> Vec<&'static str> {
    let mut found = files.matching(&|name| name.ends_with(".txt"));
    found.retain(|file| path::name(file).contains("requirements") || path::name(path::dir(file)) == "requirements");
    found
}

/// The project folder of a manifest.
fn owner(file: &str) -> &str {
    let dir = path::dir(file);
    if path::name(dir) == "requirements" { path::dir(dir) } else { dir }
}

fn pyproject(files: &Files, dir: &str) -> Option<&'static Node> {
    files.get(dir, "pyproject.toml").map(|file| files.toml(".", file))
}

fn workspace_globs(files: &Files, dir: &str) -> Vec<String> {
    let Some(project) = pyproject(files, dir) else { return Vec::new() };
    let workspace = &project["tool"]["uv"]["workspace"];
    workspace["members"]
        .texts()
        .map(String::from)
        .chain(workspace["exclude"].texts().map(|glob| format!("!{glob}")))
        .collect()
}

fn is_member(files: &Files, dir: &str) -> bool {
    path::above(dir).any(|up| layout::takes_in(up, &workspace_globs(files, up), dir))
}

/// A folder's requirements files: the main one, then those for development.
fn requirements(files: &Files, dir: &str) -> Vec<&'static str> {
    let mut all = files.in_folder(dir);
    all.retain(|file| path::name(file).contains("requirements") && file.ends_with(".txt"));
    all.extend(files.in_folder(&path::join(dir, "requirements")).into_iter().filter(|file| file.ends_with(".txt")));
    let flavour =
        |file: &str| path::name(file).replace("requirements", "").replace(".txt", "").replace(['-', '_', '.'], "");
    let named = |names: &[&str]| names.iter().find_map(|name| all.iter().copied().find(|file| flavour(file) == *name));
    let main = named(&["", "base", "common", "main", "default", "prod", "production"]);
    main.into_iter()
        .chain(named(&["dev", "develop", "development", "local"]))
        .chain(named(&["test", "tests", "testing"]))
        .collect()
}

fn project(files: &Files, dir: &'static str) -> Option<Draft> {
    let pyproject = pyproject(files, dir);
    let table = |keys: &[&str]| keys.iter().fold(pyproject?, |node, key| &node[key]).found();
    // A pyproject.toml may hold no more than a linter's settings.
    let is_package = table(&["project"]).or(table(&["build-system"])).is_some() || files.has(dir, "setup.py");
    let requirements = requirements(files, dir);
    let lockfiles: Vec<_> = LOCKFILES
        .iter()
        .filter_map(|(name, manager)| Some((*manager, Evidence::new(files.get(dir, name)?, 1))))
        .collect();
    let by_table = ["poetry", "uv", "pdm"].into_iter().find_map(|manager| {
        let settings = table(&["tool", manager])?;
        // These tables also configure only a build backend, or `uv pip`.
        let manages = settings.entries().iter().any(|(key, _)| !among("build version pip build-backend", key));
        manages.then(|| (manager, settings.at()))
    });
    let by_file = |name, manager| Some((manager, Evidence::new(files.get(dir, name)?, 1)));
    let by_pip = || {
        requirements.first().copied().or(files
            .first(dir, &["pyproject.toml", "setup.py"])
            .filter(|_| is_package || pyproject.is_some_and(|file| !file.exists())))
    };
    let (manager, evidence) = (lockfiles.first().cloned().or(by_table))
        .or_else(|| by_file("Pipfile", "pipenv"))
        .or_else(|| by_file("uv.toml", "uv").filter(|_| is_package))
        .or_else(|| by_pip().map(|file| ("pip", Evidence::new(file, 1))))
        .or_else(|| {
            by_file("environment.yml", "conda").filter(|_| files.yaml(dir, "environment.yml")["dependencies"].exists())
        })?;
    for (other, lockfile) in lockfiles.iter().skip(1) {
        files.warn(
            lockfile.clone(),
            format!("this {other} lockfile conflicts with {manager} in {}, which wins", evidence.file),
        );
    }

    let manifest = files
        .first(dir, if manager == "pipenv" { &["Pipfile"] } else { &["pyproject.toml"] })
        .filter(|_| manager != "pip");
    let mut draft = Draft::in_folder(dir, manifest.or(files.get(".", &evidence.file))?, "python", manager);
    draft.lockfile(files, &LOCKFILES.map(|(name, _)| name));
    draft.claims = pins::declared(files, dir, "python");
    let mut dependencies = Dependencies(Vec::new());
    gather(files, dir, &mut dependencies);
    for line in requirements.iter().flat_map(|file| files.source(".", file).lines("#")) {
        dependencies.add(line.text, line.at());
    }
    for file in ["setup.py", "setup.cfg"].into_iter().filter_map(|name| files.get(dir, name)) {
        let floor = files.source(".", file).find("#", "python_requires").and_then(|line| {
            let version = Version::pep440(line.quoted().or(line.after("=").map(|rest| rest.text))?)?;
            Some(Claim { version, evidence: line.at() })
        });
        draft.claims.extend(floor);
    }
    let members: Vec<&str> = match table(&["tool", "uv", "workspace"]) {
        Some(_) => {
            let globs = workspace_globs(files, dir);
            files
                .named(&["pyproject.toml"])
                .into_iter()
                .map(path::dir)
                .filter(|member| layout::takes_in(dir, &globs, member))
                .take(12)
                .collect()
        }
        None => Vec::new(),
    };
    members.iter().for_each(|member| gather(files, member, &mut dependencies));

    let for_development = |keys: &[&str]| -> Vec<&str> {
        let entries = table(keys).map_or(&[][..], Node::entries);
        entries.iter().map(|(name, _)| name.as_str()).filter(|name| among(DEVELOPMENT, name)).collect()
    };
    let (extras, groups) =
        (for_development(&["project", "optional-dependencies"]), for_development(&["dependency-groups"]));
    let flags = |flag: &str, names: &[&str]| names.iter().map(|name| format!(" {flag} {name}")).collect::<String>();
    let mut install = match manager {
        "uv" => {
            let groups: Vec<&str> = groups.into_iter().filter(|group| *group != "dev").collect();
            let (frozen, all) =
                (if draft.locked { " --frozen" } else { "" }, if members.is_empty() { "" } else { " --all-packages" });
            format!("uv sync{frozen}{all}{}{}", flags("--extra", &extras), flags("--group", &groups))
        }
        "poetry" => format!("poetry install --no-interaction{}", flags("--extras", &extras)),
        "pdm" => "pdm install".into(),
        "pipenv" => "pipenv install --dev".into(),
        "conda" => "conda env create --prefix .venv --file environment.yml".into(),
        _ => {
            let mut targets: String = requirements
                .iter()
                .map(|file| format!(" -r {}", quote(path::within(dir, file).unwrap_or(file))))
                .collect();
            let lists_own = table(&["project", "dependencies"]).is_some()
                || files.has(dir, "setup.py")
                || table(&["build-system"]).is_some();
            if is_package && (requirements.is_empty() || (lists_own && !files.has(dir, "manage.py"))) {
                targets += &if extras.is_empty() { " -e .".into() } else { format!(" -e '.[{}]'", extras.join(",")) };
            }
            // Dependency groups came with pip 25.1.
            let upgrade = if groups.is_empty() { "" } else { " && .venv/bin/pip install 'pip>=25.1'" };
            format!("python3 -m venv .venv{upgrade} && .venv/bin/pip install{targets}{}", flags("--group", &groups))
        }
    };
    if !among("pip conda", manager) {
        draft.needs(manager, &format!("pip install --quiet {manager}"));
    }
    if among("poetry pdm pipenv", manager) {
        // Each of them takes up an environment that it finds here.
        draft.prepare("[ -d .venv ] || python3 -m venv .venv");
    }
    draft.detail("path", ".venv/bin");
    let brings_pytest = python_app::describe(files, &mut draft, &dependencies, &members);
    if brings_pytest && manager == "pip" {
        install += " pytest";
    }
    draft.set("install", &install, evidence);
    Some(draft)
}

/// Adds what a folder's TOML manifests and setup.py depend on.
fn gather(files: &Files, dir: &str, dependencies: &mut Dependencies) {
    if let Some(project) = pyproject(files, dir) {
        let tool = &project["tool"];
        let lists = [
            &project["project"]["dependencies"],
            &project["project"]["optional-dependencies"],
            &project["dependency-groups"],
            &tool["uv"]["dev-dependencies"],
            &tool["pdm"]["dev-dependencies"],
        ];
        for (_, node) in lists.into_iter().flat_map(Node::walk) {
            dependencies.add(node.text().unwrap_or_default(), node.at());
        }
        let tables = tool["poetry"].all("dependencies").into_iter().chain([&tool["poetry"]["dev-dependencies"]]);
        tables.flat_map(Node::entries).for_each(|(name, node)| dependencies.add(name, node.at()));
    }
    if let Some(pipfile) = files.get(dir, "Pipfile").map(|file| files.toml(".", file)) {
        let entries = pipfile["packages"].entries().iter().chain(pipfile["dev-packages"].entries());
        entries.for_each(|(name, node)| dependencies.add(name, node.at()));
    }
    let lines = files.get(dir, "setup.py").into_iter().flat_map(|file| files.source(".", file).lines("#"));
    let is_item = |line: &Line| line.text.starts_with(['"', '\'']) || line.text.contains("install_requires");
    for line in lines.filter(is_item) {
        // pytest may stand in an extra that is not installed.
        line.quoted().filter(|name| !name.starts_with("pytest")).inspect(|name| dependencies.add(name, line.at()));
    }
}
