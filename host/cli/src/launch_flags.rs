//! The flags that name a launch, or say what a new one is made of.

use std::path::PathBuf;
use std::time::Duration;

use prestage::Launcher;
use prestage::launch::{FindLaunch, NewLaunch, Repository, SecretValues};
use prestage::model::{BackendKind, Choice, FailurePolicy, LaunchId, Scope, Setup, StartedBy};
use prestage::profiles::read_script;

use crate::commands::flags::{LimitFlags, one_of};
use crate::network_flags::NetworkFlags;
use crate::scope::here;

pub const BACKENDS: &[&str] = &["native", "docker", "kubernetes"];

#[derive(clap::Args)]
pub struct IdArg {
    /// The launch's id, or the start of it
    id: String,
}

impl IdArg {
    pub async fn resolve(&self, launcher: &Launcher) -> prestage::Result<LaunchId> {
        resolve_id(launcher, &self.id).await
    }
}

/// A whole id needs no look at the store.
pub async fn resolve_id(launcher: &Launcher, id: &str) -> prestage::Result<LaunchId> {
    match id.parse() {
        Ok(id) => Ok(id),
        Err(_) => Ok(launcher.run(FindLaunch { id: id.into() }).await?.id),
    }
}

#[derive(clap::Args)]
pub struct LaunchFlags {
    /// A folder or a git URL [default: the checkout that you are in]
    pub repo: Option<String>,
    /// Check out this branch, tag or commit, without local edits
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// Put no repository in the sandbox
    #[arg(long, conflicts_with_all = ["repo", "reference"])]
    no_repo: bool,
    /// The project to launch as [default: the repository's]
    #[arg(long, value_name = "ORG/WORKSPACE/PROJECT")]
    scope: Option<Scope>,

    /// Run this profile in place of the project's default
    #[arg(long, value_name = "NAME", conflicts_with_all = ["no_profile", "script"], help_heading = "Setup")]
    profile: Option<String>,
    /// Run no setup
    #[arg(long, conflicts_with = "script", help_heading = "Setup")]
    no_profile: bool,
    /// Run this bash script in place of a profile
    #[arg(long, value_name = "FILE", help_heading = "Setup")]
    script: Option<PathBuf>,
    /// Run this bash script after it, and again when the sandbox is resumed
    #[arg(long, value_name = "FILE", requires = "script", help_heading = "Setup")]
    start: Option<PathBuf>,
    /// Give the script a stored secret, or else your environment variable of that name; with @HOST, a placeholder
    /// that works only in HTTPS requests to those hosts
    // Parsed later, because a usage error would repeat a value that was typed here by mistake.
    #[arg(long, value_name = "NAME[:VARIABLE][@HOST,...]", requires = "script", help_heading = "Setup")]
    secret: Vec<String>,
    /// How long the script may run, up to 60m [default: 5m]
    #[arg(long, value_name = "DURATION", requires = "script", value_parser = script_timeout, help_heading = "Setup")]
    timeout: Option<Duration>,
    /// Whether the agent starts after a failed script [default: continue]
    #[arg(long, value_name = "POLICY", requires = "script", help_heading = "Setup")]
    #[arg(value_parser = one_of::<FailurePolicy>(&["continue", "fail"]))]
    on_failure: Option<FailurePolicy>,
    /// Let the script leave a secret in files that match
    #[arg(long, value_name = "GLOB", requires = "script", help_heading = "Setup")]
    allow_path: Vec<String>,

    /// The image [default: the profile's, or PRESTAGE_IMAGE, or the default image]
    #[arg(long, value_name = "NAME", help_heading = "Sandbox")]
    image: Option<String>,
    /// Where the sandbox runs [default: PRESTAGE_BACKEND, or native, or docker where native cannot run]
    #[arg(long, value_parser = one_of::<BackendKind>(BACKENDS), help_heading = "Sandbox")]
    backend: Option<BackendKind>,
    #[command(flatten)]
    limits: LimitFlags,

    #[command(flatten)]
    network: NetworkFlags,
}

/// The flags that `run --resume` cannot take.
pub const NEW_LAUNCH_ONLY: [&str; 13] = [
    "repo",
    "reference",
    "no_repo",
    "scope",
    "profile",
    "no_profile",
    "script",
    "image",
    "backend",
    "memory",
    "cpus",
    "processes",
    "network_flags",
];

fn script_timeout(text: &str) -> Result<Duration, String> {
    let timeout = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let most = Setup::MAX_TIMEOUT.as_secs() / 60;
    (timeout <= Setup::MAX_TIMEOUT)
        .then_some(timeout)
        .ok_or_else(|| format!("a script may run for at most {most} minutes"))
}

impl LaunchFlags {
    pub fn into_request(self) -> anyhow::Result<NewLaunch> {
        let choice = match (self.script, self.profile) {
            (Some(file), _) => Choice::Script(Setup {
                script: read_script(&file)?,
                secrets: self.secret.iter().map(|reference| reference.parse()).collect::<Result<_, _>>()?,
                timeout: self.timeout.unwrap_or(Setup::DEFAULT_TIMEOUT),
                on_failure: self.on_failure.unwrap_or_default(),
                allow_paths: self.allow_path,
                start: self.start.as_deref().map(read_script).transpose()?,
                ..Setup::default()
            }),
            (None, Some(name)) => Choice::Named(name),
            (None, None) if self.no_profile => Choice::None,
            (None, None) => Choice::Default,
        };
        // A server has no sight of this environment.
        let named = if let Choice::Script(setup) = &choice { &setup.secrets[..] } else { &[] };
        let exported = named.iter().filter_map(|it| Some((it.name.clone(), std::env::var(&it.name).ok()?)));
        let secret_values = SecretValues(exported.collect());
        let repository = match self.repo {
            Some(named) => Some(Repository::parse(&named)),
            None if self.no_repo => None,
            None => Some(Repository::Around(here()?)),
        };
        Ok(NewLaunch {
            id: None,
            repository,
            reference: self.reference,
            scope: self.scope,
            choice,
            secret_values,
            image: self.image,
            backend: self.backend,
            limits: self.limits.into(),
            network: self.network.into_changes()?,
            started_by: StartedBy::Person,
            ..NewLaunch::default()
        })
    }
}
