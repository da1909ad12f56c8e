//! Tokens, roles, sharing, quotas and the audit log.

use serde_json::Value;

use super::{BLOG, SECRET, SHOP, bearing, client};
use crate::support::{Run, Server, World, eventually};

#[test]
fn a_token_mints_none_that_is_wider_or_outlives_it() {
    let host = World::bare();
    let made = host.typed("token create lead --scope acme/web --role admin --expires 1h --json").ok().json();
    let secret = made["secret"].as_str().unwrap();
    let server = Server::start(&host);
    let lead = bearing(&server, secret);
    for wider in ["--whole-server", "--scope acme", "--scope acme/webshop"] {
        lead.typed(&format!("token create wide {wider} --role view")).exits(125).says("access.scope");
    }
    lead.typed("token create long --scope acme/web --role view --expires 2h").exits(125).says("outlive");
    let child = lead.typed("token create ci --scope acme/web/shop --role launch --json").ok().json();
    assert_eq!(child["expires"], made["expires"]);
    let ci = bearing(&server, child["secret"].as_str().unwrap());
    ci.typed("token show").ok().says("acme/web/shop");
    ci.typed("token create more --scope acme/web/shop --role view").exits(125).says("access.role");
    lead.typed("token list").ok().says("ci").never_says("whole server").never_says("pst_");
    let servers = server.get("/v1/session").ok()["id"].take();
    lead.run(&["token", "revoke", servers.as_str().unwrap()]).exits(125).says("token.unknown");
    assert_eq!(host.stored_files_holding(secret, &[]), "");

    host.run(&["token", "revoke", made["id"].as_str().unwrap()]).ok();
    for ended in [lead, ci] {
        ended.typed("ls").exits(125).says("revoked");
    }
    let mut secret = String::new();
    // On a slow machine its time can be over before it is made.
    eventually("a brief token", || {
        secret = host.typed("token create brief --whole-server --role view --expires 2s").stdout;
        !secret.is_empty()
    });
    let brief = bearing(&server, &secret);
    eventually("the token to expire", || brief.typed("token show").stderr.contains("has expired"));
}

#[test]
fn a_siblings_launch_is_unknown_and_a_viewer_only_looks() {
    let host = World::new();
    let server = Server::start(&host);
    let (shop, blog) = (client(&server, "launch", SHOP), client(&server, "admin", BLOG));
    let viewer = client(&server, "view", "acme");
    let repo = shop.repo("shop", &[("a", "1")]);
    let id = shop.launch(&[repo.path()]).id;
    let changes = ["exec ID -- true", "exec ID -c true", "cp ID:a .", "port ID 80", "pull ID", "diff ID", "rm ID"];
    for command in changes.map(|command| command.replace("ID", &id)) {
        blog.typed(&command).exits(125).says("launch.unknown");
        viewer.typed(&command).exits(125).says("access.role");
    }
    for command in [format!("timeline {id}"), format!("logs {}", &id[..4])] {
        blog.typed(&command).exits(125).says("launch.unknown");
        viewer.typed(&command).ok();
    }
    assert_eq!((blog.launches().len(), viewer.launches().len()), (0, 1));
    blog.run(&["launch", repo.path(), "--scope", SHOP]).exits(125).says("access.scope");
    viewer.run(&["launch", repo.path(), "--scope", SHOP]).exits(125).says("access.role");
}

#[test]
fn revoking_a_token_hangs_up_its_shell() {
    let host = World::new();
    let server = Server::start(&host);
    let shop = client(&server, "launch", SHOP);
    let id = shop.launch(&["--no-repo"]).id;
    let running = shop.command(&["exec", &id, "--", "bash", "-c", "echo started; sleep 600"]).start();
    running.wait_for("started");
    host.run(&["token", "revoke", shop.typed("token show --json").json()["id"].as_str().unwrap()]).ok();
    running.finish().exits(125).says("outcome unknown");
}

#[test]
fn the_launch_role_supplies_no_script_and_widens_no_profile() {
    let host = World::new();
    host.run(&["profile", "add", "main", "--scope", SHOP, "--script", &host.script("true")]).ok();
    host.typed(&format!("profile edit main --scope {SHOP} --image {} --processes 500", crate::support::IMAGE)).ok();
    let server = Server::start(&host);
    let shop = client(&server, "launch", SHOP);
    shop.run(&["launch", "--no-repo", "--script", &shop.script("true")]).exits(125).says("may not supply a script");
    shop.typed("launch --no-repo --image other").exits(125).says("the profile's image");
    shop.typed("launch --no-repo --processes 501").exits(125).says("the profile's process limit");
    shop.typed("profile edit main --timeout 1m").exits(125).says("access.role");
    shop.typed("launch --no-repo --processes 400").ok();
}

#[test]
fn a_wider_levels_secret_is_used_only_while_it_is_shared() {
    let host = World::new();
    host.set_secret("acme", "KEY", SECRET).ok();
    let server = Server::start(&host);
    let shop = client(&server, "admin", SHOP);
    let script = shop.script("echo \"got ${#KEY}\"");
    let add = |world: &World, name, scope| {
        world.run(&["profile", "add", name, "--scope", scope, "--script", &script, "--secret", "KEY"])
    };
    let gets_it = |args: &[&str]| shop.launch(&[&["--no-repo"], args].concat()).logs().contains("got 16");
    add(&shop, "own", SHOP).exits(125).says("does not share").says("secret share KEY --scope acme");
    shop.typed("secret list").ok().never_says("KEY");
    shop.typed("secret check KEY").exits(125).says("access.secret");
    shop.typed("secret share KEY --scope acme").exits(125).says("access.scope");
    let given = shop.launch(&["--no-repo", "--script", &script, "--secret", "KEY"]);
    host.run(&["restart", &given.id]).ok();
    assert!(given.warnings().contains("does not share") && !given.logs().contains("got 16"), "{}", given.logs());

    // The level's own profile has it, and so has one that the operator wrote until a token changes that.
    add(&host, "wide", "acme").ok();
    add(&host, "operators", SHOP).ok();
    assert!(gets_it(&["--profile", "wide"]) && gets_it(&["--profile", "operators"]));
    shop.typed("profile edit operators --timeout 1m").exits(125).says("does not share");

    host.command(&["secret", "set", "KEY", "--scope", "acme", "--share"]).finish_with(SECRET).ok();
    add(&shop, "own", SHOP).ok();
    shop.typed("secret list").ok().says("KEY");
    assert!(gets_it(&["--profile", "own"]));
    host.typed("secret unshare KEY --scope acme").ok();
    assert!(!gets_it(&["--profile", "own"]));
}

#[test]
fn a_scope_has_no_more_live_sandboxes_than_its_limit() {
    let host = World::new();
    let server = Server::start(&host);
    let (shop, web) = (client(&server, "admin", SHOP), client(&server, "admin", "acme/web"));
    client(&server, "admin", "acme").typed("project limit acme/web --sandboxes 2").ok();
    web.typed("project limit acme/web --sandboxes 9").exits(125).says("access.scope");
    shop.typed("project limit").ok().says("acme/web");

    let racing: Vec<_> = (0..4).map(|_| shop.command(&["launch", "--no-repo"]).start()).collect();
    let (ready, refused): (Vec<_>, Vec<_>) = racing.into_iter().map(|it| it.finish()).partition(|ran| ran.code == 0);
    assert_eq!(ready.len(), 2);
    refused.into_iter().for_each(|ran| drop(ran.says("acme/web is at its limit")));
    let first = ready[0].stdout.trim();
    shop.run(&["stop", first]).ok();
    shop.launch(&["--no-repo"]);
    for command in ["start", "restart"] {
        shop.run(&[command, first]).exits(125).says("quota.sandboxes");
    }
    host.typed("project limit acme/web --unset").ok();
    shop.run(&["start", first]).ok();
}

#[test]
fn changes_and_refusals_are_audited_without_their_values() {
    let host = World::bare();
    let server = Server::start(&host);
    let (shop, blog) = (client(&server, "admin", SHOP), client(&server, "admin", BLOG));
    shop.set_secret(SHOP, "KEY", SECRET).ok();
    shop.typed(&format!("env set PLAIN={SECRET}")).ok();
    shop.typed("secret rm GONE").exits(125);
    shop.typed("secret list").ok();
    blog.typed("secret rm KEY --scope acme/web/shop").exits(125);

    let told = |page: &Value| -> Vec<String> {
        let words = |entry: &Value| ["action", "subject", "outcome"].map(|it| entry[it].as_str().unwrap()).join(" ");
        page["entries"].as_array().unwrap().iter().map(words).collect()
    };
    let first = shop.typed("audit --json --limit 2").ok().json();
    assert_eq!(told(&first), ["RemoveSecret GONE secret.unknown", "SetVariables PLAIN done"]);
    assert_eq!(first["entries"][0]["caller"]["name"], "admin");
    let rest = shop.run(&["audit", "--json", "--before", first["next"].as_str().unwrap()]).ok().json();
    assert_eq!((&told(&rest)[0][..], told(&rest).len(), &rest["next"]), ("SetSecret KEY done", 2, &Value::Null));
    assert_eq!(told(&blog.typed("audit --json").ok().json())[0], "RemoveSecret KEY access.scope");
    host.typed("audit").ok().says("(operator)").says("CreateToken").never_says(SECRET).never_says("pst_");
    client(&server, "launch", SHOP).typed("audit").exits(125).says("access.role");
}
