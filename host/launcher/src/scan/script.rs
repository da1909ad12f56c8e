//! A scan as a setup script that a person can read and edit.

use std::collections::{BTreeSet, HashSet};

use prestage_model::scan::{Project, Scan, Supply, Variable};

use super::Scanned;
use crate::util::quote;

/// Writes the steps that make a scanned repository ready to work in.
pub fn setup_script(scanned: &Scanned) -> String {
    let mut script = Script(vec!["#!/usr/bin/env bash".into(), "# Written by `prestage scan --script`.".into()]);
    let scan = &scanned.scan;
    script.ask(scan);
    script.0.push("set -euo pipefail".into());
    script.0.extend(scanned.subfolder.as_ref().map(|subfolder| format!("cd {}", folder(subfolder))));

    let mut seen = HashSet::new();
    let tools = scan.projects.iter().filter(|project| project.install.is_some() || project.start.is_some());
    let tools = tools.filter_map(|project| Some(within(&project.dir, None, project.tools.as_ref()?)));
    script.step("Get tools", tools.filter(|text| seen.insert(text.clone())).collect());
    script.step("Fill in variables", variables(&scan.variables));
    let mut seen = HashSet::new();
    for project in &scan.projects {
        let Some(install) = project.install.as_ref().filter(|install| seen.insert((&project.dir, *install))) else {
            continue;
        };
        let place = if project.dir == "." { String::new() } else { format!(" in {}", project.dir) };
        let mut lines = vec![within(&project.dir, project.details.get("path").map(String::as_str), install)];
        let own_path =
            project.details.get("path").map(|path| quote(format!("{}/{path}", project.dir).trim_start_matches("./")));
        lines.extend(own_path.map(|path| format!("echo \"$PWD\"/{path} >>\"$PS_PATH\"")));
        script.step(&format!("Install {} dependencies{place}", project.ecosystem), lines);
    }
    let services = scan.services.iter().filter(|service| !service.optional);
    let start = services.filter_map(|service| {
        let warning = format!("::warning::The service {} did not start", one_line(&service.name));
        Some(format!("{} || echo {}", service.details.get("start")?, quote(&warning)))
    });
    script.step("Start services", start.collect());
    scan.projects.iter().for_each(|project| script.leave_to_agent(project));
    script.text()
}

pub(crate) struct Script(pub Vec<String>);

impl Script {
    pub fn text(&self) -> String {
        self.0.join("\n") + "\n"
    }

    pub fn step(&mut self, name: &str, lines: Vec<String>) {
        if !lines.is_empty() {
            self.0.extend([String::new(), format!("echo {}", quote(&format!("::step::{}", one_line(name))))]);
            self.0.extend(lines);
        }
    }

    fn comment(&mut self, text: &str) {
        self.0.push(format!("# {}", one_line(text)));
    }

    fn ask(&mut self, scan: &Scan) {
        let asked = scan.variables.iter().filter(|variable| variable.needs_person);
        let (for_install, for_app): (Vec<_>, Vec<_>) = asked.partition(|variable| variable.kind == "registry");
        if !for_install.is_empty() {
            let flags: Vec<String> = for_install.iter().map(|variable| format!("--secret {}", variable.name)).collect();
            self.comment(&format!("Add the profile with: {}", flags.join(" ")));
        }
        for variable in for_app {
            self.comment(&format!(
                "The app needs {} ({}), which only a person can give.",
                variable.name, variable.place
            ));
        }
    }

    fn leave_to_agent(&mut self, project: &Project) {
        let roles = [
            ("build", &project.build),
            ("migrate", &project.migrate),
            ("start", &project.start),
            ("test", &project.test),
            ("open", &project.url),
        ];
        let known: Vec<String> =
            roles.iter().filter_map(|(role, run)| Some(format!("  {role:8}{}", run.as_ref()?))).collect();
        if !known.is_empty() {
            self.0.push(String::new());
            self.comment(&format!(
                "Afterwards, for {} in {}:",
                project.ecosystem,
                if project.dir == "." { "the root" } else { &project.dir }
            ));
            known.iter().for_each(|line| self.comment(line));
        }
    }
}

fn variables(variables: &[Variable]) -> Vec<String> {
    let copies: BTreeSet<_> =
        variables.iter().filter_map(|it| Some((it.details.get("copy_to")?, &it.place.file))).collect();
    let set = |variable: &Variable| {
        let generate = variable.details.get("generate").filter(|_| variable.supply == Supply::Generate);
        set_variable(&variable.name, generate.map(String::as_str), variable.value.as_deref())
    };
    let copies = copies.into_iter().map(|(real, example)| copy_example(real, example));
    copies.chain(variables.iter().filter_map(set)).collect()
}

pub(crate) fn copy_example(real: &str, example: &str) -> String {
    format!("[ -e {0} ] || cp {1} {0}", folder(real), folder(example))
}

/// A value that the launch was given stays as it is.
pub(crate) fn set_variable(name: &str, generate: Option<&str>, value: Option<&str>) -> Option<String> {
    let value = generate.map(|command| format!("\"$({command})\"")).or(value.map(|value| quote(&one_line(value))))?;
    Some(format!("[ -n \"${{{name}:-}}\" ] || {{ export {name}={value}; echo \"{name}=${name}\" >>\"$PS_ENV\"; }}"))
}

/// A project's command, in a subshell if it could change the script's own folder or PATH.
pub(crate) fn within(dir: &str, own_path: Option<&str>, command: &str) -> String {
    let enter = (dir != ".").then(|| format!("cd {}", folder(dir)));
    let path = own_path.filter(|path| !command.contains(*path));
    let mut lines: Vec<String> =
        enter.into_iter().chain(path.map(|path| format!("PATH=\"$PWD\"/{}:$PATH", quote(path)))).collect();
    // `set -e` passes over a failure before the last `&&`, but not over a subshell's exit code.
    if lines.is_empty() && !command.contains("&&") && !command.contains("cd ") && !command.contains("exit") {
        return command.into();
    }
    lines.push(command.into());
    // Indenting would change a here-document.
    let indent = if command.contains("<<") { "\n" } else { "\n  " };
    format!("({indent}{}\n)", lines.join("\n").replace('\n', indent))
}

/// A path as an argument that no command takes for an option.
pub(crate) fn folder(path: &str) -> String {
    quote(&if path.starts_with('-') { format!("./{path}") } else { path.into() })
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
