//! The look that a script gets before it is saved. None of it is run.

use std::io::ErrorKind;
use std::process::Stdio;

use prestage_model::{Context, Error, Result};
use tokio::io::AsyncWriteExt;

/// The options of strict mode, by letter and by name. `pipefail` has no letter.
const STRICT: [(Option<char>, &str); 3] = [(Some('e'), "errexit"), (Some('u'), "nounset"), (None, "pipefail")];

/// Reviews those of a profile's setup and start scripts that are given.
pub(crate) async fn review_both(setup: Option<&str>, start: Option<&str>) -> Result<Vec<String>> {
    let mut advice = Vec::new();
    for (label, script) in [("", setup), ("start script: ", start)] {
        let Some(script) = script else { continue };
        let reviewed = review_script(&crate::text::unix_text(script)).await;
        let reviewed = reviewed.map_err(|error| Error { message: format!("{label}{}", error.message), ..error })?;
        advice.extend(reviewed.iter().map(|line| format!("{label}{line}")));
    }
    Ok(advice)
}

/// Refuses a script that bash cannot parse, and returns advice on one that it can.
async fn review_script(script: &str) -> Result<Vec<String>> {
    // Most often an export or a pipe that failed.
    if script.trim().is_empty() {
        return Err(Error::new("script", "the script is empty, so nothing was saved")
            .hint("for a profile that is meant to do nothing, write `true`"));
    }
    let mut advice = Vec::from_iter(parse(script).await?);
    if !is_strict(script) {
        advice.push("start the script with `set -euo pipefail`, or a command that fails may go unnoticed".into());
    }
    Ok(advice)
}

async fn parse(script: &str) -> Result<Option<String>> {
    let mut bash = crate::util::command("bash");
    // A script that turns `extglob` on would otherwise fail here, since nothing is run.
    bash.args(["--norc", "-n", "-O", "extglob"]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    bash.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut bash = match bash.spawn() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            return Ok(Some("the script's syntax was not checked, because this host has no bash".into()));
        }
        spawned => spawned.or_fail("script", "start bash to check the script")?,
    };
    let stdin = bash.stdin.take();
    let feed = async move {
        if let Some(mut stdin) = stdin {
            // Bash stops reading at the first error.
            let _ = stdin.write_all(script.as_bytes()).await;
        }
    };
    let output = tokio::join!(feed, bash.wait_with_output()).1.or_fail("script", "check the script with bash")?;
    let said = String::from_utf8_lossy(&output.stderr);
    let Some(first) = said.lines().next().map(|line| line.trim_start_matches("bash: ")) else {
        return if output.status.success() {
            Ok(None)
        } else {
            Err(bad_syntax(&format!("bash gave up ({})", output.status)))
        };
    };
    // Bash reports a broken `[[ ]]` and still exits with 0.
    if output.status.success() && said.lines().all(|line| line.contains("warning:")) {
        return Ok(Some(first.replacen("warning: ", "", 1)));
    }
    Err(bad_syntax(first))
}

fn bad_syntax(detail: &str) -> Error {
    Error::new("script.syntax", format!("the script is not valid bash: {detail}")).hint("mend it and save it again")
}

/// The options of a first line such as `#!/bin/bash -eu`, which bash itself takes for a comment.
pub(crate) fn shebang_options(script: &str) -> Option<&str> {
    let words: Vec<_> = script.lines().next()?.strip_prefix("#!")?.split_whitespace().collect();
    let [.., shell, options] = words[..] else { return None };
    let flags = options.strip_prefix('-')?;
    (shell.ends_with("sh") && !flags.is_empty() && flags.chars().all(|flag| "aeuvxE".contains(flag))).then_some(options)
}

/// Whether the script's `set` commands turn on all of strict mode, however they spell it.
fn is_strict(script: &str) -> bool {
    let commands = script.lines().flat_map(|line| line.split('#').next().unwrap_or(line).split([';', '&']));
    let mut on = [false; STRICT.len()];
    for mut words in commands.map(str::split_whitespace) {
        if words.next() != Some("set") {
            continue;
        }
        while let Some(letters) = words.next().and_then(|word| word.strip_prefix('-')).filter(|it| *it != "-") {
            let named = if letters.contains('o') { words.next() } else { None };
            for (on, (letter, name)) in on.iter_mut().zip(STRICT) {
                *on |= letter.is_some_and(|letter| letters.contains(letter)) || named == Some(name);
            }
        }
    }
    on.iter().all(|on| *on)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strict_mode_is_recognized_in_any_spelling() {
        for script in ["set -Eeuxo pipefail", "  set -e\nset -u; set -o pipefail # all", "set -o errexit -uo pipefail"]
        {
            assert!(is_strict(script), "{script}");
        }
        for script in ["", "set -eu", "# set -euo pipefail", "echo set -euo pipefail", "set -- -euo pipefail"] {
            assert!(!is_strict(script), "{script}");
        }
    }

    #[tokio::test]
    async fn every_example_passes_without_advice() {
        for example in crate::profiles::examples() {
            assert_eq!(review_script(example.script).await, Ok(Vec::new()), "{}", example.name);
        }
    }
}
