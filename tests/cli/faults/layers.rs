//! A cached layer is deleted, changed, or was not yet on disk when the power went.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use serde_json::json;

use crate::faults::leftovers;
use crate::faults::shop::{expect_work, shop, with_work};
use crate::support::{IMAGE, World, eventually, on_docker, on_kubernetes, root_tar};

const CHECKOUT: &str = "workspace/shop/app";
const SNAPSHOT: &str = "workspace/shop/built";
const TOOLS: &str = ".prestage/sudo-keeps";
const ROOT: &str = "etc/debian_version";

/// The one layer that holds this file.
#[track_caller]
fn layer_with(world: &World, file: &str) -> PathBuf {
    let layers = fs::read_dir(world.home().join("machine/layers")).unwrap().map(|entry| entry.unwrap().path());
    let found: Vec<_> = layers.filter(|layer| layer.extension().is_none() && layer.join(file).exists()).collect();
    <[_; 1]>::try_from(found).unwrap()[0].clone()
}

/// Gives the layer.
fn damage(world: &World, file: &str) -> PathBuf {
    let layer = layer_with(world, file);
    // The test image's files are shared with other tests, so this one is replaced and not written to.
    fs::remove_file(layer.join(file)).and_then(|()| fs::write(layer.join(file), "?")).unwrap();
    layer
}

fn settle(world: &World) {
    eventually("the keepers to end", || world.processes().next().is_none());
    assert_eq!(world.run(&["gc", "--json"]).ok().json()["damaged"], json!([]));
}

#[test]
fn a_layer_whose_files_have_changed_is_found_by_gc_and_made_again() {
    let world = World::new();
    let repo = shop(&world);
    let sandbox = with_work(&world, &repo, &[]);
    sandbox.run("stop", &[]).ok();
    let look = || world.run(&["run", repo.path(), "--", "sh", "-c", &format!("cat app built; wc -c /{TOOLS} /{ROOT}")]);
    let whole = look().ok().stdout;

    for file in [SNAPSHOT, TOOLS, CHECKOUT, ROOT] {
        settle(&world);
        let layer = damage(&world, file);
        world.run(&["gc"]).ok().says(&format!("layer {} is damaged", layer.file_name().unwrap().display()));
        if file == ROOT {
            look().exits(125).says("import");
            world.run(&["image", "import", IMAGE, root_tar()]).ok();
        }
        assert_eq!(look().ok().stdout, whole, "after damage to {file}");
        if file == SNAPSHOT {
            // Only a restart takes a sandbox off its snapshot.
            sandbox.run("restart", &[]).ok();
        }
        expect_work(&sandbox);
        sandbox.run("stop", &[]).ok();
    }
    leftovers::expect_none(&world);
}

#[test]
fn a_backends_copy_of_a_damaged_layer_serves_no_launch_once_the_layer_is_made_again() {
    let world = World::new();
    // With a time of its own, it is not taken for the layer of which other tests have given the backend a copy.
    fs::File::open(damage(&world, ROOT)).unwrap().set_modified(SystemTime::now()).unwrap();
    let (read, before) = (format!("cat /{ROOT}"), world.launch(&["--no-repo"]));
    assert_eq!(before.sh(&read).ok().stdout, "?");
    world.run(&["gc"]).ok().says("is damaged");
    world.run(&["image", "import", IMAGE, root_tar()]).ok();
    world.launch(&["--no-repo"]).sh(&read).ok().says("12.");
    leftovers::expect_none(&world);
}

#[test]
fn a_sandbox_outlives_the_deletion_of_its_checkout_and_its_tools() {
    let world = World::new();
    let repo = shop(&world);
    let sandbox = with_work(&world, &repo, &[]);
    for file in [CHECKOUT, TOOLS] {
        sandbox.run("stop", &[]).ok();
        settle(&world);
        fs::remove_dir_all(layer_with(&world, file)).unwrap();
        expect_work(&sandbox);
    }

    sandbox.run("stop", &[]).ok();
    settle(&world);
    fs::remove_dir_all(layer_with(&world, SNAPSHOT)).unwrap();
    if on_docker() || on_kubernetes() {
        // They have a copy.
        expect_work(&sandbox);
    } else {
        let changes = world.sandbox_dirs()[0].join("upper");
        sandbox.run("start", &[]).exits(125).says(changes.to_str().unwrap());
        sandbox.run("rm", &[]).exits(125);
        assert_eq!(fs::read_to_string(changes.join("workspace/shop/two")).unwrap(), "second\n");
    }
    assert_eq!(world.run(&["run", repo.path(), "--", "cat", "built"]).ok().stdout, "committed\n");
    leftovers::expect_none(&world);
}

#[test]
fn a_layer_that_a_power_cut_may_have_caught_serves_no_new_launch_and_still_gives_up_its_work() {
    let world = World::new();
    let repo = shop(&world);
    let sandbox = with_work(&world, &repo, &[]);
    sandbox.run("stop", &[]).ok();
    settle(&world);
    fs::write(layer_with(&world, SNAPSHOT).with_extension("unsynced"), "an earlier boot").unwrap();

    expect_work(&sandbox);
    assert_eq!(world.launch(&[repo.path()]).launched.json()["warm"], false);
    leftovers::expect_none(&world);
}
