//! A project's own git credentials. Each is tied to one repository when it is stored, and none can be read back.

use std::fmt;

use prestage_model::{Error, Result, Scope, normalize_remote};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Needs;
use crate::repo::reach::{Login, is_on_a_network};
use crate::{Launcher, Operation};

const MAX_BYTES: usize = 16 << 10;

/// What a git server takes over HTTPS.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GitCredential {
    /// By default `x-access-token`, which GitHub, GitLab and Gitea take beside a token.
    #[serde(default)]
    pub username: Option<String>,
    /// A token or a password.
    pub password: String,
}

impl fmt::Debug for GitCredential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GitCredential(..)")
    }
}

impl GitCredential {
    /// Git's helpers speak in lines, so a line end in a value would add a field.
    pub(crate) fn check(&self) -> Result<()> {
        let fits = |text: &String| text.len() <= MAX_BYTES && !text.contains(char::is_control);
        if !self.password.is_empty() && fits(&self.password) && self.username.iter().all(fits) {
            return Ok(());
        }
        Err(Error::new("project.credential", format!("a git credential is one line of up to {} KiB", MAX_BYTES >> 10))
            .hint("give an access token for HTTPS; an SSH key will not do"))
    }
}

/// Stores the credential with which the host fetches, scans and pushes to one repository for a project.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetGitCredential {
    /// The project.
    pub scope: Scope,
    /// The URL that alone is sent it, such as a submodule's. By default, the project's first repository.
    #[serde(default)]
    pub repository: Option<String>,
    /// The credential.
    pub credential: GitCredential,
}

impl Operation for SetGitCredential {
    type Output = String;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change("git credential")
    }

    async fn run(self, launcher: &Launcher) -> Result<String> {
        let url = launcher.remote_of(&self.scope, self.repository).await?;
        let login = Login::new(&url, self.credential)?;
        let edit = launcher.store().await?.edit().await?;
        edit.set_git_login(&self.scope, &normalize_remote(&url), &login.url, &login).await?;
        edit.commit().await.map(|()| login.url)
    }
}

/// Forgets a project's git credential.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveGitCredential {
    /// The project.
    pub scope: Scope,
    /// The URL that it is for. By default, the project's first repository.
    #[serde(default)]
    pub repository: Option<String>,
}

impl Operation for RemoveGitCredential {
    type Output = ();

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change("git credential")
    }

    async fn run(self, launcher: &Launcher) -> Result<()> {
        let (identity, scope) =
            (normalize_remote(&launcher.remote_of(&self.scope, self.repository).await?), self.scope);
        let edit = launcher.store().await?.edit().await?;
        if !edit.remove_git_login(&scope, &identity).await? {
            return Err(Error::new("project.unknown", format!("{scope} keeps no git credential for {identity}"))
                .hint(format!("`prestage project show {scope}` lists those that it has")));
        }
        edit.commit().await
    }
}

impl Launcher {
    async fn remote_of(&self, project: &Scope, named: Option<String>) -> Result<String> {
        let bindings = self.catalog_of(Some(project)).await?.bindings(Some(project)).await?;
        let url = named.or_else(|| bindings.into_iter().next().map(|binding| binding.url));
        url.filter(|url| project.is_project() && is_on_a_network(url)).ok_or_else(|| {
            Error::new("project.credential", format!("{project} is no project with a git URL to send a credential to"))
                .hint("give ORG/WORKSPACE/PROJECT, and --repo https://HOST/PATH")
        })
    }
}
