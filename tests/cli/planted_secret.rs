//! Secrets are planted, every flow that could carry them runs, and all that was stored, logged or served is searched.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use prestage_server::http::routes;
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Cluster, Engine, Ran, Run, Server, World, on_docker, on_kubernetes};

const SHOP: &str = "acme/web/shop";
/// Letters and digits, which no quoting or escaping changes. Each planted value holds one of these.
const CORES: [&str; 4] = ["stored7731fig0042x", "given5518plum9906y", "variable2264lime70", "gittoken8843pear15"];

/// Prints a value plain, split, encoded, escaped and traced, as a step, an error and a hand-over.
const SPILL: &str = r#"spill() {
        echo "length ${#1}"; echo "$1"; echo "$1" >&2; printf %s "${1::12}"; echo "${1:12}"; printf '%q\n' "$1"
        for before in '' a ab; do printf %s "$before$1" | base64; done
        printf %s "$1" | od -An -v -tx1 | tr -d ' \n'; echo; (set -x; : "$1")
        echo "::step::Use $1"; echo "::error::Refused $1"; echo "COPY=$1" >> "${PS_ENV:-/dev/null}"
    }"#;

fn value(core: &str) -> String {
    format!("k/{core} z@\"9")
}

/// One a line. They are made here, and not by the masker, whose blind spots they would share.
fn forms() -> String {
    let of = |core: &str| {
        let numbers = core.bytes().map(|byte| byte.to_string()).collect::<Vec<_>>();
        let base64 = [0, 1, 2].map(|skipped| BASE64_STANDARD.encode(&core[skipped..skipped + 15]));
        let others = [core.into(), hex::encode(core), hex::encode_upper(core), numbers.join(","), numbers.join(", ")];
        [&base64[..], &others].concat()
    };
    CORES.map(of).concat().join("\n")
}

/// Everything that was seen, each with where.
struct Seen<'a> {
    world: &'a World,
    texts: Vec<(String, Vec<u8>)>,
}

impl Seen<'_> {
    fn keep(&mut self, ran: Ran) -> Ran {
        self.texts.push((ran.to_string(), [&ran.bytes[..], ran.stderr.as_bytes()].concat()));
        ran
    }

    fn files_with_a_form(&self, dir: &std::path::Path) -> String {
        let mut grep = self.world.program("grep");
        grep.env("LC_ALL", "C").args(["-rlsaF", "-D", "skip", "-f", "-"]).arg(dir).finish_with(forms()).stdout
    }

    /// What the host and the backend hold at this moment.
    fn look_at_rest(&mut self) {
        assert_eq!(self.files_with_a_form(self.world.home()), "");
        let lines = crate::support::command_lines().map(|(_, line)| line).collect::<String>();
        self.texts.push(("a command line".into(), lines.into()));
        if on_docker() {
            let store = format!("label=prestage.store={}", self.world.home().canonicalize().unwrap().display());
            let listed = ["ps", "images"].map(|verb| Engine::shared().docker(&[verb, "-aq", "--filter", &store]).ok());
            for id in listed.iter().flat_map(|ran| ran.stdout.lines()) {
                ["inspect", "logs", "history"]
                    .into_iter()
                    .for_each(|verb| _ = self.keep(Engine::shared().docker(&[verb, id])));
            }
        }
        if on_kubernetes() {
            let kinds = "pods,pvc,secrets,configmaps,events,networkpolicies";
            self.keep(Cluster::shared().kubectl(&["get", kinds, "--all-namespaces", "-o", "json"]).ok());
            self.keep(Cluster::shared().kubectl(&[
                "logs",
                "--all-containers",
                "--tail=-1",
                "-l",
                &self.world.store_label(),
            ]));
        }
    }

    /// The console shows only what these routes give it.
    fn read_every_route(&mut self, server: &Server<'_>, launch: &str) {
        let values = [("{id}", launch), ("{scope}", "acme:web:shop"), ("{name}", "app")];
        let reading = routes().into_iter().filter(|route| route.method == "GET").map(|route| route.path);
        for path in reading.chain(["/", "/metrics", "/openapi.json"]) {
            let path = values.iter().fold(path.to_owned(), |path, (name, value)| path.replace(name, value));
            let answer = server.get(&path);
            self.texts.push((path, [format!("{:?}", answer.headers).into_bytes(), answer.bytes].concat()));
        }
    }
}

#[test]
fn no_form_of_a_secret_is_in_anything_stored_logged_or_served() {
    let (world, client) = (World::new(), World::bare());
    let (mut seen, server) =
        (Seen { world: &world, texts: Vec::new() }, Server::start_with(&world, &["--log-level", "debug"]));
    let [stored, given, variable, git_token] = CORES.map(value);
    let command = |line: &str| {
        let mut command = world.command(&[]);
        command.args(shlex::split(line).unwrap());
        command
    };
    // Through the server, whose log then holds the keeper's too.
    let remote = |line: &str| {
        let through = [("PRESTAGE_SERVER", &server.url), ("PRESTAGE_TOKEN", &server.token)];
        command(line).envs(through).env("PRESTAGE_HOME", client.home()).start().slow().finish()
    };

    let repo = world.repo("shop", &[("package.json", "{}")]);
    let (path, spill) = (repo.path(), |rest: &str| world.script(format!("{SPILL}\n{rest}")));
    world.typed(&format!("project add {SHOP} --repo {path}")).ok();
    world.typed("project add acme/web/blog --repo https://git.example.com/blog").ok();
    seen.keep(command("project credential set --scope acme/web/blog").finish_with(git_token.replace(' ', "")).ok());
    seen.keep(command(&format!("env set PAYMENTS --sensitive --scope {SHOP}")).finish_with(&variable).ok());
    let saved = server.put("/v1/scopes/acme:web:shop/secrets/TOKEN", json!({ "value": stored })).ok();
    seen.texts.push(("the saving of a secret".into(), saved.to_string().into()));
    let setup = spill(r#"spill "$TOKEN"; spill "$PAYMENTS"; echo "$TOKEN" > /tmp/token"#);
    let start = spill(r#"spill "${TOKEN:-}"; sleep 600 &"#);
    world
        .typed(&format!("profile add app --scope {SHOP} --script {setup} --start {start} --secret TOKEN --snapshot"))
        .ok();
    world.typed(&format!("automation add app --scope {SHOP} -- printenv PAYMENTS")).ok();

    let launched = seen.keep(remote(&format!("launch {path} --json"))).ok().says("length 25").says("***");
    let id = launched.json()["id"].as_str().unwrap().to_owned();
    let call = shlex::try_quote(&format!(r#"{SPILL}; spill "$PAYMENTS"; env; echo work > new"#)).unwrap().into_owned();
    seen.keep(remote(&format!("exec {id} -c {call}"))).ok().says("length 25");
    seen.look_at_rest();
    for line in ["stop ID", "start ID", "restart ID", "exec ID -- env", "diff ID", "cp ID:. copy", "calls ID --json"] {
        seen.keep(remote(&line.replace("ID", &id))).ok();
    }
    let mut inside = command(&format!("exec {id} -- sudo grep -rlsaF -D skip -f - /home /workspace /tmp /etc /var"));
    assert_eq!(inside.finish_with(forms()).stdout, "");
    seen.keep(command(&format!("pull {id}")).current_dir(path).finish()).ok();
    seen.keep(command(&format!("automation run app --scope {SHOP}")).start().slow().finish()).ok().says("***");
    let leaves_a_file = spill(r#"spill "$GIVEN"; echo "$GIVEN" > ~/left; exit 1"#);
    let mut refused = command(&format!("launch --no-repo --json --script {leaves_a_file} --secret GIVEN"));
    let failed = seen.keep(refused.env("GIVEN", &given).start().slow().finish()).exits(125).says("length 25").json();

    let failed = failed["id"].as_str().unwrap();
    let views = format!(
        "timeline {id},timeline {failed},ls --all,audit,secret list --all,secret check TOKEN --scope {SHOP},env list --all,\
        profile show app --scope {SHOP},project show acme/web/blog,snapshot list --all,scan {path}"
    );
    for view in views.split(',') {
        seen.keep(world.typed(view)).ok();
        seen.keep(world.typed(&format!("{view} --json"))).ok();
    }
    seen.look_at_rest();
    [id.as_str(), failed].into_iter().for_each(|launch| seen.read_every_route(&server, launch));
    seen.keep(remote(&format!("rm --force {id}"))).ok();
    for launch in [id.as_str(), failed] {
        seen.keep(world.run(&["logs", launch])).ok().says("length 25");
        let events: Vec<_> = server.events(&format!("/v1/launches/{launch}/events?output=true&words=true")).collect();
        seen.texts.push(("a stream of events".into(), format!("{events:?}").into()));
    }
    seen.keep(server.stop(Signal::TERM)).ok().says(&id);

    assert_eq!(seen.files_with_a_form(world.home()) + &seen.files_with_a_form(client.home()), "");
    for (number, (place, bytes)) in seen.texts.iter().enumerate() {
        world.file(&format!("seen/{number}"), [place.as_bytes(), b"\n", bytes].concat());
    }
    // The search must find this one, or it proves nothing. The user's checkout and the copy are in that folder too.
    let control = world.file("control", BASE64_STANDARD.encode(format!("u:{stored}")));
    let found = seen.files_with_a_form(world.dir());
    let shown = |file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
    assert!(found.trim() == control, "{found}{:.8000}", found.lines().map(shown).collect::<String>());
}
