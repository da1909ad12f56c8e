//! What the server does by itself, and what it tells those who run it.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{AT_SHOP, SECRET, SHOP};
use crate::support::{Answer, Client, Run, Server, World, eventually};

const HOOK: &str = "/v1/hooks/acme:web:shop/tests";

fn until_ready(server: &Client) {
    eventually("readiness", || server.bearing("").get("/readyz").status == 200);
}

/// Signs as GitHub does, with another program.
fn deliver(world: &World, server: &Client, secret: &str, event: &str, body: &str) -> Answer {
    let signed =
        world.program("openssl").args(["dgst", "-sha256", "-r", "-hmac", secret]).finish_with(body).ok().stdout;
    let github = server.bearing("").with_header("x-hub-signature-256", &format!("sha256={}", &signed[..64]));
    github.with_header("x-github-event", event).send("POST", HOOK, body)
}

fn add_hook(world: &World, server: &Client, agent: &str) {
    world.set_secret(SHOP, "HOOK", SECRET).ok();
    let agent = ["bash", "-c", agent];
    let automation =
        json!({ "name": "tests", "scope": SHOP, "choice": "none", "agent": agent, "webhook_secret": "HOOK" });
    server.post("/v1/automations", json!({ "automation": automation })).ok();
}

fn firings(server: &Client) -> Vec<Value> {
    serde_json::from_value(server.get(&format!("{AT_SHOP}/automations/tests/firings")).ok()["firings"].take()).unwrap()
}

fn hasty_world() -> World {
    let mut world = World::new();
    world.set("PRESTAGE_SESSION_RECHECK", "10ms");
    world
}

#[test]
fn a_signed_delivery_runs_once_with_its_payload_as_a_file_and_any_other_runs_nothing() {
    let world = hasty_world();
    let server = Server::start_with(&world, &["--log-level", "debug"]);
    let body = r#"{"title": "$(exit 3)'; exit 4; '"}"#;
    add_hook(
        &world,
        &server,
        &format!("[[ $(wc -c < $PRESTAGE_PAYLOAD) == {} ]] && grep -q title $PRESTAGE_PAYLOAD", body.len()),
    );

    let wrong =
        deliver(&world, &server, "another-secret-of-length", "push", body).problem(401, "webhook.unauthenticated");
    for path in [HOOK, "/v1/hooks/acme:web:shop/other"] {
        assert_eq!(server.send("POST", path, body).problem(401, "webhook.unauthenticated"), wrong);
    }
    deliver(&world, &server, SECRET, "ping", "{}").is(202);
    assert_eq!(deliver(&world, &server, SECRET, "push", "{}").is(202)["repeated"], true);
    assert_eq!(deliver(&world, &server, SECRET, "push", body).is(202)["repeated"], false);
    eventually("the firing's end", || {
        ["succeeded", "failed"].contains(&firings(&server)[0]["status"].as_str().unwrap())
    });
    assert_eq!(deliver(&world, &server, SECRET, "push", body).is(202)["repeated"], true);
    let [ran, ping]: [Value; 2] = firings(&server).try_into().unwrap();
    assert_eq!([&ran["status"], &ping["status"]], ["succeeded", "skipped"], "{ran}");

    let token = server.token.clone();
    server.get(&format!("/v1/launches/{SECRET}?token={token}"));
    let log = server.stop(Signal::TERM).ok().never_says(SECRET).never_says(&token).never_says("exit 3").stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(lines.iter().any(|line| line["reason"] == "the signature does not match"), "{log}");
    assert!(lines.iter().any(|line| line["message"] == "ready" && line["launch"] == ran["launch"]), "{log}");
}

#[test]
fn a_token_cannot_store_an_automation_as_the_operators() {
    let world = hasty_world();
    let (server, repo) = (Server::start(&world), world.repo("shop", &[("README.md", "hello\n")]));
    world.set_secret(SHOP, "HOOK", SECRET).ok();
    let automation =
        json!({ "name": "tests", "scope": SHOP, "choice": "none", "agent": ["true"], "by_operator": true });
    assert_eq!(server.post("/v1/automations", json!({ "automation": automation })).ok()["by_operator"], false);
    let add =
        format!("automation add tests --replace --scope {SHOP} --repo {} --webhook-secret HOOK -- true", repo.path());
    world.typed(&add).ok().says(HOOK);
    assert_eq!(server.get(&format!("{AT_SHOP}/automations/tests")).ok()["by_operator"], true);
}

#[test]
fn after_kill_9_a_server_picks_up_its_sandboxes_and_agents_and_settles_what_was_under_way() {
    let world = hasty_world();
    let server = Server::start(&world);
    add_hook(
        &world,
        &server,
        "echo run >> /tmp/runs; until [[ -e /tmp/go ]]; do sleep 0.05; done; [[ $(< /tmp/runs) == run ]]",
    );
    let live = server.launch(json!({ "scope": SHOP }));
    server.call(&live, "export KEPT=yes");
    let script = json!({ "script": { "script": "sleep 600", "timeout": { "secs": 600, "nanos": 0 } } });
    let cut_off = server.post("/v1/launches", json!({ "scope": SHOP, "choice": script, "wait": false })).is(202);
    let cut_off = cut_off["id"].as_str().unwrap();
    server.events(&format!("/v1/launches/{cut_off}/events")).until("setup_started");
    deliver(&world, &server, SECRET, "push", "{}").is(202);
    eventually("the firing's launch", || firings(&server)[0]["launch"].is_string());
    let fired = firings(&server)[0]["launch"].as_str().unwrap().to_owned();
    let in_fired = |text| world.run(&["exec", &fired, "--", "bash", "-c", text]);
    eventually("its agent", || in_fired("test -s /tmp/runs").code == 0);
    drop(server);

    let server = Server::start(&world);
    until_ready(&server);
    // Nothing has asked for a launch, so this is the server's own doing.
    let metrics = String::from_utf8(server.get("/metrics").bytes).unwrap();
    for line in
        [r#"launches{status="starting"} 0"#, r#"launches{status="ready"} 2"#, r#"events_total{kind="failed"} 1"#]
    {
        assert!(metrics.contains(&format!("\nprestage_{line}\n")), "no {line} in {metrics}");
    }
    assert_eq!(server.get(&format!("/v1/launches/{cut_off}")).ok()["error"]["code"], "launch.interrupted");
    assert_eq!(server.call(&live, "echo $KEPT")["stdout"], "yes\n");
    in_fired("touch /tmp/go");
    eventually("the firing's end", || firings(&server)[0]["status"] != "running");
    assert_eq!(firings(&server)[0]["status"], "succeeded", "{:?}", firings(&server));
}

#[test]
fn a_server_settles_a_setup_run_whose_process_was_killed() {
    let world = World::new();
    let repo = world.repo("shop", &[("package.json", r#"{"scripts": {"test": "true"}}"#)]);
    world
        .run(&[
            "profile",
            "add",
            "slow",
            "--scope",
            SHOP,
            "--default",
            "--script",
            &world.script("echo begun; sleep 600"),
        ])
        .ok();
    let setup = world.command(&["setup", repo.path(), "--scope", SHOP, "--existing-profile", "first"]).start();
    setup.wait_for("begun");
    drop(setup);
    let server = Server::start(&world);
    let rounds = r#"prestage_background_rounds_total{duty="setups",result="ok"} 1"#;
    eventually("its round", || String::from_utf8_lossy(&server.get("/metrics").bytes).contains(rounds));
    let (launcher, scope) = (world.launcher(), SHOP.parse().unwrap());
    let stored = async { launcher.store().await?.setups::<Value>(&scope).await };
    let stored = tokio::runtime::Runtime::new().unwrap().block_on(stored).unwrap();
    assert_eq!(stored[0]["run"]["error"]["code"], "setup.interrupted");
    world.expect_no_sandbox();
}

#[test]
fn a_server_stops_an_idle_sandbox_and_shows_metrics_only_to_a_token_for_all_of_it() {
    let world = World::new();
    world.set_secret(SHOP, "HOOK", SECRET).ok();
    let server = Server::start_with(&world, &["--idle-limit", "300ms", "--lifetime-limit", "off"]);
    // It may have stopped by the time of the answer.
    let id = server.post("/v1/launches", json!({ "scope": SHOP })).is(201)["id"].as_str().unwrap().to_owned();
    let stopped = server.events(&format!("/v1/launches/{id}/events")).until("stopped").pop().unwrap();
    assert_eq!(stopped.data["reason"], "it was idle for 300ms");

    server.bearing("").get("/healthz").is(200);
    server.bearing("").get("/metrics").is(401);
    server.with_token("admin", SHOP).get("/metrics").problem(403, "access.scope");
    let metrics = String::from_utf8(server.get("/metrics").bytes).unwrap();
    let events = r#"prestage_http_requests_total{method="GET",route="/v1/launches/{id}/events",status="200"} 1"#;
    assert!(metrics.contains(events) && metrics.ends_with("# EOF\n") && !metrics.contains(&id), "{metrics}");
}
