//! Asks the person at the terminal for what a run needs.

use std::io;

use prestage::model::Scope;
use prestage::secrets::{SecretContent, SetSecret};
use prestage::setup::{Consent, LOGIN_PASSWORD, LOGIN_USER, Need, NewSetup, SetupRun, Storage};
use prestage::variables::{NewVariable, SetVariables};
use prestage::{Error, Launcher};

use super::show::in_the_way;
use crate::commands::prompt::{read_value, text};
use crate::output;

fn variable(name: &str, value: Vec<u8>) -> anyhow::Result<NewVariable> {
    Ok(NewVariable { name: name.into(), value: text(name, value)?, sensitive: true, hosts: None })
}

pub async fn store_login(launcher: &Launcher, scope: &Scope, user: String) -> anyhow::Result<()> {
    let password = variable(LOGIN_PASSWORD, read_value(LOGIN_PASSWORD, "setup --login USER")?)?;
    if password.value.is_empty() {
        Err(Error::new("variable.value", "the password is empty").hint("type it at the prompt, or give it on stdin"))?;
    }
    let variables = vec![NewVariable { name: LOGIN_USER.into(), value: user, sensitive: false, hosts: None }, password];
    launcher.run(SetVariables { scope: scope.clone(), variables }).await?.warnings.iter().for_each(output::warn);
    Ok(())
}

/// Asks for what a run waits for, and tells whether any value was given.
pub async fn ask(launcher: &Launcher, run: &SetupRun, request: &mut NewSetup) -> anyhow::Result<bool> {
    if let Some(profile) = &run.existing_profile {
        output::note(format!("{} Should it run [f]irst, or be [r]eplaced for this project?", in_the_way(profile)));
        request.existing_profile = match io::stdin().lines().next().transpose()?.unwrap_or_default().trim() {
            "f" | "first" => Some(Consent::First),
            "r" | "replace" | "replaced" => Some(Consent::Replace),
            _ => return Ok(false),
        };
    }
    let mut was_given = false;
    for Need { name, store_as, found, command, hosts, .. } in &run.needs {
        output::note(format!(
            "{name} is needed ({found}){}. Press Enter to go without.",
            crate::binding::only_for(hosts)
        ));
        let (value, scope) = (read_value(name, command.trim_start_matches("prestage "))?, run.scope.clone());
        was_given |= !value.is_empty();
        let warnings = match store_as {
            _ if value.is_empty() => {
                request.without.push(name.clone());
                continue;
            }
            Storage::Secret => {
                let hosts = Some(hosts.clone()).filter(|hosts| !hosts.is_empty());
                launcher
                    .run(SetSecret { scope, name: name.clone(), content: SecretContent::Value(value), hosts })
                    .await?
                    .warnings
            }
            Storage::Variable => {
                launcher.run(SetVariables { scope, variables: vec![variable(name, value)?] }).await?.warnings
            }
        };
        warnings.iter().for_each(output::warn);
    }
    Ok(was_given)
}
