//! The right to do one job, such as making a snapshot: a file lock on this machine, and a lease among machines.

use std::fs::File;
use std::path::Path;

use prestage_model::Result;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Launcher;

/// It lasts until it is dropped, or its process dies.
pub struct Turn {
    _lock: Option<File>,
    _renewals: Option<DropGuard>,
}

impl Launcher {
    /// `None` if another has the job, on this machine or any other. `path` is its lock on this one.
    pub(crate) async fn try_turn(&self, job: &str, path: &Path) -> Result<Option<Turn>> {
        let (job, Some(lock)) = (job.to_owned(), prestage_sandbox::try_turn(path)?) else { return Ok(None) };
        if !self.shares_store() {
            return Ok(Some(Turn { _lock: Some(lock), _renewals: None }));
        }
        let (store, time, me) = (self.store().await?.clone(), self.lease_time()?, self.machine().await?.id.clone());
        if !store.acquire_lease(&job, &me, time).await? {
            return Ok(None);
        }
        let ended = CancellationToken::new();
        let turn = Turn { _lock: None, _renewals: Some(ended.clone().drop_guard()) };
        tokio::spawn(async move {
            // A lease that is not renewed or released runs out.
            while ended.run_until_cancelled(tokio::time::sleep(time / 3)).await.is_some() {
                let _ = store.acquire_lease(&job, &me, time).await;
            }
            let _ = store.release_lease(&job, &me).await;
            drop(lock);
        });
        Ok(Some(turn))
    }

    /// Whether another machine has the job.
    pub(crate) async fn is_anothers_turn(&self, job: &str) -> Result<bool> {
        if !self.shares_store() {
            return Ok(false);
        }
        let me = self.machine().await?;
        Ok(self.store().await?.lease_holder(job).await?.is_some_and(|holder| holder != me.id))
    }
}
