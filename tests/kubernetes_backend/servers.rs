//! Several servers on one cluster, where any of them can take a launch over.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Cluster, Load, Postgres, Sandbox, Server, World, eventually, project_path};

const SCOPE: &str = "acme/web/shop";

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
    worlds[0]
        .run(&["profile", "add", "slow", "--scope", "acme/web/slow", "--script", &worlds[0].script("sleep 600")])
        .ok();
    let unfinished = servers[0].post("/v1/launches", json!({ "scope": "acme/web/slow", "wait": false })).ok();
    let mut cut_off = servers[1].events(&format!("/v1/launches/{}/events", unfinished["id"].as_str().unwrap()));
    cut_off.until("setup_started");
    let clients = [0, 1].map(|place| (*servers[place]).clone());
    let all_are_kept_by = |place: usize| {
        let machine = std::fs::read_to_string(worlds[place].home().join("machine-id")).unwrap();
        eventually("a takeover", || Postgres::sql(&url, "SELECT DISTINCT machine FROM keepers") == machine);
    };

    Load::during(&[&clients[0], &clients[1]], &[&one, &other], |load| {
        servers[0].process.signal(Signal::KILL);
        all_are_kept_by(1);
        assert_eq!(cut_off.until("failed").pop().unwrap().data["error"]["code"], "launch.interrupted");
        load.goes_on();
        servers[0] = Server::start(&worlds[0]);
        load.replace(0, &servers[0]);

        servers[1].process.signal(Signal::STOP);
        all_are_kept_by(0);
        servers[1].process.signal(Signal::CONT);
        load.goes_on();

        postgres.order("restart");
    });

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
