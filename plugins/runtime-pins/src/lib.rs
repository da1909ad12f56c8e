//! Says which Node, Python and Go the repository's root pins. It is kept small, since launches wait for it.

use manifests::{Files, pins};
use prestage_plugin_sdk::detector::{Detector, Report, Repository};

const TOOLS: [&str; 3] = ["node", "python", "go"];

const FILES: [&str; 13] = [
    ".nvmrc",
    ".node-version",
    ".python-version",
    "runtime.txt",
    ".go-version",
    ".tool-versions",
    "mise.toml",
    ".mise.toml",
    "package.json",
    "pyproject.toml",
    "Pipfile",
    "go.work",
    "go.mod",
];

/// The detector.
#[derive(Default)]
pub struct RuntimePins;

impl Detector for RuntimePins {
    const PINS_RUNTIMES: bool = true;

    fn detect(&mut self, repository: &dyn Repository, _: &Report) -> Report {
        let files = Files::list(repository, &FILES, |_| true);
        files.fetch(&files.named(&FILES));
        let pin = |tool| {
            let mut claims = pins::managed(&files, ".", tool);
            claims.extend(pins::declared(&files, ".", tool));
            pins::settle(&files, tool, claims)
        };
        let pins = TOOLS.into_iter().filter_map(pin).collect();
        Report { pins, warnings: files.into_warnings(), ..Report::default() }
    }
}

prestage_plugin_sdk::export!(RuntimePins: detector; globs = FILES);
