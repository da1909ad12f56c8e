//! The operations that start and resume runs.

use std::time::Duration;

use jiff::Timestamp;
use prestage_model::{Error, Result, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::drive::Driver;
use super::{Consent, SetupRun, SetupStatus};
use crate::access::{Needs, Target};
use crate::launch::{Repository, Update, new_id};
use crate::remote::Remotely;
use crate::{Caller, Launcher, Operation};

const POLL: Duration = Duration::from_millis(100);
/// How many of a project's runs are kept.
const KEPT: usize = 20;

/// Scans a repository and stores a run that is pending or needs input. No sandbox starts.
///
/// If the project has a run that waits, that one takes these settings; if one is under way, that one is the answer.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NewSetup {
    /// What to set up. A folder is best given by its full path, since another process may resume the run.
    pub repository: Repository,
    /// The project, in place of the repository's own.
    #[serde(default)]
    pub scope: Option<Scope>,
    /// The image for the profile, in place of the default.
    #[serde(default)]
    pub image: Option<String>,
    /// What becomes of a default profile that a person wrote. With no answer, the run asks.
    #[serde(default)]
    pub existing_profile: Option<Consent>,
    /// The names of values to try without.
    #[serde(default)]
    pub without: Vec<String>,
    /// Also wait for the keys that the app would be tried without, because someone is there to give them.
    #[serde(default)]
    pub ask_for_optional: bool,
    /// The path at which to look for the app, such as `/api/orders`.
    #[serde(default)]
    pub path: Option<String>,
    /// Pass over the record that the repository has.
    #[serde(default)]
    pub fresh: bool,
    /// `anthropic:NAME` or `openai:NAME`. Its address and key come from the host's environment.
    #[serde(default)]
    pub model: Option<String>,
    /// The most billable tokens that the model may use, in place of [`super::DEFAULT_BUDGET`].
    #[serde(default)]
    pub budget: Option<u64>,
}

/// A run with what it was asked, which may hold a URL's credentials and is never shown.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stored {
    pub run: SetupRun,
    pub request: NewSetup,
    /// Who asked.
    pub by: Caller,
}

impl Operation for NewSetup {
    type Output = SetupRun;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(self.scope.as_ref()).change("")
    }

    fn made(run: &SetupRun) -> Option<(Option<Scope>, String)> {
        Some((Some(run.scope.clone()), run.id.clone()))
    }

    fn remotely(&mut self) -> Remotely<'_> {
        Remotely::Upload { repository: &mut self.repository, reference: None, scope: &mut self.scope }
    }

    async fn run(mut self, launcher: &Launcher) -> Result<SetupRun> {
        if self.model.is_some() {
            launcher.caller().require_operator("have a model help, since its key is the host's")?;
        }
        let (source, _) = launcher.read_source(Some(&self.repository), None, self.scope.as_ref(), None).await?;
        let scope = launcher.project_of(source.as_ref(), self.scope.as_ref()).await?;
        let repository = source.map(|source| source.shown).unwrap_or_default();
        if !launcher.caller().is_operator() {
            // Another token may take the run on, and would find another project.
            self.scope = Some(scope.clone());
        }
        if !scope.is_project() {
            return Err(Error::new("setup.scope", format!("{scope} is no project, and the profile is for one"))
                .hint("give --scope ORG/WORKSPACE/PROJECT"));
        }
        let _turn = loop {
            if let Some(turn) = launcher.try_setup_turn(&scope).await? {
                break turn;
            }
            match launcher.stored_setups(&scope).await?.into_iter().next() {
                Some(Stored { run, .. }) if run.status == SetupStatus::Running => return Ok(run),
                _ => tokio::time::sleep(POLL).await,
            }
        };
        let mut earlier = launcher.stored_setups(&scope).await?;
        for stored in &mut earlier {
            launcher.settle_setup(stored).await?;
        }
        for old in earlier.iter().skip(KEPT - 1) {
            launcher.forget_setup(&old.run.id).await?;
        }
        let run = match earlier.into_iter().next().filter(|latest| latest.run.status.can_go_on()) {
            Some(Stored { run, request, .. }) => {
                self.add(request);
                SetupRun { repository, ..run }
            }
            None => new_run(scope, repository)?,
        };
        let mut driver = Driver::open(launcher, Stored { run, request: self, by: launcher.caller().clone() }).await?;
        driver.review().await?;
        driver.save().await.map(|()| driver.stored.run)
    }
}

impl NewSetup {
    /// Keeps the answers that a waiting run was given before.
    fn add(&mut self, earlier: Self) {
        self.without.extend(earlier.without);
        self.fresh |= earlier.fresh;
        self.image = self.image.take().or(earlier.image);
        self.existing_profile = self.existing_profile.or(earlier.existing_profile);
        self.path = self.path.take().or(earlier.path);
        self.model = self.model.take().or(earlier.model);
        self.budget = self.budget.or(earlier.budget);
    }
}

fn new_run(scope: Scope, repository: String) -> Result<SetupRun> {
    Ok(SetupRun {
        id: new_id()?.into(),
        status: SetupStatus::Pending,
        scope,
        repository,
        created: Timestamp::now(),
        missing: Vec::new(),
        needs: Vec::new(),
        existing_profile: None,
        launches: Vec::new(),
        log: Vec::new(),
        proof: None,
        screenshot: None,
        record: None,
        record_file: None,
        profile: None,
        warm: false,
        tokens: 0,
        warnings: Vec::new(),
        error: None,
    })
}

/// Takes a pending or waiting run as far as it goes. One that is under way elsewhere is followed to its end.
///
/// After the future is dropped, the next [`FindSetup`](super::FindSetup) marks the run as failed and removes its sandboxes.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunSetup {
    /// The run.
    pub id: String,
}

impl Operation for RunSetup {
    type Output = SetupRun;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(Target::Setup(&self.id)).change(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<SetupRun> {
        let (mut shown, mut was_running) = (0, false);
        loop {
            let scope = launcher.stored_setup(&self.id).await?.run.scope;
            let turn = launcher.try_setup_turn(&scope).await?;
            let mut stored = launcher.stored_setup(&self.id).await?;
            was_running |= stored.run.status == SetupStatus::Running;
            for note in stored.run.log.iter().skip(shown).filter(|_| was_running) {
                launcher.watcher().show(Update::Note(&note.text));
                shown += 1;
            }
            match turn {
                None => tokio::time::sleep(POLL).await,
                Some(_turn) if stored.run.status.can_go_on() && !was_running => {
                    // What a token asked for gains nothing by being resumed on the host.
                    let by = if launcher.caller().is_operator() { &stored.by } else { launcher.caller() };
                    let launcher = launcher.with_caller(by.clone());
                    return Box::pin(Driver::open(&launcher, stored).await?.drive()).await;
                }
                Some(_turn) => return launcher.settle_setup(&mut stored).await.map(|()| stored.run),
            }
        }
    }
}
