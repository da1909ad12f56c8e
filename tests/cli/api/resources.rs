//! What scopes keep, scans and setup runs.

use base64::prelude::{BASE64_STANDARD, Engine};
use prestage::plugins::Plugin;
use serde_json::{Value, json};

use super::{AT_SHOP, SECRET, SHOP, serve_git};
use crate::support::{Server, World};

#[test]
fn a_profile_is_added_edited_explained_archived_and_restored() {
    let world = World::bare();
    let server = Server::start(&world);
    let example = server.items("/v1/profile-examples").remove(0);
    let new = json!({ "name": "base", "settings": { "script": example["script"], "on_failure": "fail" } });
    server.post("/v1/scopes/acme/profiles", new).is(201);
    server.put(AT_SHOP, json!({})).ok();
    assert_eq!(server.items("/v1/projects"), [json!({ "scope": SHOP, "repositories": [] })]);

    let (profile, edit) = ("/v1/scopes/acme/profiles/base", json!({ "changes": { "script": "true" }, "based_on": 1 }));
    assert_eq!(server.patch(profile, edit.clone()).ok()["profile"]["revision"], 2);
    server.patch(profile, edit).problem(409, "profile.conflict");
    assert_eq!(server.get(&format!("{profile}?revision=1")).ok()["script"], example["script"]);
    assert_eq!(world.typed("profile show base --scope acme --json").ok().json()["on_failure"], "fail");

    let explained = |query: &str| server.get(&format!("{AT_SHOP}/explanation{query}")).ok()["profile"]["name"].take();
    assert_eq!((explained(""), explained("?no_profile=true")), (json!("base"), Value::Null));
    server.post(&format!("{profile}/archive"), json!({})).ok();
    assert_eq!(explained(""), Value::Null);
    server.post(&format!("{profile}/restore"), json!({})).ok();
    assert_eq!(explained("?profile=base"), "base");
}

#[test]
fn no_answer_holds_a_secret_or_a_sensitive_value() {
    let world = World::new();
    let server = Server::start(&world);
    let sensitive = "mandarin-55120q";
    let settings = json!({ "script": "echo got $KEY $PASSWORD", "secrets": [{ "name": "KEY", "variable": "KEY" }] });
    let variables = json!({ "variables": [{ "name": "PASSWORD", "value": sensitive, "sensitive": true }] });
    let mut answers = vec![
        server.put(&format!("{AT_SHOP}/secrets/KEY"), json!({ "value": SECRET })).ok(),
        server.patch(&format!("{AT_SHOP}/variables"), variables).ok(),
        server.post(&format!("{AT_SHOP}/profiles"), json!({ "name": "main", "settings": settings })).ok(),
    ];
    let id = server.launch(json!({ "scope": SHOP }));
    answers.push(server.call(&id, "echo $PASSWORD; env"));
    let launch = ["", "/log", "/timeline", "/calls"].map(|part| format!("/v1/launches/{id}{part}"));
    let shop = ["", "/profiles/main", "/explanation"].map(|part| format!("{AT_SHOP}{part}"));
    let lists = ["/v1/secrets", "/v1/variables", "/v1/audit", "/v1/tokens"].map(String::from);
    answers.extend(launch.iter().chain(&shop).chain(&lists).map(|path| server.get(path).ok()));
    let streamed = server.events(&format!("/v1/launches/{id}/events?output=true")).until("ready");
    answers.extend(streamed.into_iter().map(|event| event.data));

    let all = json!(answers).to_string();
    assert!(all.contains("got *** ***"), "{all}");
    assert!([SECRET, sensitive, &server.token].iter().all(|value| !all.contains(value)), "{all}");
}

#[test]
fn a_saved_variable_reaches_a_live_sandbox() {
    let world = World::new();
    let server = Server::start(&world);
    server.put(AT_SHOP, json!({})).ok();
    let id = server.launch(json!({ "scope": SHOP }));
    let changed = server.post(&format!("{AT_SHOP}/variables"), json!({ "content": "A=1\r\nB=2\r\n" })).ok();
    assert_eq!(changed["reached"], json!([id]));
    assert_eq!(server.call(&id, "echo $A$B")["stdout"], "12\n");
    server.delete(&format!("{AT_SHOP}/variables/B")).ok();
    assert_eq!(server.call(&id, "echo $A$B")["stdout"], "1\n");
}

#[test]
fn an_agent_and_an_automation_are_kept_and_forgotten() {
    let world = World::bare();
    let server = Server::start(&world);
    let (agent, automation) = (format!("{AT_SHOP}/agent"), format!("{AT_SHOP}/automations/nightly"));
    server.put(&agent, json!({ "agent": ["aider", "--yes"] })).is(204);
    assert_eq!(server.get(&agent).ok()["agent"], json!(["aider", "--yes"]));
    server.delete(&agent).is(204);
    assert_eq!(server.items("/v1/agents").len(), 0);

    let nightly = json!({ "name": "nightly", "scope": SHOP, "choice": "none", "agent": ["make"] });
    server.post("/v1/automations", json!({ "automation": nightly })).is(201);
    assert_eq!(server.get(&automation).ok()["agent"], json!(["make"]));
    server.delete(&automation).is(204);
    server.get(&automation).problem(404, "automation.unknown");
}

#[test]
fn an_uploaded_component_is_read_as_a_plugin() {
    let world = World::bare();
    let server = Server::start(&world);
    let add = |component: String| server.post(&format!("{AT_SHOP}/plugins"), json!({ "component": component }));
    assert!(add("not base64!".into()).problem(400, "http.request").contains("base64"));
    let always_on: Vec<_> = server.items("/v1/plugins").iter().map(|plugin| plugin["digest"].clone()).collect();
    let (plugin, component) = Plugin::bundled().find(|(it, _)| !always_on.contains(&json!(it.digest))).unwrap();
    assert_eq!(add(BASE64_STANDARD.encode(component) + "\n").is(201)["digest"], plugin.digest);
    server.delete(&format!("{AT_SHOP}/plugins/{}", plugin.manifest.name)).is(204);
}

#[test]
fn a_setup_run_is_followed_until_it_needs_input() {
    let world = World::new();
    let server = Server::start(&world);
    let npmrc = "//registry.example.com/:_authToken=${NPM_TOKEN}\n";
    let url = serve_git(&world, &world.repo("shop", &[("package.json", "{}"), (".npmrc", npmrc)]));
    server.put(AT_SHOP, json!({})).ok();
    let source = json!({ "scope": SHOP, "repository": { "url": url } });
    assert_eq!(server.post("/v1/scans", source.clone()).ok()["variables"][0]["name"], "NPM_TOKEN");

    let run = format!("/v1/setups/{}", server.post("/v1/setups", source).is(201)["id"].as_str().unwrap());
    assert_eq!(server.post(&format!("{run}/run"), json!({})).is(200)["status"], "needs_input");
    let events: Vec<_> = server.events(&format!("{run}/events")).collect();
    assert_eq!((&events[0].data["missing"], &events[1].name[..]), (&json!(["NPM_TOKEN"]), "end"));
    assert_eq!(server.items(&format!("/v1/setups?scope={SHOP}")), [server.get(&run).ok()]);
    server.get(&format!("{run}/screenshot")).problem(404, "setup.unknown");
}
