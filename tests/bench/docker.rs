//! A Docker Engine that shares no folder, socket, network or process table with the machine's own.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use crate::support::{IMAGE, Run, eventually, root_tar};

/// The shell stays as the namespace's init, which reaps containerd's shims and takes everything with it.
const START: &str =
    r#"mount -t tmpfs none /run && mount -t tmpfs none /opt && ip link set lo up && dockerd --config-file "$0"; exit"#;

pub struct Docker {
    daemon: Child,
    dir: TempDir,
}

impl Docker {
    pub fn start() -> Self {
        // On the same file system as Prestage's state.
        let dir = TempDir::with_prefix_in("docker-", env!("CARGO_TARGET_TMPDIR")).unwrap();
        let config = json!({
            "hosts": [format!("unix://{}/socket", dir.path().display())],
            "data-root": dir.path().join("data"),
            "deprecated-key-path": dir.path().join("key.json"),
            "storage-driver": "overlay2",
            "bridge": "none",
            "iptables": false,
        });
        fs::write(dir.path().join("daemon.json"), config.to_string()).unwrap();
        let log = File::create(dir.path().join("log")).unwrap();
        let daemon = packaged("setpriv")
            .args([
                "--pdeathsig",
                "KILL",
                "unshare",
                "--net",
                "--pid",
                "--mount-proc",
                "--kill-child",
                "bash",
                "-c",
                START,
            ])
            .arg(dir.path().join("daemon.json"))
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut docker = Self { daemon, dir };
        eventually("Docker to start", || {
            let log = fs::read_to_string(docker.dir.path().join("log")).unwrap();
            assert!(docker.daemon.try_wait().unwrap().is_none(), "Docker did not start:\n{log}");
            docker.command(&["version"]).finish().code == 0
        });
        docker.command(&["import", root_tar(), IMAGE]).start().slow().finish().ok();
        docker
    }

    /// `docker` with these arguments.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = packaged("docker");
        command.env("DOCKER_HOST", format!("unix://{}/socket", self.dir.path().display()));
        command.env("DOCKER_CONFIG", self.dir.path()).args(args);
        command
    }

    /// Starts an idle container of the test image, and gives its id.
    pub fn container(&self, options: &[&str]) -> String {
        let run = [&["run", "--detach", "--network", "none"], options, &[IMAGE, "sleep", "infinity"]].concat();
        self.command(&run).finish().ok().stdout.trim().to_owned()
    }
}

impl Drop for Docker {
    fn drop(&mut self) {
        // Containers first, so that their control groups go with them.
        let listed = self.command(&["ps", "--quiet", "--all"]).finish().stdout;
        self.command(&["rm", "--force"]).args(listed.lines()).finish();
        _ = self.daemon.kill();
        _ = self.daemon.wait();
    }
}

/// A program that finds the unpacked packages ahead of the machine's.
fn packaged(program: &str) -> Command {
    let root = std::env::var("PRESTAGE_BENCH_DOCKER").expect("scripts/bench provides Docker");
    let libraries = format!("{}-linux-gnu", std::env::consts::ARCH);
    let mut command = Command::new(program);
    command.env_clear().env("PATH", format!("{root}/usr/sbin:{root}/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin"));
    command.env("LD_LIBRARY_PATH", format!("{root}/lib/{libraries}:{root}/usr/lib/{libraries}"));
    command
}
