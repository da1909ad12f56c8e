//! The Docker backend beside what people use on the same engine.

use std::time::Instant;

use prestage::launch::{Exec, Output};
use prestage::model::Outcome;
use prestage::{Home, Launcher};

use crate::Bench;
use crate::launch::repository;
use crate::measure::{Samples, in_turns, time};
use crate::report::{Row, Target};
use crate::support::{Engine, IMAGE, Run, World};

fn world(bench: &Bench) -> World {
    let mut world = World::new();
    world.use_engine(&bench.docker().engine);
    world
}

pub fn launch(bench: &Bench) -> Vec<Row> {
    let (world, docker) = (world(bench), bench.docker());
    let repo = repository(&world, 200);
    repo.write(".devcontainer.json", format!(r#"{{"image": "{IMAGE}", "runArgs": ["--network", "none"]}}"#));
    let mut ours = world.command(&["launch", repo.path(), "--no-profile"]);
    // With no network, so that it waits for none.
    let mut peer = world.program("unshare");
    peer.args(["--net", &std::env::var("PRESTAGE_BENCH_DEVCONTAINER").expect("scripts/bench provides it")]);
    peer.args(["up", "--workspace-folder", repo.path(), "--docker-path", &Engine::client()]);
    let round = |_| {
        let times = [time(&mut ours), time(&mut peer)];
        world.remove_sandboxes();
        let made = docker.command(&["ps", "--quiet", "--filter", "label=devcontainer.local_folder"]).finish().ok();
        docker.command(&["rm", "--force", made.stdout.trim()]).finish().ok();
        times
    };
    // The first round fills both sides' caches.
    let rounds: Vec<_> = (0..=bench.size(15, 3)).map(round).collect();
    let times = [0, 1].map(|which| rounds[1..].iter().map(|round| round[which]).collect());
    vec![Row::timed("`launch` on Docker, 200 files", "`devcontainer up`", times, Target::TimesFaster(2.0))]
}

pub fn exec(bench: &Bench) -> Vec<Row> {
    let (world, docker, runs) = (world(bench), bench.docker(), bench.size(100, 10));
    let (id, container) = (world.launch(&["--no-repo"]).id, docker.container(&[]));
    let peer = || docker.command(&["exec", &container, "true"]);
    let from_cli = in_turns(runs, [world.command(&["exec", &id, "--", "true"]), peer()]);

    let (launcher, id) = (Launcher::new(Home::at(world.home()).unwrap()), id.parse().unwrap());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let once = || async {
        let began = Instant::now();
        let mut process = launcher.exec(&id, Exec { argv: vec!["true".into()], ..Exec::default() }).await.unwrap();
        let Output::Ended(ended) = process.next().await.unwrap() else { panic!("`true` printed something") };
        assert_eq!(ended.outcome, Outcome::Exited { code: 0 });
        began.elapsed().as_secs_f64() * 1000.0
    };
    let from_library: Samples = (0..runs).map(|_| runtime.block_on(once())).collect();
    let [theirs] = in_turns(runs, [peer()]);
    vec![
        Row::timed("`exec -- true` on Docker", "`docker exec`", from_cli, Target::None),
        Row::timed("The same through the library", "`docker exec`", [from_library, theirs], Target::TimesFaster(10.0)),
    ]
}
