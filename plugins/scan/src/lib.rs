//! Finds a repository's projects, services and variables from its manifests.

mod compose;
mod dotenv;
mod layout;
mod ports;
mod projects;
mod team;
#[cfg(test)]
mod tests;
mod variables;

use manifests::Files;
use prestage_plugin_sdk::detector::{Detector, Report, Repository};

/// The detector.
#[derive(Default)]
pub struct Scan;

impl Detector for Scan {
    fn detect(&mut self, repository: &dyn Repository, _: &Report) -> Report {
        let files = layout::list(repository);
        let mut drafts = projects::find(&files);
        team::apply(&files, &mut drafts);
        let dirs: Vec<&str> = drafts.iter().map(|draft| draft.dir).collect();
        let stacks = compose::find(&files, &dirs);
        let (variables, remotes) = variables::find(&files, &drafts, &stacks);
        let projects = drafts.into_iter().map(|draft| draft.finish(&files)).collect();
        let services = compose::services(&stacks);
        Report { projects, services, variables, remotes, warnings: Files::into_warnings(files), ..Report::default() }
    }
}

prestage_plugin_sdk::export!(Scan: detector);

/// A name from the repository as one word of a command.
fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

/// The words of a command or a line of code, with paths, flags and package names left whole.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"-_./:@".contains(c)).filter(|word| !word.is_empty())
}

/// Whether a text has one of these words.
fn mentions(text: &str, wanted: &[&str]) -> bool {
    words(text).any(|word| wanted.contains(&word))
}

/// Whether a name is in a list that is written as one string, with spaces between.
fn among(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known.eq_ignore_ascii_case(name))
}
