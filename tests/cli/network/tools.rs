//! Real tools under an allowlist, with no setting of their own for it, with and without a company's proxy.

use std::os::fd::OwnedFd;
use std::process::Command;

use super::site::Site;
use super::{blocked, servers};
use crate::support::{Run, World, on_docker, project_path, standard};

const ALLOWED: &str = "*.example.com,git.example.com:22";
/// Serves one connection, to an account with no password that exists only in its own mount namespace.
const SSH_SERVER: &str = "mount --bind passwd /etc/passwd && PATH=$PATH:/usr/sbin exec dropbear -i -B -r host-key";

/// Loading the standard image into an engine takes too long, so there the tools are those that the test image can run.
fn world_and_tools() -> (World, &'static [&'static str]) {
    match on_docker() {
        true => (World::new(), &["curl", "apt", "git-https", "java"]),
        false => {
            (standard::world(), &["curl", "apt", "npm", "pnpm", "pip", "uv", "cargo", "git-https", "git-ssh", "java"])
        }
    }
}

fn every_tool_works(site: &Site, tools: &[&str]) {
    let (world, dir) = (&site.world, site.world.dir().to_owned());
    world.program(project_path("tests/cli/network/publish.sh")).arg(project_path("target/tools")).finish().ok();
    let listener = site.outside.listen(&format!("{}:22", site.address));
    let serve_ssh = move |client: std::net::TcpStream| {
        let mut server = Command::new("unshare");
        server.args(["--mount", "sh", "-c", SSH_SERVER]).current_dir(&dir);
        server.stdin(OwnedFd::from(client.try_clone()?)).stdout(OwnedFd::from(client)).status().map(drop)
    };
    site.outside.enter(|| servers::serve(listener, serve_ssh));

    let sandbox = world.launch(&["--no-repo", "--allow", ALLOWED]);
    let (clients, www) = (include_str!("clients.sh"), site.www().display().to_string());
    let ran = world
        .command(&["exec", &sandbox.id, "--", "bash", "-c", clients, "-", &www])
        .args(tools)
        .start()
        .slow()
        .finish();
    assert_eq!(ran.ok().stdout.lines().collect::<Vec<_>>(), tools);

    sandbox.sh("cd with-java && ! curl -fsS https://www.example.org && ! bin/java Fetch https://www.example.org").ok();
    sandbox.sh("cat < /dev/tcp/git.example.com/2222").exits(1).says("Connection refused");
    let events = blocked(&sandbox, "git.example.com");
    assert!(events.iter().any(|event| event["host"] == "www.example.org"), "{events:?}");
    assert!([site.queries.all(), site.proxied.all()].concat().iter().all(|asked| !asked.contains("example.org")));
}

#[test]
fn installs_work_under_an_allowlist() {
    let (world, tools) = world_and_tools();
    every_tool_works(&Site::new(world), tools);
}

#[test]
fn installs_work_under_an_allowlist_behind_a_proxy() {
    let (world, tools) = world_and_tools();
    let site = Site::behind_proxy(world);
    every_tool_works(&site, tools);
    for request in ["CONNECT java.example.com:443", "GET http://java.example.com/"] {
        assert!(site.proxied.all().iter().any(|asked| asked == request), "{request}");
    }
}
