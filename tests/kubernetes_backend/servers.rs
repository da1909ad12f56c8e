//! Several servers on one cluster, where any of them can take a launch over.

use std::thread;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Cluster, Load, Postgres, Run, Sandbox, Server, World, eventually, project_path};

const SCOPE: &str = "acme/web/shop";
const SLOW: &str = "acme/web/slow";
const HANGS_UNTIL_GO: &str = "[[ -v GO ]] || { echo hanging; sleep 600; }; echo done with ${#S} characters";

#[test]
fn another_server_takes_over_under_load_from_one_that_is_killed_or_frozen() {
    let postgres = Postgres::start();
    let worlds = World::pair(&postgres);
    let (url, repo) = (worlds[0].get("PRESTAGE_DATABASE_URL").unwrap(), worlds[0].repo("shop", &[("app", "1\n")]));
    worlds[0].run(&["project", "add", SCOPE, "--repo", repo.path()]).ok();
    let mut servers = [Server::start(&worlds[0]), Server::start(&worlds[1])];
    let origin = format!("file://{}", repo.path());
    let launched = worlds[0].launch(&[&origin, "--scope", SCOPE, "--script", &worlds[0].script("echo prepared")]);
    // The server keeps it from here on.
    let keeper = worlds[0].processes().find(|(_, line)| line.contains(" keeper ")).unwrap().0;
    rustix::process::kill_process(keeper, Signal::KILL).unwrap();
    let (one, other) = (launched.id.clone(), servers[1].launch(json!({ "scope": SCOPE })));
    servers[0].call(&one, "export MARK=here; echo 2 > app");
    let slow = worlds[0].script(HANGS_UNTIL_GO);
    worlds[0].set_secret(SLOW, "S", "tangerine-90417x").ok();
    worlds[0].run(&["profile", "add", "slow", "--scope", SLOW, "--secret", "S", "--script", &slow]).ok();
    let waiting = [0, 1].map(|place| servers[place].bearing(&servers[0].token).with_header("idempotency-key", "slow"));
    let waiting = thread::spawn(move || {
        waiting.iter().find_map(|server| server.try_post("/v1/launches", &json!({ "scope": SLOW }))).unwrap().ok()
    });
    let cut_off = hanging_launch(&worlds[0], 1);
    worlds[0].run(&["env", "set", "GO=1", "--scope", SLOW]).ok();
    let clients = [0, 1].map(|place| (*servers[place]).clone());
    let all_are_kept_by = |place: usize| {
        let machine = std::fs::read_to_string(worlds[place].home().join("machine-id")).unwrap();
        eventually("a takeover", || Postgres::sql(&url, "SELECT DISTINCT machine FROM keepers") == machine);
    };

    Load::during(&[&clients[0], &clients[1]], &[&one, &other], |load| {
        servers[0].process.signal(Signal::KILL);
        all_are_kept_by(1);
        load.goes_on();
        servers[1].events(&format!("/v1/launches/{cut_off}/events")).until("ready");
        servers[0] = Server::start(&worlds[0]);
        load.replace(0, &servers[0]);

        servers[1].process.signal(Signal::STOP);
        all_are_kept_by(0);
        // Only a keeper answers at this address, and the frozen one still has its stream open.
        let knock = "for _ in {1..20}; do : < /dev/tcp/10.0.2.2/9; done 2>&1 | grep -c 'connect: Connection refused'";
        assert_eq!(servers[0].call(&cut_off, knock)["stdout"], "20\n");
        servers[1].process.signal(Signal::CONT);
        load.goes_on();

        postgres.order("restart");
    });

    let answer = waiting.join().unwrap();
    assert_eq!((&answer["id"], &answer["status"]), (&json!(cut_off), &json!("ready")));
    worlds[1].run(&["timeline", &cut_off]).ok().says("setup begins again: try 2 of 3");
    assert_eq!(worlds[1].run(&["logs", &cut_off]).ok().stdout.lines().last(), Some("done with 16 characters"));
    assert_eq!(Cluster::shared().list("pvc", &format!("prestage.launch={cut_off}")).len(), 1);

    // What the first machine's state folder held is not needed.
    let [first, second] = servers;
    first.stop(Signal::TERM).ok();
    std::fs::remove_dir_all(worlds[0].home().join("mirrors")).unwrap();
    assert_eq!(second.call(&one, "echo $MARK")["stdout"], "here\n");
    let sandbox = Sandbox::new(&worlds[1], launched.launched.clone());
    assert_eq!(sandbox.logs(), "prepared\n");
    sandbox.run("diff", &[]).ok().says("-1\n+2");
    sandbox.run("restart", &[]).ok();
    assert_eq!(sandbox.sh("cat app").ok().stdout, "2\n");
}

#[test]
fn a_launch_that_outlives_three_keepers_is_given_up() {
    let mut world = World::new();
    world.move_store_to(Postgres::shared());
    world.run(&["project", "add", SLOW]).ok();
    let _client =
        world.command(&["launch", "--no-repo", "--scope", SLOW, "--script", &world.script(HANGS_UNTIL_GO)]).start();
    for tries in 1..=3 {
        hanging_launch(&world, tries);
        world.kill_keepers();
    }
    let id = hanging_launch(&world, 3);
    world.run(&["timeline", &id]).ok().says("try 3 of 3").says("cut off before it was ready");
    world.expect_no_sandbox();
}

/// The id of the launch in [`SLOW`], once its script has come to hang this many times.
fn hanging_launch(world: &World, times: usize) -> String {
    let id = || {
        let launches = world.run(&["ls", "--all", "--json"]).ok().json();
        Some(launches.as_array()?.iter().find(|launch| launch["scope"] == SLOW)?["id"].as_str()?.to_owned())
    };
    let has_hung = |id: String| world.run(&["logs", &id]).stdout.matches("hanging").count() == times;
    eventually("the script to hang", || id().is_some_and(has_hung));
    id().unwrap()
}

/// It needs a cluster of its own.
pub fn restart_the_api_server_under_load(cluster: &Cluster) {
    let mut worlds = World::pair(Postgres::shared());
    worlds.iter_mut().for_each(|world| world.use_cluster(cluster));
    worlds[0].run(&["project", "add", SCOPE]).ok();
    let servers = [Server::start(&worlds[0]), Server::start(&worlds[1])];
    let id = servers[0].launch(json!({ "scope": SCOPE }));
    Load::during(&[&servers[0], &servers[1]], &[&id], |_| cluster.restart_api_server());
}

#[test]
fn the_kustomization_gives_its_servers_the_backends_role_and_no_more() {
    let cluster = Cluster::shared();
    cluster.kubectl(&["apply", "--kustomize", &project_path("deploy")]).ok().never_says("Warning");
    let may = |what: &str| {
        let question = format!("auth can-i --as system:serviceaccount:prestage:prestage {what}");
        cluster.kubectl(&question.split(' ').collect::<Vec<_>>()).stdout.trim() == "yes"
    };
    eventually("the role to count", || may("-n prestage-sandboxes create pods --subresource exec"));
    for refused in
        ["-n prestage-sandboxes get secrets", "-n prestage get secrets", "-n prestage create pods", "list nodes"]
    {
        assert!(!may(refused), "{refused}");
    }
}
