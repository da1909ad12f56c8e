//! Servers and databases that die. The tests on Kubernetes add those in which another server takes a launch over.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Load, Postgres, Server, World, eventually};

const SCOPE: &str = "acme/web/shop";

#[test]
fn killing_either_server_or_the_database_under_load_loses_no_launch_and_strands_or_doubles_no_call() {
    let postgres = Postgres::start();
    let worlds = World::pair(&postgres);
    worlds[0].run(&["project", "add", SCOPE]).ok();
    let mut servers = [Server::start(&worlds[0]), Server::start(&worlds[1])];
    let [one, other] = [0, 1].map(|place| servers[place].launch(json!({ "scope": SCOPE })));
    let clients = [0, 1].map(|place| (*servers[place]).clone());

    Load::during(&[&clients[0], &clients[1]], &[&one, &other], |load| {
        for place in [0, 1] {
            servers[place].process.signal(Signal::KILL);
            servers[place] = Server::start(&worlds[place]);
            load.replace(place, &servers[place]);
            load.goes_on();
        }
        postgres.order("restart");
        load.goes_on();
        postgres.order("crash");
        postgres.order("start");
    });
}

#[test]
fn a_native_sandbox_waits_for_its_own_machine_and_the_error_says_so() {
    let [a, b] = World::pair(Postgres::shared());
    a.run(&["project", "add", SCOPE]).ok();
    let (server_a, server_b) = (Server::start(&a), Server::start(&b));
    let [kept, lost] = [(); 2].map(|()| server_a.launch(json!({ "scope": SCOPE })));
    server_b.call(&kept, "export MARK=here");
    server_a.stop(Signal::KILL);

    let refused = server_b.post(&format!("/v1/launches/{kept}/calls"), json!({ "command": "true" }));
    assert!(refused.problem(503, "machine.away").contains("only that machine can reach it"));
    assert_eq!(server_b.get(&format!("/v1/launches/{kept}")).ok()["status"], "ready");
    b.run(&["gc"]).ok();
    b.run(&["rm", &lost]).exits(125).says("rm --force");
    b.run(&["rm", "--force", &lost]).ok();

    let _server_a = Server::start(&a);
    assert_eq!(server_b.call(&kept, "echo $MARK")["stdout"], "here\n");
    eventually("the sandbox that was given up to go", || (a.launches().len(), a.sandbox_dirs().len()) == (1, 1));
}
