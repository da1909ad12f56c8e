//! Components and their machine code on disk, by digest. Whatever is found damaged is made again.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

/// A launch loads a plugin when it is first woken, which may be long after it was removed or replaced.
const KEEP_UNWANTED: Duration = Duration::from_secs(24 * 60 * 60);

/// The digest that pins a component.
pub fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

pub(crate) struct Cache(pub PathBuf);

impl Cache {
    fn folder(&self, digest: &str) -> PathBuf {
        self.0.join(digest.trim_start_matches("sha256:").replace(|c: char| !c.is_ascii_hexdigit(), "_"))
    }

    fn component_file(&self, digest: &str) -> PathBuf {
        self.folder(digest).join("component.wasm")
    }

    /// Versions of Prestage, and machines, that share a cache each get a file of their own.
    fn code_file(&self, engine: &Engine, digest: &str) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        self.folder(digest).join(format!("{:016x}.code", hasher.finish()))
    }

    pub(crate) fn component(&self, digest: &str) -> Option<Vec<u8>> {
        fs::read(self.component_file(digest)).ok().filter(|component| digest_of(component) == digest)
    }

    pub(crate) fn keep_component(&self, digest: &str, component: &[u8]) -> io::Result<()> {
        self.write(digest, &self.component_file(digest), &[component])
    }

    /// Maps the machine code, so that all processes share one copy of it.
    pub(crate) fn code(&self, engine: &Engine, digest: &str) -> Option<Component> {
        let file = self.code_file(engine, digest);
        let content = fs::read(&file).ok()?;
        let (code, sum) = content.split_last_chunk()?;
        if checksum(digest, code) != *sum {
            return None;
        }
        // SAFETY: the checksum shows that `keep_code` wrote this file for this component. Only our user can enter its
        // folder, and a file there is replaced by renaming, never changed.
        unsafe { Component::deserialize_file(engine, file) }.ok()
    }

    pub(crate) fn keep_code(&self, engine: &Engine, digest: &str, code: &[u8]) -> io::Result<()> {
        self.write(digest, &self.code_file(engine, digest), &[code, &checksum(digest, code)])
    }

    /// Waits for anyone else who is compiling this component; the lock ends with the file.
    pub(crate) fn lock(&self, digest: &str) -> io::Result<File> {
        let folder = File::open(self.make_folder(digest)?)?;
        folder.lock()?;
        Ok(folder)
    }

    pub(crate) fn mark_used(&self, digest: &str) {
        let _ = File::open(self.folder(digest)).and_then(|folder| folder.set_modified(SystemTime::now()));
    }

    pub(crate) fn prune(&self, wanted: &[&str]) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let idle = entry.metadata().and_then(|folder| folder.modified()).ok().and_then(|used| used.elapsed().ok());
            if idle.is_some_and(|idle| idle > KEEP_UNWANTED) && wanted.iter().all(|it| self.folder(it) != entry.path())
            {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    fn make_folder(&self, digest: &str) -> io::Result<PathBuf> {
        let folder = self.folder(digest);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        Ok(folder)
    }

    fn write(&self, digest: &str, path: &Path, parts: &[&[u8]]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(self.make_folder(digest)?)?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.persist(path)?;
        Ok(())
    }
}

fn checksum(digest: &str, code: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(digest).chain_update(code).finalize().into()
}
