//! Git repositories to launch from.

use std::fs;

use super::{Run, World};

pub struct Repo<'a> {
    world: &'a World,
    path: String,
}

impl<'a> Repo<'a> {
    pub(super) fn new(world: &'a World, name: &str, files: &[(&str, &str)]) -> Self {
        let repo = Self { world, path: world.dir().join(name).display().to_string() };
        world.program("git").args(["init", "-q", &repo.path]).finish().ok();
        repo.commit("Begin", files);
        repo
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Runs git, which must succeed, and gives what it printed without the last line end.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.world.program("git").args(["-C", &self.path]).args(args).finish().ok().stdout.trim_end().to_owned()
    }

    /// Writes a file without committing it.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        self.world.file(&format!("{}/{relative}", self.path), content);
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(format!("{}/{relative}", self.path)).unwrap()
    }

    /// Writes these files, commits everything, and gives the commit's id.
    pub fn commit(&self, message: &str, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(path, content)| self.write(path, content));
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
        self.git(&["rev-parse", "HEAD"])
    }
}
