//! The operations on scopes and their repositories.

use std::collections::BTreeMap;

use prestage_model::{Error, Name, Result, Scope};
use prestage_store::Catalog;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::identify::{unbound_project, unknown_scope};
use super::{bind, binding_for};
use crate::access::Needs;
use crate::plugins::{Installed, Plugin};
use crate::remote::Remotely;
use crate::{Launcher, Operation};

/// A scope and the repositories that launch in it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Project {
    /// The scope.
    pub scope: Scope,
    /// Their URLs or folders. Automations launch the first.
    pub repositories: Vec<String>,
}

/// Brings a scope into being, and binds repositories to it so that any checkout of them launches there.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddProject {
    /// The scope, which must be a project if it is to have repositories.
    pub scope: Scope,
    /// URLs or folders. A checkout stands for its `origin`.
    pub repositories: Vec<String>,
}

/// A scope after repositories were bound to it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddedProject {
    /// The scope and all of its repositories.
    #[serde(flatten)]
    pub project: Project,
    /// What stops applying to them.
    pub warnings: Vec<String>,
}

impl Operation for AddProject {
    type Output = AddedProject;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change(&self.scope)
    }

    fn remotely(&mut self) -> Remotely<'_> {
        Remotely::Origins(self.repositories.iter_mut().collect())
    }

    async fn run(self, launcher: &Launcher) -> Result<AddedProject> {
        let mut bindings = Vec::new();
        for repository in &self.repositories {
            bindings.push(binding_for(launcher, &self.scope, repository).await?);
        }
        let edit = launcher.store().await?.edit().await?;
        edit.keep_scope(&self.scope).await?;
        let mut warnings = Vec::new();
        for binding in &bindings {
            bind(&edit, launcher.caller(), binding).await?;
            let former = unbound_project(Some(&binding.identity))?;
            if former != self.scope && launcher.caller().covers(&former) && edit.has_scope(&former).await? {
                let (url, see) = (&binding.url, format!("see `prestage project show {former}`"));
                warnings.push(format!("what was kept for {url} while it was unbound no longer applies to it: {see}"));
            }
        }
        let project = project(&edit, self.scope).await?;
        edit.commit().await.map(|()| AddedProject { project, warnings })
    }
}

/// Lists scopes in order.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListProjects {
    /// Only this scope and those inside it.
    pub within: Option<Scope>,
}

impl Operation for ListProjects {
    type Output = Vec<Project>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&mut self.within)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<Project>> {
        let catalog = launcher.catalog_of(self.within.as_ref()).await?;
        let scopes = catalog.scopes(self.within.as_ref()).await?;
        let mut projects: BTreeMap<_, _> = scopes.into_iter().map(|scope| (scope, Vec::new())).collect();
        for binding in catalog.bindings(self.within.as_ref()).await? {
            projects.entry(binding.project).or_default().push(binding.url);
        }
        Ok(projects.into_iter().map(|(scope, repositories)| Project { scope, repositories }).collect())
    }
}

/// Says what is kept at exactly one scope.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShowProject {
    /// The scope.
    pub scope: Scope,
}

/// What is kept at one scope, by name.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShownProject {
    /// The scope and its repositories.
    #[serde(flatten)]
    pub project: Project,
    /// Its profiles, archived ones included.
    pub profiles: Vec<Name>,
    /// Its secrets.
    pub secrets: Vec<String>,
    /// Its automations.
    pub automations: Vec<Name>,
    /// Its plugins.
    pub plugins: Vec<String>,
    /// The URLs that it keeps a git credential for.
    pub git_credentials: Vec<String>,
}

impl Operation for ShowProject {
    type Output = ShownProject;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<ShownProject> {
        show(&launcher.catalog_of(Some(&self.scope)).await?, self.scope).await
    }
}

/// Unbinds repositories from a scope or, when none is named, forgets the scope. Its launches stay.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveProject {
    /// The scope.
    pub scope: Scope,
    /// The repositories to unbind.
    pub repositories: Vec<String>,
    /// Whether to forget a scope that still keeps something, and all that it keeps.
    pub force: bool,
}

impl Operation for RemoveProject {
    type Output = ();

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change(&self.scope)
    }

    fn remotely(&mut self) -> Remotely<'_> {
        Remotely::Origins(self.repositories.iter_mut().collect())
    }

    async fn run(self, launcher: &Launcher) -> Result<()> {
        let Self { scope, repositories, force } = self;
        let mut unwanted = Vec::new();
        for repository in &repositories {
            unwanted.push(binding_for(launcher, &scope, repository).await?);
        }
        let edit = launcher.store().await?.edit().await?;
        if !edit.has_scope(&scope).await? {
            return Err(unknown_scope(&scope));
        }
        for binding in &unwanted {
            if edit.binding(&binding.identity).await?.is_none_or(|bound| bound.project != scope) {
                return Err(Error::new("project.repository", format!("{} is not bound to {scope}", binding.url))
                    .hint("`prestage project list` shows what is bound where"));
            }
            edit.unbind(&binding.identity).await?;
        }
        if unwanted.is_empty() {
            check_removable(&edit, &scope, force).await?;
            edit.remove_scope(&scope).await?;
        }
        launcher.commit_plugins(edit).await
    }
}

async fn check_removable(catalog: &Catalog, scope: &Scope, force: bool) -> Result<()> {
    if let Some(inner) = catalog.scopes(Some(scope)).await?.iter().find(|other| *other != scope) {
        return Err(Error::new("project.in_use", format!("{inner} is inside {scope}")).hint("remove that one first"));
    }
    let ShownProject { profiles, secrets, automations, plugins, git_credentials, .. } =
        show(catalog, scope.clone()).await?;
    let counts = [
        ("profiles", profiles.len()),
        ("secrets", secrets.len()),
        ("variables", catalog.variables(Some(scope)).await?.iter().filter(|it| it.value.is_some()).count()),
        ("automations", automations.len()),
        ("plugins", plugins.len()),
        ("a network ceiling", usize::from(!catalog.ceiling_at(scope).await?.is_open())),
        ("git credentials", git_credentials.len()),
        ("an agent's sign-in or history", catalog.agents_with_files(scope).await?.len()),
    ];
    let kept: Vec<_> = counts.iter().filter(|(_, count)| *count > 0).map(|(kind, _)| *kind).collect();
    if force || kept.is_empty() {
        return Ok(());
    }
    Err(Error::new("project.in_use", format!("{scope} still keeps {}", kept.join(" and ")))
        .hint(format!("`prestage project show {scope}` lists them, and --force deletes them for good")))
}

async fn project(catalog: &Catalog, scope: Scope) -> Result<Project> {
    let own = catalog.bindings(Some(&scope)).await?.into_iter().filter(|binding| binding.project == scope);
    Ok(Project { repositories: own.map(|binding| binding.url).collect(), scope })
}

async fn show(catalog: &Catalog, scope: Scope) -> Result<ShownProject> {
    Ok(ShownProject {
        profiles: catalog.profiles_at(&scope).await?.into_iter().map(|profile| profile.name).collect(),
        secrets: catalog.secrets_at(&scope).await?.into_iter().map(|secret| secret.name).collect(),
        automations: catalog.automations_at(&scope).await?.into_iter().map(|automation| automation.name).collect(),
        plugins: plugins_at(catalog, &scope).await?.into_keys().collect(),
        git_credentials: catalog.git_login_urls(&scope).await?,
        project: project(catalog, scope).await?,
    })
}

/// The plugins that were added at exactly this scope, by name.
pub(crate) async fn plugins_at(catalog: &Catalog, scope: &Scope) -> Result<BTreeMap<String, Plugin>> {
    let reaching = catalog.plugins::<Installed>(Some(scope)).await?.into_iter();
    let own = reaching.filter(|installed| installed.scope.as_ref() == Some(scope));
    Ok(own.map(|Installed { plugin, .. }| (plugin.manifest.name.clone(), plugin)).collect())
}
