//! Finds the values of a script's secrets.

use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::ffi::OsStringExt;

use prestage_model::{BoundHost, Choice, Error, LaunchId, Result, Scope, SecretRef};
use prestage_wire::NamedValue;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Launcher;
use crate::access::Trust;
use crate::keeper::protocol::{BoundSecret, Supplied};
use crate::profiles::Plan;
use crate::secrets::{Found, Unresolved};

/// Values by their secrets' names.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SecretValues(pub BTreeMap<String, String>);

impl fmt::Debug for SecretValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Launcher {
    /// The values of the plan's secrets. A script given with the launch may also take one that came with it, from the
    /// operator's environment or, on a restart, from the launch that it repeats.
    pub(super) async fn supply(
        &self,
        scope: &Scope,
        plan: &Plan,
        repeats: Option<&LaunchId>,
        given: &SecretValues,
    ) -> Result<Supplied> {
        let mut supplied = Supplied::default();
        let Some(setup) = plan.setup.as_ref().filter(|setup| !setup.secrets.is_empty()) else { return Ok(supplied) };
        let is_own_script = matches!(plan.choice, Choice::Script(_));
        let is_operators = plan.trust == Trust::Operator && self.caller().is_operator();
        let earlier = match repeats {
            Some(id) if is_own_script => self.store().await?.launch_secrets(id).await?,
            _ => Vec::new(),
        };
        let stand_in = |SecretRef { name, variable, .. }: &SecretRef| -> Option<Vec<u8>> {
            let exported = || self.settings().raw(name).filter(|_| is_operators).map(|it| it.to_owned().into_vec());
            let earlier = || earlier.iter().rfind(|(kept, _)| kept == variable).map(|(_, it)| it.expose().to_vec());
            given.0.get(name).map(|value| value.clone().into_bytes()).or_else(exported).or_else(earlier)
        };

        let found = self.look_up_secrets(scope, &setup.secrets, &plan.trust).await?;
        for (wanted, Found { value, hosts, version }) in setup.secrets.iter().zip(found) {
            let SecretRef { name, variable, .. } = wanted;
            if let Some(version) = version.filter(|_| setup.snapshot) {
                supplied.versions.insert(format!("secret {name}"), version.to_string());
            }
            if !hosts.is_empty() {
                supplied.versions.insert(format!("the hosts of secret {variable}"), BoundHost::list(&hosts));
                let (stored_as, trust) = (value.is_ok().then(|| name.clone()), plan.trust.clone());
                supplied.bound.insert(variable.clone(), BoundSecret { hosts, stored_as, trust });
            }
            let value = match value {
                Ok(secret) => Ok(secret.expose().to_vec()),
                Err(Unresolved { stored: false, reason }) if is_own_script => {
                    stand_in(wanted).ok_or_else(|| format!("{reason}, or export it"))
                }
                Err(Unresolved { reason, .. }) => Err(reason),
            };
            match value {
                Ok(value) if value.contains(&0) => {
                    let message = format!("secret {name} holds a NUL byte, which no variable can");
                    return Err(Error::new("secret.value", message));
                }
                Ok(value) => supplied.values.push(NamedValue::new(variable, value)),
                Err(reason) => supplied.unresolved.push(format!("secret {name} has no value: {reason}")),
            }
        }
        Ok(supplied)
    }
}
