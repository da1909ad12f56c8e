//! Real tools under an allowlist, with no setting of their own for it, with and without a company's proxy.

mod settings;

use std::os::fd::OwnedFd;
use std::process::Command;

use crate::network::site::Site;
use crate::network::{blocked, servers};
use crate::support::{MINI_IMAGE, Run, project_path, standard};

const ALLOWED: &str = "*.example.com,git.example.com:22";
const WORKED: &str = "curl apt npm pnpm pip uv cargo git-https git-ssh java";
/// Serves one connection, to an account with no password that exists only in its own mount namespace.
const SSH_SERVER: &str = "mount --bind passwd /etc/passwd && PATH=$PATH:/usr/sbin exec dropbear -i -B -r host-key";

fn every_tool_works(site: &Site) {
    let (world, dir) = (&site.world, site.world.dir().to_owned());
    world.program(project_path("tests/cli/network_tools/publish.sh")).arg(project_path("target/tools")).finish().ok();
    let listener = site.outside.listen(&format!("{}:22", site.address));
    let serve_ssh = move |client: std::net::TcpStream| {
        let mut server = Command::new("unshare");
        server.args(["--mount", "sh", "-c", SSH_SERVER]).current_dir(&dir);
        server.stdin(OwnedFd::from(client.try_clone()?)).stdout(OwnedFd::from(client)).status().map(drop)
    };
    site.outside.enter(|| servers::serve(listener, serve_ssh));

    let sandbox = world.launch(&["--no-repo", "--allow", ALLOWED]);
    let (clients, www) = (include_str!("clients.sh"), site.www().display().to_string());
    let ran = world.command(&["exec", &sandbox.id, "--", "bash", "-c", clients, "-", &www]).start().slow().finish();
    assert_eq!(ran.ok().stdout.trim(), WORKED);

    sandbox.sh("curl -fsS https://www.example.org || java/bin/java -cp java Fetch https://www.example.org").exits(1);
    sandbox.sh("ssh -p 2222 git.example.com").exits(255).says("Connection refused");
    let events = blocked(&sandbox, "git.example.com");
    assert!(events.iter().any(|event| event["host"] == "www.example.org"), "{events:?}");
    assert!([site.queries.all(), site.proxied.all()].concat().iter().all(|asked| !asked.contains("example.org")));
}

#[test]
fn installs_work_under_an_allowlist() {
    every_tool_works(&Site::new(standard::world()));
}

#[test]
fn installs_work_under_an_allowlist_behind_a_proxy() {
    let site = Site::behind_proxy(standard::world());
    every_tool_works(&site);
    for tunnel in ["CONNECT git.example.com:22", "CONNECT java.example.com:443", "GET http://java.example.com/"] {
        assert!(site.proxied.all().iter().any(|asked| asked == tunnel), "{tunnel}");
    }
}

#[test]
fn a_privileged_container_has_the_sandboxs_allowlist() {
    let site = Site::new(standard::world());
    servers::greeter(site.outside.listen("192.0.2.2:7000"));
    servers::greeter(site.outside.listen("192.0.2.2:7001"));
    let sandbox = site.world.launch(&["--no-repo", "--allow", "a.example.com:7000"]);
    sandbox.sh(MINI_IMAGE).ok();
    let probe = "for to in a.example.com/7000 b.example.com/7000 192.0.2.2/7001; do read -r < /dev/tcp/$to && echo $to; done; true";
    let ran = sandbox.run("exec", &["--", "docker", "run", "--rm", "--privileged", "mini", "bash", "-c", probe]);
    assert_eq!(ran.ok().stdout, "a.example.com/7000\n");
    assert_eq!(blocked(&sandbox, "a.example.com").len(), 2);
}
