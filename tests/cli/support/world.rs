//! One user's machine.

use std::ffi::OsStr;
use std::fs;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::process::{PATIENCE, eventually, wait};
use super::{Cluster, Engine, IMAGE, Namespace, PRESTAGE, Ran, Repo, Run, Sandbox, command_lines, template};

/// The variables that this machine may need to find its programs and reach its package mirrors.
const INHERITED: [&str; 9] = [
    "PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
];

/// Git's maintenance would go on writing in a repository after the command that started it.
const GIT_CONFIG: &str = "[user]\nname = Test User\nemail = user@example.com\n[init]\ndefaultBranch = main\n\
    [maintenance]\nauto = false\n";

/// A loopback address whose port is ours and on which nothing listens.
pub fn closed_address() -> String {
    static CLOSED_PORT: LazyLock<(OwnedFd, SocketAddr)> = LazyLock::new(|| {
        let socket =
            rustix::net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None).unwrap();
        rustix::net::bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
        let address = rustix::net::getsockname(&socket).unwrap().try_into().unwrap();
        (socket, address)
    });
    CLOSED_PORT.1.to_string()
}

/// A fresh `PRESTAGE_HOME`, a working folder that is also `HOME`, and a clean environment.
/// Dropping it removes its sandboxes and folders, also when the test has failed.
pub struct World {
    home: TempDir,
    dir: TempDir,
    variables: Vec<(String, String)>,
    /// A command that runs the rest of its arguments, as another user or in another network.
    wrapper: Vec<String>,
    /// The one that the wrapper enters.
    network: Option<Namespace>,
    pub(super) binary: String,
    files_made: AtomicUsize,
}

impl World {
    /// With the test image as its default image.
    pub fn new() -> Self {
        let world = Self::blank(template::SCRATCH.as_ref());
        template::copy_into(world.home());
        if super::on_kubernetes() {
            world.share_pushes(Cluster::shared());
        }
        world.on_chosen_store()
    }

    /// With an empty state folder. Quicker, for tests that start no sandbox.
    pub fn bare() -> Self {
        Self::bare_in(template::SCRATCH.as_ref())
    }

    /// The same, with the plugins that other such worlds have compiled, which a debug build does slowly.
    pub fn sharing_plugins() -> Self {
        let (world, shared) = (Self::bare(), format!("{}/plugin-cache", template::SCRATCH));
        fs::create_dir_all(&shared).unwrap();
        std::os::unix::fs::symlink(shared, world.home().join("plugin-cache")).unwrap();
        world
    }

    /// With an empty state folder under `parent`.
    pub fn bare_in(parent: &Path) -> Self {
        Self::blank(parent).on_chosen_store()
    }

    /// With `TEST_ON_POSTGRES` set, each world's store is a database of its own.
    fn on_chosen_store(mut self) -> Self {
        if std::env::var_os("TEST_ON_POSTGRES").is_some() {
            self.move_store_to(super::Postgres::shared());
        }
        self
    }

    /// With no store yet.
    pub(super) fn blank(parent: &Path) -> Self {
        fs::create_dir_all(parent).unwrap();
        let (home, dir) = (TempDir::with_prefix_in("home-", parent).unwrap(), TempDir::with_prefix("test-").unwrap());
        fs::write(dir.path().join(".gitconfig"), GIT_CONFIG).unwrap();
        let inherited = INHERITED.iter().filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?)));
        let mut world = Self {
            home,
            dir,
            variables: inherited.collect(),
            wrapper: Vec::new(),
            network: None,
            binary: PRESTAGE.into(),
            files_made: 0.into(),
        };
        world.set("HOME", world.dir().display().to_string());
        world.set("PRESTAGE_HOME", world.home().display().to_string());
        world.set("PRESTAGE_IMAGE", IMAGE);
        world.set("PRESTAGE_BASE_IMAGE", format!("{}/debian:12", closed_address()));
        world.set("GIT_CONFIG_NOSYSTEM", "1");
        // Every git server of a test is on this machine.
        world.set("PRESTAGE_LOCAL_GIT", "1");
        world.set("LANG", "C.UTF-8");
        // No test may find the machine's own engine.
        world.set("DOCKER_HOST", format!("unix://{}/no-engine", world.dir().display()));
        if super::on_docker() {
            world.use_engine(Engine::shared());
        }
        if super::on_kubernetes() {
            world.use_cluster(Cluster::shared());
        }
        world
    }

    /// Puts every later launch on the Docker backend, with this engine.
    pub fn use_engine(&mut self, engine: &Engine) {
        self.set("PRESTAGE_BACKEND", "docker");
        self.set("DOCKER_HOST", engine.host());
        // For running the whole suite that way by hand.
        for name in ["PRESTAGE_DOCKER_RUNTIME", "PRESTAGE_DOCKER_RELAY"] {
            std::env::var(name).into_iter().for_each(|value| self.set(name, value));
        }
    }

    /// Sets a variable for every later command.
    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.unset(name);
        self.variables.push((name.to_owned(), value.into()));
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.variables.iter().find(|(other, _)| other == name).map(|(_, value)| value.clone())
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.retain(|(other, _)| other != name);
    }

    /// Runs every later command through `wrapper`.
    pub fn wrap(&mut self, wrapper: &[&str]) {
        self.wrapper = wrapper.iter().map(ToString::to_string).collect();
    }

    /// Runs every later command in this network namespace. The machine's proxy is not there.
    pub fn move_to(&mut self, network: &Namespace) {
        self.variables
            .retain(|(name, _)| !name.eq_ignore_ascii_case("http_proxy") && !name.eq_ignore_ascii_case("https_proxy"));
        self.wrap(&["nsenter", &format!("--net={}", network.path())]);
        self.network = Some(network.clone());
    }

    /// `PRESTAGE_HOME`.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// The library, on this state folder. It is for launches that are running, and so have their keeper.
    pub fn launcher(&self) -> prestage::Launcher {
        let builder = prestage::Launcher::builder(prestage::Home::at(self.home()).unwrap()).environment();
        let names = ["PRESTAGE_DATABASE_URL", "PRESTAGE_KEY_FILE", "PRESTAGE_BASE_IMAGE", "DOCKER_HOST"];
        let settings = names.into_iter().filter_map(|name| Some((name, self.get(name)?)));
        settings.fold(builder, |builder, (name, value)| builder.setting(name, value)).build()
    }

    /// Where commands run. It is in no repository.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Writes a file under the working folder, and gives its full path.
    pub fn file(&self, relative: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.dir().join(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    /// Writes a script to a new file, and gives its full path.
    pub fn script(&self, text: impl AsRef<[u8]>) -> String {
        self.file(&format!("script-{}.sh", self.files_made.fetch_add(1, Ordering::Relaxed)), text)
    }

    /// Writes a shell script that the host can run, and gives its full path. Another process writes it, since a child that
    /// some other test is starting would keep our descriptor open, and the file busy.
    pub fn executable(&self, relative: &str, text: &str) -> String {
        let path = self.dir().join(relative).display().to_string();
        let mut write = Command::new("sh");
        write.args(["-c", r#"mkdir -p "${0%/*}" && cat > "$0" && chmod 755 "$0""#, &path]);
        write.finish_with(format!("#!/bin/sh\n{text}\n")).ok();
        path
    }

    /// The files of the state folder that hold this text, but for those in folders of these names.
    pub fn stored_files_holding(&self, text: &str, skipped: &[&str]) -> String {
        let mut grep = Command::new("grep");
        grep.args(["-rlsaF", "-e", text]).args(skipped.iter().map(|dir| format!("--exclude-dir={dir}")));
        // Its exit code also tells of files that went away meanwhile.
        let ran = grep.arg(".").current_dir(self.home()).finish();
        ran.stdout + &ran.stderr
    }

    /// A repository on `main` with one commit of these files.
    pub fn repo(&self, name: &str, files: &[(&str, &str)]) -> Repo<'_> {
        Repo::new(self, name, files)
    }

    /// Any program, with this world's environment and working folder.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut words = self.wrapper.iter().map(OsStr::new).chain([program.as_ref()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env_clear().envs(self.variables.iter().cloned()).current_dir(self.dir());
        command
    }

    /// `prestage` with these arguments, not yet started: see [`Run`].
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(args);
        command
    }

    /// Runs `prestage` to its end.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Ran {
        self.command(args).finish()
    }

    /// Runs `prestage` with these arguments, split as a shell would.
    #[track_caller]
    pub fn typed(&self, line: &str) -> Ran {
        self.command(&[]).args(shlex::split(line).unwrap()).finish()
    }

    /// Stores a secret.
    #[track_caller]
    pub fn set_secret(&self, scope: &str, name: &str, value: impl AsRef<[u8]>) -> Ran {
        self.command(&["secret", "set", name, "--scope", scope]).finish_with(value)
    }

    /// Runs `prestage launch --json`, which may fail.
    #[track_caller]
    pub fn try_launch(&self, args: &[&str]) -> Sandbox<'_> {
        Sandbox::new(self, self.run(&[&["launch", "--json"], args].concat()))
    }

    /// Runs `prestage launch --json`, which must succeed.
    #[track_caller]
    pub fn launch(&self, args: &[&str]) -> Sandbox<'_> {
        let sandbox = self.try_launch(args);
        sandbox.launched.clone().ok();
        sandbox
    }

    /// The same, for a launch that installs packages.
    #[track_caller]
    pub fn launch_slowly(&self, args: &[&str]) -> Sandbox<'_> {
        Sandbox::new(self, self.command(&["launch", "--json"]).args(args).start().slow().finish().ok())
    }

    /// Launches this script without a repository, which may fail.
    #[track_caller]
    pub fn set_up(&self, script: &str, args: &[&str]) -> Sandbox<'_> {
        self.try_launch(&[&["--no-repo", "--script", &self.script(script)], args].concat())
    }

    /// What `prestage ls --json` lists.
    #[track_caller]
    pub fn launches(&self) -> Vec<Value> {
        serde_json::from_value(self.run(&["ls", "--json"]).ok().json()).unwrap()
    }

    /// The folders of the sandboxes that exist, running or not. On Kubernetes, the names of their volumes.
    pub fn sandbox_dirs(&self) -> Vec<PathBuf> {
        if super::on_kubernetes() {
            let volumes = Cluster::shared().list("pvc", &format!("{},prestage.sandbox", self.store_label()));
            return volumes.iter().map(|volume| volume["metadata"]["name"].to_string().into()).collect();
        }
        let dirs = ["machine/sandboxes", "machine/containers"].map(|dir| fs::read_dir(self.home().join(dir)));
        dirs.into_iter().flatten().flatten().flatten().map(|entry| entry.path()).collect()
    }

    /// A keeper removes its sandbox after the command has returned, so this waits.
    #[track_caller]
    pub fn expect_no_sandbox(&self) {
        assert!(wait(PATIENCE, || self.sandbox_dirs().is_empty()), "left behind: {:?}", self.sandbox_dirs());
    }

    /// The `prestage` processes that this world's commands started, keepers included, with their command lines.
    pub fn processes(&self) -> impl Iterator<Item = (Pid, String)> {
        let home = format!("PRESTAGE_HOME={}\0", self.home().display());
        command_lines().filter(move |(pid, _)| {
            fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|program| program.ends_with("prestage"))
                && fs::read(format!("/proc/{pid}/environ"))
                    .is_ok_and(|env| String::from_utf8_lossy(&env).contains(&home))
        })
    }

    /// The keepers among them.
    pub fn keepers(&self) -> Vec<Pid> {
        self.processes().filter(|(_, line)| line.split(' ').nth(1) == Some("keeper")).map(|(pid, _)| pid).collect()
    }

    /// Kills the keepers, waits for their end, and says how many there were.
    #[track_caller]
    pub fn kill_keepers(&self) -> usize {
        let doomed = self.keepers();
        doomed.iter().for_each(|&pid| _ = kill_process(pid, Signal::KILL));
        eventually("the keepers' end", || self.keepers().iter().all(|pid| !doomed.contains(pid)));
        doomed.len()
    }
}
