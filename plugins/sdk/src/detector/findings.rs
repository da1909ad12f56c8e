//! Short ways to make findings.

use super::{Command, Endpoint, Evidence, Project, Report, Service, Supply, Variable};

#[allow(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Report {
    fn default() -> Self {
        Self {
            projects: Vec::new(),
            pins: Vec::new(),
            services: Vec::new(),
            variables: Vec::new(),
            remotes: Vec::new(),
            warnings: Vec::new(),
            removals: Vec::new(),
            details: Vec::new(),
        }
    }
}

impl Evidence {
    /// A line of a file, counted from 1.
    pub fn new(file: &str, line: u32) -> Self {
        Self { file: file.into(), line }
    }
}

impl Project {
    /// A project with nothing set. If an earlier detector found the same one, only what is set here changes.
    pub fn new(dir: &str, ecosystem: &str) -> Self {
        Self {
            dir: dir.into(),
            ecosystem: ecosystem.into(),
            package_manager: None,
            runtimes: Vec::new(),
            commands: Vec::new(),
            endpoint: None,
            evidence: Vec::new(),
            details: Vec::new(),
        }
    }

    /// Adds the command for a role: `tools`, `install`, `build`, `migrate`, `start` or `test`.
    #[must_use]
    pub fn command(mut self, role: &str, run: &str, evidence: Evidence) -> Self {
        self.commands.push(Command { role: role.into(), run: run.into(), evidence });
        self
    }

    /// Says where the started app answers.
    #[must_use]
    pub fn url(self, url: &str, evidence: Evidence) -> Self {
        Self { endpoint: Some(Endpoint { url: url.into(), evidence }), ..self }
    }
}

impl Service {
    /// A service that is always on.
    pub fn new(name: &str, image: Option<&str>, ports: &[u16], evidence: Evidence) -> Self {
        let (name, image) = (name.into(), image.map(Into::into));
        Self { name, image, ports: ports.into(), optional: false, evidence, details: Vec::new() }
    }
}

impl Variable {
    /// A variable with no value.
    pub fn new(name: &str, kind: &str, supply: Supply, evidence: Evidence) -> Self {
        Self { name: name.into(), kind: kind.into(), supply, value: None, evidence, details: Vec::new() }
    }
}
