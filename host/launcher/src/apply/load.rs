//! From the file, and the scripts beside it, to an [`Apply`].

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use bytesize::ByteSize;
use prestage_model::{Automation, Choice, Context, Error, Limits, Name, Result, Scope};

use super::file::{AutomationEntry, File, PluginEntry, ProfileEntry, ScopeEntry};
use super::{Apply, Wanted, about};
use crate::plugins::{AddPlugin, Source};
use crate::profiles::{ProfileChanges, example, read_script};
use crate::projects::locate;
use crate::text::{read_text, unix_text};

const MAX_FILE_BYTES: usize = 16 << 20;
const CODE: &str = "apply.invalid";

/// Reads a settings file. Paths in it start from its folder.
pub fn read(file: &Path) -> Result<Apply> {
    let text = unix_text(&read_text(file, CODE, MAX_FILE_BYTES)?);
    // The parser's full message quotes the line, which may hold a value that should never have been written there.
    let File { scopes } = toml::from_str(&text).map_err(|error: toml::de::Error| {
        let line =
            text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count() + 1;
        let problem = match error.message().split_once(", expected") {
            Some((found, wanted)) if found.starts_with("invalid type") => format!("expected{wanted}"),
            _ => error.message().into(),
        };
        let hint = match problem.starts_with("invalid unquoted key") {
            true => r#"a scope with a slash goes in quotes, as in [scopes."acme/web"]"#,
            false => "`prestage apply --schema` prints all that the file may hold",
        };
        Error::new(CODE, format!("{}, line {line}: {problem}", file.display())).hint(hint)
    })?;
    let file = std::path::absolute(file).or_fail(CODE, "find the file's folder")?;
    let dir = file.parent().unwrap_or(&file);
    let wanted = |(scope, entry)| Ok((Scope::clone(&scope), wanted(dir, &scope, entry)?));
    Ok(Apply { scopes: by_name(scopes)?.into_iter().map(wanted).collect::<Result<_>>()?, dry_run: false })
}

/// Parses a table's keys. Two that differ only in case would be one entry, so they are refused.
fn by_name<K: FromStr<Err = Error> + Ord + Display, V>(table: BTreeMap<String, V>) -> Result<BTreeMap<K, V>> {
    let mut parsed = BTreeMap::new();
    for (key, value) in table {
        if parsed.insert(key.parse()?, value).is_some() {
            return Err(Error::new(CODE, format!("{key:?} is listed twice, since case does not matter in a name")));
        }
    }
    Ok(parsed)
}

fn wanted(dir: &Path, scope: &Scope, entry: ScopeEntry) -> Result<Wanted> {
    let mut wanted = Wanted {
        repositories: entry.repositories.iter().map(|repository| locate(dir, repository)).collect(),
        secret_hosts: entry.secrets.iter().filter_map(|(name, it)| Some((name.clone(), it.hosts.clone()?))).collect(),
        secret_commands: entry.secrets.into_iter().map(|(name, secret)| (name, secret.command)).collect(),
        network_ceiling: entry.network_ceiling,
        ..Wanted::default()
    };
    for (name, entry) in by_name::<Name, _>(entry.profiles)? {
        if entry.default
            && let Some(other) = wanted.default.replace(name.clone())
        {
            return Err(Error::new(CODE, format!("both `{other}` and `{name}` are marked as the default of {scope}"))
                .hint("a level has at most one default"));
        }
        let changes = profile(dir, entry).map_err(about("profile", name.as_str(), scope))?;
        wanted.profiles.insert(name, changes);
    }
    for (name, entry) in by_name::<Name, _>(entry.automations)? {
        wanted.automations.push(automation(dir, scope, &name, entry).map_err(about(
            "automation",
            name.as_str(),
            scope,
        ))?);
    }
    for PluginEntry { source, digest, settings } in entry.plugins {
        let source = Source::read(dir, &source).map_err(about("plugin", &source, scope))?;
        wanted.plugins.push(AddPlugin { scope: scope.clone(), source, settings, digest });
    }
    Ok(wanted)
}

fn profile(dir: &Path, entry: ProfileEntry) -> Result<ProfileChanges> {
    let script = match (entry.script, entry.inline, entry.example) {
        (Some(file), None, None) => read_script(&dir.join(file))?,
        (None, Some(text), None) => text,
        (None, None, Some(name)) => example(&name)?.script.into(),
        _ => return Err(Error::new(CODE, "give exactly one of `script`, `inline` and `example`")),
    };
    let timeout = entry.timeout.as_deref().map(humantime::parse_duration).transpose();
    let memory = entry.memory.as_deref().map(ByteSize::from_str).transpose().or_fail(CODE, "read `memory`")?;
    Ok(ProfileChanges {
        unset: Vec::new(),
        script: Some(script),
        secrets: entry.secrets.iter().map(|reference| reference.parse()).collect::<Result<_>>()?,
        timeout: timeout.or_fail(CODE, "read `timeout`")?,
        on_failure: entry.on_failure,
        allow_paths: entry.allow_paths,
        start: entry.start.map(|file| read_script(&dir.join(file))).transpose()?,
        snapshot: entry.snapshot,
        watch: entry.watch,
        image: entry.image,
        network: entry.network,
        limits: Limits { memory: memory.map(|size| size.as_u64()), cpus: entry.cpus, processes: entry.processes },
    })
}

fn automation(dir: &Path, scope: &Scope, name: &Name, entry: AutomationEntry) -> Result<Automation> {
    let AutomationEntry { agent, profile, no_profile, repository, reference, schedule, time_zone, webhook_secret } =
        entry;
    if schedule.is_none() && time_zone.is_some() {
        return Err(Error::new(CODE, "`time_zone` needs a `schedule`"));
    }
    let schedule = schedule.map(|cron| prestage_model::Schedule { cron, time_zone });
    let choice = match (profile, no_profile) {
        (None, false) => Choice::Default,
        (None, true) => Choice::None,
        (Some(profile), false) => Choice::Named(profile),
        (Some(_), true) => return Err(Error::new(CODE, "give `profile` or `no_profile`, not both")),
    };
    let repository = repository.map(|repository| locate(dir, &repository));
    Ok(Automation {
        name: name.clone(),
        scope: scope.clone(),
        choice,
        agent,
        repository,
        reference,
        schedule,
        webhook_secret,
        by_operator: false,
    })
}
