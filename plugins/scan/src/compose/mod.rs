//! Services, as Compose itself reads them.

mod interpolate;
mod load;
mod merge;

use std::collections::BTreeSet;

use interpolate::Environment;
pub use interpolate::Reference;
use manifests::{Files, Node, path};
use prestage_plugin_sdk::detector::Service;

use crate::{among, layout, quote};

/// In Compose's order of precedence.
const FILES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const OVERRIDES: [&str; 4] =
    ["compose.override.yml", "compose.override.yaml", "docker-compose.override.yml", "docker-compose.override.yaml"];

/// One Compose project.
pub struct Stack {
    pub dir: &'static str,
    /// Whether it is the repository's own way to run, as opposed to one for deployment or an editor.
    pub primary: bool,
    /// How to call Compose for it from the root.
    command: String,
    pub members: Vec<Member>,
    /// The variables that it uses and that nothing sets.
    pub references: Vec<Reference>,
}

/// One service of a stack, merged and interpolated.
pub struct Member {
    pub name: String,
    pub node: Node,
    pub active: bool,
}

impl Member {
    /// Each port as the container's and the one published for it.
    pub fn ports(&self) -> Vec<(u16, Option<u16>)> {
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.trim().parse::<u16>().ok()?..=last.trim().parse().ok()?)
        };
        let mut ports = Vec::new();
        for port in self.node["ports"].items() {
            let (target, published) = match port.text() {
                Some(short) => {
                    let mut parts = short.split('/').next().unwrap_or(short).rsplit(':');
                    (parts.next(), parts.next())
                }
                None => (port["target"].text(), port["published"].text()),
            };
            let mut published = published.and_then(range).into_iter().flatten();
            ports.extend(
                target
                    .and_then(range)
                    .into_iter()
                    .flatten()
                    .map(|target| (target, published.next()))
                    .take(1024usize.saturating_sub(ports.len())),
            );
        }
        ports
    }

    /// A value of its `environment`.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.node["environment"][name].text()
    }
}

/// The root's stack. Without one, those of the projects; without those, the nearest other.
pub fn find(files: &Files, project_dirs: &[&str]) -> Vec<Stack> {
    let is_for_development = |name: &str| {
        name.contains("compose") && name.split(['.', '-', '_']).any(|part| among("dev development local", part))
    };
    let mut candidates: Vec<&str> = files.named(&FILES);
    candidates.retain(|file| files.first(path::dir(file), &FILES) == Some(file));
    let mut variants = files.matching(&|name| is_for_development(name) && name.ends_with("ml"));
    variants.dedup_by_key(|file| path::dir(file));
    candidates.extend(variants.into_iter().filter(|file| files.first(path::dir(file), &FILES).is_none()));
    let at = |wanted: &dyn Fn(&str) -> bool| {
        Some(candidates.iter().copied().filter(|file| wanted(path::dir(file))).take(8).collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
    };
    let own = at(&|dir| dir == ".").or_else(|| at(&|dir| project_dirs.contains(&dir)));
    let other = || {
        candidates
            .iter()
            .copied()
            .min_by_key(|file| (layout::is_hidden(path::dir(file)), file.contains("prod"), file.matches('/').count()))
    };
    match own {
        Some(own) => own.into_iter().map(|file| stack(files, file, true)).collect(),
        None => other().map(|file| stack(files, file, false)).into_iter().collect(),
    }
}

fn stack(files: &Files, file: &'static str, primary: bool) -> Stack {
    let dir = path::dir(file);
    let environment = Environment::default().with_file(files, &path::join(dir, ".env"));
    let is_default = FILES.contains(&path::name(file));
    let paths: Vec<String> = match environment.get("COMPOSE_FILE") {
        Some(list) if is_default => list
            .split(environment.get("COMPOSE_PATH_SEPARATOR").unwrap_or(":"))
            .map(|name| path::join(dir, name))
            .collect(),
        _ => [file].into_iter().chain(files.first(dir, &OVERRIDES).filter(|_| is_default)).map(String::from).collect(),
    };
    let command = match (dir, is_default) {
        (".", true) => "docker compose".into(),
        (_, true) => format!("docker compose --project-directory {}", quote(dir)),
        _ => format!("docker compose --file {}", quote(file)),
    };
    let mut loader = load::Loader::new(files);
    let services = loader.project(&paths, &environment, 0);

    let profiles: Vec<&str> =
        environment.get("COMPOSE_PROFILES").unwrap_or_default().split(',').map(str::trim).collect();
    let member = |(name, node): (String, Node)| {
        let own = &node["profiles"];
        let active =
            own.items().is_empty() || profiles.contains(&"*") || own.texts().any(|profile| profiles.contains(&profile));
        Member { name, node, active }
    };
    let members: Vec<Member> = services.into_iter().map(member).collect();
    let mut checked = BTreeSet::new();
    for member in members.iter().filter(|member| member.active && primary) {
        for entry in member.node["env_file"].items().iter().filter(|entry| !entry["required"].is("false")) {
            let Some(name) = entry.text().or(entry["path"].text()) else { continue };
            let wanted = path::join(path::dir(entry.file), name);
            let has_example = !crate::dotenv::examples_in(files, path::dir(&wanted)).is_empty();
            if !has_example
                && checked.insert(wanted.clone())
                && files.search(path::dir(&wanted), &["*"]).iter().all(|found| found != path::name(&wanted))
            {
                files.warn(
                    entry.at(),
                    format!("service {} needs the env file {wanted}, which is not in the repository", member.name),
                );
            }
        }
    }
    Stack { dir, primary, command, members, references: loader.references }
}

pub fn services(stacks: &[Stack]) -> Vec<Service> {
    let mut services: Vec<Service> = Vec::new();
    for stack in stacks {
        let dependencies = stack.members.iter().map(|member| &member.node["depends_on"]);
        let awaited: BTreeSet<&str> =
            dependencies.flat_map(|on| on.texts().chain(on.entries().iter().map(|(name, _)| name.as_str()))).collect();
        for member in &stack.members {
            let ports = member.ports();
            let mut listening: Vec<u16> = ports.iter().map(|(target, _)| *target).collect();
            listening.sort_unstable();
            listening.dedup();
            let taken = stacks.len() > 1 && services.iter().any(|service| service.name == member.name);
            let name = if taken { path::join(stack.dir, &member.name) } else { member.name.clone() };
            let mut service = Service::new(&name, member.node["image"].text(), &listening, member.node.at());
            service.optional = !member.active || !stack.primary;
            let published = ports.iter().filter_map(|(target, published)| Some(format!("{}:{target}", (*published)?)));
            let profiles = member.node["profiles"].texts().map(String::from);
            // What Compose builds, or starts last of all, is the app itself, which will run from its source.
            let is_last = member.node["depends_on"].exists() && !awaited.contains(member.name.as_str());
            let start = (!member.node["build"].exists() && !is_last)
                .then(|| format!("{} up --detach --wait {}", stack.command, quote(&member.name)));
            let pull = format!("{} pull --quiet --policy missing {}", stack.command, quote(&member.name));
            let details = [
                ("published", published.collect::<Vec<_>>().join(" ")),
                ("profiles", profiles.collect::<Vec<_>>().join(" ")),
                ("pull", start.as_ref().map(|_| pull).unwrap_or_default()),
                ("start", start.unwrap_or_default()),
            ];
            service.details.extend(
                details.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.into(), value)),
            );
            services.push(service);
        }
    }
    services
}
