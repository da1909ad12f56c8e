//! Git repositories to launch from.

use std::fs;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::process::Stdio;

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

/// Serves a repository on loopback for fetches and pushes, and gives its URL. `before` runs ahead of each connection.
pub fn git_daemon(world: &World, path: &str, before: impl Fn() + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("git://{}{path}", listener.local_addr().unwrap());
    let mut daemon = world.program("git");
    daemon.args(["daemon", "--inetd", "--export-all", "--enable=receive-pack", path]).stderr(Stdio::null());
    daemon.arg(format!("{path}/.git"));
    std::thread::spawn(move || {
        for stream in listener.incoming().map(|stream| OwnedFd::from(stream.unwrap())) {
            before();
            _ = daemon.stdin(stream.try_clone().unwrap()).stdout(stream).status();
            daemon.stdin(Stdio::null()).stdout(Stdio::null());
        }
    });
    url
}
