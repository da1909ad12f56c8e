//! What no token can name, not even one for the whole server.

use prestage::calls::{CopyIn, CopyOut};
use prestage::launch::Pull;
use serde_json::json;

use super::{BLOG, SECRET, SHOP, bearing, client, closed_address};
use crate::support::{Server, World};

#[test]
fn a_repository_on_the_host_is_refused_wherever_one_is_named() {
    let host = World::new();
    let path = host.repo("private", &[("a", "1")]).path().to_owned();
    let server = Server::start(&host);
    server.put("/v1/scopes/acme:web:shop", json!({})).ok();
    let texts =
        [path.clone(), format!("file://{path}"), "private".into(), "ext::true".into(), "/no/such/folder".into()];
    let urls = texts.iter().map(|text| json!({ "url": text }));
    for repository in urls.chain([json!({ "folder": path }), json!({ "around": path })]) {
        for route in ["/v1/launches", "/v1/scans", "/v1/setups"] {
            server.post(route, json!({ "scope": SHOP, "repository": repository })).problem(403, "access.host");
        }
    }
    for text in &texts {
        server.put("/v1/scopes/acme:web:shop", json!({ "repositories": [text] })).problem(403, "access.host");
        let automation =
            json!({ "name": "it", "scope": SHOP, "choice": "none", "agent": ["true"], "repository": text });
        server.post("/v1/automations", json!({ "automation": automation })).problem(403, "access.host");
    }

    // A folder that the operator gave a project is that project's repository, and no other's.
    host.run(&["project", "add", SHOP, "--repo", &path]).ok();
    let request = json!({ "repository": { "folder": path } });
    server.with_token("launch", SHOP).launch(request.clone());
    server.with_token("admin", BLOG).post("/v1/launches", request).problem(403, "access.host");
}

#[test]
fn a_token_cannot_have_the_server_call_its_own_host() {
    let mut host = World::new();
    host.unset("PRESTAGE_LOCAL_GIT");
    let (server, listener) = (Server::start(&host), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    server.put("/v1/scopes/acme:web:shop", json!({})).ok();
    for start in
        ["http://127.0.0.1", "https://localhost", "git://127.0.0.1", "http://2130706433", "http://[::ffff:127.0.0.1]"]
    {
        let url = format!("{start}:{}/private.git", listener.local_addr().unwrap().port());
        for route in ["/v1/launches", "/v1/scans"] {
            server.post(route, json!({ "scope": SHOP, "repository": { "url": url } })).problem(403, "access.host");
        }
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn commands_keys_and_files_of_the_host_are_the_operators_alone() {
    let mut host = World::new();
    let nowhere = closed_address();
    host.set("HOST_ONLY", SECRET);
    host.set("GITHUB_API_URL", format!("http://{nowhere}"));
    let server = Server::start(&host);
    let admin = bearing(&server, &server.token);
    admin.typed("project add acme/web/shop").ok();
    admin.file("apply.toml", "[scopes.acme.secrets.KEY]\ncommand = 'true'\n");
    for command in [
        "secret set KEY --scope acme --command true",
        "apply apply.toml",
        "image import other root.tar",
        "image pull NOWHERE/other",
        "image build other",
        "plugin add oci://NOWHERE/other --scope acme",
        "profile add dev --scope acme --from-devcontainer .",
        "scan github:acme/shop --scope acme/web/shop",
        "setup git://NOWHERE/shop --scope acme/web/shop --model openai:any",
    ] {
        admin.typed(&command.replace("NOWHERE", &nowhere)).exits(125).says("access.host");
    }
    let sandbox = admin.set_up("echo \"got ${#HOST_ONLY}\"", &["--scope", SHOP, "--secret", "HOST_ONLY"]);
    assert!(sandbox.warnings().contains("secret HOST_ONLY has no value"), "{}", sandbox.warnings());

    let (id, path) = (sandbox.id.parse().unwrap(), host.dir().join("out"));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let launcher = host.launcher().with_caller(host.launcher().authenticate(&server.token).await.unwrap());
        let refusals = [
            launcher.run(CopyIn { id: Clone::clone(&id), from: path.clone(), to: "in".into() }).await.err(),
            launcher.run(CopyOut { id: id.clone(), from: ".".into(), to: path.clone() }).await.err(),
            launcher.run(Pull { id: id.clone(), into: Some(path.clone()), caller_dir: None }).await.err(),
            launcher.forward(&id, 80, None).await.err(),
        ];
        assert_eq!(refusals.map(|refusal| refusal.unwrap().code), ["access.host"; 4]);
    });
}

#[test]
fn a_script_takes_a_secret_from_its_own_callers_environment() {
    let host = World::new();
    let server = Server::start(&host);
    let mut admin = client(&server, "admin", SHOP);
    admin.set("MINE", SECRET);
    let sandbox = admin.set_up("echo \"got ${#MINE} $MINE\"", &["--secret", "MINE"]);
    assert!(sandbox.logs().contains("got 16 ***"), "{}", sandbox.logs());
}
