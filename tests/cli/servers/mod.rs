//! PostgreSQL as the store, and several servers on it, each with a state folder of its own.

mod background;
mod migrate;
mod trouble;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::support::{Postgres, Run, Sandbox, Server, World, eventually, process_running};

const SECRET: &str = "tangerine-90417x";

#[test]
fn any_machine_answers_for_a_launch_and_streams_its_events() {
    let [a, b] = World::pair(Postgres::shared());
    let (_server_a, server_b) = (Server::start(&a), Server::start(&b));
    let repo = a.repo("shop", &[("app", "1\n"), ("notes", "one\n")]);
    repo.write("notes", "one\nan edit\n");
    a.run(&["project", "add", "acme/web/shop", "--repo", repo.path()]).ok();
    b.set_secret("acme", "TOKEN", SECRET).ok();
    let script = a.script("echo \"set up with $TOKEN\"; printf unfinished");
    let launched = a.launch(&[repo.path(), "--script", &script, "--secret", "TOKEN"]);
    let sandbox = Sandbox::new(&b, launched.launched.clone());
    let mut events = server_b.events(&format!("/v1/launches/{}/events", sandbox.id));
    events.until("ready");

    assert!(sandbox.logs().starts_with("set up with ***\nunfinished"), "{}", sandbox.logs());
    assert_eq!(server_b.call(&sandbox.id, "echo 2 > app; cat notes")["stdout"], "one\nan edit\n");
    events.until("call_finished");
    let large = "0123456789abcde\n".repeat(200_000);
    assert!(b.command(&["exec", &sandbox.id, "--", "cat"]).finish_with(&large).ok().stdout == large);
    b.run(&["env", "set", "MODE=fast", "--scope", "acme"]).ok();
    assert_eq!(sandbox.sh("echo $MODE").ok().stdout, "fast\n");
    sandbox.run("diff", &[]).ok().says("-1\n+2");
    sandbox.run("stop", &[]).ok();
    sandbox.run("rm", &[]).exits(125).says("has not been pulled");
    sandbox.run("pull", &[]).ok().says("git ");
    assert_eq!(repo.git(&["show", &format!("prestage/{}:app", sandbox.id)]).trim(), "2");
    b.run(&["gc"]).ok();
    sandbox.run("restart", &[]).ok();
    assert_eq!(sandbox.sh("cat app notes").ok().stdout, "2\none\nan edit\n");
    assert!(b.sandbox_dirs().is_empty());

    sandbox.run("rm", &["--force"]).ok();
    events.until("removed");
    assert_eq!(events.last().unwrap().name, "end");
    a.expect_no_sandbox();
}

#[test]
fn one_machine_builds_a_snapshot_and_the_other_launches_from_it() {
    let [a, b] = World::pair(Postgres::shared());
    let servers = [Server::start(&a), Server::start(&b)];
    let repo = a.repo("shop", &[("app", "1\n")]);
    let origin = format!("file://{}/origin.git", a.dir().display());
    repo.git(&["clone", "-q", "--bare", ".", &origin["file://".len()..]]);
    a.run(&["project", "add", "acme/web/shop", "--repo", &origin]).ok();
    // Setup lasts until the test ends its `sleep`.
    let nap = format!("sleep 600.{}", std::process::id());
    let script = a.script(format!("date +%s%N > ~/stamp; sudo rm /usr/bin/curl; {nap} || true"));
    a.run(&["profile", "add", "app", "--scope", "acme", "--snapshot", "--script", &script]).ok();

    let building = a.command(&["launch", "--json", &origin]).start();
    let napping = process_running(&nap);
    let waiting = b.command(&["launch", "--json", &origin]).start();
    eventually("the second launch to wait", || {
        let timeline = |launch: &serde_json::Value| b.run(&["timeline", launch["id"].as_str().unwrap(), "--json"]);
        b.launches().iter().any(|launch| timeline(launch).stdout.contains("snapshot_awaited"))
    });
    rustix::process::kill_process(napping, rustix::process::Signal::TERM).unwrap();
    let (cold, warm) = (Sandbox::new(&a, building.finish().ok()), Sandbox::new(&b, waiting.finish().ok()));

    assert_eq!((&cold.launched.json()["warm"], &warm.launched.json()["warm"]), (&json!(false), &json!(true)));
    let look = "cat ~/stamp app; stat -c %U ~/stamp /etc/passwd; command -v curl || sudo echo gone";
    assert_eq!(warm.sh(look).ok().says("root\ngone").stdout, cold.sh(look).ok().stdout);

    // The machine that pushes fetches the repository for itself.
    servers[1].call(&cold.id, "git checkout -qb fix && git commit -qm Fix --allow-empty");
    std::fs::remove_dir_all(a.home().join("mirrors")).unwrap();
    b.run(&["push", &cold.id]).ok();
    assert_eq!(repo.git(&["-C", "../origin.git", "log", "-1", "--format=%s", "fix"]).trim(), "Fix");
}

#[test]
fn a_long_log_reads_the_same_from_any_machine_with_no_server() {
    let [a, b] = World::pair(Postgres::shared());
    let sandbox = a.set_up("seq -f 'line %07.0f of a long build' 300000", &[]);
    let log = b.run(&["logs", &sandbox.id]).ok().says("of output left out").stdout;
    assert!(log.starts_with("line 0000001 ") && log.ends_with("line 0300000 of a long build\n"));
    assert!(log == sandbox.logs() && log.len() < 6 << 20);
}

#[test]
fn the_password_reaches_no_sandbox_and_no_command_line() {
    let mut world = World::new();
    world.move_store_to(Postgres::shared());
    let sandbox = world.set_up("env", &[]);
    sandbox.sh("env; sudo cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; true").ok().never_says(Postgres::PASSWORD);
    sandbox.run("logs", &[]).ok().says("PATH=").never_says(Postgres::PASSWORD);
    assert!(world.processes().all(|(_, line)| !line.contains(Postgres::PASSWORD)));
    let missing = format!("{}-missing", Postgres::shared().database());
    world
        .command(&["ls"])
        .env("PRESTAGE_DATABASE_URL", missing)
        .finish()
        .exits(125)
        .says("does not exist")
        .never_says(Postgres::PASSWORD);
    world.run(&["serve", "--help"]).ok().never_says(Postgres::PASSWORD);
}

#[test]
fn a_server_lets_in_no_one_who_lacks_the_stores_key() {
    let (mut a, mut b) = (World::bare(), World::bare());
    let url = a.move_store_to(Postgres::shared());
    let _server = Server::start(&a);
    let address = Postgres::sql(&url, "SELECT address FROM machines");

    let (mut plain, mut answer) = (TcpStream::connect(&address).unwrap(), Vec::new());
    plain.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    _ = plain.read_to_end(&mut answer);
    assert!(answer.len() <= 7, "it got more than an alert");
    a.program("openssl").args(["s_client", "-quiet", "-connect", &address]).finish().says("certificate required");

    b.set("PRESTAGE_DATABASE_URL", url);
    b.run(&["serve", "--listen", "127.0.0.1:0"]).exits(125).says("PRESTAGE_KEY_FILE");
}
