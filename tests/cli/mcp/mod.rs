//! `prestage mcp`, through the official Python SDK's client.

use serde_json::{Value, json};

use crate::support::{McpClient, Run, World, with_time_enough};

#[test]
fn a_client_takes_a_repository_from_scan_to_a_branch() {
    let world = World::new();
    let repo = world.repo("shop", &[("package.json", "{}"), ("src/a.txt", "one\r\ntwo\r\ntwo\r\n")]);
    world.run(&["project", "add", "acme/web/shop", "--repo", repo.path()]).ok();
    world.set_secret("acme", "TOKEN", "tangerine-90417x").ok();
    let script = world.script("echo ::step::Install; echo using $TOKEN; echo MODE=test >>$PS_ENV; sleep 0.2");
    world.typed(&format!("profile add main --scope acme --default --secret TOKEN --script {script}")).ok();
    let mut client = McpClient::new(&world, "auto", &format!("{}/src", repo.path()), &[".."]);
    let tools = client.call("tools/list", json!({}));
    let is_described = |tool: &Value| tool["description"].as_str().is_some_and(|text| text.len() > 20);
    assert!(tools["tools"].as_array().unwrap().iter().all(is_described), "{tools}");

    assert_eq!(client.json("scan", json!({}))["projects"][0]["ecosystem"], "node");
    let launched = client.call("launch", json!({}));
    assert_eq!(launched["progress"], json!(["Install"]));
    let launch: Value = serde_json::from_str(launched["text"].as_str().unwrap()).unwrap();
    let id = &launch["id"];
    assert_eq!(launch["dir"], "/workspace/shop");
    assert!(client.ok("timeline", json!({ "id": id })).contains(r#""name":"Install""#));
    let logs = client.ok("logs", json!({ "id": id }));
    assert!(logs.contains("using") && !logs.contains("tangerine"), "{logs}");

    client.ok("bash", json!({ "id": id, "command": "cd src; export K=kept" }));
    let seen = client.ok("bash", json!({ "id": id, "command": "echo $PWD $K $MODE [$TOKEN]" }));
    assert_eq!(seen, "/workspace/shop/src kept test []\n[exit code 0]");
    client.ok("write_file", json!({ "id": id, "path": "new dir/$(b).txt", "content": "é\n" }));
    client.fails("edit_file", json!({ "id": id, "path": "src/a.txt", "old": "two", "new": "2" }), "2 times");
    client.fails("edit_file", json!({ "id": id, "path": "src/a.txt", "old": "six", "new": "6" }), "does not occur");
    client.ok("edit_file", json!({ "id": id, "path": "src/a.txt", "old": "one", "new": "1" }));
    assert_eq!(client.ok("read_file", json!({ "id": id, "path": "src/a.txt" })), "1\r\ntwo\r\ntwo\r\n");
    assert!(client.ok("diff", json!({ "id": id })).contains("+é"));

    world
        .command(&["env", "set", "KEY", "--sensitive", "--scope", "acme/web/shop"])
        .finish_with("persimmon-55120y")
        .ok();
    client.ok("bash", json!({ "id": id, "command": "echo a=$KEY >~/conf" }));
    client.ok("edit_file", json!({ "id": id, "path": "~/conf", "old": "a=", "new": "b=" }));
    assert!(!client.ok("read_file", json!({ "id": id, "path": "~/conf" })).contains("persimmon"));
    client.ok("bash", json!({ "id": id, "command": "grep -qx b=$KEY ~/conf" }));

    client.fails("remove", json!({ "id": id }), "has not been pulled");
    assert_eq!(client.json("stop", json!({ "id": id }))["status"], "stopped");
    client.fails("bash", json!({ "id": id, "command": "true" }), "is stopped");
    client.ok("start", json!({ "id": id }));
    let branch = client.json("pull", json!({ "id": id }))["branch"].take();
    assert_eq!(repo.git(&["show", &format!("{}:new dir/$(b).txt", branch.as_str().unwrap())]), "é");
    client.ok("remove", json!({ "id": id }));
    assert_eq!(client.json("list", json!({}))["launches"], json!([]));
}

#[test]
fn answers_are_bounded_and_outcomes_are_true() {
    let world = World::new();
    let mut client = McpClient::new(&world, "legacy", "/", &[]);
    let id = &client.json("launch", json!({ "no_repo": true }))["id"];
    let long =
        client.ok("bash", json!({ "id": id, "command": "seq 2000000 | tee numbers; printf '\\377\\0' >binary" }));
    assert!(long.len() < 33_000 && long.starts_with("1\n2\n") && long.ends_with("\n2000000\n[exit code 0]"));
    assert!(long.contains("left out"));
    let page = client.ok("read_file", json!({ "id": id, "path": "numbers", "offset": 7, "limit": 2 }));
    assert_eq!(page, "7\n8\n[lines 7 to 8 of 2000000; go on with offset 9]");
    client.fails("read_file", json!({ "id": id, "path": "binary" }), "not text");
    client.fails("read_file", json!({ "id": id, "path": "missing" }), "missing");
    client.fails("bash", json!({ "id": id, "command": "echo why >&2; exit 3" }), "why\n");
    client.fails("bash", json!({ "id": id, "command": "(exit 3)" }), "[exit code 3]");
    let timed_out = with_time_enough(|limit| {
        let command = "echo so far; : > ~/began; sleep 600";
        let text =
            client.text("bash", json!({ "id": id, "command": command, "timeout_seconds": limit.div_ceil(1000) }), true);
        (client.call("read_file", json!({ "id": id, "path": "~/began" }))["is_error"] == false).then_some(text)
    });
    assert!(timed_out.contains("so far\n") && timed_out.contains("[timed out"), "{timed_out}");
    client.fails("bash", json!({ "id": id, "cmd": "true" }), "unknown field `cmd`");
    client.fails("push", json!({ "id": id }), "no tool");
}

#[test]
fn cancelling_ends_a_command_and_a_launch() {
    let world = World::new();
    let (sleep, script) = (format!("sleep 611.{}", std::process::id()), world.script(""));
    std::fs::write(&script, &sleep).unwrap();
    world.typed(&format!("profile add slow --script {script}")).ok();
    let mut client = McpClient::new(&world, "auto", "/", &[]);
    client.cancel("launch", json!({ "no_repo": true, "profile": "slow" }), &sleep);
    world.expect_no_sandbox();
    let id = &client.json("launch", json!({ "no_repo": true, "no_profile": true }))["id"];
    client.cancel("bash", json!({ "id": id, "command": format!("setsid {sleep} & wait") }), &sleep);
    client.ok("bash", json!({ "id": id, "command": "true" }));
}

#[test]
fn a_client_reaches_only_what_it_was_given() {
    let world = World::new();
    let (shop, private) = (world.repo("code/shop", &[]), world.repo("code-private", &[]));
    world.file("code/notes/passwords", "");
    std::os::unix::fs::symlink(private.path(), world.dir().join("code/link")).unwrap();
    let theirs = world.launch(&[private.path()]);
    let under = format!("file://{}/code", world.dir().display());
    let mut client = McpClient::new(&world, "auto", world.dir().to_str().unwrap(), &["code", &under]);
    for repo in [private.path(), "code/link", &format!("{under}-private"), &format!("{under}/../code-private")] {
        client.fails("launch", json!({ "repo": repo }), "outside what this server may reach");
    }
    client.fails("scan", json!({ "repo": private.path() }), "outside");
    client.fails("launch", json!({ "repo": "code/notes" }), "not in a git repository");
    client.fails("bash", json!({ "id": theirs.id, "command": "true" }), "outside");
    client.fails("launch", json!({ "repo": shop.path(), "script": "env" }), "unknown field");
    client.ok("launch", json!({ "repo": shop.path() }));
    client.ok("launch", json!({ "repo": format!("{under}/shop") }));
    assert_eq!(client.json("list", json!({}))["launches"].as_array().unwrap().len(), 2);
}

#[test]
fn nothing_but_protocol_is_printed_and_the_server_ends_with_its_input() {
    let world = World::new();
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    let launch = json!({ "name": "launch", "arguments": { "no_repo": true } });
    let mut server = world.command(&["mcp"]).start();
    server.write(format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello })));
    server.write(format!("{}\nnot JSON\n", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })));
    server.write(format!("{}\r\n", json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": launch })));
    server.wait_for(r#""id":2"#);
    assert!(server.finish().ok().json_lines().iter().all(|message| message["jsonrpc"] == "2.0"));
    assert_eq!(world.launches()[0]["status"], "ready");
    assert_eq!(world.run(&["mcp"]).ok().stdout, "");
}
