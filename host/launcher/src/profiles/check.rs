//! What a script and its settings must be, whether they are stored or given with a launch.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use prestage_model::{Context, Error, Result, Setup};

const MIN_TIMEOUT: Duration = Duration::from_millis(1);
const MAX_SECRETS: usize = 200;

/// Reads a script from a file or a pipe, without reading more than a script may hold.
pub fn read_script(file: &Path) -> Result<String> {
    read_text(file, "script", Setup::MAX_SCRIPT_BYTES)
}

/// Reads UTF-8 text of up to `limit` bytes. `code` is the error's.
pub(crate) fn read_text(file: &Path, code: &'static str, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(limit as u64 + 1).read_to_end(&mut bytes))
        .or_fail(code, format_args!("read {}", file.display()))?;
    if bytes.len() > limit {
        return Err(Error::new(code, format!("{} is larger than {} MiB", file.display(), limit >> 20)));
    }
    String::from_utf8(bytes).map_err(|bad| {
        let line = bad.as_bytes()[..bad.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
        Error::new(code, format!("line {line} of {} is not UTF-8 text", file.display())).hint("save the file as UTF-8")
    })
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

/// Text with no byte order mark and with `\n` ending its lines. A carriage return inside a line stays.
pub(crate) fn unix_text(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    if !text.trim_end().contains('\n') {
        return text.replace("\r\n", "\n").replace('\r', "\n");
    }
    text.split('\n').map(|line| line.trim_end_matches('\r')).collect::<Vec<_>>().join("\n")
}
