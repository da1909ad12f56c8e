//! Makes Debian 12 from its package archive with mmdebstrap, which needs no root.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use prestage_model::{Context, Error, Progress, Result};
use prestage_sandbox::on_path;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

const CODE: &str = "image.bootstrap";
const KEYRING: &str = "usr/share/keyrings/debian-archive-keyring.gpg";
const OPTIONS: [&str; 9] = [
    // For root too, so that its mounts never show on the host.
    "--mode=unshare",
    "--variant=apt",
    "--format=tar",
    "--include=ca-certificates,curl,git,procps,sudo",
    "--dpkgopt=force-unsafe-io",
    "--dpkgopt=path-exclude=/usr/share/doc/*",
    "--dpkgopt=path-include=/usr/share/doc/*/copyright",
    "--dpkgopt=path-exclude=/usr/share/locale/*/LC_MESSAGES/*",
    "--customize-hook=rm -f \"$1/etc/hostname\" \"$1/etc/resolv.conf\"",
];
/// What mmdebstrap prints as it starts each phase, and about how many percent of the time have passed by then.
const PHASES: [(&str, u64); 6] = [
    ("I: running apt-get update", 2),
    ("I: downloading packages", 15),
    ("I: extracting archives", 25),
    ("I: installing essential", 35),
    ("I: installing remaining", 55),
    ("I: creating tarball", 95),
];
const WHAT: &str = "Making Debian 12 from its packages";

/// Writes a tar of a minimal Debian 12 to `tar`.
pub(crate) async fn debian(mirror: Option<&str>, mut tar: tokio::fs::File, progress: &Progress) -> Result<()> {
    progress.report(WHAT, 0, Some(100));
    // Subordinate ids must be able to read it, which rules out the state folder.
    let tools = tempfile::Builder::new().prefix("prestage-").tempdir().or_fail(CODE, "make a temporary folder")?;
    fs::set_permissions(&tools, Permissions::from_mode(0o755)).or_fail(CODE, "make a temporary folder")?;
    let program = match on_path("mmdebstrap") {
        Some(program) => program,
        None => borrow(tools.path(), "mmdebstrap").await?.join("usr/bin/mmdebstrap"),
    };
    let mut keyring = Path::new("/").join(KEYRING);
    if !keyring.exists() {
        keyring = borrow(tools.path(), "debian-archive-keyring").await?.join(KEYRING);
    }
    // With no sources, mmdebstrap takes Debian's own archive, with its updates and security fixes.
    let suites = ["debian bookworm", "debian bookworm-updates", "debian-security bookworm-security"];
    let sources = mirror.map(|mirror| suites.map(|suite| format!("deb {}/{suite} main", mirror.trim_end_matches('/'))));

    let mut child = Command::new(program)
        .args(OPTIONS)
        .arg(format!("--keyring={}", keyring.display()))
        .args(["bookworm", "-"])
        .args(sources.iter().flatten())
        .current_dir("/")
        .stdin(Stdio::null())
        // With pipes, it notices when we are gone and cleans up after itself.
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .or_fail(CODE, "start mmdebstrap")?;
    let (mut out, log) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
    let follow = async {
        let mut lines = BufReader::new(log).split(b'\n');
        let mut complaints = Vec::new();
        while let Some(line) = lines.next_segment().await? {
            let line = String::from_utf8_lossy(&line).into_owned();
            match PHASES.iter().find(|(start, _)| line.starts_with(start)) {
                Some((_, done)) => progress.report(WHAT, *done, Some(100)),
                None if line.starts_with("I: ") => {}
                None => complaints.push(line),
            }
        }
        Ok(complaints)
    };
    let (_, complaints, status) = tokio::try_join!(tokio::io::copy(&mut out, &mut tar), follow, child.wait())
        .or_fail(CODE, "keep mmdebstrap's output")?;
    if !status.success() {
        let last = complaints[complaints.len().saturating_sub(15)..].join("\n");
        return Err(Error::new(CODE, format!("mmdebstrap could not make Debian 12:\n{last}")).hint(
            "`prestage doctor` checks this host; set PRESTAGE_DEBIAN_MIRROR if Debian's archive is out of reach",
        ));
    }
    progress.report(WHAT, 100, Some(100));
    Ok(())
}

/// Unpacks one of the host's own packages in `tools`, which needs no root.
async fn borrow<'a>(tools: &'a Path, package: &str) -> Result<&'a Path> {
    let script = r#"umask 022 && apt-get download "$1" && dpkg-deb --extract "$1"_*.deb ."#;
    let download = Command::new("sh").args(["-c", script, "sh", package]).current_dir(tools).output().await;
    if download.is_ok_and(|output| output.status.success()) {
        return Ok(tools);
    }
    Err(Error::new(CODE, format!("making Debian 12 without a registry needs {package}, which this host lacks")).hint(
        format!(
            "run `sudo apt-get update && sudo apt-get install {package}`; \
             on a host without apt, use `prestage image import base ROOTFS.tar`"
        ),
    ))
}
