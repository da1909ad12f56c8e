//! Finding an engine, what it can do, and its failures in our words.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bollard::errors::Error as ApiError;
use prestage_model::{Error, Result, Settings, root_cause};
use prestage_wire::Root;

use crate::Engine;

const SYSTEM_SOCKETS: [&str; 2] = ["/var/run/docker.sock", "/run/podman/podman.sock"];
const USER_SOCKETS: [&str; 2] = ["docker.sock", "podman/podman.sock"];

/// Docker 20.10, the first whose seccomp profile knows the calls that the runner makes.
const OLDEST_API: (usize, usize) = (1, 41);

/// For the first answer of an engine, and for any other: a commit or a load takes as long as the files are large.
const GREETING_PATIENCE: Duration = Duration::from_secs(20);
const PATIENCE: Duration = Duration::from_secs(30 * 60);

const RUNTIME: &str = "PRESTAGE_DOCKER_RUNTIME";
const PRIVILEGED: &str = "PRESTAGE_DOCKER_PRIVILEGED";
const RELAY: &str = "PRESTAGE_DOCKER_RELAY";
const REAL_ROOT: &str = "PRESTAGE_DOCKER_REAL_ROOT";

/// A connection to an engine, in an API version that both sides speak.
#[derive(Clone)]
pub struct Client {
    pub api: bollard::Docker,
    host: String,
}

/// `DOCKER_HOST`, Docker's current context, or else the first usual socket that is there.
pub fn host(settings: &Settings) -> Option<String> {
    let chosen =
        settings.get("DOCKER_HOST").or_else(|| bollard::context::resolve_host("").ok().filter(|it| !it.is_empty()));
    chosen.or_else(|| {
        let users =
            settings.get("XDG_RUNTIME_DIR").into_iter().flat_map(|dir| USER_SOCKETS.map(|it| Path::new(&dir).join(it)));
        let socket = users.chain(SYSTEM_SOCKETS.map(PathBuf::from)).find(|socket| socket.exists())?;
        Some(format!("unix://{}", socket.display()))
    })
}

/// The engine that the settings name, and its version.
pub async fn find(settings: &Settings) -> Result<(Engine, String)> {
    let host = host(settings).ok_or_else(|| {
        Error::new("docker.unreachable", "no socket of Docker or Podman was found")
            .hint("start Docker, or `systemctl --user start podman.socket`, or set DOCKER_HOST")
    })?;
    let (runtime, privileged, real_root) =
        (settings.get(RUNTIME), settings.consent(PRIVILEGED)?, settings.consent(REAL_ROOT)?);
    let client = Client::connect(&host).await?;
    let asked = tokio::try_join!(client.api.info(), client.api.version());
    let (info, version) = asked.map_err(client.failed("tell what it can do"))?;
    let is_podman = version.components.iter().flatten().any(|part| part.name.contains("Podman"));

    let programs = info.runtimes.unwrap_or_default();
    let mut runtimes: Vec<_> = programs.keys().cloned().collect();
    runtimes.sort();
    if let Some(unknown) = runtime.as_ref().filter(|runtime| !runtimes.contains(runtime)) {
        return Err(Error::new("docker.runtime", format!("the engine at {host} has no runtime {unknown:?}"))
            .hint(format!("set {RUNTIME} to one of {}, or unset it", runtimes.join(", "))));
    }
    let used = runtime.clone().or(info.default_runtime).unwrap_or_default();
    let used = format!("{used} {}", programs.get(&used).and_then(|it| it.path.as_deref()).unwrap_or_default());
    let is_gvisor = used.contains("runsc") || used.contains("gvisor");
    let has_own_kernel = is_gvisor || used.contains("kata");
    let here = rustix::system::uname();
    let is_here = info.name.is_some_and(|name| name == here.nodename().to_string_lossy())
        && info.kernel_version.is_some_and(|version| version == here.release().to_string_lossy());
    let relayed = settings.consent(RELAY)? || has_own_kernel || !is_here;
    let is_sysbox = used.contains("sysbox");
    let remaps = |option: &String| ["name=rootless", "name=userns"].contains(&option.as_str());
    // The root of another kernel is nobody on the host.
    let root = if real_root || has_own_kernel {
        Root::Real
    } else if is_sysbox || info.security_options.iter().flatten().any(remaps) {
        Root::Remapped
    } else {
        Root::Shifted
    };
    let is_zero = |text: String| text.trim() == "0";
    if root != Root::Real && is_here && std::fs::read_to_string("/proc/sys/user/max_user_namespaces").is_ok_and(is_zero)
    {
        return Err(no_namespaces("user.max_user_namespaces is 0"));
    }
    let controllers = [("memory", info.memory_limit), ("cpu", info.cpu_cfs_quota), ("pids", info.pids_limit)];
    let controllers = controllers.into_iter().filter(|(_, has)| *has == Some(true)).map(|(it, _)| it.into()).collect();
    let docker_inside = root != Root::Real && (privileged || is_sysbox);
    let engine = Engine { host, is_podman, is_gvisor, runtime, root, relayed, docker_inside, controllers };
    Ok((engine, info.server_version.unwrap_or_default()))
}

pub fn no_namespaces(why: &str) -> Error {
    Error::new("docker.root", format!("not even the engine can make a user namespace ({why}), so root inside would be root outside"))
        .hint(format!(
            "`sudo sysctl -w user.max_user_namespaces=15000`; or accept that, as for any other container, with {REAL_ROOT}=1"
        ))
}

pub fn has_status(error: &ApiError, status: u16) -> bool {
    matches!(error, ApiError::DockerResponseServerError { status_code, .. } if *status_code == status)
}

/// Takes "no such container" and its kin as an answer.
pub fn found<T>(answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match answer {
        Err(error) if has_status(&error, 404) => Ok(None),
        other => other.map(Some),
    }
}

impl Client {
    pub async fn connect(host: &str) -> Result<Self> {
        let wants_tls =
            host.starts_with("tcp://") && std::env::var_os("DOCKER_TLS_VERIFY").is_some_and(|value| !value.is_empty());
        if wants_tls || !["unix://", "tcp://"].iter().any(|scheme| host.starts_with(scheme)) {
            return Err(Error::new("docker.host", format!("the Docker backend cannot use {host}"))
                .hint("forward its socket (`ssh -NL /tmp/docker.sock:/var/run/docker.sock HOST`), and set DOCKER_HOST to unix:///tmp/docker.sock"));
        }
        let negotiate = async {
            bollard::Docker::connect_with_host(host)?.with_timeout(GREETING_PATIENCE).negotiate_version().await
        };
        let api = negotiate.await.map_err(|error| failure(host, "agree on a version", &error))?;
        let version = api.client_version();
        if (version.major_version, version.minor_version) < OLDEST_API {
            return Err(Error::new(
                "docker.version",
                format!("the engine at {host} speaks API {version}, which is too old"),
            )
            .hint("use Docker 20.10 or Podman 4, or later"));
        }
        Ok(Self { api: api.with_timeout(PATIENCE), host: host.into() })
    }

    pub fn failed<'a>(&'a self, doing: &'a str) -> impl Fn(ApiError) -> Error + 'a {
        move |error| failure(&self.host, doing, &error)
    }
}

fn failure(host: &str, doing: &str, error: &ApiError) -> Error {
    let cause = match error {
        ApiError::DockerResponseServerError { message, .. } | ApiError::DockerStreamError { error: message } => {
            let hint = match message.contains("network enabled in root network namespace") {
                true => "add \"--network=none\" to gVisor's runtimeArgs in the engine's daemon.json",
                false => "`prestage doctor --backend docker` tries it out",
            };
            return Error::new("docker.refused", format!("the Docker Engine could not {doing}: {}", message.trim()))
                .hint(hint);
        }
        ApiError::SocketNotFoundError(_) => "there is no such socket".into(),
        _ => root_cause(error).to_string(),
    };
    let hint = match cause.contains("Permission denied") {
        true => "join the group that owns the socket (`sudo usermod -aG docker $USER`), and log in again",
        false => "start it, and try again; sandboxes keep their files while it is down",
    };
    Error::new("docker.unreachable", format!("the Docker Engine at {host} does not answer: {cause}")).hint(hint)
}
