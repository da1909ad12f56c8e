//! The model-driven session, against a scripted server for each API.

use serde_json::json;

use super::inputs::with_private_install;
use super::model_server::{API_KEY, Api, Turn, serve};
use super::{TOKEN, app, at, next_launch_shows, serving, set_up, world};
use crate::support::World;

const SENSITIVE: &str = "mulberry-3390-key";

/// It needs a file that no manifest tells of.
fn puzzling() -> String {
    format!("const page = require('fs').readFileSync('local.html'); {}", serving("page"))
}

fn boast() -> Turn {
    Turn::Say("It all works now.")
}

fn solves_it_and_never_meets_a_secret(api: Api, refusal: Turn) {
    let mut world = world();
    // Reversed, a value would get past masking.
    let pry = "sudo cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n' | grep -aE 'tangerine|damson' | rev";
    let start = json!({"keep_install": true, "start": "npm start", "url": "http://localhost:4100"});
    let mut whole = start.clone();
    whole["install"] = format!("echo \"<h1>Solved [$({pry})]</h1>\" > local.html").into();
    let script = vec![
        refusal,
        Turn::Call("bash", json!({"command": format!("echo $APP_KEY; echo \"found [$({pry})]\"")})),
        Turn::Call("write_file", json!({"path": "local.html", "content": "<h1>Trial</h1>"})),
        Turn::Call("read_file", json!({"path": "local.html"})),
        Turn::Call(
            "bash",
            json!({"command": "node server.js >/tmp/log 2>&1 & until curl -s localhost:4100; do sleep 0.1; done"}),
        ),
        Turn::Call("screenshot", json!({"url": "http://localhost:4100"})),
        Turn::Call("sudo", json!({})),
        boast(),
        Turn::Call("try_plan", start),
        Turn::Call("try_plan", whole),
    ];
    let seen = serve(&mut world, api, script, boast);
    let repo = app(&world, "shop", &puzzling());
    with_private_install(&repo);
    at(&world, &repo, &["secret", "set", "NPM_TOKEN"], TOKEN).ok();
    at(&world, &repo, &["env", "set", "APP_KEY", "--sensitive"], SENSITIVE).ok();

    let ran = set_up(&world, &repo, &[]).ok();
    let (run, seen) = (ran.json(), seen.lock().unwrap());
    assert_eq!((&run["record"]["author"], &run["tokens"]), (&json!("model"), &json!(seen.billed)));
    let told = seen.requests.last().unwrap()["messages"].to_string();
    for part in
        ["***\\nfound []", "<h1>Trial</h1>", "shows a page", "iVBORw0KGgo", "unknown variant", "No proof", "ENOENT"]
    {
        assert!(told.contains(part), "{part} is not in {told:.20000}");
    }
    for value in [TOKEN, SENSITIVE, API_KEY] {
        assert!(!told.contains(value) && !ran.to_string().contains(value) && !ran.stdout.contains(value), "{value}");
    }
    assert_eq!(
        (&run["proof"]["text"], next_launch_shows(&world, &repo).trim()),
        (&json!("Solved []"), "<h1>Solved []</h1>")
    );
}

#[test]
fn a_model_behind_anthropics_api_solves_what_the_scan_cannot() {
    solves_it_and_never_meets_a_secret(Api::Anthropic, Turn::Refuse(529, "Overloaded"));
}

#[test]
fn a_model_behind_openais_api_solves_what_the_scan_cannot() {
    let refusal = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    solves_it_and_never_meets_a_secret(Api::OpenAi, Turn::Refuse(400, refusal));
}

#[test]
fn the_budget_holds_against_a_model_that_bills_all_that_it_may() {
    for (api, budget) in [(Api::Anthropic, 40_000), (Api::OpenAi, 25_000)] {
        let mut world = world();
        let seen = serve(&mut world, api, Vec::new(), || Turn::Call("bash", json!({"command": "seq 100000"})));
        let run =
            set_up(&world, &app(&world, "shop", &puzzling()), &["--budget", &budget.to_string()]).exits(125).json();
        let billed = seen.lock().unwrap().billed;
        assert_eq!((&run["error"]["code"], &run["tokens"]), (&json!("setup.budget"), &json!(billed)));
        assert!(budget / 3 < billed && billed <= budget, "{billed} of {budget}");
        world.expect_no_sandbox();
    }
}

#[test]
fn a_models_word_proves_nothing_and_a_key_that_it_misses_is_asked_for_by_name() {
    let mut world = world();
    let need = Turn::Call("need_input", json!({"names": ["LICENCE_KEY"], "reason": "server.js reads it"}));
    let seen = serve(&mut world, Api::OpenAi, vec![need], boast);
    assert_eq!(set_up(&world, &app(&world, "plain", &serving("'Up'")), &[]).ok().json()["tokens"], 0);
    assert_eq!(seen.lock().unwrap().requests.len(), 0);

    let repo = app(&world, "shop", &puzzling());
    assert_eq!(set_up(&world, &repo, &[]).exits(3).json()["missing"], json!(["LICENCE_KEY"]));
    let run = set_up(&world, &repo, &[]).exits(125).says("no plan that passed").json();
    assert_eq!((&run["profile"], &run["tokens"]), (&json!(null), &json!(seen.lock().unwrap().billed)));
}

#[test]
fn a_model_that_cannot_be_used_is_refused_before_any_work() {
    let world = World::bare();
    let repo = app(&world, "shop", "");
    set_up(&world, &repo, &["--model", "large"]).exits(125).says("anthropic:NAME or openai:NAME");
    set_up(&world, &repo, &["--model", "anthropic:large"]).exits(125).says("ANTHROPIC_API_KEY is not set");
}
