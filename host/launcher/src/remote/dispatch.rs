//! Finds an operation by its name. Being listed here grants nothing: each is held to its own needs.

use futures_util::future::BoxFuture;
use prestage_model::{Context, Error, Result};

use crate::{Launcher, Operation};

macro_rules! find {
    ($name:expr, $($module:ident::{$($operation:ident),*})*) => {
        match $name {
            $($(stringify!($operation) => Some(run::<crate::$module::$operation> as Run),)*)*
            _ => None,
        }
    };
}

type Run = for<'a> fn(&'a Launcher, &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>>>;

/// From an operation's JSON to its answer's.
pub async fn run_named(launcher: &Launcher, name: &str, request: &[u8]) -> Result<Vec<u8>> {
    let found = find! {
        name,
        access::{CreateToken, ListQuotas, ListTokens, ReadAudit, RevokeToken, SetQuota, WhoAmI}
        agents::{ForgetAgent, LaunchAgent, ListAgents, SetAgent, ShowAgent, UnsetAgent, UpdateAgent}
        apply::{Apply}
        automations::{AddAutomation, ListAutomations, RemoveAutomation, ShowAutomation, ShowFirings}
        calls::{CancelCall, CopyIn, CopyOut, EditFile, FinishSession, ListCalls, ReadFile, ShellCall, WriteFile}
        devcontainer::{ForwardedPorts, ImportDevcontainer}
        images::{BuildImage, ImportImage, ListImages, PullImage, RemoveImage}
        launch::{Diff, Doctor, FindLaunch, Gc, ListLaunches, NewLaunch, Pull, Push, ReadLog, ReadTimeline, Remove,
            Restart, Start, Stop}
        network::{ListCeilings, SetCeiling}
        plugins::{AddPlugin, InspectPlugin, ListPlugins, RemovePlugin}
        profiles::{AddProfile, ArchiveProfile, EditProfile, ExplainProfile, ListProfiles, ShowProfile}
        projects::{AddProject, FindProject, IdentifyProject, ListProjects, RemoveGitCredential, RemoveProject,
            SetGitCredential, ShowProject}
        scan::{ScanRepository}
        secrets::{CheckSecret, ListSecrets, RemoveSecret, ResetKey, SetSecret, ShareSecret}
        servers::{Migrate}
        setup::{FindSetup, ListSetups, NewSetup, ReadScreenshot, ResumableSetups, RunSetup}
        snapshots::{ListSnapshots, RemoveSnapshot}
        variables::{ImportVariables, ListVariables, RemoveVariables, SetVariables}
    };
    found.ok_or_else(super::only_on_the_host)?(launcher, request).await
}

fn run<'a, O: Operation + 'static>(launcher: &'a Launcher, request: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>>> {
    Box::pin(async move {
        // The parser's own message could quote a secret.
        let operation: O = serde_json::from_slice(request).map_err(|_| {
            Error::new("request.invalid", format!("the server cannot read this {}", O::schema_name()))
                .hint("use the server's version of the `prestage` command")
        })?;
        serde_json::to_vec(&launcher.run(operation).await?).or_fail("internal", "encode an answer")
    })
}
