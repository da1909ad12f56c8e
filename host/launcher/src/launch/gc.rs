//! Frees what nothing needs any more. A sandbox that belongs to a launch is never touched.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use prestage_model::{Launch, Result, Status};
use prestage_sandbox::{Backend, LayerId, try_turn};
use prestage_store::LaunchFilter;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::{Needs, Target};
use crate::keeper::cached_layers;
use crate::keeper::protocol::Request;
use crate::keeper::record::{EDITS, Record};
use crate::util::blocking;
use crate::{Launcher, Operation};

/// How long the record of an ended launch is kept, and a cached checkout or remote that has not changed.
const KEEP: Duration = Duration::from_secs(30 * 24 * 3600);

const AUDIT_LIFE: Duration = Duration::from_secs(400 * 24 * 3600);

/// Anything in the scratch folder that is older was left by a command that died.
const SCRATCH_LIFE: Duration = Duration::from_secs(24 * 3600);

/// Removes stray sandboxes, unused layers, and the records and caches that are over 30 days old.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gc {
    /// Also remove the sandboxes of [`Collected::unrecorded`], with any work in them.
    pub unrecorded: bool,
}

/// What [`Gc`] removed.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Collected {
    /// Sandboxes that belonged to no launch.
    pub sandboxes: usize,
    /// Layers, or nothing if they were left alone: a launch or an image was under way, or a sandbox is unrecorded.
    pub layers: Option<usize>,
    /// Records of launches that ended long ago.
    pub launches: usize,
    /// Sandboxes that were kept though no launch is on record for them, as after the loss of the database or a power
    /// cut. They may hold work.
    pub unrecorded: Vec<String>,
    /// Layers whose files have changed. No new launch uses them: a cache is made again, and an image must be added again.
    pub damaged: Vec<LayerId>,
}

impl Operation for Gc {
    type Output = Collected;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(Target::Server).change("")
    }

    async fn run(self, launcher: &Launcher) -> Result<Collected> {
        let (store, all, mut collected) =
            (launcher.store().await?, launcher.all_backends().await?, Collected::default());
        for backends in &all {
            self.remove_strays(launcher, backends, &mut collected).await?;
        }
        launcher.clear_after_dead_keepers(self.unrecorded).await?;

        let ended = store
            .launches(LaunchFilter { statuses: vec![Status::Failed, Status::Removed], ..LaunchFilter::default() })
            .await?;
        for launch in ended.iter().filter(|launch| launch.created < Timestamp::now() - KEEP) {
            let _ = fs::remove_dir_all(launcher.launch_path(&launch.id));
            store.delete_launch(&launch.id).await?;
            collected.launches += 1;
        }
        launcher.remove_old_files().await?;
        store.prune_audit(Timestamp::now() - AUDIT_LIFE).await?;
        // Only their records would say which layers they stand on.
        if collected.unrecorded.is_empty() {
            collected.layers = launcher.collect_layers().await?;
        }
        let layers = launcher.layers()?;
        collected.damaged = blocking(move || layers.sync().and_then(|()| layers.find_damaged())).await?;
        for backends in &all {
            collected.sandboxes += backends.collect().await?;
        }
        Ok(collected)
    }
}

fn is_older(file: &Metadata, than: Duration) -> bool {
    file.modified().ok().and_then(|time| time.elapsed().ok()).is_some_and(|age| age > than)
}

fn older_in(dir: &Path, than: Duration) -> HashSet<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter(|entry| entry.metadata().is_ok_and(|file| is_older(&file, than))).map(|entry| entry.path()).collect()
}

impl Gc {
    async fn remove_strays(&self, launcher: &Launcher, backend: &dyn Backend, collected: &mut Collected) -> Result<()> {
        let (store, mut before) = (launcher.store().await?, backend.list().await?);
        let elsewhere = launcher.kept_elsewhere().await?;
        before.retain(|sandbox| !elsewhere.contains(&sandbox.launch));
        // A launch that was taken over may have left the user's edits here.
        elsewhere.iter().for_each(|id| drop(fs::remove_dir_all(launcher.launch_path(id).join(EDITS))));
        launcher.settle_all().await?;
        for sandbox in &before {
            let asked = match store.launch(&sandbox.launch).await? {
                // This waits for a keeper that is still cleaning up.
                Some(Launch { id, status: Status::Removed, .. }) => {
                    launcher.ask::<Launch>(&id, Request::Remove { force: false }).await.map(drop)
                }
                Some(launch) => launcher.ask::<Launch>(&launch.id, Request::Describe).await.map(drop),
                // Number 0 never holds work. Any other may be all that is left after the loss of the database.
                None if sandbox.number == 0 || self.unrecorded => backend.destroy(sandbox).await,
                None => {
                    collected.unrecorded.push(sandbox.to_string());
                    Ok(())
                }
            };
            match asked {
                Err(error) if error.code == prestage_store::FORGOTTEN => backend.destroy(sandbox).await?,
                asked => asked?,
            }
        }
        let after: HashSet<_> = backend.list().await?.into_iter().collect();
        collected.sandboxes += before.iter().filter(|sandbox| !after.contains(sandbox)).count();
        Ok(())
    }
}

impl Launcher {
    async fn remove_old_files(&self) -> Result<()> {
        let mut old = older_in(&self.home().dir("mirrors")?, KEEP);
        if !old.is_empty() {
            // Work comes out as what it adds to these, and the commit of a folder that is no repository is nowhere else.
            let sources = self.kept_records().await?.into_iter().filter_map(|record| record.source);
            sources.flat_map(|source| source.parts).for_each(|part| _ = old.remove(&part.dir));
        }
        for path in old.into_iter().chain(older_in(&self.scratch_dir()?, SCRATCH_LIFE)) {
            // Whoever has its turn is fetching into it.
            if let Ok(Some(_turn)) = try_turn(&path) {
                let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
            }
        }
        Ok(())
    }

    async fn kept_records(&self) -> Result<Vec<Record>> {
        let (store, mut records) = (self.store().await?, Vec::new());
        for launch in self.kept_here().await? {
            records.extend(store.launch_detail::<Record>(&launch.id).await?);
        }
        Ok(records)
    }

    pub(crate) async fn collect_layers(&self) -> Result<Option<usize>> {
        let (launcher, layers, runtime) = (self.clone(), self.layers()?, tokio::runtime::Handle::current());
        blocking(move || {
            let tools = layers.tools()?;
            layers.collect(|| Ok(runtime.block_on(launcher.layers_in_use())?.into_iter().chain([tools]).collect()))
        })
        .await
    }

    async fn layers_in_use(&self) -> Result<HashSet<LayerId>> {
        let store = self.store().await?;
        let mut used = store.image_layers().await?.iter().map(|layer| layer.parse()).collect::<Result<HashSet<_>>>()?;
        used.extend(self.evict_snapshots().await?);
        used.extend(self.programs().await?.into_iter().map(|program| program.layer));
        used.extend(cached_layers(self, |record| is_older(record, KEEP))?);
        used.extend(self.kept_records().await?.iter().flat_map(Record::layers).cloned());
        Ok(used)
    }
}
