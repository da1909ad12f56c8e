//! Real clients of the standard image, with no setting of their own, against private registries.

use serde_json::json;

use crate::broker::lab::{Lab, TOKEN};
use crate::support::{Run, project_path, standard};

const NPMRC: &str = "registry=https://npm.example.test/\n//npm.example.test/:_authToken=${NPM_TOKEN}\n\
    audit=false\nupdate-notifier=false\n";

const JAVA: &str = r#"class Call { public static void main(String[] none) throws Exception {
    var connection = java.net.URI.create("https://api.example.test/").toURL().openConnection();
    connection.setRequestProperty("Authorization", "Bearer " + System.getenv("NPM_TOKEN"));
    System.out.print("Java is " + new String(connection.getInputStream().readAllBytes()));
} }"#;

/// The server's message comes in two frames, with the token across them, and ends as the token begins.
const NODE: &str = r#"const headers = { authorization: `Bearer ${process.env.NPM_TOKEN}` };
console.log('Node is', await (await fetch('https://api.example.test/', { headers })).text());
const socket = new WebSocket('wss://api.example.test/socket', { headers });
socket.onopen = () => socket.send('hi');
socket.onmessage = ({ data }) => { console.log(data.toUpperCase()); process.exit(); };"#;

const CLIENTS: &str = r#"set -e
npm install @acme/labels && node -e 'require("@acme/labels")'
index=https://ci:$NPM_TOKEN@pypi.example.test/simple
pip install --disable-pip-version-check --index-url $index labels && python -m labels
~/uv pip install --target /tmp/uv --index-url $index labels && test -e /tmp/uv/labels.py && echo labels for uv
export CARGO_REGISTRIES_ACME_INDEX=sparse+https://cargo.example.test/cargo/ CARGO_REGISTRIES_ACME_TOKEN=$NPM_TOKEN
export CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:token
(cargo new -q /tmp/app && cd /tmp/app && cargo add --registry acme labels && cargo fetch)
node call.mjs
tar -xf ~/java.tar -C ~ && ~/java/bin/java -cp ~ Call
docker login --username ci --password-stdin docker.example.test <<< $NPM_TOKEN
node -e 'setInterval(() => process.env.NPM_TOKEN, 1000)' &> /dev/null &"#;

#[test]
fn every_client_works_with_a_variable_that_was_bound_while_the_sandbox_ran() {
    let lab = Lab::around(standard::world());
    let files = [("package.json", "{}"), (".npmrc", NPMRC), ("call.mjs", NODE)];
    let repo = lab.world.repo("shop", &files);
    let sandbox = lab.world.launch(&[repo.path()]);
    lab.world.program("javac").arg(lab.world.file("Call.java", JAVA)).finish().ok();
    let tools = project_path("target/tools");
    for file in ["Call.class".into(), format!("{tools}/java.tar"), format!("{tools}/bin/uv")] {
        lab.world.run(&["cp", &file, &format!("{}:/home/sandbox/", sandbox.id)]).ok();
    }
    // The daemon reads its trust store once, and does so for this.
    sandbox.sh("! docker login -u ci -p wrong docker.example.test").ok().says("401");

    lab.store("env set NPM_TOKEN --host *.example.test --scope local", TOKEN).ok();
    let ran = lab.world.command(&["exec", &sandbox.id, "--", "bash", "-c", CLIENTS]).start().slow().finish().ok();
    let wanted = ["labels for Node", "labels for Python", "labels for uv", "Downloaded labels", "Node is welcome"];
    let ran = wanted.iter().fold(ran, |ran, text| ran.says(text));
    ran.says("HI ******************** TANGE\n").says("Java is welcome").says("Login Succeeded");
    lab.expect_no_token_in(&sandbox);
}

#[test]
fn setup_binds_a_registrys_token_and_a_changed_repository_cannot_move_it() {
    let lab = Lab::around(standard::world());
    let scripts = json!({"test": "node -e 'require(\"@acme/labels\")'", "postinstall": "echo \"got $NPM_TOKEN\""});
    let package = json!({"name": "app", "dependencies": {"@acme/labels": "1"}, "scripts": scripts}).to_string();
    let repo = lab.world.repo("shop", &[("package.json", &package), (".npmrc", NPMRC), (".gitignore", "node_modules")]);
    let set_up = || lab.world.command(&["setup", "--json", "--fresh", repo.path()]).start().slow().finish();
    let waiting = set_up().exits(3).json();
    let command = waiting["needs"][0]["command"].as_str().unwrap();
    assert!(command.ends_with(" --host npm.example.test"), "{command}");
    lab.store(command.trim_start_matches("prestage "), TOKEN).ok();
    let run = set_up().ok().says("works only for npm.example.test").json();
    lab.world
        .run(&["logs", run["launches"][0].as_str().unwrap()])
        .ok()
        .says("got prestage-placeholder-secret-NPM_TOKEN");

    repo.commit("Move", &[(".npmrc", &NPMRC.replace("npm.example", "other.example"))]);
    set_up().exits(3).says("--host other.example.test");
    let elsewhere: Vec<_> = lab.heard().into_iter().filter(|request| request["host"] == "other.example.test").collect();
    assert!(!elsewhere.is_empty() && !json!(elsewhere).to_string().contains(TOKEN), "{elsewhere:?}");
    lab.store(&format!("secret set NPM_TOKEN --unbound --scope {}", run["scope"].as_str().unwrap()), TOKEN).ok();
    set_up().ok();
    lab.world
        .typed(&format!("profile show setup --scope {}", run["scope"].as_str().unwrap()))
        .ok()
        .never_says("NPM_TOKEN@");
}
