//! The flows of `planted_secret` that need the browser: a page that shows secrets, and a model that prints them.

use serde_json::json;

use super::model_server::{Api, Turn, serve};
use super::{app, serving, world};
use crate::planted_secret::search::Seen;
use crate::planted_secret::{CORES, SHOP, spilling, value};

#[test]
fn no_form_of_a_secret_is_in_a_proof_a_transcript_or_a_request_to_the_model() {
    let mut world = world();
    let start = "node server.js >/tmp/log 2>&1 & until curl -s localhost:4100; do sleep 0.1; done; rm /tmp/log";
    let plan =
        json!({"keep_install": true, "install": "touch ready", "start": "npm start", "url": "http://localhost:4100"});
    let script = vec![
        Turn::Call("bash", json!({"command": spilling(&format!(r#"spill "$PAYMENTS" &> ready; cat ready; {start}"#))})),
        Turn::Call("read_file", json!({"path": "ready"})),
        Turn::Call("screenshot", json!({"url": "http://localhost:4100"})),
        Turn::Call("try_plan", plan),
    ];
    let model = serve(&mut world, Api::Anthropic, script, || Turn::Say("Done."));
    let mut seen = Seen::new(&world);
    let fails = format!(
        "const key = process.env.PAYMENTS; console.log(key, '{}');
        if (!require('fs').existsSync('ready')) throw new Error(`Not ready for ${{key}}`);",
        crate::planted_secret::CONTROL
    );
    let page =
        "`<title>${key}</title><h1>Paying with ${key}</h1><p>${btoa(key)}<script>console.error('${key}')</script>`";
    let repo = app(&world, "shop", &(fails + &serving(page)));
    world.run(&["project", "add", SHOP, "--repo", repo.path()]).ok();
    seen.local(&format!("env set PAYMENTS --sensitive --scope {SHOP}"), &value(CORES[2])).ok();

    let run = seen.local(&format!("setup {} --json", repo.path()), "").ok().says("Paying with ***").json();
    assert_eq!(run["record"]["author"], "model");
    let told = json!(model.lock().unwrap().requests).to_string();
    assert!(told.contains("length 25") && told.contains("Not ready for ***"), "{told:.20000}");
    seen.note("what the model was told", told);
    seen.read_routes(run["id"].as_str());
    seen.views(&format!("setup --show --scope {SHOP},profile show setup --scope {SHOP}"));
    seen.expect_no_secret(&[]);
}
