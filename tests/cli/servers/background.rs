use serde_json::json;

use super::SECRET;
use crate::support::{Postgres, Run, Server, World, eventually};

#[test]
fn a_delivery_that_reaches_both_servers_runs_once() {
    let mut worlds = World::pair(Postgres::shared());
    worlds.iter_mut().for_each(|world| world.set("PRESTAGE_SESSION_RECHECK", "10ms"));
    let ([a, b], scope) = (&worlds, "acme/web/shop");
    a.set_secret(scope, "HOOK", SECRET).ok();
    b.typed(&format!("automation add tests --scope {scope} --webhook-secret HOOK -- true")).ok();
    let servers = [Server::start(a), Server::start(b)];
    for body in ["[1]", "[2]", "[3]"] {
        let signed = a.program("openssl").args(["dgst", "-sha256", "-r", "-hmac", SECRET]).finish_with(body).ok();
        let deliver = |server: &Server| {
            let sender =
                server.bearing("").with_header("x-hub-signature-256", &format!("sha256={:.64}", signed.stdout));
            sender.send("POST", "/v1/hooks/acme:web:shop/tests", body).is(202)["repeated"].take()
        };
        assert_eq!(servers.each_ref().map(deliver), [false, true]);
    }
    let statuses = || {
        let found = servers[0].get("/v1/scopes/acme:web:shop/automations/tests/firings").ok();
        found["firings"].as_array().unwrap().iter().map(|firing| firing["status"].clone()).collect::<Vec<_>>()
    };
    eventually("the firings' ends", || statuses().iter().all(|status| status != "waiting" && status != "running"));
    assert_eq!(json!(statuses()), json!(["succeeded", "succeeded", "succeeded"]));
    assert_eq!(servers[1].items(&format!("/v1/launches?all=true&scope={scope}")).len(), 3);
}
