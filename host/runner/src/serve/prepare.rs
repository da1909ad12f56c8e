//! Turns any root file system with bash into a sandbox. A file that is right already is not written.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use prestage_wire::inside::{TOOLS, TRUST_STORE};
use rustix::fs::OFlags;

use crate::accounts;
use crate::files;
use crate::os::{Doing, if_present};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Where Red Hat's tools look for the trust store, and where `update-ca-certificates` finds what to add to Debian's.
const RED_HAT_TRUST_STORE: &str = "/etc/pki/tls/certs/ca-bundle.crt";
const LOCAL_CERTIFICATES: &str = "/usr/local/share/ca-certificates/prestage-host.crt";

pub fn prepare(resolv_conf: &str) -> io::Result<()> {
    let bash = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"].into_iter().find(|path| Path::new(path).exists());
    accounts::add_sandbox_user(bash.ok_or_else(|| io::Error::other("the image has no bash"))?)?;
    if read("/etc/resolv.conf") != resolv_conf.as_bytes() {
        replace("/etc/resolv.conf", resolv_conf.as_bytes())?;
    }
    trust_what_the_host_trusts()
}

fn trust_what_the_host_trusts() -> io::Result<()> {
    let source = format!("{TOOLS}/host-certificates.crt");
    if digest(&source).is_none_or(|wanted| digest(LOCAL_CERTIFICATES) == Some(wanted)) {
        return Ok(());
    }
    let hosts = read(&source);
    let red_hat = Path::new(RED_HAT_TRUST_STORE).exists().then_some(RED_HAT_TRUST_STORE);
    for store in std::iter::once(TRUST_STORE).chain(red_hat) {
        replace(store, &[&read(store)[..], b"\n", &hosts].concat())?;
    }
    replace(LOCAL_CERTIFICATES, &hosts)
}

/// The start of a file of the host's certificates, which holds a digest of the rest.
fn digest(path: &str) -> Option<[u8; 64]> {
    let mut start = [0; 64];
    files::open_regular(path.as_ref(), OFlags::RDONLY).ok()?.read_exact(&mut start).ok().map(|()| start)
}

fn read(path: &str) -> Vec<u8> {
    files::read(path, MAX_FILE_BYTES).unwrap_or_default()
}

/// Images often have a link here, to something that only their own init would make.
fn replace(path: &str, content: &[u8]) -> io::Result<()> {
    let attempt = || {
        Path::new(path).parent().map(fs::create_dir_all).transpose()?;
        if_present(fs::remove_file(path))?;
        fs::write(path, content)
    };
    attempt().doing(format_args!("write {path}"))
}
