//! Requests that are wrong, large or many.

use serde_json::{Value, json};

use super::{AT_SHOP, SECRET, add_profile};
use crate::support::{Client, Server, World, eventually};

#[test]
fn each_refusal_is_a_problem_that_names_its_cause() {
    let world = World::bare();
    let server = Server::start(&world);
    add_profile(&server, "true");
    let profiles = format!("{AT_SHOP}/profiles");
    let misspelt = r#"{"name": "a", "settings": {"script": "true", "on_failur": "fail"}}"#;
    for (method, path, body, status, code, cause) in [
        ("GET", "/v1/scopes/acme/web/shop", "", 404, "http.not_found", "path"),
        ("PATCH", "/v1/scopes", "", 405, "http.method", "method"),
        ("GET", "/v1/scopes/%ff", "", 400, "http.request", "UTF-8"),
        ("DELETE", "/v1/tokens/a%00", "", 400, "http.request", "NUL"),
        ("GET", "/v1/scopes/a:b:c:d", "", 400, "http.request", "is not a scope"),
        ("GET", "/v1/launches?al=true", "", 400, "http.request", "no field `al`"),
        ("GET", "/v1/launches?all=maybe", "", 400, "http.request", "`all` must be a boolean"),
        ("GET", "/v1/launches?all=true&all=false", "", 400, "http.request", "twice"),
        ("GET", "/v1/launches?limit=1001", "", 400, "http.request", "1 to 1000"),
        ("GET", "/v1/launches?cursor=7", "", 400, "http.request", "`cursor`"),
        ("GET", "/v1/launches/0000000000", "", 404, "launch.unknown", "0000000000"),
        ("POST", "/v1/launches?wait=false", "", 400, "http.request", "in the query"),
        ("POST", "/v1/launches", r#"{"id": "0000000000"}"#, 400, "http.request", "no field `id`"),
        ("POST", &profiles, "{\"name\": ", 400, "http.request", "line 1"),
        ("POST", &profiles, "[]", 400, "http.request", "not a JSON object"),
        ("POST", &profiles, &"[".repeat(100_000), 400, "http.request", "recursion limit"),
        ("POST", &profiles, r#"{"name": "a"}"#, 400, "http.request", "missing field `settings`"),
        ("POST", &profiles, r#"{"scope": "other"}"#, 400, "http.request", "no field `scope`"),
        ("POST", &profiles, misspelt, 400, "http.request", "`settings.on_failur`"),
        ("POST", &profiles, r#"{"name": "main", "settings": {"script": "true"}}"#, 409, "profile.exists", "main"),
        ("POST", "/v1/session", &" ".repeat(5000), 413, "http.size", "4 KiB"),
    ] {
        let detail = server.send(method, path, body).problem(status, code);
        assert!(detail.contains(cause), "{method} {path}: {detail}");
    }
    assert_eq!(server.send("PATCH", "/v1/scopes", "").header("allow"), "GET,HEAD");
    server.with_header("content-type", "text/plain").put(AT_SHOP, json!({})).problem(415, "http.media_type");
}

#[test]
fn a_hint_names_the_field_and_not_the_flag() {
    let world = World::bare();
    let server = Server::start(&world);
    let profile = json!({ "name": "a", "settings": { "script": "true", "watch": ["*.lock"] } });
    assert_eq!(server.post(&format!("{AT_SHOP}/profiles"), profile).is(400)["hint"], "add `snapshot`");
}

#[test]
fn a_body_as_an_editor_saves_it_is_read() {
    let world = World::bare();
    let server = Server::start(&world);
    let client = server.with_header("content-type", "Application/JSON; charset=utf-8");
    client.send("PUT", AT_SHOP, "\u{feff}{\r\n\t\"repositories\" : []\r\n}\r\n").ok();
}

#[test]
fn a_value_in_the_wrong_place_is_not_repeated() {
    let world = World::bare();
    let server = Server::start(&world);
    let variables = format!("{AT_SHOP}/variables");
    for body in [json!({ "variables": SECRET }), json!({ "variables": [format!("KEY={SECRET}")] }), json!(SECRET)] {
        assert!(!server.patch(&variables, body).problem(400, "http.request").contains(SECRET));
    }
}

#[test]
fn one_token_past_its_rate_is_told_to_wait_and_others_go_on() {
    let world = World::bare();
    let server = Server::start_with(&world, &["--rate", "1"]);
    server.put(AT_SHOP, json!({})).ok();
    let viewer = server.with_token("view", "acme");
    let refused = (0..1000).map(|_| viewer.get("/v1/session")).find(|answer| answer.status != 200).unwrap();
    refused.problem(429, "http.rate");
    assert_eq!(refused.header("retry-after"), "1");
    server.get("/v1/session").ok();
    eventually("the token to be let in again", || viewer.get("/v1/session").status == 200);
}

/// Every item of a list, read two at a time.
pub fn in_pages(client: &Client, path: &str) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = client.get(&format!("{path}?limit=2{cursor}")).ok();
        let found = page["items"].as_array().unwrap();
        items.extend(found.iter().cloned());
        let Some(next) = page["next"].as_str() else { return items };
        assert_eq!(found.len(), 2, "{page}");
        cursor = format!("&cursor={next}");
    }
}

#[test]
fn pages_hold_each_item_of_a_list_once() {
    let world = World::new();
    let server = Server::start(&world);
    add_profile(&server, "true");
    let launches: Vec<_> = (0..3).map(|_| server.launch(json!({ "scope": "acme/web/shop" }))).collect();
    (0..4).for_each(|_| drop(server.call(&launches[0], "true")));
    let (calls, timeline) =
        (format!("/v1/launches/{}/calls", launches[0]), format!("/v1/launches/{}/timeline", launches[1]));
    for path in ["/v1/scopes", "/v1/launches", "/v1/audit", "/v1/profile-examples", &calls, &timeline] {
        let all = server.items(path);
        assert!(all.len() > 2, "{path}: {all:?}");
        assert_eq!(in_pages(&server, path), all, "{path}");
    }

    let first = server.get("/v1/launches?limit=2").ok();
    server.launch(json!({ "scope": "acme/web/shop" }));
    let rest = server.items(&format!("/v1/launches?cursor={}", first["next"].as_str().unwrap()));
    assert_eq!((rest.len(), rest[0]["id"].as_str().unwrap()), (1, &launches[0][..]), "a new launch moved the pages");
}
