//! The sandbox's view of the file system.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::Path;

use prestage_wire::Boot;
use prestage_wire::inside::DOCKER_DATA;
use rustix::fs::{CWD, FileType, Mode};
use rustix::mount::{MountFlags, MountPropagationFlags, OpenTreeFlags, UnmountFlags};

use crate::os::{Doing, if_present, is_gvisor, path_of};

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];

/// Stacks the layers in the working folder under `dir`'s changes, and makes that the root.
/// Returns the changes as a mount of their own, out of which `..` does not lead.
pub fn enter_root(dir: &File, layers: &[String]) -> io::Result<OwnedFd> {
    stand_apart()?;
    let [upper, work, root, data] =
        [Boot::CHANGES, "work", "root", Boot::DOCKER_DATA].map(|name| path_of(dir).join(name));
    // A volatile overlay leaves a marker in its work folder and refuses to mount over it. We sync at every stop.
    if_present(fs::remove_dir_all(&work)).doing("clear the overlay's work folder")?;
    for folder in [&upper, &work, &root, &data] {
        fs::create_dir_all(folder).doing("make the sandbox's folders")?;
    }
    let (changes, data) = (clone_mount(&upper)?, clone_mount(&data)?);
    let lower = layers.iter().rev().map(String::as_str).collect::<Vec<_>>().join(":");
    let options =
        format!("lowerdir={lower},upperdir={},workdir={},userxattr,volatile", upper.display(), work.display());
    mount("overlay", &root, MountFlags::NODEV, &options)?;

    pivot(&root, clone_devices()?)?;
    // Docker's own overlays cannot stand on ours. A sandbox that has removed the folder must still start.
    let _ = attach(data, DOCKER_DATA);
    Ok(changes)
}

/// Makes a plain folder the root. It takes a root who may make devices, and is for gVisor, which moves no mounts.
pub fn enter_copy(root: &Path) -> io::Result<()> {
    stand_apart()?;
    rustix::mount::mount_bind(root, root).doing("mount the sandbox's files")?;
    let number = |name| Ok(Device::Number(rustix::fs::stat(format!("/dev/{name}"))?.st_rdev));
    pivot(root, DEVICES.iter().map(number).collect::<io::Result<_>>()?)
}

/// In a container the root is the engine's, and only what the kernel provides is mounted anew.
pub fn cover_containers() -> io::Result<()> {
    mount_kernel_file_systems(clone_devices()?)
}

fn stand_apart() -> io::Result<()> {
    Ok(rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

fn pivot(root: &Path, devices: Vec<Device>) -> io::Result<()> {
    // The old root stays, on top of the new one, until the end: a fresh proc or sysfs needs the host's in sight.
    let old_root = File::open("/")?;
    std::env::set_current_dir(root)?;
    rustix::process::pivot_root(".", ".").doing("change the root")?;
    mount_kernel_file_systems(devices)?;
    rustix::process::fchdir(&old_root)?;
    rustix::mount::unmount(".", UnmountFlags::DETACH).doing("detach the host's files")?;
    std::env::set_current_dir("/")
}

/// What one of [`DEVICES`] is made from.
enum Device {
    Mount(OwnedFd),
    Number(rustix::fs::Dev),
}

fn clone_devices() -> io::Result<Vec<Device>> {
    DEVICES.iter().map(|name| clone_mount(&Path::new("/dev").join(name)).map(Device::Mount)).collect()
}

/// Runs inside the new root, so a link that a sandbox left in place of a mount point leads nowhere on the host.
fn mount_kernel_file_systems(devices: Vec<Device>) -> io::Result<()> {
    let inert = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount("proc", "/proc", inert, "")?;
    mount("sysfs", "/sys", inert | MountFlags::RDONLY, "")?;
    mount("tmpfs", "/run", MountFlags::NOSUID | MountFlags::NODEV, "mode=755")?;
    mount("tmpfs", "/dev", MountFlags::NOSUID, "mode=755")?;
    for folder in ["/dev/pts", "/dev/shm", "/run/lock"] {
        fs::create_dir(folder)?;
    }
    for shared in ["/dev/shm", "/run/lock"] {
        rustix::fs::chmod(shared, Mode::from_raw_mode(0o1777))?;
    }
    // gVisor would take the terminals' mode for that of their folder.
    let terminals = if is_gvisor() { "" } else { ",mode=0620,gid=5" };
    mount(
        "devpts",
        "/dev/pts",
        MountFlags::NOSUID | MountFlags::NOEXEC,
        &format!("newinstance,ptmxmode=0666{terminals}"),
    )?;
    for (name, device) in DEVICES.iter().zip(devices) {
        let path = format!("/dev/{name}");
        match device {
            Device::Mount(mount) => File::create(&path).and_then(|_| attach(mount, &path))?,
            Device::Number(number) => {
                rustix::fs::mknodat(CWD, &path, FileType::CharacterDevice, Mode::empty(), number)?;
                rustix::fs::chmod(&path, Mode::from_raw_mode(0o666))?;
            }
        }
    }
    DEVICE_LINKS.iter().try_for_each(|(name, target)| symlink(target, format!("/dev/{name}")))
}

pub fn attach(mount: OwnedFd, at: &str) -> io::Result<()> {
    rustix::mount::move_mount(mount, "", CWD, at, rustix::mount::MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
        .doing(format_args!("mount {at}"))
}

pub fn clone_mount(path: &Path) -> io::Result<OwnedFd> {
    rustix::mount::open_tree(CWD, path, OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC)
        .doing(format_args!("bind {}", path.display()))
}

pub fn mount(kind: &str, at: impl AsRef<Path>, flags: MountFlags, options: &str) -> io::Result<()> {
    rustix::mount::mount(kind, at.as_ref(), kind, flags, CString::new(options)?.as_c_str())
        .doing(format_args!("mount {kind}"))
}
