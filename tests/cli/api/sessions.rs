//! The first start, and browsers.

use rustix::process::Signal;
use serde_json::json;

use super::AT_SHOP;
use crate::support::{Client, Server, World};

/// A client with a session's cookie and no token, and the session's CSRF value.
pub fn sign_in(client: &Client) -> (Client, String) {
    let answer = client.bearing("").post("/v1/session", json!({ "token": client.token }));
    let cookie = answer.header("set-cookie").split(';').next().unwrap();
    let browser = client.bearing("").with_header("cookie", &format!("theme=dark; {cookie}"));
    (browser, answer.ok()["csrf"].as_str().unwrap().into())
}

#[test]
fn only_the_first_start_prints_a_sign_in_link() {
    let world = World::bare();
    let server = Server::without_token(&world, &[]);
    let printed = server.process.printed();
    let link = format!("Sign in at {}/#token=", server.url);
    let token = printed.lines().find_map(|line| line.strip_prefix(&link)).expect(&printed);
    server.get("/v1/scopes").problem(401, "http.unauthenticated");
    assert_eq!(server.bearing(token).get("/v1/session").ok()["role"], "admin");
    server.stop(Signal::TERM).ok();

    let server = Server::without_token(&world, &[]);
    server.bearing(token).get("/v1/session").ok();
    server.stop(Signal::INT).ok().never_says("token");
}

#[test]
fn it_listens_on_loopback_by_default_and_says_when_its_port_is_taken() {
    let world = World::bare();
    world.run(&["serve", "--help"]).ok().says("127.0.0.1:7433");
    let server = Server::start(&world);
    world.run(&["serve", "--listen", &server.url["http://".len()..]]).exits(125).says("--listen");
    world.run(&["serve", "--listen", "127.0.0.1:0", "--public-url", "example.com"]).exits(125).says("https://");
}

#[test]
fn a_cookie_is_closed_to_scripts_and_other_sites_and_holds_no_token() {
    let world = World::bare();
    let server = Server::start_with(&world, &["--public-url", "https://prestage.example.com"]);
    let cookie_at = |host: &str| {
        let client = server.bearing("").with_header("host", host);
        client.post("/v1/session", json!({ "token": server.token })).header("set-cookie").to_owned()
    };
    let cookie = cookie_at("localhost:7433");
    assert!(cookie.ends_with("; HttpOnly; SameSite=Strict") && !cookie.contains(&server.token), "{cookie}");
    assert!(cookie_at("prestage.example.com").ends_with("; Secure"));
    server.bearing("").post("/v1/session", json!({ "token": "pst_wrong" })).problem(401, "access.token");
}

#[test]
fn a_cookie_alone_changes_nothing() {
    let world = World::bare();
    let server = Server::start(&world);
    let ((browser, csrf), (_, others)) = (sign_in(&server), sign_in(&server));
    assert!(!browser.get("/v1/session").ok().to_string().contains(&csrf));
    browser.put(AT_SHOP, json!({})).problem(403, "http.csrf");
    browser.with_header("x-csrf-token", &others).put(AT_SHOP, json!({})).problem(403, "http.csrf");
    let page = browser.with_header("x-csrf-token", &csrf);
    page.with_header("origin", "http://127.0.0.1:3000").put(AT_SHOP, json!({})).problem(403, "http.origin");
    assert_eq!(server.items("/v1/scopes").len(), 0);
    page.with_header("origin", &server.url).put(AT_SHOP, json!({})).ok();
}

#[test]
fn a_session_outlives_its_server_and_ends_with_a_sign_out_or_its_token() {
    let world = World::bare();
    let first = Server::start(&world);
    first.put(AT_SHOP, json!({})).ok();
    let viewer = first.with_token("view", "acme").with_header("host", "localhost");
    let ((mut one, csrf), (mut other, _)) = (sign_in(&viewer), sign_in(&viewer));
    drop(first);
    let server = Server::start(&world);
    (one.url, other.url) = (server.url.clone(), server.url.clone());

    one.with_header("x-csrf-token", &csrf).delete("/v1/session").is(204);
    one.get("/v1/session").problem(401, "http.unauthenticated");
    let token = other.get("/v1/session").ok();
    server.delete(&format!("/v1/tokens/{}", token["id"].as_str().unwrap())).ok();
    other.get("/v1/session").problem(401, "access.token");
}

#[test]
fn a_name_that_is_not_the_servers_own_is_refused() {
    let world = World::bare();
    let server = Server::start_with(&world, &["--public-url", "https://Prestage.example.com"]);
    for host in ["localhost:9000", "192.0.2.7:7433", "[::1]:7433", "prestage.example.com", "PRESTAGE.example.com:443"] {
        server.with_header("host", host).get("/v1/scopes").ok();
    }
    for host in ["example.com", "localhost.example.com", "127.0.0.1.example.com", ""] {
        server.with_header("host", host).get("/openapi.json").problem(421, "http.host");
    }
    server.with_header("origin", "https://prestage.example.com").get("/v1/scopes").ok();
}

#[test]
fn every_answer_has_the_security_headers() {
    let world = World::bare();
    let server = Server::start(&world);
    for answer in [server.get("/v1/scopes"), server.get("/v1/nothing"), server.bearing("").get("/v1/scopes")] {
        let policy = answer.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"), "{policy}");
        assert_eq!((answer.header("x-content-type-options"), answer.header("cache-control")), ("nosniff", "no-store"));
    }
}
