//! What the engine is asked to make for a sandbox. Nothing here comes from a profile, a secret or a repository.

use std::collections::HashMap;
use std::path::Path;

use bollard::models::{ContainerCreateBody, DeviceMapping, HostConfig, Mount, MountType, MountVolumeOptions};
use bollard::models::{RestartPolicy, RestartPolicyNameEnum};
use prestage_model::{Error, Limits, Result};
use prestage_wire::inside::{DOCKER_DATA, HOSTNAME};
use prestage_wire::{Contained, Root};

use crate::limits::{CPU_PERIOD_MICROS, DEFAULT_PROCESSES, default_memory, unenforceable};
use crate::{Engine, SandboxId};

/// On every container, volume and image of ours, with the state folder that it belongs to.
pub const STORE_LABEL: &str = "prestage.store";
pub const SANDBOX_LABEL: &str = "prestage.sandbox";

const TUN: &str = "/dev/net/tun";

pub struct Blueprint<'a> {
    pub engine: &'a Engine,
    pub id: &'a SandboxId,
    pub store: &'a str,
    pub image: &'a str,
    /// The runner's program and the sandbox's folder, on the host.
    pub program: &'a Path,
    pub dir: &'a Path,
}

impl Blueprint<'_> {
    pub fn body(&self, limits: &Limits) -> Result<ContainerCreateBody> {
        let labels =
            HashMap::from([(STORE_LABEL.into(), self.store.into()), (SANDBOX_LABEL.into(), self.id.to_string())]);
        let bind = |source: &Path, target: &str, read_only| Mount {
            typ: Some(MountType::BIND),
            source: Some(source.display().to_string()),
            target: Some(target.into()),
            read_only: Some(read_only),
            ..Mount::default()
        };
        let volume = |target: &str| Mount {
            typ: Some(MountType::VOLUME),
            target: Some(target.into()),
            volume_options: Some(MountVolumeOptions { labels: Some(labels.clone()), ..MountVolumeOptions::default() }),
            ..Mount::default()
        };
        let mut mounts = match self.engine.relayed {
            true => vec![volume(Contained::OURS)],
            false => vec![bind(self.program, Contained::PROGRAM, true), bind(self.dir, Contained::DIR, false)],
        };
        mounts.extend(self.engine.docker_inside.then(|| volume(DOCKER_DATA)));
        let host_config = HostConfig {
            mounts: Some(mounts),
            devices: Some(vec![DeviceMapping {
                path_on_host: Some(TUN.into()),
                path_in_container: Some(TUN.into()),
                cgroup_permissions: Some("rw".into()),
            }]),
            network_mode: Some("none".into()),
            runtime: self.engine.runtime.clone(),
            // The engine's own init would be process 1, and run from a path that the sandbox can write to.
            init: Some(false),
            restart_policy: restart_policy(self.engine, RestartPolicyNameEnum::ALWAYS),
            cap_drop: words(&["MKNOD"]),
            ..self.limited(self.confined(), limits)?
        };
        Ok(ContainerCreateBody {
            image: Some(self.image.into()),
            entrypoint: words(&[Contained::PROGRAM]),
            // No user is named, since Podman would write an /etc/passwd for one into a checkout's layer.
            hostname: Some(HOSTNAME.into()),
            network_disabled: Some(true),
            stop_signal: Some("SIGKILL".into()),
            labels: Some(labels),
            host_config: Some(host_config),
            ..ContainerCreateBody::default()
        })
    }

    /// The capabilities are for our first process alone; nothing in the sandbox has them.
    fn confined(&self) -> HostConfig {
        if self.engine.root == Root::Real {
            return HostConfig {
                cap_add: words(&["SYS_ADMIN", "SYS_PTRACE", "NET_ADMIN"]),
                tmpfs: Some(HashMap::from([("/run".into(), "mode=755,exec".into())])),
                security_opt: words(&["label=disable"]),
                ..HostConfig::default()
            };
        }
        // The sandbox mounts a proc of its own, which the kernel allows only beside one that is not masked.
        // Docker's seccomp profile has no `pivot_root`, which an inner daemon needs. Our own filter applies always.
        let also = [(self.engine.docker_inside, "seccomp=unconfined"), (self.engine.is_podman, "unmask=ALL")];
        let also = also.into_iter().filter_map(|(applies, option)| applies.then_some(option));
        HostConfig {
            cap_add: words(&["SYS_ADMIN"]),
            masked_paths: Some(Vec::new()),
            readonly_paths: Some(Vec::new()),
            security_opt: Some(
                ["apparmor=unconfined", "label=disable"].into_iter().chain(also).map(Into::into).collect(),
            ),
            ..HostConfig::default()
        }
    }

    fn limited(&self, config: HostConfig, limits: &Limits) -> Result<HostConfig> {
        let has = |controller: &str| self.engine.controllers.iter().any(|name| name == controller);
        if let Some((controller, what)) = unenforceable(limits, has) {
            let message = format!("the limit on {what} cannot be enforced: the engine has no {controller} controller");
            return Err(Error::new("limit.unenforceable", message)
                .hint("leave the limit out, or give the engine control groups (`docker info` lists what it lacks)"));
        }
        let signed = |number: u64| i64::try_from(number).unwrap_or(i64::MAX);
        let memory = has("memory").then(|| signed(limits.memory.unwrap_or_else(default_memory)));
        Ok(HostConfig {
            memory,
            memory_swap: memory,
            cpu_quota: limits.cpus.map(|cpus| (cpus * CPU_PERIOD_MICROS as f64) as i64),
            pids_limit: has("pids").then(|| signed(limits.processes.unwrap_or(DEFAULT_PROCESSES))),
            ..config
        })
    }
}

/// With one, a container idles also after its sandbox has crashed or its machine has restarted. Podman has no daemon to
/// do the latter, and before version 5 cannot take a policy back.
pub fn restart_policy(engine: &Engine, name: RestartPolicyNameEnum) -> Option<RestartPolicy> {
    (!engine.is_podman).then_some(RestartPolicy { name: Some(name), maximum_retry_count: None })
}

fn words(words: &[&str]) -> Option<Vec<String>> {
    Some(words.iter().map(ToString::to_string).collect())
}
