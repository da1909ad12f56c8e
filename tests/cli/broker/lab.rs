//! A host whose whole world is `server.py`, under every name in example.test and example.org.

use std::fs;

use serde_json::Value;

use crate::network::site::cut_off;
use crate::support::{Namespace, Ran, Run, Running, Sandbox, World, project_path};

pub const TOKEN: &str = "tangerine-90417x+Lq2";
/// Matches the token without holding it, so that a search does not find itself.
const PATTERN: &str = "tangerine-9041[7]x";
pub const API: &str = "api.example.test";

/// The server's certificate is for example.test alone. That of port 8443 has the right name and no known authority.
const PREPARE: &str = r#"cd lab
new() { openssl req -x509 -days 2 -key "$2" -out "$1" -subj "/CN=$3" "${@:4}"; }
for key in key.pem authority.key; do openssl ecparam -genkey -name prime256v1 -out $key; done
new authority.pem authority.key 'Company authority'
leaf=(-addext 'subjectAltName=DNS:*.example.test' -addext basicConstraints=CA:FALSE)
new server.pem key.pem server -CA authority.pem -CAkey authority.key "${leaf[@]}"
new stranger.pem key.pem stranger "${leaf[@]}"
git init -q --bare labels.git
touch heard"#;

pub struct Lab {
    pub world: World,
    _server: Running,
    pub outside: Namespace,
    #[allow(dead_code, reason = "most tests only need it to stay")]
    pub host: Namespace,
}

impl Lab {
    pub fn new() -> Self {
        Self::around(World::new())
    }

    pub fn around(mut world: World) -> Self {
        world.file("lab/token", TOKEN);
        world.program("bash").args(["-ec", PREPARE]).finish().ok();
        let mut python = world.program("python3");
        let (host, outside, _) = cut_off(&mut world, &[("example.test", "192.0.2.2"), ("example.org", "192.0.2.2")]);
        python.arg(project_path("tests/cli/broker/server.py")).current_dir(world.dir().join("lab"));
        let server = outside.enter(|| python.start());
        world.set("SSL_CERT_FILE", format!("{}/lab/authority.pem", world.dir().display()));
        server.wait_for("listening");
        Self { world, _server: server, outside, host }
    }

    /// Runs `prestage` with this value on its input.
    #[track_caller]
    pub fn store(&self, line: &str, value: &str) -> Ran {
        self.world.command(&[]).args(line.split(' ')).finish_with(value).never_says(value)
    }

    /// A sandbox whose variable `KEY` is bound to these hosts.
    #[track_caller]
    pub fn bound_to(&self, hosts: &str) -> Sandbox<'_> {
        self.store(&format!("env set KEY --host {hosts}"), TOKEN).ok();
        self.world.launch(&["--no-repo"])
    }

    /// From now on the server takes only this.
    pub fn accept(&self, token: &str) {
        self.world.file("lab/token", token);
    }

    /// The requests that the server has had.
    pub fn heard(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.world.dir().join("lab/heard")).unwrap();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Searches, as root, every process and all files but the image's system folders, for the token. The files are also
    /// searched for the authority's key.
    #[track_caller]
    pub fn expect_no_token_in(&self, sandbox: &Sandbox) {
        let files = |pattern: &str| {
            let list = "sudo find / -xdev -type f -newer /run/prestage/author -print0
                sudo find /.prestage /dev/shm /etc /home /run /tmp /workspace -type f -print0";
            sandbox.sh(&format!("({list}) | sudo xargs -0 grep -lsa -e '{pattern}'; true")).ok().stdout
        };
        sandbox.sh("echo planted-$((40 + 2)) | sudo tee /usr/planted").ok();
        assert_eq!(files("planted-4[2]"), "/usr/planted\n");
        assert_eq!(files(PATTERN), "");
        let key = fs::read_to_string(self.world.home().join("machine/authority/key.pem")).unwrap();
        assert_eq!(files(key.lines().nth(2).unwrap()), "");
        assert!(sandbox.processes_holding("prestage-placeholde[r]").contains("/mem"));
        assert_eq!(sandbox.processes_holding(PATTERN), "");
        for verb in ["timeline", "logs"] {
            sandbox.run(verb, &[]).ok().never_says(TOKEN);
        }
    }
}
