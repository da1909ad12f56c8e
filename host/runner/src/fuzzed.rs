//! Random tar files for the two unpackers. They run in a root folder of their own, so these tests need root.

#[path = "../../../tests/fuzz/mod.rs"]
mod fuzz;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fuzz::Rng;
use rustix::thread::{UnshareFlags, unshare_unsafe};
use tar::{Builder, EntryType, Header};
use walkdir::WalkDir;

use crate::unpack::{Owners, unpack};

const INSIDE: &str = "/inside";
const NAMES: [&str; 14] =
    ["a", "a", "a", "b", "b", "top", "top", "outside", "file", ".", "..", "", ".wh.a", ".wh..wh..opq"];

fn path(rng: &mut Rng) -> String {
    let parts: Vec<_> = (0..rng.usize(1..4)).map(|_| fuzz::pick(rng, &NAMES)).collect();
    parts.join("/")
}

fn tar(rng: &mut Rng, top: &str) -> Vec<u8> {
    use EntryType::{Char, Directory, Fifo, GNULongName, GNUSparse, Link, Regular, Symlink, XHeader};
    let mut tar = Builder::new(Vec::new());
    for _ in 0..rng.usize(1..8) {
        let (mut header, own) = (Header::new_gnu(), path(rng));
        let rare = fuzz::pick(rng, &[Char, Fifo, Fifo, GNULongName, GNUSparse, XHeader]);
        let kind = fuzz::pick(rng, &[Regular, Regular, Directory, Directory, Symlink, Symlink, Link, rare]);
        let target = fuzz::pick(
            rng,
            &[&own[..], &own, "/outside", "../outside", "../../outside/file", "/outside/file", "/", ".."],
        );
        // Written directly, since the builder refuses such names.
        let (name, fields) = (format!("{top}{}", path(rng)), header.as_old_mut());
        fields.name[..name.len()].copy_from_slice(name.as_bytes());
        fields.linkname[..target.len()].copy_from_slice(target.as_bytes());
        let content = match kind {
            XHeader => fuzz::pick(rng, &["22 path=/outside/file\n", "39 SCHILY.xattr.user.overlay.opaque=yy\n"]),
            Regular | GNULongName => target,
            _ => "",
        };
        header.set_entry_type(kind);
        header.set_mode(rng.u32(..0o10000));
        header.set_uid(fuzz::number(rng));
        header.set_gid(fuzz::number(rng));
        header.set_mtime(fuzz::number(rng));
        header.set_size(content.len() as u64);
        if rng.u8(..8) == 0 {
            header.as_mut_bytes()[rng.usize(..512)] = rng.u8(..);
        }
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    }
    let mut bytes = tar.into_inner().unwrap();
    fuzz::damage(rng, &mut bytes);
    bytes
}

fn everything_outside() -> Vec<String> {
    let paths = WalkDir::new("/").min_depth(1).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let describe = |path: PathBuf| {
        let (it, content) = (fs::symlink_metadata(&path).unwrap(), fs::read(&path).ok());
        format!("{path:?} {:?} {content:?}", (it.mode(), it.uid(), it.nlink(), it.mtime(), it.ctime_nsec()))
    };
    paths.filter(|path| !path.starts_with(INSIDE)).map(describe).collect()
}

/// Runs each case on an empty [`INSIDE`], and asks that nothing else changes. `case` tells whether its tar was taken.
fn expect_to_stay_inside(case: impl Fn(&mut Rng) -> bool + Send) {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path();
    let confined = move || {
        // SAFETY: only this thread's root and working folder part from the process's.
        unsafe { unshare_unsafe(UnshareFlags::FS) }.unwrap();
        rustix::process::chroot(dir).expect("these tests need root; scripts/test arranges it");
        std::env::set_current_dir("/").and_then(|()| fs::create_dir("/outside")).unwrap();
        fs::write("/outside/file", "whole").and_then(|()| fs::create_dir(INSIDE)).unwrap();
        let (before, mut taken) = (everything_outside(), 0);
        fuzz::cases(300, |rng| {
            taken += usize::from(case(rng));
            assert_eq!(everything_outside(), before);
            fs::remove_dir_all(INSIDE).and_then(|()| fs::create_dir(INSIDE)).unwrap();
        });
        assert!(taken > 0, "every tar was refused, which proves little");
    };
    std::thread::scope(|scope| drop(scope.spawn(confined)));
}

#[test]
fn no_layer_reaches_outside_its_folder_and_each_that_is_taken_can_be_packed_and_unpacked_again() {
    let listing = |dir: &Path| {
        let mut listed = Vec::new();
        crate::pack::survey(dir, &mut listed).map(|()| String::from_utf8_lossy(&listed).into_owned()).unwrap()
    };
    expect_to_stay_inside(|rng| {
        let (owners, layer) = (fuzz::pick(rng, &[Owners::Real, Owners::Noted]), Path::new(INSIDE));
        if unpack(layer, owners, &tar(rng, "")[..]).is_err() {
            return false;
        }
        let (first, mut packed) = (listing(layer), Vec::new());
        crate::pack::pack(layer, owners, 0, &mut packed).unwrap();
        fs::remove_dir_all(layer).and_then(|()| fs::create_dir(layer)).unwrap();
        unpack(layer, Owners::Real, &packed[..]).unwrap();
        assert_eq!(listing(layer), first);
        true
    });
}

#[test]
fn no_copy_out_of_a_sandbox_reaches_outside_its_folder() {
    expect_to_stay_inside(|rng| {
        // The second lands on what the first has left.
        let copy = |_| prestage_wire::archive::unpack(&tar(rng, "top/")[..], INSIDE.as_ref(), "copy".as_ref()).is_ok();
        [(); 2].map(copy).contains(&true)
    });
}

#[test]
fn an_entry_under_a_whiteouts_name_makes_no_folder_that_would_pack_as_a_whiteout() {
    let (mut tar, mut header, layer) = (Builder::new(Vec::new()), Header::new_gnu(), tempfile::tempdir().unwrap());
    header.set_size(0);
    header.set_mode(0o644);
    tar.append_data(&mut header, ".wh.etc/file", std::io::empty()).unwrap();
    unpack(layer.path(), Owners::Real, &tar.into_inner().unwrap()[..]).unwrap();
    assert_eq!(fs::read_dir(layer.path()).unwrap().count(), 0);
}

#[test]
fn a_links_target_is_packed_byte_for_byte() {
    let (layer, mut packed) = (tempfile::tempdir().unwrap(), Vec::new());
    std::os::unix::fs::symlink("a//./b/", layer.path().join("link")).unwrap();
    crate::pack::pack(layer.path(), Owners::Real, 0, &mut packed).unwrap();
    assert_eq!(Header::from_byte_slice(&packed[..512]).link_name_bytes().unwrap(), &b"a//./b/"[..]);
}
