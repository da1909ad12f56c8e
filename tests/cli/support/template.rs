//! A state folder that already has the test image, made once for each build and then copied with hard links.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::process::{PATIENCE, wait};
use super::{PRESTAGE, Run, World, github_token, project_path};

/// The name of the test image: Debian 12 with sudo, git, procps and curl.
pub const IMAGE: &str = "test";
/// Where state folders go. Hard links need them all on one file system.
pub(super) const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// The tar of the test image.
pub fn root_tar() -> &'static str {
    static TAR: LazyLock<String> = LazyLock::new(|| made_by("scripts/make-test-root"));
    &TAR
}

/// A root file system with BusyBox, nginx and PostgreSQL, as a tar.
pub fn service_root() -> Vec<u8> {
    fs::read(made_by("scripts/make-service-root")).unwrap()
}

fn made_by(script: &str) -> String {
    Command::new(project_path(script)).arg(SCRATCH).start().slow().finish().ok().stdout.trim().to_owned()
}

/// Fills an empty state folder with the test image.
pub(super) fn copy_into(home: &Path) {
    static TEMPLATE: LazyLock<PathBuf> = LazyLock::new(|| {
        let stamp = format!("{:?} {}", fs::metadata(PRESTAGE).unwrap().modified().unwrap(), root_tar());
        keep("template", &stamp, with_test_image)
    });
    copy(&TEMPLATE, home);
}

fn with_test_image() -> World {
    let mut world = World::blank(SCRATCH.as_ref());
    world.unset("PRESTAGE_BACKEND");
    world.command(&["image", "import", IMAGE, root_tar()]).start().slow().finish().ok();
    warm_up(&world);
    world
}

/// Fills the caches of a first launch, and compiles the bundled plugins, which a debug build does slowly. If any of that
/// is broken, the tests about it say so.
pub(super) fn warm_up(world: &World) {
    let script = world.script(format!("echo ::step::Warm; echo {}; false", github_token()));
    world.command(&["run", "--no-repo", "--script", &script, "--", "true"]).start().slow().finish();
    world.file("app/package.json", "{}");
    world.command(&["scan", "app"]).start().slow().finish();
}

/// Layers never change, so their files can be shared.
pub fn copy(template: &Path, home: &Path) {
    let copy = r#"tar -c --exclude=./machine/layers . | tar -xp -C "$0" && cp -al machine/layers "$0/machine/""#;
    Command::new("bash").args(["-o", "pipefail", "-c", copy]).arg(home).current_dir(template).finish().ok();
}

/// The state folder of the world that `make` gives, which is made again only when `stamp` changes.
pub fn keep(name: &str, stamp: &str, make: impl FnOnce() -> World) -> PathBuf {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(PRESTAGE);
    let template = Path::new(SCRATCH).join(format!("{name}-{hash:x}"));
    // Test runners that use a process for each test all come here at once.
    let lock = File::create(template.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let stamp_file = template.with_extension("stamp");
    if fs::read_to_string(&stamp_file).ok().as_deref() != Some(stamp) {
        let world = make();
        world.remove_sandboxes();
        // A keeper syncs layers and deletes its sandbox last, which on a busy disk takes long.
        assert!(wait(5 * PATIENCE, || world.keepers().is_empty()), "a keeper still uses the template {name}");
        _ = fs::remove_dir_all(&template);
        fs::rename(world.home(), &template).unwrap();
        fs::write(stamp_file, stamp).unwrap();
    }
    template
}
