//! `profile add --from-devcontainer`.

use crate::images::server::Registry;
use crate::images::standard;
use crate::support::{Namespace, Ran, Repo, Run, World, eventually, root_tar};

const FILE: &str = ".devcontainer/devcontainer.json";

fn add(world: &World, repo: &Repo, args: &[&str]) -> Ran {
    let add = ["profile", "add", "dev", "--default", "--on-failure", "fail", "--from-devcontainer"];
    world.command(&[&add, args].concat()).current_dir(repo.path()).start().slow().finish()
}

#[test]
fn the_image_variables_commands_and_ports_carry_over() {
    let (world, registry) = (World::new(), Registry::open());
    registry.push("1", &[&std::fs::read(root_tar()).unwrap()], &["FROM_IMAGE=yes"]);
    let config = r#"// Comments and trailing commas are part of the format.
    {
        "image": "REFERENCE",
        "containerEnv": {"PLAIN": "a 'b' $(c) ${D}\nline", "COUNT": 3, "HERE": "${containerWorkspaceFolder}/x"},
        "remoteEnv": {"PATH": "${containerEnv:PATH}:/opt/t", "OR": "${containerEnv:NONE:else}${containerEnv:COUNT}"},
        "onCreateCommand": "echo create $COUNT >> ~/order",
        "updateContentCommand": ["sh", "-c", "echo \"update $0\" >> ~/order", "$NOT; expanded"],
        "postCreateCommand": {"waits": "until [ -e ~/other ]; do sleep 0.05; done; echo post >> ~/order", "other": "touch ~/other"},
        "postStartCommand": "echo start $OR >> ~/order",
        "postAttachCommand": "touch ~/attached; sleep 600",
        "forwardPorts": [3000, "localhost:5432"],
    }"#;
    let saved = format!("\u{feff}{}", config.replace("REFERENCE", &registry.reference("1")).replace('\n', "\r\n"));
    let repo = world.repo("shop", &[(FILE, &saved)]);
    add(&world, &repo, &[]).ok().never_says("left out");

    let sandbox = world.launch(&[repo.path()]);
    let shown =
        sandbox.sh(r#"printf '%s|' "$FROM_IMAGE" "$PLAIN" "$HERE" "${PATH##*:}" "$PRESTAGE_PORTS"; cat ~/order"#);
    let order = "create 3\nupdate $NOT; expanded\npost\nstart else3\n";
    assert_eq!(shown.ok().stdout, format!("yes|a 'b' $(c) ${{D}}\nline|/workspace/shop/x|/opt/t|3000 5432|{order}"));
    // The machine may use these ports itself.
    Namespace::new().enter(|| world.command(&["port", &sandbox.id]).start()).wait_for("leads to port 5432");
    eventually("the attach command", || sandbox.sh("[ -e ~/attached ]").code == 0);
}

#[test]
fn what_would_reach_the_host_is_named_and_left_out() {
    let mut world = World::new();
    world.set("HOST_TOKEN", "tangerine-90417x");
    let config = r#"{"privileged": true, "runArgs": ["--pid=host"], "mounts": ["source=/,target=/host,type=bind"],
        "initializeCommand": "touch ran", "features": {"example.com/features/node:1": {}}, "forwardPorts": ["db:5432"],
        "remoteEnv": {"TOKEN": "${localEnv:HOST_TOKEN}", "MODE": "${localEnv:HOST_TOKEN:none}", "a;b": "1"},
        "postCreateCommand": "rm -rf ${localEnv:HOME}/"}"#;
    let repo = world.repo("shop", &[(".devcontainer.json", config)]);
    let added = add(&world, &repo, &[]).ok().never_says("tangerine");
    let named =
        "privileged runArgs mounts initializeCommand features/node:1 db:5432 remoteEnv.TOKEN a;b postCreateCommand";
    named.split(' ').for_each(|name| _ = added.clone().says(name));
    let sandbox = world.launch(&[repo.path()]);
    sandbox.sh("[ ! -e /host -a ! -e ran ] && env").ok().says("MODE=none").never_says("TOKEN=");
    sandbox.run("port", &[]).exits(125).says("name the port");
    assert!(!std::path::Path::new(repo.path()).join("ran").exists());
}

#[test]
fn a_dockerfile_is_built_in_a_sandbox_with_its_arguments_and_target() {
    let world = standard::world();
    let dockerfile =
        "FROM scratch AS dev\nADD root.tar /\nARG WHO\nRUN echo $WHO > /who\nENV BUILT=yes\nFROM dev\nRUN false\n";
    let config = r#"{"build": {"dockerfile": "Dockerfile", "context": "..", "target": "dev", "args": {"WHO": "a;b"}},
        "postCreateCommand": "pwd > ~/where"}"#;
    let repo = world.repo("shop", &[("web/.devcontainer/Dockerfile", dockerfile), (&format!("web/{FILE}"), config)]);
    let pack = r#"tar -chf web/root.tar /bin/{bash,sh} $(ldd /bin/bash | grep -o '/[^ ]*')"#;
    world.program("bash").args(["-c", pack]).current_dir(repo.path()).finish().ok();
    // This value is in bash itself, so masking it on the way out would corrupt the image.
    let sensitive = ["env", "set", "KEY", "--sensitive"];
    world.command(&sensitive).current_dir(repo.path()).finish_with("BASH_VERSINFO").ok();
    add(&world, &repo, &["web"]).ok();
    assert!(world.launches().is_empty());
    let sandbox = world.launch(&[repo.path()]);
    assert_eq!(sandbox.sh("echo $BUILT $(< /who) $(< ~/where)").ok().stdout, "yes a;b /workspace/shop/web\n");
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_the_cause_and_a_failing_command_fails_setup() {
    let world = World::new();
    let repo = world.repo("shop", &[("a", "1\n")]);
    add(&world, &repo, &[]).exits(125).says("has no .devcontainer/devcontainer.json");
    let deep = format!("{{\"a\": {}", "[".repeat(100_000));
    for (text, cause) in
        [("{\n\"image\" 1}", "line 2"), ("", "empty"), ("{\"postCreateCommand\": 5}", "a command is"), (&deep, "depth")]
    {
        repo.write(FILE, text);
        add(&world, &repo, &[]).exits(125).says(cause);
    }
    repo.write(FILE, r#"{"postCreateCommand": {"a": "exit 3", "b": "true"}}"#);
    add(&world, &repo, &[]).ok();
    world.try_launch(&[repo.path()]).launched.exits(125).says("postCreateCommand").says("exit code 3");
}
