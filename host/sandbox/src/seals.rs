//! Finds the layers that have changed since they were stored.
//!
//! A seal is a digest of a layer's names, kinds, sizes, times and link targets. It reads no file's content, and it
//! holds through a copy that keeps times.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use prestage_model::{Context, Result};
use prestage_wire::{Helper, Job};

use crate::layers::{LAYERS, names_in};
use crate::{LayerId, Layers, helper};

const SEALS: &str = "seals";

impl Layers {
    fn seal_file(&self, id: &LayerId) -> PathBuf {
        self.machine().join(SEALS).join(id.to_string())
    }

    fn survey(&self, id: &LayerId) -> Result<LayerId> {
        let (mut listing, output) = io::pipe().or_fail("layer.pack", "make a pipe")?;
        let job = Job::Survey(Path::new(LAYERS).join(id.to_string()));
        let request = Helper { ids: crate::ids::of_store(self.machine()).ok(), job };
        let mut listed = Vec::new();
        std::thread::scope(|scope| {
            let helper = scope.spawn(|| helper::run_as(self.machine(), request, &mut io::empty(), output.into()));
            listing.read_to_end(&mut listed).or_fail("layer.pack", "read a layer")?;
            helper.join().expect("running the helper does not panic")
        })?;
        Ok(LayerId::of(listed))
    }

    /// A layer that cannot be sealed now is sealed by the next [`Layers::find_damaged`].
    pub(crate) fn seal(&self, id: &LayerId) {
        if let Ok(seal) = self.survey(id) {
            let _ = fs::create_dir_all(self.machine().join(SEALS));
            let _ = fs::write(self.seal_file(id), seal.to_string());
        }
    }

    pub(crate) fn unseal(&self, id: &LayerId) {
        let _ = fs::remove_file(self.seal_file(id));
    }

    /// Checks every layer against its seal. One that differs counts as missing from now on, except to the sandboxes
    /// that already stand on it.
    pub fn find_damaged(&self) -> Result<Vec<LayerId>> {
        let _hold = self.hold()?;
        let mut damaged = Vec::new();
        let sealed = names_in(&self.machine().join(SEALS)).unwrap_or_default();
        let sealed = sealed.iter().filter_map(|name| name.parse::<LayerId>().ok());
        sealed.filter(|id| !self.path(id).exists()).for_each(|id| self.unseal(&id));
        for id in self.names()?.iter().filter_map(|name| name.parse().ok()).filter(|id| self.contains(id)) {
            let read_seal = || fs::read_to_string(self.seal_file(&id)).ok()?.parse::<LayerId>().ok();
            match read_seal() {
                None => self.seal(&id),
                // The second reading tells damage from a layer that was replaced meanwhile.
                Some(seal) if self.survey(&id)? != seal && read_seal().as_ref() == Some(&seal) => {
                    self.distrust(&id)?;
                    damaged.push(id);
                }
                Some(_) => {}
            }
        }
        Ok(damaged)
    }
}
