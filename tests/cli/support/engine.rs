//! A Docker Engine that shares no folder, socket, network or process table with the machine's own.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::template::SCRATCH;
use super::{Namespace, Ran, Run, World, eventually, project_path};

pub struct Engine {
    /// Ends, with all its containers, when its input does.
    daemon: Option<Child>,
    /// Holds the socket, whose path must be short and open to other users.
    dir: PathBuf,
    data: PathBuf,
}

fn script(action: &str) -> Command {
    let mut script = Command::new(project_path("scripts/docker-engine"));
    script.arg(action).arg(format!("{SCRATCH}/docker-engine"));
    script
}

impl Engine {
    /// The one that tests share. It ends with their process.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Engine> = LazyLock::new(Engine::start);
        &SHARED
    }

    pub fn start() -> Self {
        // On the same file system as Prestage's state.
        let gvisor = json!({"path": format!("{SCRATCH}/gvisor/usr/bin/runsc"), "runtimeArgs": ["--network=none", "--overlay2=none"]});
        Self::start_in(SCRATCH.into(), json!({"runtimes": {"gvisor": gvisor}}))
    }

    /// Gets the program of its runtime `gvisor`.
    pub fn install_gvisor() {
        let mut script = Command::new(project_path("scripts/docker-engine"));
        script.args(["gvisor", &format!("{SCRATCH}/gvisor")]).start().slow().finish().ok();
    }

    /// With these settings added to its `daemon.json`.
    pub fn with(settings: Value) -> Self {
        // A remapped root must be able to reach the data.
        Self::start_in(std::env::temp_dir(), settings)
    }

    /// With its data under `parent`.
    pub fn start_in(parent: PathBuf, mut settings: Value) -> Self {
        script("unpack").start().slow().finish().ok();
        let (dir, data) = (TempDir::with_prefix("engine-").unwrap().keep(), TempDir::with_prefix_in("engine-", parent));
        let mut engine = Self { daemon: None, dir, data: data.unwrap().keep() };
        fs::set_permissions(&engine.dir, Permissions::from_mode(0o755)).unwrap();
        for (name, value) in [
            ("hosts", json!([engine.host()])),
            ("data-root", json!(engine.data)),
            ("deprecated-key-path", json!(engine.dir.join("key.json"))),
            ("storage-driver", json!("overlay2")),
            ("bridge", json!("none")),
            ("iptables", json!(false)),
        ] {
            settings[name] = value;
        }
        fs::write(engine.dir.join("daemon.json"), settings.to_string()).unwrap();
        engine.revive();
        engine
    }

    /// Starts it again, with the data that it had.
    pub fn revive(&mut self) {
        let log = File::create(self.dir.join("log")).unwrap();
        let mut daemon = script("run");
        daemon.env_clear().env("PATH", "/usr/bin:/bin").args([&self.dir.join("daemon.json"), &self.dir, &self.data]);
        self.daemon = Some(daemon.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log).spawn().unwrap());
        self.wait_until_up();
    }

    fn wait_until_up(&self) {
        eventually("Docker to start", || {
            let log = fs::read_to_string(self.dir.join("log")).unwrap();
            assert!(!log.contains("failed to start daemon"), "Docker did not start:\n{log}");
            self.docker(&["version"]).code == 0
        });
        fs::set_permissions(self.dir.join("socket"), Permissions::from_mode(0o666)).unwrap();
    }

    /// Stops and starts the daemon in good order, as `systemctl restart docker` would.
    pub fn restart(&mut self) {
        self.tell("restart");
        eventually("Docker to restart", || {
            fs::read_to_string(self.dir.join("log")).unwrap().split("Daemon shutdown complete").nth(1).is_some()
        });
        self.wait_until_up();
    }

    /// Kills the daemon and all that it runs, as a crash of its machine would.
    pub fn vanish(&mut self) {
        self.tell("vanish");
        self.daemon.take().unwrap().wait().unwrap();
    }

    fn tell(&mut self, order: &str) {
        writeln!(self.daemon.as_mut().unwrap().stdin.as_mut().unwrap(), "{order}").unwrap();
    }

    /// Its address, for `DOCKER_HOST`.
    pub fn host(&self) -> String {
        format!("unix://{}/socket", self.dir.display())
    }

    /// The network that it has to itself, where it publishes ports and looks for registries.
    pub fn network(&self) -> Namespace {
        let socket = std::os::unix::net::UnixStream::connect(self.dir.join("socket")).unwrap();
        Namespace::of(rustix::net::sockopt::socket_peercred(socket).unwrap().pid)
    }

    /// `docker` with these arguments, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(Self::client());
        command.env_clear().env("DOCKER_HOST", self.host()).env("DOCKER_CONFIG", &self.dir).args(args);
        command
    }

    /// The `docker` program.
    pub fn client() -> String {
        format!("{SCRATCH}/docker-engine/usr/bin/docker")
    }

    #[track_caller]
    pub fn docker(&self, args: &[&str]) -> Ran {
        self.command(args).start().slow().finish()
    }
}

impl World {
    /// Runs `docker` on this world's engine.
    #[track_caller]
    pub fn docker(&self, args: &[&str]) -> Ran {
        self.program(Engine::client()).args(args).start().slow().finish()
    }

    /// The lines of a listing such as `ps --all`, of this world's objects alone.
    #[track_caller]
    pub fn in_engine(&self, listing: &[&str]) -> Vec<String> {
        let ours = format!("label=prestage.store={}", self.home().canonicalize().unwrap().display());
        self.docker(&[listing, &["--filter", &ours]].concat()).ok().stdout.lines().map(String::from).collect()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // Containers first, so that their control groups go with them.
        let listed = self.docker(&["ps", "--quiet", "--all"]).stdout;
        self.command(&["rm", "--force"]).args(listed.lines()).finish();
        _ = self.daemon.take().map(|mut daemon| daemon.wait());
        _ = (fs::remove_dir_all(&self.dir), fs::remove_dir_all(&self.data));
    }
}
