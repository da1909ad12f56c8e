//! Requests that come twice.

use serde_json::json;

use super::launches::{held_repository, send_unread};
use super::{AT_SHOP, SHOP, add_profile};
use crate::support::{Server, World, eventually};

#[test]
fn a_key_holds_across_a_kill_and_refuses_another_request() {
    let world = World::bare();
    let first = Server::start(&world);
    let (token, new) = (first.token.clone(), json!({ "name": "ci", "role": "view" }));
    let made = first.with_header("idempotency-key", "once").post("/v1/tokens", new.clone()).is(201);
    drop(first);

    let server = Server::start(&world);
    let client = server.bearing(&token).with_header("idempotency-key", "once");
    let again = client.send("POST", "/v1/tokens", r#"{ "role": "view", "name": "ci" }"#);
    assert_eq!((again.is(201), again.header("idempotent-replayed")), (made.clone(), "true"));
    client.post("/v1/tokens", json!({ "name": "ci", "role": "admin" })).problem(422, "http.idempotency");
    assert_eq!(server.items("/v1/tokens").iter().filter(|token| token["name"] == "ci").count(), 1);
    assert_ne!(server.with_header("idempotency-key", "once").post("/v1/tokens", new).is(201), made);

    let secret = made["secret"].as_str().unwrap();
    assert_eq!([secret, &token].map(|value| world.stored_files_holding(value, &[])), ["", ""]);
}

#[test]
fn a_refusal_leaves_its_key_free() {
    let world = World::bare();
    let server = Server::start(&world);
    let (client, profiles) = (server.with_header("idempotency-key", "once"), format!("{AT_SHOP}/profiles"));
    client.post(&profiles, json!({ "name": "main", "settings": {} })).is(400);
    client.post(&profiles, json!({ "name": "main", "settings": { "script": "true" } })).is(201);
    server
        .with_header("idempotency-key", &"k".repeat(256))
        .post("/v1/launches", json!({}))
        .problem(400, "http.request");
}

#[test]
fn one_key_sent_to_two_servers_at_once_makes_one_launch_and_runs_one_call() {
    let world = World::new();
    let servers = [Server::start(&world), Server::start(&world)];
    let clients =
        [0, 1, 0, 1].map(|which| servers[which].bearing(&servers[0].token).with_header("idempotency-key", "k"));
    let ids = std::thread::scope(|scope| {
        let work = clients.each_ref().map(|client| {
            scope.spawn(move || {
                let id = client.launch(json!({}));
                assert_eq!(client.call(&id, "echo once >> log; cat log")["stdout"], "once\n");
                id
            })
        });
        work.map(|work| work.join().unwrap())
    });
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    assert_eq!(servers[1].items("/v1/launches").len(), 1);
    clients[0].post(&format!("/v1/launches/{}/calls", ids[0]), json!({ "command": "true" })).problem(400, "call.id");
}

#[test]
fn a_launch_whose_server_was_killed_is_found_or_made_by_the_next_try() {
    let world = World::new();
    let (first, (url, asked, hold)) = (Server::start(&world), held_repository(&world));
    add_profile(&first, "sleep 600");
    let token = first.token.clone();
    let on_record = json!({ "scope": SHOP });
    let not_yet = json!({ "scope": SHOP, "choice": "none", "repository": { "url": url } });
    let _clients = [("a", &on_record), ("b", &not_yet)]
        .map(|(key, body)| send_unread(&first, "/v1/launches", &format!("Idempotency-Key: {key}\r\n"), body));
    eventually("the fetch", || asked.try_recv().is_ok());
    eventually("the record", || first.items("/v1/launches").len() == 1);
    let id = first.items("/v1/launches")[0]["id"].clone();
    drop((first, hold));

    let server = Server::start(&world);
    let again =
        |key, body| server.bearing(&token).with_header("idempotency-key", key).post("/v1/launches", body).is(201);
    assert_eq!(again("a", on_record)["id"], id);
    assert_eq!(again("b", not_yet)["status"], "ready");
    assert_eq!(server.items(&format!("/v1/launches?all=true&scope={SHOP}")).len(), 2);
}
