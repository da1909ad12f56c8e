//! What a script and its settings must be, whether they are stored or given with a launch.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use prestage_model::{Context, Error, Result, Setup};

use crate::text::{read_text, unix_text};

const MIN_TIMEOUT: Duration = Duration::from_millis(1);
const MAX_SECRETS: usize = 200;

/// Reads a script from a file or a pipe, without reading more than a script may hold.
pub fn read_script(file: &Path) -> Result<String> {
    read_text(file, "script", Setup::MAX_SCRIPT_BYTES)
}

fn check_script(script: &str) -> Result<String> {
    if script.len() > Setup::MAX_SCRIPT_BYTES {
        return Err(Error::new("script", format!("the script is larger than {} MiB", Setup::MAX_SCRIPT_BYTES >> 20))
            .hint("keep large files in the repository or the image"));
    }
    if script.contains('\0') {
        return Err(Error::new("script", "the script holds a NUL byte").hint("save the file as UTF-8 text"));
    }
    Ok(unix_text(script))
}

/// Gives a script Unix line endings and no byte order mark, and refuses settings that could not run.
pub fn check_setup(mut setup: Setup) -> Result<Setup> {
    setup.script = check_script(&setup.script)?;
    setup.start = setup.start.as_deref().map(check_script).transpose()?;
    if !setup.snapshot && !setup.watch.is_empty() {
        return Err(Error::new("profile.watch", "watched globs say when a snapshot is made again, and there is none")
            .hint("add --snapshot"));
    }
    for glob in &setup.watch {
        globset::Glob::new(glob).or_fail("profile.watch", "read a watched glob")?;
    }
    if !(MIN_TIMEOUT..=Setup::MAX_TIMEOUT).contains(&setup.timeout) {
        let timeout = humantime::format_duration(setup.timeout);
        return Err(Error::new("script.timeout", format!("a timeout of {timeout} is out of range"))
            .hint(format!("give more than zero and at most {} minutes", Setup::MAX_TIMEOUT.as_secs() / 60)));
    }
    if setup.secrets.len() > MAX_SECRETS {
        return Err(Error::new("secret.reference", format!("a script may have at most {MAX_SECRETS} secrets")));
    }
    let mut seen = HashSet::new();
    setup.secrets.retain(|reference| seen.insert(reference.to_string()));
    let mut variables = HashSet::new();
    for reference in &setup.secrets {
        reference.check()?;
        if !variables.insert(&reference.variable) {
            return Err(Error::new("secret.reference", format!("two secrets would both be ${}", reference.variable))
                .hint("give one of them another variable, as NAME:VARIABLE"));
        }
    }
    for glob in &setup.allow_paths {
        globset::Glob::new(glob).or_fail("script.allow_path", "read an allowed path")?;
    }
    Ok(setup)
}
