//! The stores that releases wrote are kept as fixtures, and every later release opens them whole.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{IMAGE, Run, Server, World, eventually, project_path};

const SHOP: &str = "acme/web/shop";
const FIXTURES: &str = "tests/cli/fixtures/stores";
/// In a fixture: each command, with what it printed then.
const ANSWERS: &str = "answers.json";
const TOKEN: &str = "token";

#[track_caller]
fn sql(world: &World, statement: &str) -> Vec<String> {
    let run = "import sqlite3, sys\nfor row in sqlite3.connect(sys.argv[1]).execute(sys.argv[2]): print(repr(row[0]))";
    let mut python = world.program("python3");
    let ran = python.args(["-c", run]).arg(world.home().join("store/prestage.db")).arg(statement).finish().ok();
    ran.stdout.lines().map(|line| line.trim_matches('\'').into()).collect()
}

/// Uses a little of everything, and gives the id of a launch that is stopped with work.
fn use_everything(world: &World) -> String {
    let repo = world.repo("shop", &[("app", "1\n")]);
    let private = [("package.json", "{}"), (".npmrc", "//npm.example.com/:_authToken=${NPM_TOKEN}\n")];
    world.typed(&format!("project add {SHOP} --repo {}", repo.path())).ok();
    world.typed("project add acme/web/blog --repo https://git.example.com/blog").ok();
    for line in [
        "secret set TOKEN --scope acme/web/shop",
        "env set PAYMENTS --sensitive --scope acme",
        "project credential set --scope acme/web/blog",
    ] {
        world.command(&[]).args(line.split(' ')).finish_with("test-value-90417x").ok();
    }
    let script = world.script("echo ::step::Build; echo \"with $TOKEN\"; echo MODE=handed >> $PS_ENV");
    for line in [
        &format!("profile add app --scope {SHOP} --script {script} --secret TOKEN --snapshot")[..],
        "env set LEVEL=debug --scope acme",
        "agent set claude --scope acme",
        "network ceiling --scope acme --allow npm",
        "project limit acme --sandboxes 7",
        "plugin add bundled:strict-leaks --scope other",
        &format!("automation add hook --scope {SHOP} --no-profile --webhook-secret TOKEN -- true"),
    ] {
        world.typed(line).ok();
    }
    world.run(&["setup", world.repo("private", &private).path(), "--scope", "acme/web/blog"]).exits(3);
    world.run(&["run", repo.path(), "--agent", "claude", "--", "echo said > history"]).ok();
    let sandbox = world.launch(&[repo.path()]);
    sandbox.run("exec", &["-c", "echo work | tee new"]).ok();
    sandbox.run("stop", &[]).ok();

    let server = Server::start(world);
    let keyed = server.with_header("idempotency-key", "once");
    let token = keyed.post("/v1/tokens", json!({ "name": "ci", "role": "view", "scope": "acme" })).ok();
    fs::write(world.home().join(TOKEN), token["secret"].as_str().unwrap()).unwrap();
    let mut sign = world.program("openssl");
    let signed = sign.args(["dgst", "-sha256", "-r", "-hmac", "test-value-90417x"]).finish_with("{}").ok().stdout;
    let github = server.bearing("").with_header("x-hub-signature-256", &format!("sha256={}", &signed[..64]));
    github.with_header("x-github-event", "ping").send("POST", "/v1/hooks/acme:web:shop/hook", "{}").is(202);
    sandbox.id
}

/// A world whose store has rows in every table.
fn full_store() -> World {
    let world = crate::presets::world();
    let (launcher, runtime) = (world.launcher(), tokio::runtime::Runtime::new().unwrap());
    let store = runtime.block_on(launcher.store()).unwrap();
    let mut image: Value = runtime.block_on(store.image(IMAGE)).unwrap().unwrap();
    image["source"] = "imported debian.tar".into();
    runtime.block_on(store.put_image(IMAGE, &image)).unwrap();
    let id = use_everything(&world);

    // The rows that only several machines write, or that last only for a moment.
    let rest = async {
        let machine = prestage_store::Machine { id: "0000000000".into(), name: "example".into(), address: None };
        store.claim_launch(&id.parse()?, &machine, false).await?;
        store.reserve_room(&store.launch(&id.parse()?).await?.unwrap()).await?;
        store.take_lease("example", "holder", Duration::from_secs(60)).await?;
        store.file_or("example", "file", b"content").await?;
        store.identity().await
    };
    runtime.block_on(rest).unwrap();
    eventually("the keepers to end", || world.processes().next().is_none());
    let mut empty = sql(&world, "SELECT name FROM sqlite_schema WHERE type = 'table'");
    empty.retain(|table| sql(&world, &format!("SELECT 1 FROM {table} LIMIT 1")).is_empty());
    assert!(empty.is_empty(), "give these tables a row in `use_everything`: {empty:?}");

    // A fixture has no layers, and some answers tell.
    fs::remove_dir_all(world.home().join("machine")).unwrap();
    let commands = format!(
        "ls --all,timeline {id},calls {id},audit,project list,project show acme/web/blog,project limit,profile list --all,\
        profile show app --scope {SHOP},secret list --all,secret check TOKEN --scope {SHOP},env list --all,image list,\
        snapshot list --all,automation list --all,automation firings hook --scope {SHOP},token list,plugin list --all,\
        agent show --scope {SHOP},network list --all,setup --show --scope acme/web/blog"
    );
    let commands = commands.split(',').map(|line| format!("{line} --json")).chain([format!("logs {id}")]);
    let answers: BTreeMap<_, _> = commands.map(|line| (line.clone(), answer(&world, &line))).collect();
    fs::write(world.home().join(ANSWERS), format!("{:#}", json!(answers))).unwrap();
    world
}

fn answer(world: &World, line: &str) -> Value {
    let ran = world.typed(line).ok();
    let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&ran.stdout).into_iter().collect();
    values.map_or_else(|_| ran.stdout.clone().into(), Value::from)
}

/// A later release may add fields.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => then.iter().all(|(name, then)| holds(&now[name], then)),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

fn expect_to_open(fixture: &str) {
    let (world, new) = (World::bare(), World::bare());
    world.program("tar").args(["-xf", fixture, "-C"]).arg(world.home()).finish().ok();
    let answers: BTreeMap<String, Value> =
        serde_json::from_slice(&fs::read(world.home().join(ANSWERS)).unwrap()).unwrap();
    for (line, then) in &answers {
        let now = answer(&world, line);
        assert!(holds(&now, then), "from {fixture}, `{line}` gave\n{then}\nand now gives\n{now}");
    }
    new.run(&["ls"]).ok();
    let shape = "SELECT it.name || ' ' || COALESCE(part.name || ' ' || part.type, '')
        FROM sqlite_schema AS it LEFT JOIN pragma_table_info(it.name) AS part ORDER BY 1";
    assert_eq!(sql(&world, shape), sql(&new, shape), "the tables have changed since {fixture} with no new version");

    // Its keeper reads the private record; and after a reset, the spare one.
    let id = world.launches()[0]["id"].as_str().unwrap().to_owned();
    world.run(&["stop", &id]).ok();
    let token = fs::read_to_string(world.home().join(TOKEN)).unwrap();
    assert_eq!(Server::without_token(&world, &[]).bearing(&token).get("/v1/session").status, 200);
    eventually("the keeper to end", || world.processes().next().is_none());
    fs::remove_file(world.home().join("store.key")).unwrap();
    assert_eq!(world.typed("key reset --force --json").ok().json()["kept"], json!([id]));
}

#[test]
fn the_store_of_every_release_opens_whole() {
    let fixtures: Vec<_> = fs::read_dir(project_path(FIXTURES)).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!fixtures.is_empty());
    fixtures.iter().for_each(|fixture| expect_to_open(fixture.to_str().unwrap()));
}

/// With `TEST_KEEP_STORE` set, it becomes this version's fixture.
#[test]
fn a_store_with_rows_in_every_table_can_be_written() {
    let world = full_store();
    let fixture = match std::env::var_os("TEST_KEEP_STORE") {
        Some(_) => project_path(&format!("{FIXTURES}/{}.tar.xz", env!("CARGO_PKG_VERSION"))),
        None => world.file("store.tar.xz", ""),
    };
    sql(&world, "VACUUM");
    sql(&world, "PRAGMA wal_checkpoint(TRUNCATE)");
    let mut tar = world.program("tar");
    tar.current_dir(world.home()).args([
        "-cJf",
        &fixture,
        "--numeric-owner",
        "store/prestage.db",
        "store.key",
        "launches",
    ]);
    tar.args([ANSWERS, TOKEN]).finish().ok();
    expect_to_open(&fixture);
}
