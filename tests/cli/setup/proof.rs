//! What counts as proof, and what the scan and the diagnoses can mend with no model.

use serde_json::json;

use super::{RECORD, app, at, next_launch_shows, package, serving, set_up, world};
use crate::support::{Run, eventually};

#[test]
fn a_page_is_proven_twice_and_the_next_launch_is_warm_with_the_latest_source_built() {
    let world = world();
    let repo =
        app(&world, "shop", &serving("require('fs').readFileSync('dist.html') + process.env.SESSION_SECRET.length"));
    let scripts = package(json!({ "start": "node server.js", "build": "cp page.html dist.html", "test": "true" }));
    let files = [
        ("package.json", scripts.as_str()),
        ("page.html", "<title>Shop</title><h1>Open</h1>"),
        (".env.example", "SESSION_SECRET=\n"),
        (".gitignore", "dist.html\n.env\n"),
    ];
    repo.commit("Build", &files);
    let run = set_up(&world, &repo, &[]).ok().never_says("Installing Chromium").json();
    assert_eq!((&run["status"], &run["missing"], &run["tokens"]), (&json!("ready"), &json!([]), &json!(0)));
    let proof = json!({"kind": "page", "url": "http://localhost:4100/", "title": "Shop", "signed_in": false, "text": "Open\n64"});
    assert_eq!((&run["proof"], run["launches"].as_array().unwrap().len()), (&proof, 2));
    assert!(std::fs::read(run["screenshot"].as_str().unwrap()).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(serde_json::from_str::<serde_json::Value>(&repo.read(RECORD)).unwrap(), run["record"]);
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored", "-uall"]), format!("?? {RECORD}"));
    world.expect_no_sandbox();

    // The record is no work of the agent's, and the browser is in no snapshot.
    let agent = "curl -s $PRESTAGE_APP_URL; echo \" $PRESTAGE_TEST\"; ls /opt";
    at(&world, &repo, &["run", "--", "bash", "-c", agent], "").ok().says("64 npm test").never_says("browser");
    world.expect_no_sandbox();
    repo.commit("Close", &[("page.html", "<h1>Closed</h1>")]);
    assert_eq!(next_launch_shows(&world, &repo), "<h1>Closed</h1>64");
    repo.write("package.json", scripts + "\n");
    world.launch(&[repo.path()]).launched.says("package.json changed");
    at(&world, &repo, &["setup", "--show"], "").ok().says("the page at http://localhost:4100/ (Shop)");
}

#[test]
fn an_error_page_and_a_blank_page_are_no_proof_and_leave_nothing_behind() {
    let world = world();
    let cases = [
        ("(response.statusCode = 500, '<h1>Welcome</h1>')", "answers with status 500"),
        ("'<div id=root></div>'", "is blank"),
        ("'<h1>Unexpected Application Error!</h1>'", "shows an error"),
        ("'<h1>Orders</h1><script>fetch(\"http://localhost:4999/orders\")</script>'", "nothing listens at"),
        ("(response.statusCode = 404, 'Cannot GET')", "has nothing to show"),
    ];
    for (number, (answer, reason)) in cases.into_iter().enumerate() {
        let repo = app(&world, &format!("broken{number}"), &serving(answer));
        let run = set_up(&world, &repo, &[]).exits(125).says(reason).json();
        assert_eq!((&run["status"], &run["proof"], &run["profile"]), (&json!("failed"), &json!(null), &json!(null)));
        assert_eq!(repo.git(&["status", "--porcelain"]), "");
    }
    world.expect_no_sandbox();
}

#[test]
fn an_api_is_proven_by_its_answer_at_the_port_and_path_that_it_really_has() {
    let world = world();
    let answer = "(response.setHeader('Content-Type', 'application/json'),
        request.headers.host != '127.0.0.1:4141' ? (response.statusCode = 400, '{}') :
        request.url == '/v2/orders' ? '[{\"id\": 7}]' : (response.statusCode = 404, '{}'))";
    let repo = app(&world, "api", &serving(answer).replace("4100", "41 * 101"));
    repo.commit("Document", &[("README.md", "Try `curl http://localhost:8080/v2/orders`.\n")]);
    let proof = set_up(&world, &repo, &[]).ok().json()["proof"].take();
    assert_eq!((&proof["kind"], &proof["url"]), (&json!("answer"), &json!("http://127.0.0.1:4141/v2/orders")));
    assert_eq!(next_launch_shows(&world, &repo), "[{\"id\": 7}]");
}

#[test]
fn a_command_is_proven_by_its_tests_after_the_remedy_that_a_diagnosis_gives() {
    let world = world();
    let repo = app(&world, "tool", "console.error('usage: tool FILE'); process.exit(2)");
    let scripts = |test| package(json!({ "start": "node server.js", "postinstall": "wget --version", "test": test }));
    repo.commit("Test", &[("package.json", &scripts("echo 3 passed"))]);
    let run = set_up(&world, &repo, &[]).ok().json();
    assert_eq!((&run["proof"]["kind"], &run["screenshot"]), (&json!("tests"), &json!(null)));
    assert!(
        run["proof"]["text"].as_str().unwrap().ends_with("3 passed\n") && repo.read(RECORD).contains("wget"),
        "{run}"
    );

    let library = app(&world, "library", "");
    library.commit("Break", &[("package.json", &package(json!({ "test": "exit 4" })))]);
    set_up(&world, &library, &[]).exits(125).says("the tests failed (exit code 4)");
}

#[test]
fn a_stored_login_is_used_and_one_that_is_refused_is_no_proof() {
    let world = world();
    // The password is also a word of the browser's protocol.
    let page = r#"`<a href=/in>Log in</a>` + (request.url != '/in' ? '' : `<div><input id=u><input id=p type=password>
        <button onclick="if (u.value + p.value == 'annresult') document.body.innerText = 'Hello Ann'">Sign in</button></div>`)"#;
    let repo = app(&world, "members", &serving(page));
    at(&world, &repo, &["setup", "--login", "ann"], "wrong-one\n").exits(125).says("did not accept the login");
    let proof = at(&world, &repo, &["setup", "--json", "--login", "ann"], "result\n").ok().json()["proof"].take();
    assert_eq!((&proof["signed_in"], &proof["text"]), (&json!(true), &json!("Hello Ann")));
}

#[test]
fn a_second_caller_follows_the_run_and_an_interruption_leaves_no_sandbox() {
    let world = world();
    let repo =
        app(&world, "slow", &format!("console.log('Warming up'); setTimeout(() => {{ {} }}, 6e5)", serving("''")));
    let mut first = world.command(&["setup", "--json"]).current_dir(repo.path()).start();
    first.wait_for("Warming up");
    let second = world.command(&["setup", "--json"]).current_dir(repo.path()).start();
    second.wait_for("Trying the scan's plan");
    first.signal(rustix::process::Signal::INT);
    let ids = [first, second].map(|running| running.finish().exits(125).says("interrupted").json()["id"].take());
    assert_eq!(ids[0], ids[1]);
    eventually("the sandbox to go", || world.sandbox_dirs().is_empty());
}
