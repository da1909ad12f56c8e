//! Launches, calls, snapshots, restarts, automations and pulls.

use serde_json::json;

use super::search::Seen;
use super::{CORES, SHOP, spilling, value};
use crate::support::{Run, World};

#[test]
fn no_form_of_a_secret_is_in_anything_stored_logged_or_served() {
    let world = World::new();
    let mut seen = Seen::new(&world);
    let [stored, given, variable, git_token] = CORES.map(value);
    let repo = world.repo("shop", &[("package.json", "{}")]);
    let (path, spill) = (repo.path(), |rest: &str| world.script(spilling(rest)));
    world.typed(&format!("project add {SHOP} --repo {path}")).ok();
    world.typed("project add acme/web/blog --repo https://git.example.com/blog").ok();
    seen.local("project credential set --scope acme/web/blog", &git_token.replace(' ', "")).ok();
    seen.local(&format!("env set PAYMENTS --sensitive --scope {SHOP}"), &variable).ok();
    let saved = seen.server.put("/v1/scopes/acme:web:shop/secrets/TOKEN", json!({ "value": stored })).ok();
    seen.note("the saving of a secret", saved.to_string());
    let setup = spill(r#"spill "$TOKEN"; spill "$PAYMENTS"; echo "$TOKEN" > /tmp/token"#);
    let start = spill(r#"spill "${TOKEN:-}"; sleep 600 &"#);
    world
        .typed(&format!("profile add app --scope {SHOP} --script {setup} --start {start} --secret TOKEN --snapshot"))
        .ok();
    world.typed(&format!("automation add app --scope {SHOP} -- printenv PAYMENTS")).ok();

    let launched = seen.remote(&format!("launch {path} --json")).ok().says("length 25").says("***").json();
    let id = launched["id"].as_str().unwrap();
    seen.call(id, &spilling(r#"spill "$PAYMENTS"; env; echo work > new"#)).ok().says("length 25");
    seen.look_at_rest();
    for line in ["stop ID", "start ID", "restart ID", "exec ID -- env", "diff ID", "cp ID:. copy", "calls ID --json"] {
        seen.remote(&line.replace("ID", id)).ok();
    }
    seen.look_inside(id);
    seen.keep(world.command(&["pull", id]).current_dir(path).finish()).ok();
    seen.local(&format!("automation run app --scope {SHOP}"), "").ok().says("***");
    let leaves_a_file = spill(r#"spill "$GIVEN"; echo "$GIVEN" > ~/left; exit 1"#);
    let mut refused = world.command(&["launch", "--no-repo", "--script", &leaves_a_file, "--secret", "GIVEN"]);
    seen.keep(refused.env("GIVEN", &given).start().slow().finish()).exits(125).says("length 25");

    seen.views(&format!(
        "secret check TOKEN --scope {SHOP},profile show app --scope {SHOP},project show acme/web/blog,scan {path}"
    ));
    seen.expect_no_secret(&[]);
}
