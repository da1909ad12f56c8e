//! Other people's programs: the examples, and schemathesis.

use serde_json::json;

use super::{AT_SHOP, SHOP, add_profile, serve_git};
use crate::support::{Namespace, Run, Server, World, project_path};

#[test]
fn the_examples_launch_and_run_a_command() {
    let mut world = World::new();
    world.set("no_proxy", "127.0.0.1");
    let server = Server::start(&world);
    let url = serve_git(&world, &world.repo("shop", &[("README.md", "hello\n")]));
    add_profile(&server, "echo installing; echo MODE=test >> $PS_ENV");
    let mut tsc = world.program(project_path("target/tools/bin/tsc"));
    tsc.args(["--noCheck", "--lib", "es5", "--target", "es2022", "--module", "nodenext", "--outDir", "."]);
    tsc.arg(project_path("examples/api/call.mts")).finish().ok();

    for (program, example) in [("python3", project_path("examples/api/launch.py")), ("node", "call.mjs".into())] {
        let run = |token: &str| {
            let mut client = world.program(program);
            client.args([&example, SHOP, &url, "cat README.md; echo $MODE; exit 3"]);
            client.env("PRESTAGE_SERVER", &server.url).env("PRESTAGE_TOKEN", token).finish()
        };
        assert_eq!(run(&server.with_token("launch", SHOP).token).exits(3).stdout, "hello\ntest\n");
        run("pst_wrong").exits(1).says("access.token");
    }
    assert_eq!(server.items("/v1/launches").len(), 0);
}

/// It makes up URLs and image names, so the server has no network but a loopback of its own.
#[test]
fn schemathesis_finds_the_server_true_to_its_document() {
    let (network, mut world) = (Namespace::new(), World::new());

    world.set("PRESTAGE_SESSION_RECHECK", "50ms");
    world.move_to(&network);
    let server = Server::start(&world);
    let client = server.clone();
    let launch = network.enter(move || {
        add_profile(&client, "echo ready");
        client.patch(&format!("{AT_SHOP}/variables"), json!({ "variables": [{ "name": "A", "value": "1" }] })).ok();
        let launch = client.launch(json!({ "scope": SHOP }));
        client.call(&launch, "true");
        launch
    });
    let mut schemathesis = world.program(project_path("target/tools/schemathesis/bin/schemathesis"));
    schemathesis.args(["--config-file", &project_path("tests/cli/api/schemathesis.toml"), "run"]);
    schemathesis.arg(format!("{}/openapi.json", server.url)).env("TOKEN", &server.token).env("LAUNCH", launch);
    let ran = schemathesis.start().slow().finish();
    assert!(ran.code == 0 && ran.stdout.contains(" passed"), "{}{}", ran.stdout, ran.stderr);
}
