//! A profile that has another run ahead of it. The two are joined at each launch, so that edits to either count.

use prestage_model::{FailurePolicy, Profile, ProfileSettings, Result, Scope, Setup, find_profile};
use prestage_store::Catalog;

use super::plan::namesakes;
use super::{check_setup, revision, shebang_options};
use crate::access::Trust;
use crate::util::quote;

/// Bash text that makes what has been handed over so far count for the rest of the script.
pub const TAKE_HAND_OVER: &str = include_str!("take_hand_over.sh");

/// The profile that is to run first, unless it has been archived or removed.
pub async fn first_of(catalog: &Catalog, project: &Scope, wanted: &str) -> Result<Option<(Profile, ProfileSettings)>> {
    let visible = namesakes(catalog, project, wanted).await?;
    let Some(profile) = find_profile(project, &visible, wanted).ok().filter(|it| !it.archived) else { return Ok(None) };
    Ok(Some((profile.clone(), revision(catalog, &profile.into()).await?.settings)))
}

/// These settings with the profile that runs first.
pub async fn with_first(
    catalog: &Catalog,
    project: &Scope,
    mut own: ProfileSettings,
    trust: &mut Trust,
) -> Result<ProfileSettings> {
    let Some(wanted) = own.setup.first.take() else { return Ok(own) };
    let Some((profile, ProfileSettings { setup: first, image, limits })) = first_of(catalog, project, &wanted).await?
    else {
        return Ok(own);
    };
    *trust =
        trust.clone().and(Trust::of_profile(&profile.scope, revision(catalog, &(&profile).into()).await?.by_token));
    let mut setup = own.setup;
    // They share one environment, and what a person said of a secret's hosts goes before what a repository did.
    for secret in &mut setup.secrets {
        let same = first.secrets.iter().find(|it| (&it.name, &it.variable) == (&secret.name, &secret.variable));
        same.into_iter().for_each(|same| secret.hosts.clone_from(&same.hosts));
    }

    let is_own = |variable: &String| setup.secrets.iter().any(|secret| secret.variable == *variable);
    let is_firsts = |variable: &String| first.secrets.iter().any(|secret| secret.variable == *variable);
    let variables = || first.secrets.iter().chain(&setup.secrets).map(|secret| &secret.variable);
    let unset = |keeps: &dyn Fn(&String) -> bool| {
        let names: Vec<&str> = variables().filter(|variable| !keeps(variable)).map(String::as_str).collect();
        if names.is_empty() { String::new() } else { format!("unset {}\n", names.join(" ")) }
    };
    let join = |earlier: &str, later: &str| {
        let options = shebang_options(earlier).unwrap_or_default();
        let run = format!("bash {options} <(printf %s {})", quote(earlier));
        format!("({}{run}) || exit\n{}{TAKE_HAND_OVER}\n{later}", unset(&is_firsts), unset(&is_own))
    };
    let starts_with = |setup: &Setup, variable: &String| {
        let has = setup.secrets.iter().any(|secret| secret.variable == *variable);
        has && setup.start.is_some() && !setup.setup_only.contains(variable)
    };
    let joined = Setup {
        script: join(&first.script, &setup.script),
        start: first
            .start
            .as_ref()
            .map(|start| join(start, setup.start.as_deref().unwrap_or_default()))
            .or(setup.start.clone()),
        start_is_partial: first.start.is_none(),
        secrets: first.secrets.iter().chain(&setup.secrets).cloned().collect(),
        setup_only: variables().filter(|it| !starts_with(&first, it) && !starts_with(&setup, it)).cloned().collect(),
        timeout: (first.timeout + setup.timeout).min(Setup::MAX_TIMEOUT),
        on_failure: if first.on_failure == FailurePolicy::Fail { first.on_failure } else { setup.on_failure },
        allow_paths: [&first.allow_paths[..], &setup.allow_paths].concat(),
        snapshot: setup.snapshot,
        // With no globs, a script may depend on any file.
        watch: match first.watch.is_empty() || setup.watch.is_empty() {
            true => Vec::new(),
            false => [&first.watch[..], &setup.watch].concat(),
        },
        first: Some(wanted),
        // The first one's binds the launch too, as a limit of its own.
        network: setup.network.clone(),
    };
    let limits = own.limits.or(limits);
    Ok(ProfileSettings { setup: check_setup(joined)?, image: own.image.or(image), limits })
}
