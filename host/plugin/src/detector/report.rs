//! Checks what a detector returns, and turns the sum of it into a [`Scan`].

use std::collections::HashSet;

use prestage_model::handover::is_variable_name;
use prestage_model::scan::{Evidence, Host, Pin, Place, Project, Scan, Service, Supply, Variable, Warning};

use super::repository::leaves;
use super::wit;

/// Folders and names go into setup scripts, so they must be what they claim to be.
pub(super) fn check(report: &wit::Report) -> Result<(), String> {
    let files = report.variables.iter().map(|variable| &variable.evidence.file);
    let mut paths = report.projects.iter().map(|project| &project.dir).chain(files);
    if let Some(path) = paths.find(|path| path.is_empty() || leaves(path)) {
        return Err(format!("`{path:.200}` is not a path within the repository"));
    }
    match report.variables.iter().find(|variable| !is_variable_name(&variable.name)) {
        Some(variable) => Err(format!("`{:.200}` cannot name an environment variable", variable.name)),
        None => Ok(()),
    }
}

pub(super) fn to_scan(report: wit::Report, mut warnings: Vec<Warning>) -> Scan {
    warnings
        .extend(report.warnings.into_iter().map(|it| Warning { message: it.message, place: it.evidence.map(place) }));
    // Two detectors may stumble on the same file.
    let mut seen = HashSet::new();
    warnings.retain(|warning| seen.insert(warning.to_string()));
    let service = |it: wit::Service| Service {
        name: it.name,
        image: it.image,
        ports: it.ports,
        optional: it.optional,
        place: place(it.evidence),
        details: it.details.into_iter().collect(),
    };
    let host =
        |it: wit::Remote| Host { host: it.host, place: place(it.evidence), details: it.details.into_iter().collect() };
    Scan {
        projects: report.projects.into_iter().map(project).collect(),
        services: report.services.into_iter().map(service).collect(),
        variables: report.variables.into_iter().map(variable).collect(),
        pins: report.pins.into_iter().map(pin).collect(),
        hosts: report.remotes.into_iter().map(host).collect(),
        warnings,
        details: report.details.into_iter().collect(),
    }
}

fn place(evidence: wit::Evidence) -> Place {
    Place { file: evidence.file, line: evidence.line }
}

fn pin(runtime: wit::Runtime) -> Pin {
    Pin { tool: runtime.tool, version: runtime.version, range: runtime.range, place: place(runtime.evidence) }
}

fn project(found: wit::Project) -> Project {
    let mut project = Project {
        package_manager: found.package_manager,
        pins: found.runtimes.into_iter().map(pin).collect(),
        details: found.details.into_iter().collect(),
        dir: found.dir,
        ecosystem: found.ecosystem,
        ..Project::default()
    };
    let mut evidence: Vec<(String, Place)> =
        found.evidence.into_iter().map(|at| ("project".into(), place(at))).collect();
    if let Some(pin) = project.pins.iter().find(|pin| pin.tool == project.ecosystem) {
        project.runtime = Some(pin.version.clone());
        evidence.push(("runtime".into(), pin.place.clone()));
    }
    for wit::Command { role, run, evidence: at } in found.commands {
        match role.as_str() {
            "tools" => project.tools = Some(run),
            "install" => project.install = Some(run),
            "build" => project.build = Some(run),
            "migrate" => project.migrate = Some(run),
            "start" => project.start = Some(run),
            "test" => project.test = Some(run),
            _ => drop(project.details.insert(role.clone(), run)),
        }
        evidence.push((role, place(at)));
    }
    if let Some(endpoint) = found.endpoint {
        project.url = Some(endpoint.url);
        evidence.push(("url".into(), place(endpoint.evidence)));
    }
    project.evidence = evidence.into_iter().map(|(about, place)| Evidence { place, about }).collect();
    project
}

fn variable(found: wit::Variable) -> Variable {
    let supply = match found.supply {
        wit::Supply::Preset => Supply::Default,
        wit::Supply::Generate => Supply::Generate,
        wit::Supply::Service => Supply::Service,
        wit::Supply::Optional => Supply::Optional,
        wit::Supply::Person => Supply::Person,
    };
    Variable {
        name: found.name,
        kind: found.kind,
        needs_person: supply == Supply::Person,
        place: place(found.evidence),
        supply,
        value: found.value,
        set: None,
        details: found.details.into_iter().collect(),
    }
}
