//! `github:OWNER/NAME[@REF]`.

use std::time::{SystemTime, UNIX_EPOCH};

use super::github_server::{GitHub, TOKEN};
use super::*;

fn hosted(files: &[(&str, &str)]) -> (World, GitHub) {
    let mut world = world();
    let github = GitHub::serve(world.repo("shop", files).path());
    world.set("GITHUB_API_URL", &github.url);
    world.set("GITHUB_TOKEN", TOKEN);
    (world, github)
}

#[test]
fn one_request_lists_the_tree_and_only_wanted_files_follow_side_by_side() {
    let (world, github) =
        hosted(&[&SHOP[..], &[("src/a.ts", "1"), ("README.md", "2"), ("examples/a/package.json", "{}")]].concat());
    github.state().wants_company = true;
    assert_eq!(scan(&world, "github:acme/shop"), scan(&world, "shop"));
    let state = github.state();
    assert_eq!(state.requests.len(), 1 + SHOP.len(), "{:?}", state.requests);
    assert!(state.had_company);
    assert!(!world.home().join("mirrors").exists());
}

#[test]
fn a_truncated_tree_is_listed_folder_by_folder() {
    let (world, github) =
        hosted(&[("a/1", ""), ("a/2", ""), ("z/b/1", ""), ("z/b/go.mod", "go 1.22"), ("z/c/Cargo.toml", "")]);
    github.state().most_entries = Some(2);
    assert_eq!(pick(&scan(&world, "github:acme/shop")["projects"], &["dir"]), json!([["z/b"], ["z/c"]]));
}

#[test]
fn a_ref_and_a_renamed_repository_are_followed() {
    let (world, _github) = hosted(&SHOP);
    let repo = world.repo("shop", &[]);
    repo.git(&["switch", "-q", "-c", "next/node"]);
    repo.commit("Move on", &[(".nvmrc", "26\n")]);
    repo.git(&["switch", "-q", "main"]);
    assert_eq!(scan(&world, "github:acme/old-name")["projects"][0]["runtime"], "24");
    assert_eq!(scan(&world, "github:acme/shop@next/node")["projects"][0]["runtime"], "26");
    world.run(&["scan", "github:acme/shop@nope"]).exits(125).says("acme/shop at `nope`");
    repo.git(&["switch", "-q", "--orphan", "empty"]);
    assert_eq!(scan(&world, "github:acme/shop")["projects"], json!([]));
}

#[test]
fn a_large_file_is_read_and_one_past_the_limit_is_never_asked_for() {
    let padded = |bytes| format!("go 1.22\n{}", " ".repeat(bytes));
    let (world, github) = hosted(&[("go.mod", &padded(2 << 20)), (".tool-versions", &padded(9 << 20))]);
    world
        .run(&["scan", "github:acme/shop"])
        .ok()
        .says("1.22")
        .says(".tool-versions:1: this file was skipped: it is larger");
    assert_eq!(github.state().requests.len(), 2);
}

#[test]
fn a_private_repository_asks_for_a_token_and_never_shows_one() {
    let (mut world, _github) = hosted(&SHOP);
    world.unset("GITHUB_TOKEN");
    world.run(&["scan", "github:acme/shop"]).exits(125).says("or it is private").says("set GITHUB_TOKEN");
    world.set("GH_TOKEN", "expired-55120");
    world.run(&["scan", "github:acme/shop"]).exits(125).says("Bad credentials").says("GH_TOKEN").never_says("-55120");
    world.run(&["scan", "github:acme/../shop"]).exits(125).says("github:OWNER/NAME");
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_fails_the_scan() {
    let (world, github) = hosted(&SHOP);
    github.state().refusals = vec![(429, "retry-after: 1\r\n".into())];
    assert_eq!(scan(&world, "github:acme/shop"), scan(&world, "shop"));
    let reset = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 1800;
    github.state().refusals = vec![(403, format!("x-ratelimit-remaining: 0\r\nx-ratelimit-reset: {reset}\r\n"))];
    let ran = world
        .run(&["scan", "github:acme/shop", "--json"])
        .exits(125)
        .says("rate limit is used up")
        .says("try again in");
    assert_eq!(ran.stdout, "");
}
