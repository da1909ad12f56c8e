//! Limits from systemd, where the control groups are its own and not ours to write.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use prestage_model::Limits;
use rustix::process::geteuid;

use crate::SandboxId;
use crate::limits::{DEFAULT_PROCESSES, default_memory};
use crate::programs::install_command;

/// The machine's systemd for root, and the user's own for anyone else.
pub struct Manager {
    runtime_dir: Option<PathBuf>,
    controllers: String,
}

impl Manager {
    /// Fails with what would supply one.
    pub fn find() -> Result<Self, String> {
        Self::under("/".as_ref(), geteuid().as_raw())
    }

    fn under(root: &Path, uid: u32) -> Result<Self, String> {
        let controllers =
            |group: &str| fs::read_to_string(root.join(format!("sys/fs/cgroup/{group}/cgroup.controllers")));
        let machines = controllers(".").ok().filter(|_| root.join("run/systemd/system").exists());
        let machines = machines.ok_or("run Prestage as root, or under systemd with control groups version 2")?;
        if uid == 0 {
            return Ok(Self { runtime_dir: None, controllers: machines });
        }
        let controllers = controllers(&format!("user.slice/user-{uid}.slice/user@{uid}.service"))
            .map_err(|_| format!("sudo loginctl enable-linger {uid}"))?;
        let runtime_dir = root.join(format!("run/user/{uid}"));
        if !runtime_dir.join("bus").exists() {
            return Err(format!("{}, and log in again", install_command("dbus-user-session", "dbus")));
        }
        Ok(Self { runtime_dir: Some(runtime_dir), controllers })
    }

    /// systemd accepts a limit whose controller it lacks, and enforces nothing.
    pub fn has(&self, controller: &str) -> bool {
        self.controllers.split_whitespace().any(|name| name == controller)
    }

    /// A command that becomes its last argument, inside a scope with these limits. The scope ends with the sandbox.
    pub fn scope(&self, id: &SandboxId, limits: &Limits) -> Command {
        let mut command = Command::new("systemd-run");
        command.env_clear();
        if let Some(dir) = &self.runtime_dir {
            command.arg("--user").env("XDG_RUNTIME_DIR", dir);
        }
        // The scope of the sandbox's last start may not have been collected yet.
        command.args(["--scope", "--quiet", "--collect", &format!("--unit=prestage-{id}-{:08x}", fastrand::u32(..))]);
        let properties = [
            // Or one process that runs out of memory would end the whole scope. Only newer versions take `OOMPolicy`.
            "Delegate=yes".into(),
            format!("MemoryMax={}", limits.memory.unwrap_or_else(default_memory)),
            "MemorySwapMax=0".into(),
            format!("TasksMax={}", limits.processes.unwrap_or(DEFAULT_PROCESSES)),
        ];
        let quota = limits.cpus.map(|cpus| format!("CPUQuota={:.0}%", cpus * 100.0));
        command.args(properties.into_iter().chain(quota).map(|property| format!("--property={property}")));
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(root: &Path, file: &str, text: &str) {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), text).unwrap();
    }

    #[test]
    fn a_user_is_told_what_is_missing_and_gets_only_the_controllers_of_their_own_manager() {
        let root = tempfile::tempdir().unwrap();
        let users = "sys/fs/cgroup/user.slice/user-1000.slice/user@1000.service/cgroup.controllers";
        for (way_out, file, text) in [
            ("version 2", "sys/fs/cgroup/cgroup.controllers", "cpu memory pids\n"),
            ("under systemd", "run/systemd/system", ""),
            ("enable-linger 1000", users, "cpuset memory pids\n"),
            ("dbus", "run/user/1000/bus", ""),
        ] {
            assert!(Manager::under(root.path(), 1000).err().unwrap().contains(way_out), "{way_out}");
            put(root.path(), file, text);
        }
        let [roots, users] = [0, 1000].map(|uid| Manager::under(root.path(), uid).unwrap());
        assert!(roots.has("cpu") && users.has("memory") && !users.has("cpu"));
    }

    #[test]
    fn a_scope_has_the_limits_that_were_asked_for_and_the_defaults_of_the_rest() {
        let manager = Manager { runtime_dir: Some("/run/user/1000".into()), controllers: String::new() };
        let limits = Limits { memory: Some(1 << 30), cpus: Some(1.15), processes: None };
        let command = format!("{:?}", manager.scope(&SandboxId::parse("0000000000-1").unwrap(), &limits));
        for word in ["--user", "MemoryMax=1073741824", "CPUQuota=115%", "TasksMax=8192"] {
            assert!(command.contains(word), "{command}");
        }
    }
}
