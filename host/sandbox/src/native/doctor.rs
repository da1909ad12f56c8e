//! What the native backend needs of a host, and the command that supplies each thing.

use std::fs::{self, File};

use prestage_model::{BackendKind, Error, Result};
use rustix::process::geteuid;

use super::{Native, cgroups};
use crate::programs::{install_command, on_path};
use crate::{Check, Placement};

/// Overlays in a user namespace came with this version.
const OLDEST_KERNEL: (u32, u32) = (5, 11);

fn check(name: &str, result: Result<String>) -> Check {
    Check::of(BackendKind::Native, name, result)
}

fn lack(found: impl Into<String>, fix: impl Into<String>) -> Error {
    Error::new("host", found).hint(fix)
}

impl Native {
    /// Whether sandboxes can run here, as far as can be told in a few system calls.
    pub(crate) async fn can_run(&self) -> Result<()> {
        let native = self.clone();
        crate::blocking(move || {
            let possible = kernel().and_then(|_| user_namespaces(&native)).and_then(|_| tun());
            possible.and_then(|_| crate::ids::of_store(native.layers.machine())).map(drop).map_err(|error| Error {
                code: "backend.native".into(),
                message: format!("the native backend cannot run here: {error}"),
                ..error
            })
        })
        .await
    }

    pub(crate) async fn doctor(&self) -> Vec<Check> {
        let mut checks = vec![
            check("kernel", kernel()),
            check("git", program("git", "git", "git")),
            check("user namespaces", user_namespaces(self)),
            check("subordinate ids", subordinate_ids()),
            check("network device", tun()),
            limits(),
        ];
        if !geteuid().is_root() {
            checks.push(check("id mapping", program("newuidmap", "uidmap", "shadow-utils")));
        }
        if checks.iter().all(|check| check.ok) {
            checks.push(check("a trial sandbox", trial(self).await));
        }
        checks
    }
}

fn kernel() -> Result<String> {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let mut numbers = release.split(['.', '-']).map(|number| number.parse().unwrap_or(0));
    if numbers.next().zip(numbers.next()) >= Some(OLDEST_KERNEL) {
        return Ok(format!("Linux {release}"));
    }
    Err(lack(format!("Linux {release} is older than {}.{}", OLDEST_KERNEL.0, OLDEST_KERNEL.1), "upgrade the kernel"))
}

fn program(name: &str, debian: &str, red_hat: &str) -> Result<String> {
    let found = on_path(name).map(|path| path.display().to_string());
    found.ok_or_else(|| lack(format!("{name} is not installed"), install_command(debian, red_hat)))
}

fn user_namespaces(native: &Native) -> Result<String> {
    let is = |setting: &str, value| {
        fs::read_to_string(format!("/proc/sys/{}", setting.replace('.', "/"))).is_ok_and(|text| text.trim() == value)
    };
    let unprivileged = !geteuid().is_root();
    for (setting, wanted, applies) in
        [("user.max_user_namespaces", 15000, true), ("kernel.unprivileged_userns_clone", 1, unprivileged)]
    {
        if applies && is(setting, "0") {
            return Err(lack(format!("{setting} is 0"), format!("sudo sysctl -w {setting}={wanted}")));
        }
    }
    // The package's profile covers its own copy of the program alone, and each user's has a folder of its own.
    let name = format!("prestage-{}", geteuid().as_raw());
    let profile = format!("/etc/apparmor.d/{name}");
    let has_profile = || {
        fs::exists(&profile).unwrap_or(false)
            || fs::read_to_string("/proc/self/attr/current").is_ok_and(|label| label.starts_with("prestage "))
    };
    if unprivileged && is("kernel.apparmor_restrict_unprivileged_userns", "1") && !has_profile() {
        let runner = native.layers.machine().join("runner-*");
        let text = format!("abi <abi/4.0>, profile {name} \"{}\" flags=(unconfined) {{ userns, }}", runner.display());
        let fix =
            format!("echo '{}' | sudo tee {profile} && sudo apparmor_parser -r {profile}", text.replace('\'', r"'\''"));
        return Err(lack("AppArmor allows them only to programs that have a profile", fix));
    }
    Ok("allowed".into())
}

fn subordinate_ids() -> Result<String> {
    crate::ids::of_user().map(|ids| format!("root inside is user {} outside", ids.first_uid))
}

fn tun() -> Result<String> {
    match File::options().read(true).write(true).open("/dev/net/tun") {
        Ok(_) => Ok("/dev/net/tun".into()),
        Err(error) => {
            let is_closed = error.kind() == std::io::ErrorKind::PermissionDenied;
            let fix = if is_closed { "sudo chmod 666 /dev/net/tun" } else { "sudo modprobe tun" };
            Err(lack(format!("/dev/net/tun: {error}"), fix))
        }
    }
}

fn limits() -> Check {
    let enforcer = cgroups::Enforcer::find(true);
    let controllers: Vec<_> = cgroups::CONTROLLERS.into_iter().filter(|controller| enforcer.has(controller)).collect();
    let found = match controllers.join(", ") {
        none if none.is_empty() => "no control group: the defaults become rlimits, and other limits are refused".into(),
        some if enforcer.is_systemd() => format!("control groups for {some}, from systemd when a limit is set"),
        some => format!("control groups for {some}"),
    };
    Check { fix: (controllers != cgroups::CONTROLLERS).then(cgroups::way_out), ..check("limits", Ok(found)) }
}

async fn trial(native: &Native) -> Result<String> {
    crate::backend::trial(native, &native.layers, Placement::Native).await.map_err(|error| {
        let fix = if error.message.contains("overlay") {
            "sudo modprobe overlay; and set PRESTAGE_HOME to a folder on a local disk, not on NFS or another overlay"
        } else {
            "run Prestage on the machine itself, or in a container that may create namespaces and mount"
        };
        error.hint(fix)
    })
}
