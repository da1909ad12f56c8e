//! Clones and pushes with a git credential, to a remote that repeats it.

use serde_json::json;

use super::search::Seen;
use super::{SHOP, spilling};
use crate::support::World;
use crate::support::git_server::{GitServer, PASSWORD};

#[test]
fn no_form_of_a_git_credential_is_left_by_a_clone_or_a_push() {
    let world = World::new();
    let (mut seen, git) = (Seen::new(&world), GitServer::start(&world));
    let (repo, url) = (world.repo("remote", &[("package.json", "{}")]), format!("{}/remote/.git", git.url));
    world.run(&["project", "add", SHOP, "--repo", &url]).ok();
    seen.local(&format!("project credential set --scope {SHOP}"), PASSWORD).ok();
    world
        .typed(&format!("profile add app --scope {SHOP} --script {}", world.script(spilling("env; git config -l"))))
        .ok();
    let answer = format!("echo Signed in with {PASSWORD}; printf %s me:{PASSWORD} | base64; ! grep -q closed");
    world.executable("remote/.git/hooks/pre-receive", &answer);

    seen.remote(&format!("scan {url}")).ok();
    let stored = seen.remote(&format!("launch {url}")).ok().stdout.trim().to_owned();
    let in_url =
        seen.server.launch(json!({ "repository": { "url": url.replace("//", &format!("//me:{PASSWORD}@")) } }));
    for (id, branch) in [(&stored, "stored"), (&in_url, "in-url")] {
        seen.call(id, "git commit -q --allow-empty -m Fix").ok();
        seen.remote(&format!("push {id} --branch closed")).exits(125).says("Signed in with");
        seen.remote(&format!("push {id} --branch {branch}")).ok().says("Signed in with");
        let pushed = seen.server.post(&format!("/v1/launches/{id}/push"), json!({ "branch": format!("{branch}-too") }));
        seen.note("a push", pushed.ok().to_string());
        seen.local(&format!("push {id} --branch {branch}-here --json"), "").ok();
        assert_eq!(repo.git(&["log", "-1", "--format=%s", branch]), "Fix");
        seen.look_inside(id);
    }
    seen.views(&format!("project show {SHOP}"));
    seen.expect_no_secret(&["hooks"]);
}
