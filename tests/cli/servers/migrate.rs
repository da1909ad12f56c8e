//! `prestage migrate`.

use std::fs;

use rustix::process::Signal;

use super::SECRET;
use crate::support::{Postgres, Run, Sandbox, World, eventually};

fn sqlite_files(world: &World) -> [Vec<u8>; 2] {
    ["prestage.db", "prestage.db-wal"].map(|name| fs::read(world.home().join("store").join(name)).unwrap())
}

fn small_store() -> World {
    let world = World::bare();
    world.set_secret("acme", "TOKEN", SECRET).ok();
    world.run(&["env", "set", "MODE=fast", "--scope", "acme"]).ok();
    world
}

#[test]
fn all_that_a_store_held_is_there_afterwards_and_the_source_is_untouched() {
    let (mut world, url) = (World::new(), Postgres::shared().database());
    let repo = world.repo("shop", &[("app", "1\n")]);
    repo.write("app", "edited\n");
    world.run(&["project", "add", "acme/web/shop", "--repo", repo.path()]).ok();
    world.set_secret("acme", "TOKEN", SECRET).ok();
    let script = world.script("echo \"token $TOKEN\"; test ${#TOKEN} = 16; printf last");
    world.run(&["profile", "add", "app", "--scope", "acme", "--script", &script, "--secret", "TOKEN"]).ok();
    let launched = world.launch(&[repo.path()]).launched;
    let id = launched.json()["id"].as_str().unwrap().to_owned();
    world.run(&["exec", &id, "-c", "echo work > new"]).ok();
    let migrate = |world: &World| world.command(&["migrate", "--json"]).env("PRESTAGE_DATABASE_URL", &url).finish();
    migrate(&world).exits(125).says(&format!("launch {id} is running"));
    world.run(&["stop", &id]).ok();
    eventually("the keeper to end", || world.processes().next().is_none());
    fs::create_dir(world.home().join("setups")).unwrap();
    fs::write(world.home().join("setups/0123456789.png"), b"\x89PNG").unwrap();
    let views =
        format!("ls --all,timeline {id},calls {id},profile list --all,secret list --all,image list,project list");
    let look = |world: &World| -> Vec<_> {
        let commands = views.split(',').map(|view| format!("{view} --json")).chain([format!("logs {id}")]);
        commands.map(|command| world.typed(&command).ok().stdout).collect()
    };
    let (seen, files) = (look(&world), sqlite_files(&world));

    let moved = migrate(&world).ok().json();

    assert!(moved["tables"]["calls"] == 1 && moved["tables"]["secrets"] == 1, "{moved}");
    assert_eq!(Postgres::sql(&url, "SELECT name FROM files WHERE owner = 'setups'"), "0123456789.png");
    assert!(sqlite_files(&world) == files);
    assert_eq!(migrate(&world).ok().json()["already"], true);
    world.run(&["ls"]).exits(125).says("PRESTAGE_DATABASE_URL is not set");
    world.set("PRESTAGE_DATABASE_URL", &url);
    fs::remove_dir_all(world.home().join("launches")).unwrap();
    assert_eq!(look(&world), seen);
    let sandbox = Sandbox::new(&world, launched);
    sandbox.run("restart", &[]).ok();
    assert_eq!(sandbox.sh("cat app new").ok().stdout, "edited\nwork\n");
}

#[test]
fn a_migration_that_is_killed_moves_nothing_and_can_be_repeated() {
    let (mut world, url) = (small_store(), Postgres::shared().database());
    let key = world.home().join("store.key");
    World::bare().command(&["ls"]).env("PRESTAGE_DATABASE_URL", &url).env("PRESTAGE_KEY_FILE", key).finish().ok();
    // This holds the migration up after it has written the secrets.
    let mut session = world.program("psql").arg(&url).start();
    session.write("BEGIN; LOCK TABLE variables;\n");
    session.wait_for("LOCK TABLE");
    world.set("PRESTAGE_DATABASE_URL", &url);
    let mut migration = world.command(&["migrate"]).start();
    let waiting =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'";
    eventually("the migration to be half done", || Postgres::sql(&url, waiting) == "1");
    migration.signal(Signal::KILL);
    migration.finish();
    session.finish();

    assert_eq!(Postgres::sql(&url, "SELECT count(*) FROM secrets"), "0");
    world.run(&["ls"]).exits(125).says("prestage migrate");
    world.run(&["migrate"]).ok().says("Moved and verified");
    world.run(&["env", "list", "--all"]).ok().says("fast");
}

#[test]
fn a_database_in_use_or_a_table_that_it_lacks_stops_the_migration() {
    let (mut world, url) = (small_store(), Postgres::shared().database());
    world.run(&["migrate"]).exits(125).says("PRESTAGE_DATABASE_URL is not set");
    let mut other = World::bare();
    other.set("PRESTAGE_DATABASE_URL", &url);
    other.set("PRESTAGE_KEY_FILE", world.home().join("store.key").display().to_string());
    other.run(&["project", "add", "other/web/shop"]).ok();
    world.set("PRESTAGE_DATABASE_URL", &url);
    world.run(&["migrate"]).exits(125).says("in use already");

    let url = Postgres::shared().database();
    world.set("PRESTAGE_DATABASE_URL", &url);
    let add_table = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('CREATE TABLE extra (a TEXT)')";
    world.program("python3").args(["-c", add_table]).arg(world.home().join("store/prestage.db")).finish().ok();
    world.run(&["migrate"]).exits(125).says("extra");
    assert_eq!(Postgres::sql(&url, "SELECT count(*) FROM scopes"), "0");
}
