//! Holds every `--help` to an example that the parser takes.

use clap::{CommandFactory, Parser};

use crate::Cli;

/// The calls of `prestage` in a line of shell.
fn calls(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(&line.replace("$(", " ").replace(')', " ")).expect(line);
    let from_prestage = |command: &[String]| {
        let start = command.iter().rposition(|word| word == "prestage")?;
        Some(command[start..].iter().take_while(|word| !["<", ">"].contains(&word.as_str())).cloned().collect())
    };
    words.split(|word| word == "&&" || word == "|").filter_map(from_prestage).collect()
}

fn check(command: &clap::Command, path: &[&str]) {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    assert!(help.starts_with("Example"), "{path:?} has no example");
    let examples: Vec<_> = help.lines().skip(1).flat_map(calls).collect();
    let is_own = |words: &Vec<String>| words.iter().take(path.len()).eq(path);
    assert!(examples.iter().any(is_own), "no example of {path:?} calls it");
    for words in examples {
        Cli::try_parse_from(&words).unwrap_or_else(|error| panic!("{words:?} of {path:?}: {error}"));
    }
    // The keeper is started by Prestage alone.
    for inner in command.get_subcommands().filter(|inner| !["help", "keeper"].contains(&inner.get_name())) {
        check(inner, &[path, &[inner.get_name()]].concat());
    }
}

#[test]
fn every_help_at_every_depth_has_an_example_that_parses() {
    let mut cli = Cli::command();
    cli.build();
    check(&cli, &["prestage"]);
}
