//! Explains a failed script from the end of its output. Nothing wakes it while the script runs.

mod advice;
mod pattern;
mod signs;

use prestage_plugin_sdk::export;
use prestage_plugin_sdk::parser::{Diagnosis, Event, Failure, Parser};

use crate::advice::Problem;
use crate::signs::{APP_COMPLAINTS, CONCLUSIVE, SUGGESTIVE, UNSET_VARIABLES};

/// An error from further back is more likely one that the script lived with.
const RECENT_LINES: usize = 300;
const LINES_OF_A_CRASH: usize = 40;
const LONGEST_LINE: usize = 2000;
const COMMAND_NOT_FOUND: i32 = 127;
const KILLED: i32 = 128 + 9;

#[derive(Default)]
pub struct Diagnoses;

impl Parser for Diagnoses {
    const EXPLAINS_FAILURE: bool = true;

    fn finish(&mut self, failure: Option<&Failure>) -> Vec<Event> {
        let diagnosis = failure.and_then(|failure| diagnose(&failure.tail, failure.exit_code?));
        diagnosis.map(Event::Diagnosis).into_iter().collect()
    }
}

fn diagnose(tail: &str, code: i32) -> Option<Diagnosis> {
    let lines = tail.lines().rev().filter(|line| !line.trim_ascii().is_empty() && line.len() <= LONGEST_LINE);
    let last_first: Vec<String> = lines.take(RECENT_LINES).map(without_colours).collect();
    let newest = |signs: &[(&str, Problem)]| {
        last_first.iter().enumerate().find_map(|(age, line)| {
            let fits = |problem: &Problem| *problem != Problem::NotFoundByShell || ended_it(&last_first[..age], code);
            let found = |(sign, problem): &(&str, Problem)| Some((*problem, pattern::find(sign, line)?));
            signs.iter().filter_map(found).find(|(problem, _)| fits(problem))
        })
    };
    let known = newest(CONCLUSIVE).or_else(|| newest(SUGGESTIVE)).or((code == KILLED).then_some((Problem::Killed, "")));
    let Some((problem, subject)) = known else {
        let names = last_first.iter().take(LINES_OF_A_CRASH).map(|line| missed_by_app(line)).find(|it| !it.is_empty());
        return names.map(|names| Problem::Unset.explain("", names));
    };

    if let Some(floor) = python_floor(tail, subject).filter(|_| problem == Problem::PackageNotFound) {
        return Some(Problem::WrongRuntime("python").explain(floor, Vec::new()));
    }

    let mut variables: Vec<String> = Vec::new();
    for name in last_first.iter().flat_map(|line| UNSET_VARIABLES.iter().filter_map(|sign| pattern::find(sign, line))) {
        if !variables.iter().any(|known| known == name) {
            variables.insert(0, name.into());
        }
    }
    // A private registry answers "not found" to a stranger.
    let refused = problem == Problem::PackageNotFound && !variables.is_empty();
    Some(if refused { Problem::Refused.explain("", variables) } else { problem.explain(subject, variables) })
}

/// pip says that it found no such version when it has passed over that version for wanting another Python.
fn python_floor<'a>(tail: &'a str, requirement: &str) -> Option<&'a str> {
    let passed_over = format!(" {} Requires-Python ", requirement.split_once("==")?.1);
    tail.split_once(&passed_over)?.1.split([';', '\n']).next()
}

/// Apps have no fixed words for a variable that they lack, but they say that one is missing and shout its name.
fn missed_by_app(line: &str) -> Vec<String> {
    let lower = line.to_lowercase();
    let is_name = |word: &&str| {
        word.trim_matches('_').contains('_')
            && word.starts_with(|c: char| c.is_ascii_uppercase())
            && !word.contains(|c: char| c.is_ascii_lowercase())
            && !["ERR_", "E_", "MODULE_"].iter().any(|code| word.starts_with(code))
    };
    // A trace quotes the source, with all of its other complaints.
    let is_complaint =
        !lower.contains("warn") && !["throw ", "raise ", "if "].iter().any(|it| lower.trim_start().starts_with(it));
    let says_so = is_complaint && APP_COMPLAINTS.iter().any(|sign| pattern::find(sign, &lower).is_some());
    let words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|_| says_so).filter(is_name);
    let mut names: Vec<String> = words.map(String::from).collect();
    names.dedup();
    names
}

/// Scripts often try a command and go on without it. One that ended the script passes its exit code up.
fn ended_it(later_lines: &[String], code: i32) -> bool {
    let passes_it_up =
        |line: &String| ["code 127", "Error 127", "status 127", "status: 127"].iter().any(|it| line.contains(it));
    code == COMMAND_NOT_FOUND
        || later_lines.is_empty()
        || later_lines.iter().any(|it| passes_it_up(it) || it.contains("ELIFECYCLE"))
}

fn without_colours(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let first = parts.next();
    let rest = parts.map(|code| code.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, text)| text));
    first.into_iter().chain(rest).collect()
}

export!(Diagnoses: parser);

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(tail: &str, code: i32) -> Option<(String, String)> {
        diagnose(tail, code).map(|found| (found.problem, found.subject.unwrap_or_default()))
    }

    #[test]
    fn what_a_script_lived_with_is_not_blamed() {
        assert_eq!(problem("sh: 1: husky: not found\nadded 3 packages\n1 test failed\n", 1), None);
        assert_eq!(
            problem("npm warn EBADENGINE Unsupported engine {\nnpm warn EBADENGINE }\n1 test failed\n", 1),
            None
        );
        assert_eq!(problem(&format!("Error: listen EADDRINUSE :::80\n{}", "compiled\n".repeat(400)), 1), None);
        assert_eq!(problem("FAIL: expected 200, got 401 Unauthorized\n", 1), None);
    }

    #[test]
    fn an_app_that_lacks_a_variable_is_asked_its_name_and_its_own_key_is_made_up() {
        for line in [
            "KeyError: 'MAPS_KEY'",
            "django.core.exceptions.ImproperlyConfigured: Set the MAPS_KEY environment variable",
            "Error: The MAPS_KEY environment variable is missing or empty",
            "error: Environment variable not found: MAPS_KEY.",
            "thread 'main' panicked: MAPS_KEY must be set",
        ] {
            let found = diagnose(&format!("{line}\n    at main (app.js:1)\n"), 1).unwrap();
            assert_eq!((found.variables, found.remedy), (vec!["MAPS_KEY".to_string()], None), "{line}");
        }
        assert!(diagnose("KeyError: 'SECRET_KEY'\n", 1).unwrap().remedy.unwrap().starts_with("echo \"SECRET_KEY="));
        assert_eq!(problem("warning: SENTRY_DSN is not set\n1 test failed\n", 1), None);
    }

    #[test]
    fn a_version_that_pip_passed_over_is_blamed_on_python_and_cured_with_a_newer_one() {
        let tail = "ERROR: Ignored the following versions that require a different python version: 6.0 Requires-Python \
            >=3.12; 6.1 Requires-Python >=3.13\nERROR: No matching distribution found for Django==6.1\n";
        assert!(diagnose(tail, 1).unwrap().remedy.unwrap().starts_with("prestage-runtime install python 3.13;"));
        assert_eq!(problem(&tail.replace("==6.1", "==9.9"), 1).unwrap().0, "package-not-found");
    }

    #[test]
    fn a_library_that_pkg_config_lacks_is_known_by_the_flags_that_are_asked_for() {
        let found = diagnose("Specify MYSQLCLIENT_CFLAGS and MYSQLCLIENT_LDFLAGS env vars manually\n", 1).unwrap();
        assert!(found.remedy.unwrap().ends_with("default-libmysqlclient-dev"));
    }

    #[test]
    fn colours_do_not_hide_a_cause() {
        let line = "a.c:1:10: \x1b[01;31m\x1b[Kfatal error: \x1b[m\x1b[Kzlib.h: No such file or directory\n";
        assert_eq!(problem(line, 1), Some(("missing-header".into(), "zlib.h".into())));
    }

    #[test]
    fn a_docker_daemon_s_refusals_are_known() {
        let taken = "Error response from daemon: Bind for 0.0.0.0:5432 failed: port is already allocated\n";
        assert_eq!(problem(taken, 1), Some(("port-taken".into(), "5432".into())));
        let denied = "Error response from daemon: pull access denied for acme/db, repository does not exist\n";
        assert_eq!(problem(denied, 1), Some(("registry-auth".into(), "acme/db".into())));
    }

    #[test]
    fn a_remedy_never_holds_text_from_the_output() {
        assert_eq!(diagnose("bash: line 1: x;reboot: command not found\n", 127).unwrap().remedy, None);
    }
}
