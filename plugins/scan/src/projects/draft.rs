//! A project while its guesses can still be outranked.

use manifests::pins::{self, Claim};
use manifests::{Files, path};
use prestage_plugin_sdk::detector::{Command, Evidence, Project};

use crate::ports;

pub struct Draft {
    pub dir: &'static str,
    pub ecosystem: &'static str,
    pub manifest: &'static str,
    pub package_manager: &'static str,
    /// Whether it has a lockfile of its own.
    pub locked: bool,
    /// The runtime, then other tools whose versions matter.
    pub tools: Vec<&'static str>,
    /// What its manifests say of the runtime's version, strongest first.
    pub claims: Vec<Claim>,
    /// A port that the repository names.
    pub port: Option<(u16, Evidence)>,
    /// The port of its framework, for when the repository names none.
    pub usual_port: Option<(u16, Evidence)>,
    pub project: Project,
}

impl Draft {
    pub fn new(manifest: &'static str, ecosystem: &'static str, package_manager: &'static str) -> Self {
        Self::in_folder(path::dir(manifest), manifest, ecosystem, package_manager)
    }

    pub fn in_folder(
        dir: &'static str,
        manifest: &'static str,
        ecosystem: &'static str,
        package_manager: &'static str,
    ) -> Self {
        let mut project = Project::new(dir, ecosystem);
        project.evidence.push(Evidence::new(manifest, 1));
        let (tools, claims) = (vec![ecosystem], Vec::new());
        Self {
            dir,
            ecosystem,
            manifest,
            package_manager,
            locked: false,
            tools,
            claims,
            port: None,
            usual_port: None,
            project,
        }
    }

    /// The manifest as evidence.
    pub fn at(&self) -> Evidence {
        Evidence::new(self.manifest, 1)
    }

    pub fn get(&self, role: &str) -> Option<&Command> {
        self.project.commands.iter().find(|command| command.role == role)
    }

    /// Sets a role's command.
    pub fn set(&mut self, role: &str, run: &str, evidence: Evidence) {
        self.project.commands.retain(|command| command.role != role);
        self.project.commands.push(Command { role: role.into(), run: run.into(), evidence });
    }

    /// Sets a command that follows from the manifest's being there.
    pub fn usual(&mut self, role: &str, run: &str) {
        self.set(role, run, self.at());
    }

    /// Sets the start command of an app that serves on `port` unless it is told otherwise.
    pub fn serve(&mut self, run: &str, port: u16, evidence: Evidence) {
        self.set("start", run, evidence.clone());
        self.usual_port = Some((port, evidence));
    }

    /// Says how to get a program that the image may lack.
    pub fn needs(&mut self, program: &str, install: &str) {
        self.prepare(&format!("command -v {program} >/dev/null || {install}"));
    }

    /// Like [`Self::needs`], from Debian's packages.
    pub fn needs_packages(&mut self, program: &str, packages: &str) {
        self.needs(program, &format!("{{ sudo apt-get update -q; sudo apt-get install -qy {packages}; }}"));
    }

    /// Adds a line to what runs before the install.
    pub fn prepare(&mut self, line: &str) {
        let earlier = self.get("tools").map_or("", |earlier| &earlier.run);
        if !earlier.contains(line) {
            self.usual("tools", format!("{earlier}\n{line}").trim_start());
        }
    }

    pub fn detail(&mut self, name: &str, value: &str) {
        self.project.details.push((name.into(), value.into()));
    }

    /// Notes the first of these lockfiles that the project has.
    pub fn lockfile(&mut self, files: &Files, names: &[&str]) -> Option<Evidence> {
        let evidence = Evidence::new(files.first(self.dir, names)?, 1);
        self.locked = true;
        self.project.evidence.push(evidence.clone());
        Some(evidence)
    }

    /// Looks for the port of an app that chooses its own: in its env example, these files, and its Dockerfile.
    pub fn look_for_port(&mut self, files: &Files, dir: &str, programs: &[String]) {
        let in_program = || programs.iter().take(3).find_map(|program| ports::in_source(files.source(dir, program)));
        self.port = self
            .port
            .take()
            .or_else(|| ports::in_example(files, dir))
            .or_else(in_program)
            .or_else(|| ports::exposed(files, dir));
    }

    pub fn finish(mut self, files: &Files) -> Project {
        for tool in &self.tools {
            let mut claims = pins::managed(files, self.dir, tool);
            claims.append(&mut self.claims);
            self.project.runtimes.extend(pins::settle(files, tool, claims));
        }
        self.project.package_manager = Some(self.package_manager.into());
        super::upkeep::describe(&mut self);
        let starts = self.get("start").is_some();
        match self.port.or(self.usual_port).filter(|_| starts) {
            Some((port, evidence)) => self.project.url(&format!("http://localhost:{port}"), evidence),
            None => self.project,
        }
    }
}
