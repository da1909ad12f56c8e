//! A project's own git credential, and never the host's.

use serde_json::json;

use super::{BLOG, SHOP, client};
use crate::support::git_server::{GitServer, PASSWORD};
use crate::support::{Repo, Run, Server, World};

/// A private repository, and its URL.
fn private<'a>(world: &'a World, git: &GitServer) -> (Repo<'a>, String) {
    (world.repo("shop", &[("package.json", "{}")]), format!("{}/shop/.git", git.url))
}

#[test]
fn a_token_gets_neither_the_hosts_git_credentials_nor_what_they_fetched() {
    let mut host = World::new();
    let helper = format!("!f() {{ echo username=host; echo password={PASSWORD}; }}; f");
    host.set("GIT_CONFIG_PARAMETERS", format!("'credential.helper={helper}'"));
    let git = GitServer::start(&host);
    let (repo, url) = private(&host, &git);
    repo.git(&["config", "--global", "credential.helper", &helper]);
    host.file(".netrc", format!("machine 127.0.0.1 login host password {PASSWORD}\n"));
    let commit = repo.git(&["rev-parse", "HEAD"]);
    let public = host.repo("public", &[]).path().to_owned();
    host.run(&["scan", &url]).ok();
    assert!(!git.given_credentials().is_empty());

    let server = Server::start(&host);
    let shop = client(&server, "admin", SHOP);
    for command in ["launch", "scan", "setup"] {
        shop.run(&[command, &url]).exits(125).says("never lent").says("project credential set");
    }
    assert_eq!(git.given_credentials(), [""; 0]);

    // The same remote now answers this project, but no longer has the commit that the host once fetched.
    std::fs::remove_dir_all(repo.path()).unwrap();
    std::fs::rename(public, repo.path()).unwrap();
    shop.command(&["project", "credential", "set", "--repo", &url]).finish_with(PASSWORD).ok();
    shop.run(&["scan", &url]).ok();
    shop.run(&["scan", &url, "--ref", &commit]).exits(125).says("repo.ref");
}

#[test]
fn a_stored_credential_clones_scans_and_pushes_for_its_project_and_repository_alone() {
    let host = World::new();
    let git = GitServer::start(&host);
    let (repo, url) = private(&host, &git);
    let library = host.repo("library", &[]).git(&["rev-parse", "HEAD"]);
    repo.commit("Declare", &[(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../../library/.git\n")]);
    repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{library},lib")]);
    repo.git(&["commit", "-qm", "Link"]);
    let server = Server::start(&host);
    let (admin, shop) = (client(&server, "admin", SHOP), client(&server, "launch", SHOP));
    admin.run(&["project", "add", SHOP, "--repo", &url]).ok();
    admin.typed("project credential set").exits(125).says("one line");
    shop.command(&["project", "credential", "set"]).finish_with(PASSWORD).exits(125).says("access.role");
    admin.command(&["project", "credential", "set"]).finish_with(format!("{PASSWORD}\r\n")).ok();
    admin.typed("project show").ok().says("credentials").never_says(PASSWORD);

    shop.run(&["scan", &url]).ok().says("node");
    let sandbox = shop.launch(&[&url]);
    assert!(sandbox.warnings().contains("submodule lib is left empty"), "{}", sandbox.warnings());
    sandbox.sh(&format!("grep -rs {PASSWORD} . ~")).exits(1);
    sandbox.sh("git switch -qc fix && git commit -q --allow-empty -m Fix").ok();
    sandbox.run("push", &["--remote", &format!("{}/library/.git", git.url)]).exits(125);
    sandbox.run("push", &["--remote", repo.path()]).exits(125).says("access.host");
    assert_eq!(sandbox.run("push", &[]).ok().stdout, "fix\n");
    assert_eq!(repo.git(&["log", "-1", "--format=%s by %an", "fix"]), "Fix by launch");
    client(&server, "admin", BLOG).run(&["scan", &url]).exits(125).says("never lent");
    assert!(git.given_credentials().iter().all(|path| path.starts_with("/shop/")));
    assert_eq!(host.stored_files_holding(PASSWORD, &["machine"]), "");

    admin.typed("project credential rm").ok();
    shop.run(&["scan", &url]).exits(125).says("never lent");
}

#[test]
fn a_credential_that_comes_with_a_launch_also_serves_its_push() {
    let host = World::new();
    let git = GitServer::start(&host);
    let (repo, url) = private(&host, &git);
    let server = Server::start(&host);
    let shop = server.with_token("launch", SHOP);
    let requests = [
        json!({ "repository": { "url": url }, "credential": { "password": PASSWORD } }),
        json!({ "repository": { "url": url.replace("//", &format!("//me:{PASSWORD}@")) } }),
    ];
    for (request, branch) in requests.into_iter().zip(["given", "in-url"]) {
        let id = shop.launch(request);
        shop.call(&id, "git commit -q --allow-empty -m Fix");
        shop.post(&format!("/v1/launches/{id}/push"), json!({ "branch": branch })).ok();
        assert_eq!(repo.git(&["log", "-1", "--format=%s", branch]), "Fix");
    }
    for list in ["/v1/launches", "/v1/audit"] {
        assert!(!server.get(list).ok().to_string().contains(PASSWORD));
    }
}
