//! The one-node Kubernetes cluster of `scripts/cluster`.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};
use std::thread;

use serde_json::Value;

use super::template::SCRATCH;
use super::{Namespace, Ran, Run, World, project_path};

pub struct Cluster {
    /// Ends, with all that the cluster runs and stores, when its input does.
    script: Mutex<Child>,
    dir: PathBuf,
}

impl Cluster {
    /// The one that tests share. It ends with their process.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::start);
        &SHARED
    }

    pub fn start() -> Self {
        let dir = PathBuf::from(format!("{SCRATCH}/cluster-{:08x}", fastrand::u32(..)));
        let mut script = Command::new(project_path("scripts/cluster"));
        let mut script = script.arg("run").arg(&dir).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        expect_ready(&mut script);
        Self { script: script.into(), dir }
    }

    /// Kills the API server, and returns once another answers.
    pub fn restart_api_server(&self) {
        let mut script = self.script.lock().unwrap();
        writeln!(script.stdin.as_mut().unwrap(), "restart").unwrap();
        expect_ready(&mut script);
    }

    /// Puts the API server and the registry on the loopback of this network too.
    pub fn lead_from(&self, network: &Namespace) {
        for name in ["api", "registry"] {
            let log = fs::read_to_string(self.dir.join(format!("logs/{name}-port"))).unwrap();
            let address = log.lines().find(|line| line.contains("listening on")).unwrap().rsplit(' ').next().unwrap();
            let (listener, address) = (network.listen(address), address.to_owned());
            thread::spawn(move || {
                for client in listener.incoming().flatten() {
                    let Ok(server) = TcpStream::connect(&address) else { return };
                    for (mut from, mut to) in
                        [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
                    {
                        _ = to.set_nodelay(true);
                        thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
                    }
                }
            });
        }
    }

    /// `kubectl` as the cluster's administrator, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(project_path("target/tools/cluster/conda/bin/kubectl"));
        command.env_clear().env("KUBECONFIG", self.dir.join("admin.yaml")).env("HOME", &self.dir).args(args);
        command
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> Ran {
        self.command(args).finish()
    }

    /// The objects of a kind, such as `pods`, that have these labels and are not being deleted.
    #[track_caller]
    pub fn list(&self, kind: &str, labels: &str) -> Vec<Value> {
        let listed = self.kubectl(&["get", kind, "--selector", labels, "--output", "json"]).ok().json();
        let is_staying = |object: &&Value| object["metadata"]["deletionTimestamp"].is_null();
        listed["items"].as_array().unwrap().iter().filter(is_staying).cloned().collect()
    }
}

fn expect_ready(script: &mut Child) {
    let line = BufReader::new(script.stdout.as_mut().unwrap()).lines().next();
    assert!(line.is_some_and(|line| line.unwrap() == "ready"), "the cluster did not start");
}

impl Drop for Cluster {
    fn drop(&mut self) {
        _ = self.script.get_mut().map(Child::wait);
    }
}

impl World {
    /// Puts every later launch on this cluster, with no more rights than `examples/kubernetes/role.yaml` gives.
    pub fn use_cluster(&mut self, cluster: &Cluster) {
        for line in fs::read_to_string(cluster.dir.join("env")).unwrap().lines() {
            if let Some(setting) = line.strip_prefix("export ") {
                let setting = shlex::split(setting).unwrap().remove(0);
                let (name, value) = setting.split_once('=').unwrap();
                self.set(name, value);
            }
        }
        // A pool outlives its world, and the one node has two cores to give out.
        self.set("PRESTAGE_KUBERNETES_POOL", "0");
        self.set("PRESTAGE_KUBERNETES_REQUESTS", "memory=16Mi");
        // Where this machine's package mirrors may be.
        self.set("PRESTAGE_KUBERNETES_REACH", "10.0.0.0/8,192.168.0.0/16");
    }

    /// Spares each world of a cluster from reading the test image again to find that the registry has it.
    pub fn share_pushes(&self, cluster: &Cluster) {
        let (shared, own) = (cluster.dir.join("pushed"), self.home().join("machine/pushed"));
        fs::create_dir_all(&shared).unwrap();
        _ = fs::remove_file(&own);
        std::os::unix::fs::symlink(shared, own).unwrap();
    }

    /// The selector of this world's pods and volumes.
    pub fn store_label(&self) -> String {
        let identity = async { self.launcher().store().await?.identity().await };
        format!("prestage.store={}", tokio::runtime::Runtime::new().unwrap().block_on(identity).unwrap())
    }
}
