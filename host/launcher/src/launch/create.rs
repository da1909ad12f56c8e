//! Gathers all that a launch needs while a person may still be there to answer for it, and hands it to a keeper.

use jiff::Timestamp;
use prestage_model::network::{Network, NetworkChanges};
use prestage_model::{BackendKind, Choice, Launch, LaunchId, Limits, Result, Scope, StartedBy, Status, Work};
use prestage_sandbox::LayerId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Repository, SecretValues, unknown_launch};
use crate::access::Needs;
use crate::images::{Image, Pinned};
use crate::keeper::protocol::Request;
use crate::keeper::record::{Recipe, Record};
use crate::profiles::Plan;
use crate::projects::GitCredential;
use crate::remote::Remotely;
use crate::{Launcher, Operation};

/// Brings a sandbox from nothing to ready, and leaves it running. Dropping the future cancels it and cleans up.
///
/// A launch that is refused is an error. One that begins and then fails comes back with [`Status::Failed`].
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NewLaunch {
    /// An id from [`new_id`], for a caller that must know it ahead. It does not travel, so no client can choose one.
    #[serde(skip)]
    pub id: Option<LaunchId>,
    /// What goes in. With none, the agent starts in its home folder.
    pub repository: Option<Repository>,
    /// A branch, tag or commit, in place of the checkout as it stands or a remote's default branch.
    pub reference: Option<String>,
    /// The project, in place of the repository's own.
    pub scope: Option<Scope>,
    /// The profile or script to run.
    pub choice: Choice,
    /// The image, in place of the profile's, that of `PRESTAGE_IMAGE` and the default.
    pub image: Option<String>,
    /// The backend, in place of that of `PRESTAGE_BACKEND` and the first that can run here.
    pub backend: Option<BackendKind>,
    /// Limits, each in place of the profile's.
    pub limits: Limits,
    /// Where it may connect. The profile and the ceilings bind it as well, so this can only narrow them.
    pub network: NetworkChanges,
    /// The agent to make it ready for.
    pub agent: crate::agents::AgentChoice,
    /// What set the launch off.
    pub started_by: StartedBy,
    /// For a git URL, in place of the project's stored one. It is kept, encrypted, for a push from this launch.
    pub credential: Option<GitCredential>,
    /// Values for those of a given script's secrets that are not stored.
    pub secret_values: SecretValues,
}

impl Operation for NewLaunch {
    type Output = Launch;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(self.scope.as_ref()).change("")
    }

    fn made(launch: &Launch) -> Option<(Option<Scope>, String)> {
        Some((Some(launch.scope.clone()), launch.id.to_string()))
    }

    fn remotely(&mut self) -> Remotely<'_> {
        let Some(repository) = &mut self.repository else { return Remotely::Send };
        Remotely::Upload { repository, reference: self.reference.as_deref(), scope: &mut self.scope }
    }

    async fn run(self, launcher: &Launcher) -> Result<Launch> {
        launcher.launch(self, Extras::default()).await
    }
}

/// Sets a launch up again in a fresh sandbox, with the same choice of profile, and carries the agent's work over.
/// If that fails, the old sandbox is kept, stopped.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Restart {
    /// The launch.
    pub id: LaunchId,
    /// Go on even if something that may be work cannot be carried over.
    #[serde(default)]
    pub force: bool,
}

impl Operation for Restart {
    type Output = Launch;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id).change(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Launch> {
        let (store, id) = (launcher.store().await?, &self.id);
        let found = store.launch(id).await?.zip(store.launch_detail::<Record>(id).await?);
        let (launch, Record { recipe, mut source, .. }) = found.ok_or_else(|| unknown_launch(id.as_str()))?;
        // Whoever restarts it, a script that came with the launch is still its author's.
        let plan = launcher
            .plan_for(&launch.scope, &recipe.plan.choice, StartedBy::Restart, recipe.plan.trust.clone())
            .await?;
        let secrets = launcher.supply(&launch.scope, &plan, Some(id), &SecretValues::default()).await?;
        let pins = recipe.pinned.pins;
        let mut recipe = launcher.recipe(&launch.scope, plan, recipe.asked, recipe.network.asked, None).await?;
        if let Some(source) = &mut source {
            launcher.gather_source(id, source).await?;
        }
        recipe.pinned.pins = pins;
        launcher.pin_runtimes(&mut recipe, source.as_ref(), false).await?;
        launcher.resume(id, Request::Restart { recipe: Box::new(recipe), secrets, force: self.force }).await
    }
}

/// An id for a launch that is yet to be made.
pub fn new_id() -> Result<LaunchId> {
    crate::util::random().map(LaunchId::from_random)
}

/// What Prestage's own launches add to a request.
#[derive(Default)]
pub(crate) struct Extras<'a> {
    /// The script runs on this image, and what it makes becomes this layer in place of a hand-over. The caller holds
    /// the layers until something refers to the new one.
    pub capture: Option<(Image, LayerId)>,
    /// A layer to add that no snapshot holds or depends on.
    pub lent: Option<LayerId>,
    /// The launch only makes this snapshot again.
    pub renewed: Option<&'a crate::snapshots::Stored>,
}

impl Launcher {
    pub(crate) async fn launch(&self, new: NewLaunch, Extras { capture, lent, renewed }: Extras<'_>) -> Result<Launch> {
        let id = new.id.clone().map_or_else(new_id, Ok)?;
        new.check_rights(self)?;
        // The keeper starts, and the store opens, while git reads the repository.
        let keeper = self.start_keeper(&id)?;
        let wanted = self.wanted_backend(new.backend)?;
        let backends = self.backends_for(wanted).await?;
        let read_source = self.read_source(
            new.repository.as_ref(),
            new.reference.as_deref(),
            new.scope.as_ref(),
            new.credential.clone(),
        );
        let ((source, author), _, (placement, fell_back)) =
            tokio::try_join!(read_source, self.store(), backends.place(wanted))?;
        let source = renewed.map_or(source, |snapshot| snapshot.committed_source());
        let scope = self.project_of(source.as_ref(), new.scope.as_ref()).await?;
        let plan = self.plan(&scope, &new.choice, new.started_by).await?;
        new.check_against(&plan, self.caller())?;
        let network = renewed.and_then(|snapshot| Some(snapshot.origin.as_ref()?.network.clone()));
        let network = new.network.applied_to(network.unwrap_or_default())?;
        let secrets = self.supply(&scope, &plan, None, &new.secret_values).await?;
        let mut recipe = self.recipe(&scope, plan, (new.image, new.limits), network, capture).await?;
        if let Some(snapshot) = renewed {
            snapshot.renew_by(&mut recipe);
        }
        self.pin_runtimes(&mut recipe, source.as_ref(), new.reference.is_none()).await?;
        recipe.image.layers.extend(lent);
        self.gather_layers(&recipe.image.layers).await?;
        backends.preload(&placement, &recipe.image.layers, self.progress()).await?;
        let (resident, _hold) = self.resident(&scope, new.agent).await?;
        let launch = Launch {
            id: id.clone(),
            status: Status::Starting,
            scope,
            created: Timestamp::now(),
            repository: source.as_ref().map(|source| source.shown.clone()),
            profile: recipe.plan.profile.as_ref().map(|profile| profile.name.to_string()),
            image: recipe.image.name.clone(),
            backend: placement.kind(),
            warm: false,
            warnings: fell_back.into_iter().collect(),
            error: None,
            work: Work::None,
        };
        let (checkout, setting_up) = (Vec::new(), recipe.image.layers.clone());
        let record = Record {
            source,
            author,
            placement,
            resident,
            checkout,
            recipe,
            setting_up,
            unfinished: None,
            sandbox: None,
            seen: None,
            pulled: None,
            captured: None,
        };
        let begin = Request::Begin { launch: Box::new(launch), record: Box::new(record), secrets };
        self.client(&id, Some(keeper)).await?.ask(self, begin).await
    }

    /// A stopped sandbox does not count against a quota, so it needs room to come back.
    pub(super) async fn resume(&self, id: &LaunchId, request: Request) -> Result<Launch> {
        let store = self.store().await?;
        let Some(stopped) = store.launch(id).await?.filter(|launch| launch.status == Status::Stopped) else {
            return self.ask(id, request).await;
        };
        store.reserve_room(&stopped).await?;
        let resumed = self.ask(id, request).await;
        store.release_room(id).await.and(resumed)
    }

    async fn recipe(
        &self,
        scope: &Scope,
        plan: Plan,
        asked: (Option<String>, Limits),
        network: Network,
        capture: Option<(Image, LayerId)>,
    ) -> Result<Recipe> {
        let (name, limits) = (&asked.0, asked.1.or(plan.limits));
        crate::profiles::check_limits(limits)?;
        let default = self.settings().get("PRESTAGE_IMAGE");
        let (image, capture) = match capture {
            Some((image, layer)) => (image, Some(layer)),
            None => (
                self.image(name.as_deref().or(plan.image.as_deref()).or(default.as_deref()), self.progress()).await?,
                None,
            ),
        };
        Ok(Recipe {
            network: self.network_limits(scope, &plan, network).await?,
            plan,
            named_digest: image.digest.clone(),
            renews: None,
            image,
            limits,
            plugins: self.plugins_for(scope).await?,
            asked,
            capture,
            pinned: Pinned::default(),
        })
    }
}
