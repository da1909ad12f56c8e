//! The operations on a project's choice of agent, and on what its agents keep.

use prestage_model::{Error, LaunchId, Result, Scope};
use prestage_store::Shelf;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::memory::Entry;
use super::{Agent, Preset, Program};
use crate::access::Needs;
use crate::{Launcher, Operation};

/// An agent, and the scope that chose it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChosenAgent {
    /// The scope.
    pub scope: Scope,
    /// The agent.
    pub agent: Agent,
}

impl Launcher {
    /// The choice of the narrowest scope that has made one.
    pub(super) async fn agent_of(&self, project: &Scope) -> Result<Option<ChosenAgent>> {
        let catalog = self.store().await?.catalog().await;
        for scope in project.chain() {
            if let Some(agent) = catalog.agent(&scope).await? {
                return Ok(Some(ChosenAgent { scope, agent }));
            }
        }
        Ok(None)
    }
}

/// Chooses the agent of a scope and of those inside it. The answer is whether the scope is new.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetAgent {
    /// The scope.
    pub scope: Scope,
    /// The agent.
    pub agent: Agent,
}

impl Operation for SetAgent {
    type Output = bool;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change("agent")
    }

    async fn run(self, launcher: &Launcher) -> Result<bool> {
        let edit = launcher.store().await?.edit().await?;
        let is_new = edit.set_agent(&self.scope, &self.agent).await?;
        edit.commit().await.map(|()| is_new && !self.scope.is_local())
    }
}

/// Takes a scope's choice back. What its agents keep stays.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct UnsetAgent {
    /// The scope.
    pub scope: Scope,
}

impl Operation for UnsetAgent {
    type Output = ();

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change("agent")
    }

    async fn run(self, launcher: &Launcher) -> Result<()> {
        let edit = launcher.store().await?.edit().await?;
        if !edit.unset_agent(&self.scope).await? {
            return Err(Error::new("agent.unset", format!("{} has chosen no agent of its own", self.scope))
                .hint("`prestage agent list --all` shows which scopes have"));
        }
        edit.commit().await
    }
}

/// Lists the choices that reach a scope or lie inside it, by scope.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListAgents {
    /// The scope, or none for every choice.
    pub scope: Option<Scope>,
}

impl Operation for ListAgents {
    type Output = Vec<ChosenAgent>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&mut self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<ChosenAgent>> {
        let (catalog, mut all) = (launcher.catalog_of(self.scope.as_ref()).await?, Vec::new());
        for scope in self.scope.iter().flat_map(Scope::above) {
            all.extend(catalog.agent(&scope).await?.map(|agent| (scope, agent)));
        }
        all.extend(catalog.agents(self.scope.as_ref()).await?);
        Ok(all.into_iter().map(|(scope, agent)| ChosenAgent { scope, agent }).collect())
    }
}

/// Tells which agent a project gets, and what it has there.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShowAgent {
    /// The project.
    pub scope: Scope,
}

/// The answer to [`ShowAgent`].
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ShownAgent {
    /// The agent, unless the project gets a shell.
    pub agent: Option<Agent>,
    /// The scope that chose it.
    pub chosen_at: Option<Scope>,
    /// A preset's program, once it is installed.
    pub program: Option<Program>,
    /// The variable in which a preset takes its key.
    pub key: Option<String>,
    /// Whether the project keeps a sign-in for it.
    pub signed_in: bool,
    /// How many files the project keeps for it.
    pub files: usize,
    /// Their size.
    pub bytes: u64,
}

impl Operation for ShowAgent {
    type Output = ShownAgent;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<ShownAgent> {
        let (chosen_at, agent) = launcher.agent_of(&self.scope).await?.map(|it| (it.scope, it.agent)).unzip();
        let (catalog, preset) = (launcher.catalog_of(Some(&self.scope)).await?, agent.as_ref().and_then(Agent::preset));
        let Some(preset) = preset else { return Ok(ShownAgent { agent, chosen_at, ..ShownAgent::default() }) };
        let files = catalog
            .agent_files::<Entry>(Shelf { scope: &self.scope, preset: preset.shelf(!launcher.caller().is_operator()) })
            .await?;
        drop(catalog);
        Ok(ShownAgent {
            agent,
            chosen_at,
            program: launcher.program(preset).await?,
            key: Some(preset.facts().keys[0].into()),
            signed_in: files.iter().any(|(path, _)| preset.facts().sign_in_files.contains(&path.as_str())),
            files: files.len(),
            bytes: files.iter().map(|(_, entry)| entry.stamp.size).sum(),
        })
    }
}

/// Deletes the sign-in, settings and history that a project keeps for a preset. The answer is how many files went.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ForgetAgent {
    /// The project.
    pub scope: Scope,
    /// The preset.
    pub preset: Preset,
}

impl Operation for ForgetAgent {
    type Output = usize;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change(self.preset.name())
    }

    async fn run(self, launcher: &Launcher) -> Result<usize> {
        launcher.catalog_of(Some(&self.scope)).await.map(drop)?;
        let edit = launcher.store().await?.edit().await?;
        let shelf = Shelf { scope: &self.scope, preset: self.preset.shelf(!launcher.caller().is_operator()) };
        let files = edit.agent_files::<Entry>(shelf).await?;
        for (path, _) in &files {
            edit.remove_agent_file(shelf, path).await?;
        }
        edit.commit().await.map(|()| files.len())
    }
}

/// The agent that a launch was made ready for.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LaunchAgent {
    /// The launch.
    pub id: LaunchId,
}

impl Operation for LaunchAgent {
    type Output = Option<Agent>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Option<Agent>> {
        Ok(launcher.record_of(&self.id).await?.resident.map(|resident| resident.agent))
    }
}
