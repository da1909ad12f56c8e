//! Reads a Runfile, in which each line is `ROLE: COMMAND`.

use prestage_plugin_sdk::detector::{Detector, Evidence, Project, Report, Repository};
use prestage_plugin_sdk::export;

#[derive(Default)]
pub struct Plugin;

impl Detector for Plugin {
    fn detect(&mut self, repository: &dyn Repository, _earlier: &Report) -> Report {
        let mut project = Project::new(".", "runfile");
        for (number, line) in (1..).zip(repository.text("Runfile").unwrap_or_default().lines()) {
            if let Some((role @ ("install" | "start" | "test"), run)) = line.split_once(':') {
                project = project.command(role, run.trim(), Evidence::new("Runfile", number));
            }
        }
        Report { projects: vec![project], ..Report::default() }
    }
}

export!(Plugin: detector; globs = ["Runfile"]);

#[test]
fn a_line_is_a_command() {
    let report = Plugin.detect(&[("Runfile", "test: make check")], &Report::default());
    assert_eq!(report.projects[0].commands[0].run, "make check");
}
