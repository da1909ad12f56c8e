//! Folders, checkouts and git URLs.

use std::fs;

use super::*;
use crate::support::Run;

#[test]
fn a_folder_a_checkout_and_a_git_url_give_the_same_answer() {
    let world = world();
    let (expected, repo) = (scan(&world, &folder(&world, "plain", &SHOP)), world.repo("shop", &SHOP));
    assert_eq!(scan(&world, repo.path()), expected);
    assert_eq!(scan(&world, &format!("file://{}", repo.path())), expected);
    repo.git(&["clone", "-q", "--bare", ".", "../shop.git"]);
    assert_eq!(scan(&world, "shop.git"), expected);
}

#[test]
fn a_checkout_is_read_as_a_launch_would_take_it() {
    let world = world();
    let repo =
        world.repo("shop", &[(".gitignore", "ignored\n"), ("deleted/go.mod", "go 1.22"), ("kept/go.mod", "go 1.22")]);
    fs::remove_file(format!("{}/deleted/go.mod", repo.path())).unwrap();
    ["ignored/go.mod", "new/go.mod", "kept/go.mod"].iter().for_each(|path| repo.write(path, "go 1.23"));
    let found = |args: &[&str]| {
        let ran =
            world.command(&[&["scan", "--json"], args].concat()).current_dir(format!("{}/kept", repo.path())).finish();
        pick(&ran.ok().json()["projects"], &["dir", "runtime"])
    };
    assert_eq!(found(&[]), json!([["kept", "1.23"], ["new", "1.23"]]));
    assert_eq!(found(&["--ref", "main"]), json!([["deleted", "1.22"], ["kept", "1.22"]]));
    assert_eq!(found(&["."]), json!([[".", "1.23"]]));
    assert_eq!(found(&["../ignored"]), json!([[".", "1.23"]]));
}

#[test]
fn a_folder_with_no_git_keeps_to_its_gitignore_files() {
    let world = world();
    let mut files = vec![(".gitignore", "\u{feff}out/\r\n/top\r\n"), ("a/.gitignore", "!out\n/own\n")];
    let modules = ["out/go.mod", "top/go.mod", "own/go.mod", "a/out/go.mod", "a/own/go.mod", "a/top/go.mod"];
    files.extend(modules.map(|path| (path, "")));
    let expected = json!([["own"], ["a/out"], ["a/top"]]);
    for source in [&folder(&world, "plain", &files), world.repo("shop", &files).path()] {
        assert_eq!(pick(&scan(&world, source)["projects"], &["dir"]), expected);
    }
}

#[test]
fn nothing_in_the_repository_runs() {
    let world = world();
    let touch = format!("touch {}/ran", world.dir().display());
    let repo = world.repo(
        "shop",
        &[
            ("Makefile", &format!("X := $(shell {touch})\ntest:\n")),
            ("setup.py", &format!("__import__('os').system('{touch}')")),
        ],
    );
    repo.git(&["config", "core.fsmonitor", &touch]);
    assert_eq!(scan(&world, repo.path())["projects"][0]["test"], "make test");
    assert!(!world.dir().join("ran").exists());
}

#[test]
fn a_source_that_is_not_there_is_named() {
    let world = world();
    world.run(&["scan", "nowhere"]).exits(125).says("nowhere is not a folder");
    world.run(&["scan", world.repo("shop", &[]).path(), "--ref", "nope"]).exits(125).says("`nope`");
    world.run(&["scan", "shop"]).ok().says("No project was found");
}
