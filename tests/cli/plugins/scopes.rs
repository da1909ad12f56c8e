//! Adding, inheriting, pinning and caching.

use std::fs;

use super::{COMPANY_KEY, COMPANY_KEYS, MISBEHAVING, add};
use crate::images::server::Registry;
use crate::support::{Run, World};

fn log_in(world: &World, scope: &str) -> String {
    world.set_up(&format!("echo {COMPANY_KEY}"), &["--scope", scope]).logs()
}

fn names(world: &World, scope: &str) -> Vec<String> {
    let plugins = world.run(&["plugin", "list", "--scope", scope, "--json"]).ok().json();
    let added = plugins.as_array().unwrap().iter().filter(|plugin| !plugin["scope"].is_null());
    added.map(|it| format!("{} {}", it["scope"].as_str().unwrap(), it["manifest"]["name"].as_str().unwrap())).collect()
}

pub fn cached_files(world: &World) -> Vec<String> {
    let found = world.program("find").arg(world.home().join("plugin-cache")).args(["-type", "f"]).finish();
    found.ok().stdout.lines().map(Into::into).collect()
}

#[test]
fn a_plugin_reaches_the_next_launch_of_every_scope_inside_its_own_and_no_other() {
    let world = World::new();
    world.typed("project add acme/web/shop").ok();
    world.typed("project add acme/webinars").ok();
    assert!(log_in(&world, "acme/web/shop").contains(COMPANY_KEY));
    add(&world, &COMPANY_KEYS, "acme/web", &["prefix=acme_"]).ok();
    assert_eq!(log_in(&world, "acme/web/shop"), "***\n");
    assert!(log_in(&world, "acme/webinars").contains(COMPANY_KEY));
    assert!(log_in(&world, "acme").contains(COMPANY_KEY));
    world.typed("plugin rm company-keys --scope acme/web").ok();
    assert!(log_in(&world, "acme/web/shop").contains(COMPANY_KEY));
}

#[test]
fn a_project_cannot_switch_off_its_organization_s_policy() {
    let world = World::new();
    add(&world, &COMPANY_KEYS, "acme", &["prefix=acme_"]).ok();
    world.typed("plugin rm company-keys --scope acme/web/shop").exits(125).says("inherits `company-keys` from acme");
    world.typed("plugin rm leaks --scope acme").exits(125).says("bundled");
    add(&world, &COMPANY_KEYS, "acme/web/shop", &["prefix=other_"]).ok();
    add(&world, &MISBEHAVING, "acme/web", &[]).ok();
    assert_eq!(
        names(&world, "acme/web/shop"),
        ["acme company-keys", "acme/web misbehaving", "acme/web/shop company-keys"]
    );
    assert_eq!(log_in(&world, "acme/web/shop"), "***\n");
}

#[test]
fn the_strictest_verdict_wins_and_the_timeline_names_who_found_and_who_judged() {
    let world = World::new();
    add(&world, &COMPANY_KEYS, "acme", &["prefix=acme_", "stop-on=url-password"]).ok();
    let script = world.script("echo postgres://shop:k7Pq2Lx9@db.acme.test/shop; sleep 600");
    let sandbox = world.try_launch(&["--no-repo", "--scope", "acme", "--script", &script]);
    sandbox.launched.clone().exits(125).says("plugin `company-keys` stopped the launch").never_says("k7Pq2Lx9");
    let found = &sandbox.events("credential_found")[0];
    assert_eq!([&found["plugin"], &found["judged_by"], &found["verdict"]], ["leaks", "company-keys", "stop"]);
    assert_eq!(sandbox.logs(), "[line withheld by plugin `company-keys`]\n");
}

#[test]
fn a_plugin_is_pinned_so_its_file_may_change_and_a_damaged_cache_heals() {
    let world = World::new();
    let file = world.file("keys.wasm", fs::read(&*COMPANY_KEYS).unwrap());
    add(&world, &file, "acme", &["prefix=acme_"]).ok();
    fs::write(file, "something else").unwrap();
    let whole: Vec<(String, Vec<u8>)> =
        cached_files(&world).into_iter().map(|file| (file.clone(), fs::read(file).unwrap())).collect();
    let damages: [fn(&mut Vec<u8>); 3] =
        [|bytes| bytes[5000..9000].fill(0xcc), |bytes| bytes.truncate(6000), Vec::clear];
    for damage in damages {
        for (file, content) in &whole {
            let mut content = content.clone();
            damage(&mut content);
            fs::remove_file(file).unwrap();
            fs::write(file, content).unwrap();
        }
        assert_eq!(log_in(&world, "acme"), "***\n");
    }
    fs::remove_dir_all(world.home().join("plugin-cache")).unwrap();
    assert_eq!(log_in(&world, "acme"), "***\n");
    assert!(cached_files(&world).iter().any(|file| file.ends_with(".code")));
}

#[test]
fn a_launch_with_no_script_loads_no_plugin() {
    let world = World::new();
    _ = fs::remove_dir_all(world.home().join("plugin-cache"));
    world.typed("run --no-repo -- true").ok();
    assert!(!world.home().join("plugin-cache").exists());
}

#[test]
fn a_plugin_comes_from_a_registry_and_only_with_the_digest_asked_for() {
    let (world, registry) = (World::bare(), Registry::open());
    registry.push_component("1", &fs::read(&*COMPANY_KEYS).unwrap());
    registry.push("image", &[b"layer"], &[]);
    let digest = world.run(&["plugin", "inspect", &COMPANY_KEYS, "--json"]).ok().json()["digest"].take();
    let add = |tag, digest: &str| {
        world.typed(&format!(
            "plugin add oci://{} --scope acme --set prefix=acme_ --digest {digest}",
            registry.reference(tag)
        ))
    };
    add("1", "sha256:0123").exits(125).says("error[plugin.digest]");
    add("image", digest.as_str().unwrap()).exits(125).says("0 WebAssembly layers");
    add("2", digest.as_str().unwrap()).exits(125).says("does not exist");
    add("1", digest.as_str().unwrap()).ok();
    assert_eq!(names(&world, "acme"), ["acme company-keys"]);
}

#[test]
fn settings_are_checked_when_a_plugin_is_added() {
    let world = World::bare();
    add(&world, &COMPANY_KEYS, "acme", &[]).exits(125).says("--set prefix=VALUE");
    add(&world, &COMPANY_KEYS, "acme", &["prefx=a_"]).exits(125).says("no setting `prefx`").says("prefix, stop-on");
    add(&world, &COMPANY_KEYS, "acme", &["prefix="]).exits(125).says("2 to 256 bytes");
    add(&world, "bundled:leaks", "acme", &[]).exits(125).says("always on");
}

#[test]
fn inspect_shows_worlds_imports_settings_and_size() {
    let ran = World::bare().run(&["plugin", "inspect", &MISBEHAVING]).ok();
    ran.says("detector, output-parser, leak-policy")
        .says("prestage:plugin/repository@0.1.0")
        .says("does: loop")
        .says("KiB");
}
