//! The tasks of Make, just and mise.

use manifests::pins::MISE_FILES;
use manifests::{Files, Source};
use prestage_plugin_sdk::detector::Evidence;

use crate::projects::Draft;
use crate::words;

/// In the order in which GNU Make looks for them.
pub const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// How many tasks are followed from one.
const MAX_FOLLOWED: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    Mise,
    Just,
    Make,
}

impl Runner {
    /// Has the project get this runner where the image lacks it.
    pub fn provide(self, draft: &mut Draft) {
        match self {
            Self::Mise => draft.needs("mise", "npm install --global --prefix ~/.local @jdxcode/mise"),
            Self::Just => draft.needs("just", "pip install --quiet rust-just"),
            Self::Make => {}
        }
    }
}

pub struct Task {
    pub name: &'static str,
    pub runner: Runner,
    /// The tasks that run before it.
    needs: Vec<&'static str>,
    text: String,
    pub evidence: Evidence,
}

impl Task {
    pub fn command(&self) -> String {
        let runner = match self.runner {
            Runner::Mise => "mise run",
            Runner::Just => "just",
            Runner::Make => "make",
        };
        format!("{runner} {}", self.name)
    }
}

/// A folder's tasks, those of the strongest runner first.
pub fn in_folder(files: &Files, dir: &str) -> Vec<Task> {
    let mut tasks = Vec::new();
    for file in MISE_FILES.iter().filter_map(|name| files.get(dir, name)) {
        tasks.extend(files.toml(".", file)["tasks"].entries().iter().map(|(name, task)| {
            let text = task["run"].found().unwrap_or(task).texts().collect::<Vec<_>>().join("\n");
            Task { name, runner: Runner::Mise, needs: task["depends"].texts().collect(), text, evidence: task.at() }
        }));
    }
    for (names, runner) in [(["justfile", "Justfile", ".justfile"], Runner::Just), (MAKEFILES, Runner::Make)] {
        if let Some(file) = files.first(dir, &names) {
            tasks.extend(rules(files.source(".", file), runner));
        }
    }
    tasks
}

/// Make and just both write `name: prerequisites` above indented lines.
fn rules(source: Source, runner: Runner) -> Vec<Task> {
    let (mut tasks, mut open): (Vec<Task>, usize) = (Vec::new(), 0);
    let mut variables: Vec<(String, &str)> = Vec::new();
    for (raw, number) in source.text.lines().zip(1..) {
        let line = raw.split(" #").next().unwrap_or(raw).trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if raw.starts_with('\t') || (raw.starts_with(' ') && (runner == Runner::Just || !line.contains(':'))) {
            // `$(GO) test` says as much as `go test`.
            let line = variables.iter().fold(line.to_string(), |line, (name, value)| line.replacen(name, value, 1));
            tasks[open..].iter_mut().for_each(|task| task.text.extend([line.trim_start_matches(['@', '-']), "\n"]));
            continue;
        }
        if crate::among("ifeq ifneq ifdef ifndef else endif", words(line).next().unwrap_or("")) {
            continue;
        }
        open = tasks.len();
        let rule = line
            .split_once(':')
            .filter(|(head, rest)| !rest.starts_with(['=', ':']) && (runner == Runner::Just || !head.contains('=')));
        let Some((head, rest)) = rule else {
            if let Some((name, value)) =
                line.split_once('=').filter(|(_, value)| variables.len() < 64 && value.len() < 200)
            {
                variables.push((format!("$({})", name.trim_end_matches([':', '?', '+', ' ', '\t'])), value.trim()));
            }
            continue;
        };
        let mut names: Vec<&str> = head.trim_start_matches('@').split_whitespace().take(MAX_FOLLOWED).collect();
        if runner == Runner::Just {
            // A recipe with a required parameter cannot be run by its name alone.
            let optional = names.iter().skip(1).all(|parameter| parameter.contains('=') || parameter.starts_with('*'));
            names.truncate(usize::from(optional));
        }
        let (needs, inline) = rest.split_once(';').unwrap_or((rest, ""));
        let evidence = Evidence::new(source.file, number);
        let task = |name| Task {
            name,
            runner,
            needs: words(needs).take(MAX_FOLLOWED).collect(),
            text: format!("{inline}\n"),
            evidence: evidence.clone(),
        };
        tasks.extend(names.into_iter().map(task));
    }
    tasks
}

/// All that a task runs, its prerequisites included.
pub fn recipe(tasks: &[Task], task: &Task) -> String {
    let (mut names, mut text, mut next) = (vec![task.name], String::new(), 0);
    while let Some(name) = names.get(next).copied().filter(|_| next < MAX_FOLLOWED) {
        for rule in tasks.iter().filter(|rule| rule.name == name && rule.runner == task.runner).take(MAX_FOLLOWED) {
            text += &rule.text;
            let new: Vec<&str> = rule.needs.iter().copied().filter(|need| !names.contains(need)).collect();
            names.extend(new);
        }
        next += 1;
    }
    text
}
