//! Reads Compose files with their `include` and `extends`.

use manifests::{Files, Node, Value, path};

use super::interpolate::{Environment, Reference};
use super::merge::{self, Entries};

/// How long a chain of `include` or `extends` may be. A longer one is taken for a loop.
const MAX_CHAIN: usize = 16;
/// How many times files may be included in all.
const MAX_INCLUDES: usize = 200;
/// How many values the services may have in all, once `extends` has copied them.
const MAX_VALUES: usize = 500_000;

pub struct Loader<'a> {
    files: &'a Files<'a>,
    includes: usize,
    values: usize,
    pub references: Vec<Reference>,
}

impl<'a> Loader<'a> {
    pub fn new(files: &'a Files<'a>) -> Self {
        Self { files, includes: 0, values: 0, references: Vec::new() }
    }

    /// The services of files that are laid over one another.
    pub fn project(&mut self, paths: &[String], environment: &Environment, depth: usize) -> Entries {
        self.files.fetch(&paths.iter().map(String::as_str).collect::<Vec<_>>());
        let mut services = Entries::new();
        for file in paths.iter().take(MAX_CHAIN) {
            let document = self.files.yaml(".", file);
            if document["services"].text().or(document.text()).is_some() {
                self.files.warn(document.at(), "this file was skipped: Compose wants a mapping of services".into());
            }
            for include in document["include"].items() {
                let included = self.include(include, environment, depth);
                merge::lay_over(&mut services, included);
            }
            let own = document["services"]
                .entries()
                .iter()
                .map(|(name, node)| (name.clone(), self.service(name, node, environment, 0)));
            merge::lay_over(&mut services, own.collect());
            for section in ["name", "volumes", "networks", "secrets", "configs"] {
                environment.apply(&mut document[section].clone(), None, &mut self.references);
            }
        }
        services
    }

    fn interpolated(&mut self, node: &Node, service: Option<&str>, environment: &Environment) -> Node {
        let mut node = node.clone();
        environment.apply(&mut node, service, &mut self.references);
        node
    }

    fn include(&mut self, include: &Node, environment: &Environment, depth: usize) -> Entries {
        self.includes += 1;
        if depth >= MAX_CHAIN || self.includes > MAX_INCLUDES {
            self.files.warn(
                include.at(),
                "this include was skipped: it leads round in a loop, or through too many files".into(),
            );
            return Entries::new();
        }
        let (dir, include) = (path::dir(include.file), self.interpolated(include, None, environment));
        let paths: Vec<String> =
            include["path"].found().unwrap_or(&include).texts().map(|name| path::join(dir, name)).collect();
        let Some(first) = paths.first().filter(|first| !self.files.source(".", first).text.is_empty()) else {
            self.files.warn(include.at(), "this include was skipped: its file is not in the repository".into());
            return Entries::new();
        };
        let home = include["project_directory"].text().map_or(path::dir(first).into(), |home| path::join(dir, home));
        let mut env_files: Vec<String> = include["env_file"].texts().map(|name| path::join(dir, name)).collect();
        if env_files.is_empty() {
            env_files.push(path::join(&home, ".env"));
        }
        let environment = env_files
            .iter()
            .rev()
            .take(MAX_CHAIN)
            .fold(environment.clone(), |all, file| all.with_file(self.files, file));
        self.project(&paths, &environment, depth + 1)
    }

    fn service(&mut self, name: &str, node: &Node, environment: &Environment, depth: usize) -> Node {
        let empty = Node::new(node.file, node.line, Value::Null);
        if self.values > MAX_VALUES {
            return empty;
        }
        self.values += node.walk().iter().map(|(_, node)| 1 + node.text().map_or(0, str::len) / 64).sum::<usize>();
        if self.values > MAX_VALUES {
            self.files
                .warn(node.at(), format!("services from here on were not read: they hold over {MAX_VALUES} values"));
        }
        let mut service = self.interpolated(node, Some(name), environment);
        merge::normalize(&mut service);
        let extends = &service["extends"];
        let Some(parent) = extends.text().or(extends["service"].text()) else { return service };
        let file = extends["file"].text().map_or(node.file.into(), |file| path::join(path::dir(node.file), file));
        let Some(base) = self.files.yaml(".", &file)["services"][parent].found().filter(|_| depth < MAX_CHAIN) else {
            self.files
                .warn(extends.at(), format!("service {name} extends one that is not in the repository, or itself"));
            return service;
        };
        let mut entries = merge::into_entries(self.service(name, base, environment, depth + 1));
        let merge = service.merge;
        merge::lay_over(&mut entries, merge::into_entries(service));
        Node { value: Value::Map(entries), merge, ..empty }
    }
}
