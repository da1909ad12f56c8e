use std::collections::HashSet;
use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prestage_model::{Context, Error, Result};
use prestage_wire::{Helper, Job};

use crate::native::SANDBOXES;
use crate::{LayerId, helper};

pub(crate) const LAYERS: &str = "layers";

/// Beside a layer that may not be on disk yet. It holds the boot in which the layer was made, and can be trusted.
/// That of a damaged layer is empty, which is no boot.
const UNSYNCED: &str = "unsynced";

/// In the name of a layer that another has replaced, and on which a sandbox may still be running.
const REPLACED: &str = ".replaced-";

/// Keeps [`Layers::collect`] away until it is dropped.
#[derive(Debug)]
pub struct Hold(#[expect(dead_code, reason = "it is the lock")] File);

/// The immutable layers on this machine. Every method blocks.
#[derive(Debug, Clone)]
pub struct Layers {
    machine: Arc<Path>,
}

impl Layers {
    /// The layers under `machine`, a folder that only its owner can enter.
    pub fn open(machine: PathBuf) -> Result<Self> {
        let dir = machine.join(LAYERS);
        if !dir.exists() {
            // A sandbox's root, who is somebody else on the host, looks its layers up here.
            fs::create_dir_all(&dir)
                .and_then(|()| fs::set_permissions(&dir, Permissions::from_mode(0o755)))
                .or_fail("home", format_args!("make {}", dir.display()))?;
        }
        Ok(Self { machine: machine.into() })
    }

    pub(crate) fn machine(&self) -> &Path {
        &self.machine
    }

    /// A layer's folder. Its files belong to the store's id map, and must not be followed as links.
    pub fn path(&self, id: &LayerId) -> PathBuf {
        self.machine.join(LAYERS).join(id.to_string())
    }

    /// Whether the layer is here and whole.
    pub fn contains(&self, id: &LayerId) -> bool {
        self.path(id).exists() && !self.is_suspect(id)
    }

    /// The layers of a sandbox, all of which must be here. One that is repeated can show only where it is topmost.
    pub(crate) fn stack(&self, ids: &[LayerId]) -> Result<Vec<LayerId>> {
        self.stack_of(ids, |id| self.contains(id))
    }

    /// The same for a sandbox that may hold work, to which a suspect layer is better than none.
    pub(crate) fn stack_again(&self, ids: &[LayerId]) -> Result<Vec<LayerId>> {
        self.stack_of(ids, |id| self.path(id).exists())
    }

    fn stack_of(&self, ids: &[LayerId], serves: impl Fn(&LayerId) -> bool) -> Result<Vec<LayerId>> {
        if let Some(missing) = ids.iter().find(|id| !serves(id)) {
            let message = format!("layer {missing} in {} is missing or damaged", self.machine.display());
            return Err(Error::new("layer.missing", message).hint("pull, import or build the image again"));
        }
        Ok(ids.iter().enumerate().filter(|(at, id)| !ids[at + 1..].contains(id)).map(|(_, id)| id.clone()).collect())
    }

    fn is_suspect(&self, id: &LayerId) -> bool {
        fs::read(self.path(id).with_extension(UNSYNCED)).is_ok_and(|boot| boot != this_boot())
    }

    /// Has a layer made again by whatever next needs it.
    pub(crate) fn distrust(&self, id: &LayerId) -> Result<()> {
        fs::write(self.path(id).with_extension(UNSYNCED), "").or_fail("layer.store", format_args!("mark layer {id}"))
    }

    /// Makes a layer from a tar archive with OCI whiteouts, and syncs it. On any failure nothing is stored.
    pub fn unpack(&self, id: &LayerId, tar: impl Read) -> Result<()> {
        self.unpack_unsynced(id, tar)?;
        self.sync()
    }

    pub(crate) fn unpack_unsynced(&self, id: &LayerId, mut tar: impl Read) -> Result<()> {
        self.add(id, |partial| helper::run(&self.machine, Job::Unpack(partial.into()), &mut tar))
    }

    /// Whether the layer was stored without an id map, so that its files are the user's own with their owners noted.
    fn is_unmapped(&self, id: &LayerId) -> bool {
        self.path(id).metadata().is_ok_and(|dir| dir.uid() == rustix::process::geteuid().as_raw())
    }

    /// A layer as a tar archive in a file without a name, with `first_id` added to every owner.
    pub fn pack(&self, id: &LayerId, first_id: u32) -> Result<File> {
        let ids = if self.is_unmapped(id) { None } else { Some(crate::ids::of_store(&self.machine)?) };
        let files = tempfile::tempfile_in(&self.machine).and_then(|tar| Ok((tar.try_clone()?, tar)));
        let (output, mut tar) = files.or_fail("layer.pack", "make a temporary file")?;
        let job = Job::Pack(Path::new(LAYERS).join(id.to_string()), first_id);
        helper::run_as(&self.machine, Helper { ids, job }, &mut io::empty(), output.into())?;
        tar.rewind().or_fail("layer.pack", "read a layer").map(|()| tar)
    }

    /// Gives a layer its real owners, if it was stored before this user could have an id map.
    pub(crate) fn map(&self, id: &LayerId) -> Result<()> {
        if !self.is_unmapped(id) {
            return Ok(());
        }
        let _hold = self.hold()?;
        let partial = Path::new(LAYERS).join(format!("{id}.partial-{}", unique()));
        let request = Helper { ids: Some(crate::ids::of_store(&self.machine)?), job: Job::Unpack(partial.clone()) };
        helper::run_as(&self.machine, request, &mut self.pack(id, 0)?, std::process::Stdio::null())?;
        self.sync_disk()?;
        let swap = || {
            let one_at_a_time = File::open(self.machine.join(LAYERS))?;
            one_at_a_time.lock()?;
            if self.is_unmapped(id) {
                self.unseal(id);
                let (cwd, exchange) = (rustix::fs::CWD, rustix::fs::RenameFlags::EXCHANGE);
                rustix::fs::renameat_with(cwd, self.machine.join(&partial), cwd, self.path(id), exchange)?;
            }
            io::Result::Ok(())
        };
        // What is left under the partial name may still be being read. It goes with the next collection.
        swap().or_fail("layer.store", format_args!("store layer {id}"))
    }

    /// Makes a layer of a folder under the machine's. It counts as stored after the next [`Layers::sync`].
    pub(crate) fn adopt(&self, id: &LayerId, dir: PathBuf) -> Result<()> {
        self.add(id, |partial| helper::run(&self.machine, Job::Move(dir, partial.into()), &mut io::empty()))
    }

    fn add(&self, id: &LayerId, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let _hold = self.hold()?;
        let partial = Path::new(LAYERS).join(format!("{id}.partial-{}", unique()));
        let added = make(&partial).and_then(|()| self.publish(id, &partial));
        if self.machine.join(&partial).exists() {
            self.remove(vec![partial])?;
        }
        added
    }

    fn publish(&self, id: &LayerId, partial: &Path) -> Result<()> {
        let doing = format_args!("store layer {id}");
        let one_at_a_time = File::open(self.machine.join(LAYERS)).or_fail("layer.store", doing)?;
        one_at_a_time.lock().or_fail("layer.store", doing)?;
        if self.contains(id) {
            return Ok(());
        }
        let path = self.path(id);
        self.unseal(id);
        if path.exists() {
            fs::rename(&path, path.with_file_name(format!("{id}{REPLACED}{}", unique())))
                .or_fail("layer.store", doing)?;
        }
        fs::write(path.with_extension(UNSYNCED), this_boot())
            .and_then(|()| fs::rename(self.machine.join(partial), path))
            .or_fail("layer.store", doing)
    }

    /// Puts new layers safely on disk. It costs nothing when there are none.
    pub fn sync(&self) -> Result<()> {
        let names = self.names()?;
        let ids = names.iter().filter_map(|name| name.strip_suffix(UNSYNCED)?.strip_suffix('.')?.parse().ok());
        let new: Vec<LayerId> = ids.filter(|id| self.contains(id)).collect();
        if !new.is_empty() {
            new.iter().for_each(|id| self.seal(id));
            self.sync_disk()?;
        }
        for id in new {
            // Another process may have been quicker.
            let _ = fs::remove_file(self.path(&id).with_extension(UNSYNCED));
        }
        Ok(())
    }

    /// Puts every layer and sandbox safely on disk.
    pub fn sync_disk(&self) -> Result<()> {
        File::open(&self.machine)
            .and_then(|dir| Ok(rustix::fs::syncfs(dir)?))
            .or_fail("disk.sync", "write files to disk")
    }

    /// Take this before looking a layer up or making one, and keep it until something on record refers to the layer.
    pub fn hold(&self) -> Result<Hold> {
        let lock = File::open(&self.machine).or_fail("layer.lock", "lock the layers")?;
        lock.lock_shared().or_fail("layer.lock", "lock the layers")?;
        Ok(Hold(lock))
    }

    /// Removes every layer that `wanted` does not name, and tells how many. While there is a [`Hold`] it does nothing.
    pub fn collect(&self, wanted: impl FnOnce() -> Result<HashSet<LayerId>>) -> Result<Option<usize>> {
        let lock = File::open(&self.machine).or_fail("layer.lock", "lock the layers")?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked.or_fail("layer.lock", "lock the layers")?,
        }
        let (wanted, dir) = (wanted()?, self.machine.join(LAYERS));
        let (mut doomed, mut count) = (Vec::new(), 0);
        let has_sandboxes = names_in(&self.machine.join(SANDBOXES)).is_ok_and(|names| !names.is_empty());
        for name in self.names()? {
            match name.parse::<LayerId>() {
                Ok(id) if !wanted.contains(&id) => {
                    // Renamed first, so that a half-removed layer is never taken for a whole one.
                    let aside = format!("{id}.removed-{}", unique());
                    fs::rename(dir.join(&name), dir.join(&aside))
                        .or_fail("layer.remove", format_args!("remove {id}"))?;
                    self.unseal(&id);
                    doomed.push(Path::new(LAYERS).join(aside));
                    count += 1;
                }
                Err(_) if name.contains(REPLACED) && has_sandboxes => {}
                Err(_) if !name.ends_with(UNSYNCED) => doomed.push(Path::new(LAYERS).join(name)),
                _ => {}
            }
        }
        for marker in self.names()?.iter().filter(|name| name.ends_with(UNSYNCED)).map(|name| dir.join(name)) {
            if !marker.with_extension("").exists() {
                let _ = fs::remove_file(marker);
            }
        }
        drop(lock);
        self.remove(doomed).map(|()| Some(count))
    }

    /// Removes folders under the machine's, whoever in the id map owns what is in them.
    pub(crate) fn remove(&self, dirs: Vec<PathBuf>) -> Result<()> {
        if dirs.is_empty() { Ok(()) } else { helper::run(&self.machine, Job::Remove(dirs), &mut io::empty()) }
    }

    pub(crate) fn names(&self) -> Result<Vec<String>> {
        names_in(&self.machine.join(LAYERS))
    }
}

pub(crate) fn names_in(dir: &Path) -> Result<Vec<String>> {
    let list = || fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect();
    io::Result::or_fail(list(), "home", format_args!("list {}", dir.display()))
}

fn this_boot() -> Vec<u8> {
    fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

fn unique() -> String {
    format!("{:016x}", fastrand::u64(..))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marker_of_a_layer_that_never_arrived_is_collected() {
        let machine = tempfile::tempdir().unwrap();
        let layers = Layers::open(machine.path().into()).unwrap();
        let (kept, cut_off) = (LayerId::of("kept"), LayerId::of("cut off"));
        fs::create_dir(layers.path(&kept)).unwrap();
        let markers = [&kept, &cut_off].map(|id| layers.path(id).with_extension(UNSYNCED));
        markers.iter().for_each(|marker| fs::write(marker, this_boot()).unwrap());
        layers.collect(|| Ok([kept].into())).unwrap();
        assert_eq!(markers.map(|marker| marker.exists()), [true, false]);
    }
}
