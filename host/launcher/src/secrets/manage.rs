//! The operations on secrets. None of them returns a value.

use prestage_mask::Secrets;
use prestage_model::{BoundHost, Error, Result, Scope, Secret, SecretRef};
use prestage_store::{SecretEntry, SecretSource, StoredSecret};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{command, flaw};
use crate::access::{Needs, Trust};
use crate::{Launcher, Operation};

/// Stores a secret, in place of any of that name at that scope.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetSecret {
    /// Where to keep it.
    pub scope: Scope,
    /// Its name.
    pub name: String,
    /// Its value, or how to get one.
    pub content: SecretContent,
    /// The only hosts that it may go to, or an empty list for no binding, not even by `setup`.
    /// Unless given, they stay as they were.
    #[serde(default)]
    pub hosts: Option<Vec<BoundHost>>,
}

/// What a secret is set to.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SecretContent {
    /// Exactly these bytes.
    Value(
        #[serde(with = "crate::bytes")]
        #[schemars(with = "crate::bytes::Bytes")]
        Vec<u8>,
    ),
    /// Whatever this shell command prints on the host at each launch.
    Command(String),
}

/// A secret that has been stored.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SavedSecret {
    /// Whether this brought its scope into being.
    pub new_scope: bool,
    /// The hosts that it is bound to.
    pub hosts: Vec<BoundHost>,
    /// What its owner should know.
    pub warnings: Vec<String>,
}

impl Operation for SetSecret {
    type Output = SavedSecret;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change(loggable(&self.name))
    }

    async fn run(self, launcher: &Launcher) -> Result<SavedSecret> {
        let Self { scope, name, content, hosts } = self;
        let source = content.into_source(launcher, &name)?;
        let edit = launcher.store().await?.edit().await?;
        let new_scope = edit.keep_scope(&scope).await?;
        let before = edit.secrets_at(&scope).await?.into_iter().find(|it| it.name == name).and_then(|it| it.hosts);
        let secret = StoredSecret { source, hosts: hosts.or(before).map(BoundHost::checked).transpose()? };
        edit.set_secret(&scope, &name, &secret).await?;
        edit.commit().await?;
        let warnings = if let SecretSource::Value(value) = &secret.source { doubts(&name, value) } else { Vec::new() };
        Ok(SavedSecret { new_scope, hosts: secret.hosts.unwrap_or_default(), warnings })
    }
}

impl SecretContent {
    /// Checks it, and the name that it is to have.
    pub(crate) fn into_source(self, launcher: &Launcher, name: &str) -> Result<SecretSource> {
        SecretRef::check_name(name)?;
        let checked = |kind: &str, content: Secret| match flaw(&content) {
            Some(flaw) => {
                Err(Error::new("secret.value", format!("the {kind} for {name} {flaw}, so nothing was stored")))
            }
            None => Ok(content),
        };
        match self {
            Self::Value(value) => checked("value", Secret::new(value)).map(SecretSource::Value),
            Self::Command(text) => {
                launcher.caller().require_operator("store a secret's command, which runs on the host")?;
                checked("command", Secret::new(text.trim())).map(SecretSource::Command)
            }
        }
    }
}

/// What is no name may be a value typed by mistake.
fn loggable(name: &str) -> &str {
    SecretRef::check_name(name).map_or("", |()| name)
}

fn doubts(name: &str, value: &Secret) -> Vec<String> {
    let value = value.expose();
    let weak = prestage_mask::weakness(value).map(|reason| {
        format!(
            "the value of {name} is {reason}, so it cannot be told from ordinary text: it is masked in output, but a \
             file that holds it does not stop a launch"
        )
    });
    let padded = !value.contains(&b'\n') && value.trim_ascii() != value;
    weak.into_iter().chain(padded.then(|| format!("the value of {name} begins or ends with a space"))).collect()
}

/// Lists secrets, widest scope first. Above its own scope, a token sees those that are shared.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListSecrets {
    /// Only those at this scope, above it or inside it.
    pub scope: Option<Scope>,
}

impl Operation for ListSecrets {
    type Output = Vec<SecretEntry>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&mut self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<SecretEntry>> {
        let mut entries = Vec::new();
        let catalog = launcher.catalog_of(self.scope.as_ref()).await?;
        for above in self.scope.iter().flat_map(Scope::above) {
            let is_theirs = launcher.caller().covers(&above);
            entries.extend(catalog.secrets_at(&above).await?.into_iter().filter(|secret| is_theirs || secret.shared));
        }
        entries.extend(catalog.secrets(self.scope.as_ref()).await?);
        Ok(entries)
    }
}

/// Forgets a secret. Launches that already have its value go on masking it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveSecret {
    /// Where it is kept.
    pub scope: Scope,
    /// Its name.
    pub name: String,
}

impl Operation for RemoveSecret {
    type Output = ();

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change(loggable(&self.name))
    }

    async fn run(self, launcher: &Launcher) -> Result<()> {
        let Self { scope, name } = self;
        SecretRef::check_name(&name)?;
        let edit = launcher.store().await?.edit().await?;
        if !edit.remove_secret(&scope, &name).await? {
            return Err(not_kept(&scope, &name));
        }
        edit.commit().await
    }
}

fn not_kept(scope: &Scope, name: &str) -> Error {
    Error::new("secret.unknown", format!("{scope} keeps no secret {name}"))
        .hint("`prestage secret list --all` shows where each is kept")
}

/// Lets the profiles and scripts of the scopes inside a secret's own reference it, or withdraws that from the next
/// launch on. A new value keeps the choice.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShareSecret {
    /// Where it is kept.
    pub scope: Scope,
    /// Its name.
    pub name: String,
    /// False to withdraw it.
    pub shared: bool,
}

impl Operation for ShareSecret {
    type Output = ();

    fn needs(&mut self) -> Needs<'_> {
        let now = if self.shared { "shared" } else { "not shared" };
        Needs::admin(&self.scope).change(format_args!("{} ({now})", loggable(&self.name)))
    }

    async fn run(self, launcher: &Launcher) -> Result<()> {
        let Self { scope, name, shared } = self;
        SecretRef::check_name(&name)?;
        let edit = launcher.store().await?.edit().await?;
        if !edit.share_secret(&scope, &name, shared).await? {
            return Err(not_kept(&scope, &name));
        }
        edit.commit().await
    }
}

/// Looks a secret up as a launch would, running its command if it has one.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CheckSecret {
    /// The project.
    pub scope: Scope,
    /// The secret's name.
    pub name: String,
}

/// A secret that has a value.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CheckedSecret {
    /// The level that gave it.
    pub stored_at: Scope,
    /// What its owner should know.
    pub warnings: Vec<String>,
}

impl Operation for CheckSecret {
    type Output = CheckedSecret;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<CheckedSecret> {
        let Self { scope, name } = self;
        SecretRef::check_name(&name)?;
        let found = launcher.secret_for(&Trust::of(launcher.caller()), &scope, &name).await?;
        let Some((stored_at, StoredSecret { source, .. })) = found else {
            return Err(Error::new("secret.unknown", format!("there is no secret {name} at {scope} or above it"))
                .hint(format!("run `prestage secret set {name} --scope {scope}`")));
        };
        let value = match source {
            SecretSource::Value(value) => value,
            SecretSource::Command(text) => {
                command::run(&text, &scope, &name).await.map_err(|failure| {
                    // What a command on the host complains of may hold anything.
                    let complaint = if launcher.caller().is_operator() { failure.complaint.expose() } else { &[] };
                    let said = Secrets::new([(&name, failure.printed.expose())]).mask(complaint);
                    let message = format!("secret {name} of {stored_at} has no value: {}", failure.reason);
                    Error::new("secret.command", format!("{message}\n{}", String::from_utf8_lossy(&said)).trim_end())
                })?
            }
        };
        Ok(CheckedSecret { stored_at, warnings: doubts(&name, &value) })
    }
}
