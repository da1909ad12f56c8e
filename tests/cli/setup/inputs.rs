//! Secrets that only a person can give: asking, waiting, resuming, and who gets them.

use serde_json::json;

use super::{RECORD, TOKEN, app, at, next_launch_shows, package, serving, set_up, world};
use crate::support::{Repo, Terminal, World, eventually};

const KEY: &str = "sk_test_quince7731fig0042";

/// Its install fails unless it has the token. The registry has no TLS, so the token is not brokered.
pub fn with_private_install(repo: &Repo) {
    let check = "node -e \"require('crypto').hash('sha1', process.env.NPM_TOKEN || '') == '$HASH' || \
        (console.log('npm error code E401'), process.exit(1))\"";
    let hash = "16cf5ef46446f44e0ffa891cb6fdfbc0e9810df5";
    let scripts = package(json!({ "start": "node server.js", "postinstall": check.replace("$HASH", hash) }));
    let npmrc =
        repo.read(".npmrc") + "@acme:registry=http://npm.example.com/\n//npm.example.com/:_authToken=${NPM_TOKEN}\n";
    repo.commit("Go private", &[("package.json", &scripts), (".npmrc", &npmrc)]);
}

#[test]
fn a_missing_token_is_named_with_its_place_and_command_before_any_sandbox_starts() {
    let world = World::sharing_plugins();
    let repo = app(&world, "shop", "");
    with_private_install(&repo);
    let run = set_up(&world, &repo, &[]).exits(3).json();
    assert_eq!(
        (&run["status"], &run["missing"], &run["launches"]),
        (&json!("needs_input"), &json!(["NPM_TOKEN"]), &json!([]))
    );
    let command = format!("prestage secret set NPM_TOKEN --scope {}", run["scope"].as_str().unwrap());
    assert_eq!((&run["needs"][0]["found"], &run["needs"][0]["command"]), (&json!(".npmrc:5"), &json!(command)));
    at(&world, &repo, &["setup"], "").exits(3).says(&command);
    assert_eq!(set_up(&world, &repo, &["--show"]).ok().json()["id"], run["id"]);
}

#[test]
fn a_refused_token_is_asked_for_again_and_the_right_one_reaches_the_install_alone() {
    let world = world();
    let repo = app(&world, "shop", &serving("'Token: ' + (process.env.NPM_TOKEN || 'none')"));
    with_private_install(&repo);
    world.set_secret("local", "NPM_TOKEN", "expired-1188-token").ok();
    let waiting = set_up(&world, &repo, &[]).exits(3).says("whose stored value was refused").json();

    world.set_secret("local", "NPM_TOKEN", TOKEN).ok().says("goes on");
    eventually("the run to end by itself", || set_up(&world, &repo, &["--show"]).json()["status"] == "ready");
    let run = set_up(&world, &repo, &["--show"]).never_says(TOKEN).json();
    assert_eq!((&run["id"], &run["record"]["secrets"]), (&waiting["id"], &json!(["NPM_TOKEN"])));
    let sandbox = world.launch(&[repo.path()]);
    assert_eq!(sandbox.sh("curl -s localhost:4100").ok().stdout, "Token: none");
    assert_eq!(sandbox.events("setup_started")[0]["secrets"], json!([]));
}

#[test]
fn a_registry_that_wants_a_token_which_no_file_names_is_given_one_of_its_own() {
    let world = world();
    let repo = app(&world, "shop", &serving("'Up'"));
    let check = "node -e \"process.exit(+!process.env.NPM_TOKEN_NPM_EXAMPLE_COM)\" && grep -q _authToken ~/.npmrc \
        || ! echo npm error code E401";
    let npmrc = repo.read(".npmrc") + "@acme:registry=https://npm.example.com/\n";
    let scripts = package(json!({ "start": "node server.js", "postinstall": check }));
    repo.commit("Go private", &[("package.json", &scripts), (".npmrc", &npmrc)]);
    assert_eq!(set_up(&world, &repo, &[]).exits(3).json()["missing"], json!(["NPM_TOKEN_NPM_EXAMPLE_COM"]));
    at(&world, &repo, &["secret", "set", "NPM_TOKEN_NPM_EXAMPLE_COM"], TOKEN).ok();
    set_up(&world, &repo, &[]).ok();
}

#[test]
fn a_key_blocks_only_the_app_that_will_not_start_without_it() {
    let world = world();
    let example = [(".env.example", "STRIPE_SECRET_KEY=\nSENDGRID_API_KEY=\n")];
    let easy = app(&world, "easy", &serving("'Open'"));
    easy.commit("Ask", &example);
    let run = set_up(&world, &easy, &[]).ok().json();
    assert_eq!(run["record"]["without"], json!(["STRIPE_SECRET_KEY", "SENDGRID_API_KEY"]));

    let check = "for (const name of ['STRIPE_SECRET_KEY', 'MAPS_TOKEN'])
        if (!process.env[name]) throw new Error(`Missing environment variable ${name}`);";
    let strict =
        app(&world, "strict", &format!("{check}{}", serving("'Paying with ' + process.env.STRIPE_SECRET_KEY")));
    strict.commit("Ask", &example);
    let run = set_up(&world, &strict, &[]).exits(3).says("prestage env set STRIPE_SECRET_KEY --sensitive").json();
    assert_eq!(run["missing"], json!(["STRIPE_SECRET_KEY"]));

    // No file names the second key, so only the app's failure can.
    at(&world, &strict, &["env", "set", "STRIPE_SECRET_KEY", "--sensitive"], KEY).ok();
    assert_eq!(set_up(&world, &strict, &[]).exits(3).json()["missing"], json!(["MAPS_TOKEN"]));
    at(&world, &strict, &["secret", "set", "MAPS_TOKEN"], TOKEN).ok();
    let run = set_up(&world, &strict, &[]).ok().never_says(KEY).never_says(TOKEN).json();
    assert_eq!(run["proof"]["text"], "Paying with ***");
    assert!(!strict.read(RECORD).contains(KEY));
}

#[test]
fn on_a_terminal_it_asks_without_echo_and_goes_on() {
    let world = world();
    let repo = app(&world, "shop", &serving("'Key of ' + process.env.STRIPE_SECRET_KEY.length"));
    repo.commit("Ask", &[(".env.example", "STRIPE_SECRET_KEY=\nSENDGRID_API_KEY=\n")]);
    with_private_install(&repo);
    let (terminal, mut running) = Terminal::start(world.command(&["setup", repo.path()]));
    for (name, value) in [("NPM_TOKEN", TOKEN), ("STRIPE_SECRET_KEY", KEY), ("SENDGRID_API_KEY", "")] {
        running.wait_for(&format!("Value of {name}"));
        eventually("echo to be off", || !terminal.is_cooked());
        running.write(format!("{value}\n"));
    }
    running.slow().finish().ok().says("starts warm").never_says(TOKEN).never_says(KEY);
    assert_eq!(next_launch_shows(&world, &repo), format!("Key of {}", KEY.len()));
    at(&world, &repo, &["env", "list"], "").ok().says("STRIPE_SECRET_KEY").says("(sensitive)").never_says("NPM_TOKEN");
}
