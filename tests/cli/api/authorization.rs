//! Every route of the table, with no token, a sibling project's token and too low a role.

use prestage::access::Role;
use prestage_server::http::{Route, routes};
use serde_json::{Value, json};

use super::{AT_SHOP, SECRET, SHOP, serve_git};
use crate::support::{Answer, Client, Server, World};

/// These are about the token itself, or about nothing that a scope holds.
const UNSCOPED: [&str; 4] = ["whoAmI", "remote", "signOut", "listProfileExamples"];

/// One of everything, in the shop.
struct Shop {
    document: Value,
    url: String,
    launch: String,
    setup: String,
    snapshot: String,
    token: String,
}

impl Shop {
    fn new(world: &World, admin: &Client) -> Self {
        let npmrc = "//registry.example.com/:_authToken=${NPM_TOKEN}\n";
        let url = serve_git(world, &world.repo("shop", &[("package.json", "{}"), (".npmrc", npmrc)]));
        let id = |made: Value| made["id"].as_str().unwrap().to_owned();
        admin.put(AT_SHOP, json!({ "repositories": [url] })).ok();
        admin.put("/v1/scopes/acme:web:blog", json!({})).ok();
        let profile = json!({ "name": "it", "settings": { "script": "echo built", "snapshot": true } });
        admin.post(&format!("{AT_SHOP}/profiles"), profile).ok();
        let source = json!({ "scope": SHOP, "repository": { "url": url } });
        Self {
            document: admin.get("/openapi.json").ok(),
            launch: admin.launch(source.clone()),
            setup: id(admin.post("/v1/setups", source).ok()),
            snapshot: id(admin.items("/v1/snapshots").remove(0)),
            token: id(admin.post("/v1/tokens", json!({ "name": "it", "role": "view", "scope": SHOP })).ok()),
            url,
        }
    }

    /// A route that needs fields of its own gets them here.
    fn body(&self, route: &Route) -> Value {
        match route.name {
            "launch" | "scan" | "newSetup" => json!({ "scope": SHOP, "repository": { "url": self.url } }),
            "createToken" => json!({ "name": "new", "role": "view", "scope": SHOP }),
            "addProfile" => json!({ "name": "new", "settings": { "script": "true" } }),
            "setSecret" => json!({ "value": SECRET }),
            "setGitCredential" => json!({ "credential": { "password": SECRET } }),
            "setVariables" => json!({ "variables": [{ "name": "it", "value": "1" }] }),
            "importVariables" => json!({ "content": "A=1" }),
            "addPlugin" => json!({ "bundled": "none" }),
            "setAgent" => json!({ "agent": ["true"] }),
            "addAutomation" => {
                json!({ "automation": { "name": "it", "scope": SHOP, "choice": "none", "agent": ["true"] } })
            }
            "call" | "streamCall" => json!({ "command": "true", "call": "it" }),
            "editFile" => json!({ "path": "package.json", "old": "{}", "new": "[]" }),
            _ => json!({}),
        }
    }

    /// The route's request for what the shop has.
    fn ask(&self, client: &Client, route: &Route) -> Answer {
        let id = match route.path.split('/').nth(2) {
            Some("setups") => &self.setup,
            Some("snapshots") => &self.snapshot,
            Some("tokens") => &self.token,
            _ => &self.launch,
        };
        let values = [("id", &id[..]), ("scope", "acme:web:shop"), ("name", "it"), ("call", "it"), ("preset", "codex")];
        let path =
            values.iter().fold(route.path.to_owned(), |path, (name, it)| path.replace(&format!("{{{name}}}"), it));
        let described = &self.document["paths"][route.path][route.method.as_str().to_lowercase()];
        let in_query = described["parameters"].as_array().unwrap().iter().filter(|it| it["in"] == "query");
        let pairs = in_query.filter_map(|parameter| match parameter["name"].as_str()? {
            name @ ("scope" | "within") => Some(format!("{name}={SHOP}")),
            "path" => Some("path=/tmp/it".into()),
            _ => None,
        });
        let body = if route.takes_json() { self.body(route).to_string() } else { String::new() };
        client.send(route.method.as_str(), &format!("{path}?{}", pairs.collect::<Vec<_>>().join("&")), body)
    }
}

#[test]
fn every_route_refuses_a_stranger_a_sibling_project_and_too_low_a_role() {
    let mut world = World::new();
    world.set("PRESTAGE_SESSION_RECHECK", "10ms");
    let server = Server::start(&world);
    let shop = Shop::new(&world, &server);
    let own = [Role::View, Role::Launch, Role::Admin].map(|role| (role, server.with_token(role.as_str(), SHOP)));
    let sibling = server.with_token("admin", "acme/web/blog");
    let (mut guarded, open): (Vec<_>, Vec<_>) = routes().into_iter().partition(|route| route.role.is_some());
    assert!(open.iter().all(|route| ["signIn", "webhook"].contains(&route.name)), "a new route takes no token");

    // Each route is then used in earnest, so those that take something away come last.
    guarded.sort_by_key(|route| {
        let last = ["stopLaunch", "startLaunch", "restartLaunch", "finishSession", "removeLaunch", "removeScope"];
        (last.iter().position(|name| *name == route.name), route.method == "DELETE")
    });
    let mut faults = Vec::new();
    for route in &guarded {
        let mut expect = |holds: bool, what: &str, answer: &Answer| {
            faults.extend((!holds).then(|| format!("{}, {what}: {answer}", route.name)));
        };
        for token in ["", "pst_unknown"] {
            let answer = shop.ask(&server.bearing(token), route);
            expect(answer.status == 401, "without a token", &answer);
        }
        let outside = shop.ask(&sibling, route);
        let is_refused = outside.json()["code"] == "access.scope" || outside.status == 404;
        expect(is_refused != UNSCOPED.contains(&route.name), "for a sibling", &outside);
        for (_, client) in own.iter().filter(|(role, _)| Some(*role) < route.role) {
            let answer = shop.ask(client, route);
            expect(answer.status == 403 && answer.json()["code"] == "access.role", "for too low a role", &answer);
        }
        // The refusals count only if the same request gets through with the role in the table.
        let entitled = &own.iter().find(|(role, _)| Some(*role) == route.role).unwrap().1;
        // No scope sets its own quota.
        let answer = shop.ask(if route.name == "setQuota" { &server } else { entitled }, route);
        let is_as_refused = is_refused && answer.bytes == outside.bytes;
        let is_unread = answer.json()["code"].as_str().is_some_and(|code| code.starts_with("http."));
        expect(![401, 403, 500].contains(&answer.status) && !is_as_refused && !is_unread, "for its role", &answer);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_list_with_no_scope_holds_only_what_the_token_reaches() {
    let world = World::new();
    let server = Server::start(&world);
    Shop::new(&world, &server);
    server.put(&format!("{AT_SHOP}/secrets/KEY"), json!({ "value": SECRET })).ok();
    server.patch(&format!("{AT_SHOP}/variables"), json!({ "variables": [{ "name": "A", "value": "1" }] })).ok();
    let sibling = server.with_token("admin", "acme/web/blog");
    for route in routes().iter().filter(|route| route.method == "GET" && !route.path.contains('{')) {
        let answer = sibling.get(route.path);
        assert!(!answer.to_string().contains(SHOP), "{answer}");
    }
}
