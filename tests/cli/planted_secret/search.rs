//! Gathers what a flow shows, and searches that and all that it leaves.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use prestage_server::http::routes;
use rustix::process::Signal;

use super::{CONTROL, CORES};
use crate::support::{Cluster, Ran, Run, Server, World, command_lines, on_docker, on_kubernetes};

/// One a line. They are made here, and not by the masker, whose blind spots they would share.
fn forms(cores: &[&str]) -> String {
    let of = |core: &&str| {
        let numbers = core.bytes().map(|byte| byte.to_string()).collect::<Vec<_>>();
        let base64 = [0, 1, 2].map(|skipped| BASE64_STANDARD.encode(&core[skipped..skipped + 15]));
        let others =
            [core.to_string(), hex::encode(core), hex::encode_upper(core), numbers.join(","), numbers.join(", ")];
        [&base64[..], &others].concat()
    };
    cores.iter().flat_map(of).collect::<Vec<_>>().join("\n")
}

/// A world with a server that logs all that it can, and everything that was seen of them.
pub struct Seen<'a> {
    world: &'a World,
    pub server: Server<'a>,
    /// The machine of someone who uses the server. What was seen is kept in its working folder.
    client: World,
    count: usize,
    /// Options of `grep` that skip the layers from before anything was planted.
    old_layers: Vec<String>,
}

impl<'a> Seen<'a> {
    pub fn new(world: &'a World) -> Self {
        let layers = fs::read_dir(world.home().join("machine/layers")).unwrap().flatten();
        let old_layers = layers.map(|layer| format!("--exclude-dir={}", layer.file_name().display())).collect();
        let server = Server::start_with(world, &["--log-level", "debug"]);
        Self { world, server, client: World::bare(), count: 0, old_layers }
    }

    pub fn note(&mut self, place: &str, bytes: impl AsRef<[u8]>) {
        self.count += 1;
        self.client.file(&format!("seen/{}", self.count), [place.as_bytes(), b"\n", bytes.as_ref()].concat());
    }

    pub fn keep(&mut self, ran: Ran) -> Ran {
        self.note(&ran.to_string(), [&ran.bytes[..], ran.stderr.as_bytes()].concat());
        ran
    }

    /// Runs `prestage` with these arguments, split as a shell would, and this input.
    #[track_caller]
    pub fn local(&mut self, line: &str, input: &str) -> Ran {
        let mut running = self.world.command(&[]).args(shlex::split(line).unwrap()).start().slow();
        running.write(input);
        self.keep(running.finish())
    }

    /// Through the server, whose log then holds the keeper's too.
    #[track_caller]
    pub fn remote(&mut self, line: &str) -> Ran {
        let mut command = self.world.command(&[]);
        command.args(shlex::split(line).unwrap()).env("PRESTAGE_HOME", self.client.home());
        command.env("PRESTAGE_SERVER", &self.server.url).env("PRESTAGE_TOKEN", &self.server.token);
        self.keep(command.start().slow().finish())
    }

    /// Runs bash text in the agent's shell.
    #[track_caller]
    pub fn call(&mut self, launch: &str, text: &str) -> Ran {
        self.remote(&format!("exec {launch} -c {}", shlex::try_quote(text).unwrap()))
    }

    /// Runs each of these commands, which commas part, for a person and with `--json`.
    #[track_caller]
    pub fn views(&mut self, lines: &str) {
        for (line, flag) in lines.split(',').flat_map(|line| [(line, ""), (line, " --json")]) {
            self.local(&format!("{line}{flag}"), "").ok();
        }
    }

    /// Searches a running sandbox's files, as its root.
    #[track_caller]
    pub fn look_inside(&mut self, launch: &str) {
        let search =
            "printf %s \"$0\" | base64 > /tmp/control; sudo grep -rlsaF -D skip -f - /home /workspace /tmp /etc /var";
        let found = |cores: &[&str]| {
            self.world.command(&["exec", launch, "--", "bash", "-c", search, CONTROL]).finish_with(forms(cores)).stdout
        };
        assert_eq!(found(&CORES), "");
        assert!(found(&[CONTROL]).contains("/tmp/control"));
    }

    /// What the host and the backend hold at this moment.
    #[track_caller]
    pub fn look_at_rest(&mut self) {
        expect_clean(self.world, &self.old_layers, self.world.home());
        self.note("a command line", command_lines().map(|(_, line)| line).collect::<String>());
        if on_docker() {
            for id in ["ps", "images"].map(|verb| self.world.in_engine(&[verb, "-aq"])).concat() {
                for verb in ["inspect", "logs", "history"] {
                    self.keep(self.world.docker(&[verb, &id]));
                }
            }
        }
        if on_kubernetes() {
            let (kinds, ours) = ("pods,pvc,secrets,configmaps,events,networkpolicies", self.world.store_label());
            self.keep(Cluster::shared().kubectl(&["get", kinds, "--all-namespaces", "-o", "json"]).ok());
            self.keep(Cluster::shared().kubectl(&["logs", "--all-containers", "--tail=-1", "-l", &ours]));
        }
    }

    /// Reads the routes of one launch or setup run, or else all others. The console shows only what they give it.
    pub fn read_routes(&mut self, id: Option<&str>) {
        let values = [("{id}", id.unwrap_or_default()), ("{scope}", "acme:web:shop"), ("{name}", "app")];
        let reading = routes().into_iter().filter(|route| route.method == "GET").map(|route| route.path);
        for path in
            reading.chain(["/", "/metrics", "/openapi.json"]).filter(|path| path.contains("{id}") == id.is_some())
        {
            let path = values.iter().fold(path.to_owned(), |path, (name, value)| path.replace(name, value));
            let answer = self.server.get(&path);
            self.note(&format!("{path} {:?}", answer.headers), answer.bytes);
        }
    }

    /// Reads all that is told of each launch, removes it, and then searches. Of the world's working folder, where the
    /// user's own files are, only what is named is left out.
    #[track_caller]
    pub fn expect_no_secret(mut self, but_for: &[&str]) {
        self.look_at_rest();
        self.read_routes(None);
        self.views("ls --all,audit,secret list --all,env list --all,snapshot list --all");
        for launch in self.world.typed("ls --all --json").ok().json().as_array().unwrap() {
            let id = launch["id"].as_str().unwrap();
            self.views(&format!("timeline {id},calls {id}"));
            self.read_routes(Some(id));
            self.remote(&format!("rm --force {id}")).ok();
            self.local(&format!("logs {id}"), "").ok();
            let events: Vec<_> =
                self.server.events(&format!("/v1/launches/{id}/events?output=true&words=true")).collect();
            self.note("a stream of events", format!("{events:?}"));
        }
        let Self { world, server, client, mut old_layers, .. } = self;
        let log = server.stop(Signal::TERM).ok().says("DEBUG");
        client.file("seen/the server's log", log.stdout + &log.stderr);

        for dir in [world.home(), client.dir()] {
            assert_ne!(files_with(world, &old_layers, dir, &[CONTROL]), "", "the search is blind in {dir:?}");
        }
        for dir in [world.home(), client.home(), client.dir()] {
            expect_clean(world, &old_layers, dir);
        }
        old_layers.extend(but_for.iter().map(|name| format!("--exclude-dir={name}")));
        expect_clean(world, &old_layers, world.dir());
    }
}

fn files_with(world: &World, options: &[String], dir: &Path, cores: &[&str]) -> String {
    let mut grep = world.program("grep");
    grep.env("LC_ALL", "C").args(["-rlsaF", "-D", "skip", "-f", "-"]).args(options);
    grep.arg(dir).finish_with(forms(cores)).stdout
}

#[track_caller]
fn expect_clean(world: &World, options: &[String], dir: &Path) {
    let found = files_with(world, options, dir, &CORES);
    let shown = |file| format!("{:.4000}\n", String::from_utf8_lossy(&fs::read(file).unwrap_or_default()));
    assert!(found.is_empty(), "a secret is in {found}{}", found.lines().map(shown).collect::<String>());
}
