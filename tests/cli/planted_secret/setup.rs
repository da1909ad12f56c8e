//! `prestage setup`, for a project whose tests are its proof.

use serde_json::json;

use super::search::Seen;
use super::{CORES, SHOP, spilling, value};
use crate::support::World;

/// A registry without TLS, so that the install gets the token itself.
const NPMRC: &str = "@acme:registry=http://npm.example.com/\n//npm.example.com/:_authToken=${NPM_TOKEN}\n";

#[test]
fn no_form_of_a_secret_is_in_a_setup_run_its_record_or_its_profile() {
    let world = World::new();
    let mut seen = Seen::new(&world);
    let record = json!({
        "version": 1,
        "install": [{ "run": "bash install.sh" }],
        "test": [{ "run": "bash test.sh" }],
        "watch": ["install.sh"],
    });
    let install =
        spilling(r#"spill "$NPM_TOKEN"; [[ $NPM_TOKEN == *stored* ]] || ! echo "npm error code E401 for $NPM_TOKEN""#);
    let repo = world.repo(
        "shop",
        &[
            ("package.json", "{}"),
            (".npmrc", NPMRC),
            (".prestage/env-setup.json", &record.to_string()),
            ("install.sh", &install),
            ("test.sh", &spilling(r#"spill "$PAYMENTS""#)),
        ],
    );
    let path = repo.path();
    world.run(&["project", "add", SHOP, "--repo", path]).ok();
    seen.local(&format!("env set PAYMENTS --sensitive --scope {SHOP}"), &value(CORES[2])).ok();

    // The first token is refused, and the second resumes the run.
    seen.local(&format!("secret set NPM_TOKEN --scope {SHOP}"), &value(CORES[1])).ok();
    let run = seen.local(&format!("setup {path} --json"), "").exits(3).says("was refused").json();
    let id = run["id"].as_str().unwrap();
    seen.read_routes(None);
    seen.read_routes(Some(id));
    seen.look_at_rest();
    seen.local(&format!("secret set NPM_TOKEN --scope {SHOP}"), &value(CORES[0])).ok();
    seen.local(&format!("setup {path} --json"), "").ok().says("length 25");
    seen.read_routes(Some(id));
    seen.views(&format!("setup --show --scope {SHOP},profile show setup --scope {SHOP}"));

    let launched = seen.remote(&format!("launch {path} --json")).ok().json();
    seen.look_inside(launched["id"].as_str().unwrap());
    seen.expect_no_secret(&[]);
}
