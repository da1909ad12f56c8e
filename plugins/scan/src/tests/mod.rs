//! Each test scans a small repository and compares one line for each finding.

mod ecosystems;
#[path = "../../../../tests/fuzz/mod.rs"]
mod fuzz;
mod fuzzed;
mod node;
mod registries;
mod team;
mod variables;

use prestage_plugin_sdk::detector::{Detector, Project, Report, Supply};

type Tree<'a> = &'a [(&'static str, &'static str)];

fn scan(files: Tree) -> Report {
    crate::Scan.detect(&files.to_vec(), &Report::default())
}

fn command<'a>(project: &'a Project, role: &str) -> &'a str {
    project.commands.iter().find(|command| command.role == role).map_or("-", |command| &command.run)
}

/// Each project as `dir manager runtime | install | start | test | port`.
fn projects(files: Tree) -> Vec<String> {
    let line = |project: &Project| {
        let runtime = project
            .runtimes
            .iter()
            .find(|runtime| runtime.tool == project.ecosystem)
            .map_or("-", |runtime| &runtime.version);
        let port =
            project.endpoint.as_ref().map_or("-", |endpoint| endpoint.url.trim_start_matches("http://localhost:"));
        let commands = ["install", "start", "test"].map(|role| command(project, role)).join(" | ");
        format!("{} {} {runtime} | {commands} | {port}", project.dir, project.package_manager.as_ref().unwrap())
    };
    scan(files).projects.iter().map(line).collect()
}

fn dirs(files: Tree) -> Vec<String> {
    scan(files).projects.into_iter().map(|project| project.dir).collect()
}

fn with_supply(files: Tree, supply: Supply) -> String {
    let names = scan(files).variables.into_iter().filter(|variable| variable.supply == supply);
    names.map(|variable| variable.name).collect::<Vec<_>>().join(" ")
}

fn warnings(files: Tree) -> Vec<String> {
    let warnings = scan(files).warnings.into_iter().map(|warning| (warning.evidence.unwrap(), warning.message));
    warnings.map(|(at, message)| format!("{}:{}: {message}", at.file, at.line)).collect()
}
