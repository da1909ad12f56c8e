use std::fs;
use std::path::PathBuf;

use tar::EntryType;

use super::layer::{Layer, TIME, compress};
use super::{inside, names};
use crate::support::{Ran, Run, World};

fn import(world: &World, tar: impl AsRef<[u8]>) -> Ran {
    world.run(&["image", "import", "mine", &world.file("rootfs", tar), "--json"])
}

fn layer_folder(world: &World, imported: Ran) -> PathBuf {
    world.home().join("machine/layers").join(imported.ok().json()["layers"][0].as_str().unwrap())
}

#[test]
fn a_tar_is_read_plain_compressed_or_piped() {
    let (world, tar) = (World::bare(), Layer::with_bash().file("etc/motd", "hello").tar());
    let (first, second) = tar.split_at(10_000);
    for program in ["gzip", "xz", "zstd"] {
        // In two parts, as parallel compressors write it.
        let imported = import(&world, [compress(program, first), compress(program, second)].concat());
        assert_eq!(fs::read_to_string(layer_folder(&world, imported).join("etc/motd")).unwrap(), "hello");
    }
    world.command(&["image", "import", "piped", "-"]).finish_with(&tar).ok().says("`piped` is ready");
    assert_eq!(inside(&world, "piped", "cat /etc/motd").ok().stdout, "hello");
}

#[test]
fn owners_modes_times_and_links_are_kept() {
    let world = World::bare();
    let tar = Layer::with_bash()
        .entry(EntryType::Directory, "./srv/", b"", |header| header.set_mode(0o1777))
        .entry(EntryType::Regular, "srv/tool", b"x", |header| {
            header.set_uid(70);
            header.set_gid(71);
            header.set_mode(0o6755);
        })
        .link(EntryType::Link, "srv/same", "./srv/tool")
        .link(EntryType::Symlink, "srv/link", "tool")
        .entry(EntryType::Regular, "srv/foreign", b"", |header| header.set_uid(1_234_567))
        .entry(EntryType::Block, "srv/disk", b"", |_| {})
        .link(EntryType::Link, "srv/disk2", "srv/disk")
        .file("srv/twice", "first")
        .file("/srv/twice", "second");
    import(&world, tar.tar()).ok();
    let shown = inside(&world, "mine", "cd /srv; stat -c '%n %u:%g %a %h %Y' *; stat -c '%a %Y' .; cat link twice");
    let expected = format!(
        "foreign 65534:0 755 1 {TIME}\nlink 0:0 777 1 {TIME}\nsame 70:71 6755 2 {TIME}\ntool 70:71 6755 2 {TIME}\n\
         twice 0:0 755 1 {TIME}\n1777 {TIME}\nxsecond"
    );
    assert_eq!(shown.ok().stdout, expected);
}

#[test]
fn no_entry_reaches_out_of_its_layer() {
    let world = World::bare();
    let kept = world.file("outside/kept", "mine");
    let outside = kept.strip_suffix("/kept").unwrap();
    // Open to all, so that only the unpacker stands in the way.
    world.program("chmod").args(["-R", "a+rwX"]).arg(world.dir()).finish().ok();
    let tar = Layer::with_bash()
        .file(&format!("{outside}/inner"), "")
        .link(EntryType::Symlink, "absolute", outside)
        .file("absolute/new", "theirs")
        .link(EntryType::Symlink, "up", "../../..")
        .file("up/climbed", "theirs")
        .link(EntryType::Symlink, "file", &kept)
        .file("file", "theirs")
        .file("absolute/.wh.kept", "");
    let layer = layer_folder(&world, import(&world, tar.tar()));
    assert!(layer.join("climbed").exists() && layer.join(&outside[1..]).join("new").exists());

    import(&world, Layer::with_bash().file("a/../../escaped", "").tar()).exits(125).says("`..`");
    import(&world, Layer::with_bash().link(EntryType::Link, "taken", &kept).tar()).exits(125).says("hard link");
    assert_eq!(fs::read_dir(outside).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(&kept).unwrap(), "mine");
}

#[test]
fn a_tar_cannot_steer_the_overlay() {
    let world = World::bare();
    let tar = Layer::with_bash().attribute("user.overlay.redirect", b"/x").file("a", "");
    let layer = layer_folder(&world, import(&world, tar.attribute("user.note", b"n").file("b", "").tar()));
    let has = |file, name| rustix::fs::getxattr(layer.join(file), name, &mut [0; 16]).is_ok();
    assert!(!has("a", "user.overlay.redirect") && has("b", "user.note"));
}

#[test]
fn what_is_no_root_is_refused_by_name_and_the_old_image_stays() {
    let (world, good) = (World::bare(), Layer::with_bash().tar());
    let before = import(&world, &good).ok().json();
    let mut foreign_bash = fs::read("/bin/bash").unwrap();
    foreign_bash[18] ^= 0x40;
    let huge = |header: &mut tar::Header| header.set_size(65 << 30);
    let cases = [
        (b"FROM debian\n".repeat(100), "is not a tar file"),
        (Vec::new(), "has no /bin/bash"),
        (good[..good.len() / 2 + 1].to_vec(), "ends inside"),
        (compress("gzip", &good)[..5000].to_vec(), "rootfs"),
        (Layer::new().file("bin/sh", "").tar(), "has no /bin/bash"),
        // The host's bash is not the image's.
        (Layer::new().link(EntryType::Symlink, "bin", "/usr/bin").tar(), "has no /bin/bash"),
        (Layer::new().file("root/bin/bash", "").tar(), "tar -C root"),
        (Layer::new().file("manifest.json", "[]").file("blobs/sha256/0", "").tar(), "docker export"),
        (Layer::new().file("bin/bash", foreign_bash).tar(), "another kind of processor"),
        (Layer::new().entry(EntryType::Regular, "huge", b"", huge).tar(), "64 GiB"),
        (Layer::new().attribute("user.long", &vec![b'x'; 2 << 20]).file("a", "").tar(), "1 MiB"),
    ];
    for (tar, cause) in cases {
        import(&world, tar).exits(125).says(cause);
    }
    world.run(&["image", "import", "mine", "missing.tar"]).exits(125).says("missing.tar");
    world.run(&["image", "import", "mine", "."]).exits(125).says("is a folder");
    world.run(&["image", "import", "my image", &world.file("good", good)]).exits(125).says("cannot name an image");
    assert_eq!(world.run(&["image", "list", "--json"]).ok().json(), serde_json::json!([before]));
}

#[test]
fn removing_an_image_spares_its_sandboxes() {
    let world = World::bare();
    import(&world, Layer::with_bash().file("note", "still here").tar()).ok();
    let sandbox = world.launch(&["--no-repo", "--image", "mine"]);
    world.run(&["image", "list"]).ok().says("mine").says("imported");
    world.run(&["image", "rm", "mine"]).ok();
    world.run(&["gc"]).ok();
    assert_eq!(sandbox.sh("cat /note").ok().stdout, "still here");
    assert!(names(&world).is_empty());
    world.run(&["image", "rm", "mine"]).exits(125).says("there is no image `mine`");
    inside(&world, "mine", "true").exits(125).says("there is no image `mine`");
}
