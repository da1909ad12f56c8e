//! The layer of what Prestage adds to every image: the user's folders, sudo, git and the host's trust store.

mod java_trust;
mod lent_git;

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use prestage_model::{Context, Result};
use prestage_wire::inside::{
    CARRY, DOCKER_DATA, DOCKER_HELPER, HOME, HOSTNAME, HOSTS, JAVA_TRUST_STORE, TOOLS, UID, USER, WORKSPACE,
};
use tar::{EntryType, Header};

use crate::helper::{RUNNER, RUNNER_DIGEST};
use crate::{LayerId, Layers};

/// The variables that point common tools at a trust store.
pub const TRUST_VARIABLES: [&str; 8] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
];

/// The other variables that reach a command run with sudo, so that `sudo apt-get` works behind a proxy, unasked.
pub const KEPT_BY_SUDO: &str =
    "DEBIAN_FRONTEND http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

impl Layers {
    /// The certificate with which this machine's keepers broker secrets. Once it is there, every sandbox trusts it from
    /// the start, so a program that already runs when a variable is bound does too.
    pub fn authority(&self) -> PathBuf {
        self.machine().join("authority/certificate.pem")
    }

    /// The tools layer for this version of Prestage and this host, made if it is missing. It goes above an image.
    pub fn tools(&self) -> Result<LayerId> {
        let (git, trust_store, texts) = (lent_git::find()?, openssl_probe::probe().cert_file, texts());
        let version =
            |path: &Path| path.metadata().ok().map(|file| (file.ino(), file.size(), file.mtime(), file.mtime_nsec()));
        let authority = std::fs::read_to_string(self.authority()).unwrap_or_default();
        let host_files = (version(&git), trust_store.as_deref().map(version), &authority);
        let id = LayerId::of(format!("tools {RUNNER_DIGEST} {host_files:?} {texts:?} {:?}", folders()));
        if !self.contains(&id) {
            let tar = archive(&git, trust_store.as_deref(), &authority, &texts)
                .or_fail("layer.tools", "gather the sandbox's tools")?;
            self.unpack_unsynced(&id, &tar[..])?;
        }
        Ok(id)
    }
}

/// Each with its mode and owner.
fn folders() -> Vec<(String, u32, u32)> {
    let roots = [
        "/dev",
        "/etc",
        "/etc/profile.d",
        "/etc/sudoers.d",
        "/home",
        "/proc",
        "/run",
        "/sys",
        "/var",
        "/var/lib",
        DOCKER_DATA,
    ]
    .map(String::from);
    let tools = ["", "/bin", "/docker", "/git", "/git/lib"].map(|dir| format!("{TOOLS}{dir}"));
    let users = [WORKSPACE.into(), HOME.into(), format!("{HOME}/.local"), format!("{HOME}/.local/bin")];
    (roots.into_iter().chain(tools).map(|dir| (dir, 0o755, 0)))
        .chain(users.map(|dir| (dir, 0o755, UID)))
        .chain([("/tmp".into(), 0o1777, 0)])
        .collect()
}

/// Each with its mode.
fn texts() -> Vec<(String, u32, String)> {
    let kept = format!("{KEPT_BY_SUDO} {}", TRUST_VARIABLES.join(" "));
    let sudoers = format!("Defaults env_keep += \"{kept}\"\n{USER} ALL=(ALL:ALL) NOPASSWD: ALL\n");
    vec![
        ("/etc/hostname".into(), 0o644, format!("{HOSTNAME}\n")),
        ("/etc/hosts".into(), 0o644, HOSTS.into()),
        ("/etc/profile.d/00-prestage.sh".into(), 0o644, include_str!("profile.sh").into()),
        ("/etc/sudoers.d/prestage".into(), 0o440, sudoers),
        (format!("{TOOLS}/docker/runc"), 0o755, include_str!("runc.sh").into()),
        (format!("{TOOLS}/sudo-keeps"), 0o644, kept),
        (format!("{TOOLS}/start-stop-daemon"), 0o755, include_str!("start-stop-daemon.sh").into()),
    ]
}

pub(crate) fn header(kind: EntryType, mode: u32, owner: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(owner.into());
    header.set_gid(owner.into());
    header.set_size(size as u64);
    header.set_mtime(1);
    header
}

fn archive(
    git: &Path,
    trust_store: Option<&Path>,
    authority: &str,
    texts: &[(String, u32, String)],
) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for (dir, mode, owner) in folders() {
        tar.append_data(&mut header(EntryType::Directory, mode, owner, 0), &dir[1..], io::empty())?;
    }
    let mut files = vec![
        (format!("{TOOLS}/bin/sudo"), 0o4755, RUNNER.to_vec()),
        (format!("{TOOLS}/bin/git"), 0o755, RUNNER.to_vec()),
    ];
    files.extend(texts.iter().map(|(path, mode, text)| (path.clone(), *mode, text.clone().into_bytes())));
    for (name, source) in lent_git::files(git)? {
        files.push((format!("{TOOLS}/git/{name}"), 0o755, std::fs::read(source)?));
    }
    let trusted = [authority.into(), trust_store.map(std::fs::read).transpose()?.unwrap_or_default()].concat();
    files.push((JAVA_TRUST_STORE.into(), 0o644, java_trust::key_store(&trusted)));
    // By this first line a sandbox tells whether it has them already, without reading them all.
    let named = [format!("# {}\n", LayerId::of(&trusted)).into_bytes(), trusted].concat();
    files.push((format!("{TOOLS}/host-certificates.crt"), 0o644, named));
    for (path, mode, content) in files {
        tar.append_data(&mut header(EntryType::Regular, mode, 0, content.len()), &path[1..], &content[..])?;
    }
    tar.append_link(&mut header(EntryType::Symlink, 0o777, 0, 0), format!("{}/git/git", &TOOLS[1..]), "../bin/git")?;
    let helper = format!("{}/bin/{DOCKER_HELPER}", &TOOLS[1..]);
    tar.append_link(&mut header(EntryType::Symlink, 0o777, 0, 0), helper, "git")?;
    tar.append_link(&mut header(EntryType::Symlink, 0o777, 0, 0), &CARRY[1..], "bin/git")?;
    tar.into_inner()
}
