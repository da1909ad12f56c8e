//! Makes a snapshot again before a launch has to: when its image has moved, or it is about to expire.

use std::time::Duration;

use jiff::Timestamp;
use prestage_model::{Choice, Error, EventKind, Result, StartedBy};

use super::Background;
use crate::Launcher;
use crate::images::Image;
use crate::launch::{Extras, NewLaunch};
use crate::snapshots::{LIFE, Snapshot, Stored};

/// How long before it expires a snapshot is made again. Launches use the old one meanwhile.
const AHEAD: Duration = Duration::from_hours(24);
/// How long after a failure the next try comes.
const PAUSE: Duration = Duration::from_hours(1);

impl Background {
    /// One round: makes again each snapshot that is due at `now`, one at a time.
    ///
    /// Only the latest of a project's profile is, and only if a launch has used it in the week before.
    pub async fn renew_snapshots(&self, now: Timestamp) -> Result<()> {
        let (launcher, mut result) = (&self.launcher, Ok(()));
        let snapshots = launcher.snapshots(None).await?;
        for (place, snapshot) in snapshots.iter().enumerate() {
            let (project, profile) = (&snapshot.shown.project, &snapshot.shown.profile);
            if !snapshots[..place].iter().any(|later| later.shown.is_of(project, profile)) {
                result = result.and(self.renew_if_due(snapshot, now).await);
            }
        }
        result
    }

    async fn renew_if_due(&self, old: &Stored, now: Timestamp) -> Result<()> {
        let (launcher, Snapshot { id, project, profile, .. }) = (&self.launcher, &old.shown);
        let Some(reason) = launcher.why_renew(old, now).await? else { return Ok(()) };
        let job = format!("renewal/{project}/{}/{}", profile.scope, profile.name);
        let Some(_turn) = self.try_turn(&job).await? else { return Ok(()) };
        let (store, pause) = (launcher.store().await?, format!("{job}/pause"));
        let is_gone = launcher.snapshots(Some(project)).await?.iter().all(|it| it.shown.id != *id);
        if is_gone || store.lease_holder(&pause).await?.is_some() {
            return Ok(());
        }
        tracing::info!(snapshot = id, %project, reason, "making a snapshot again");
        match launcher.renew(old).await {
            Ok(()) => store.remove_snapshot(id).await,
            Err(error) => {
                store.take_lease(&pause, "failure", PAUSE).await?;
                Err(Error { message: format!("could not make snapshot {id} of {project} again: {error}"), ..error })
            }
        }
    }
}

impl Launcher {
    async fn why_renew(&self, Stored { shown, origin, parts, .. }: &Stored, now: Timestamp) -> Result<Option<&str>> {
        let Some(origin) = origin.as_ref().filter(|_| shown.used + LIFE > now) else { return Ok(None) };
        let store = self.store().await?;
        let reason = match store.image::<Image>(&origin.image).await? {
            Some(image) if image.digest != origin.digest => "its image has moved",
            Some(_) if shown.expires <= now + AHEAD => "it expires",
            _ => return Ok(None),
        };
        let profile = store.catalog().await.profile(&shown.profile.scope, shown.profile.name.as_str()).await?;
        let is_current = profile.is_some_and(|it| it.revision == shown.profile.revision && !it.archived);
        // Among several servers, only one that has the commits can.
        Ok((is_current && parts.iter().all(|part| part.dir.exists())).then_some(reason))
    }

    async fn renew(&self, old: &Stored) -> Result<()> {
        let Some(origin) = &old.origin else { return Ok(()) };
        let new = NewLaunch {
            scope: Some(old.shown.project.clone()),
            choice: Choice::Named(format!("{}/{}", old.shown.profile.scope, old.shown.profile.name)),
            image: Some(origin.image.clone()),
            backend: Some(origin.backend),
            limits: origin.limits,
            started_by: StartedBy::Automation,
            ..NewLaunch::default()
        };
        let launch = Box::pin(self.launch(new, Extras { renewed: Some(old), ..Extras::default() })).await?;
        let events = self.store().await?.events(&launch.id, 0, u32::MAX).await?;
        let has_one = |kind: &_| matches!(kind, EventKind::SnapshotSaved { .. } | EventKind::SnapshotUsed { .. });
        match events.iter().any(|event| has_one(&event.kind)) {
            true => Ok(()),
            false => Err(Error::new("setup.failed", format!("`prestage timeline {}` shows why", launch.id))),
        }
    }
}
