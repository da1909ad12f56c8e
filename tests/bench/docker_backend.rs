//! The Docker backend beside what people use on the same engine.

use prestage::{Home, Launcher};

use crate::Bench;
use crate::calls::exec_true;
use crate::docker::Docker;
use crate::launch::repository;
use crate::measure::{Samples, in_turns, milliseconds, rounds, time};
use crate::report::{Row, Target};
use crate::support::{Engine, IMAGE, Repo, Run, World};

fn world(bench: &Bench) -> World {
    let mut world = World::new();
    world.use_engine(&bench.docker().engine);
    world
}

/// Makes the repository one for a devcontainer, times `devcontainer up` in it, and removes what that made.
pub fn devcontainer_up(docker: &Docker, world: &World, repo: &Repo) -> f64 {
    repo.write(".devcontainer.json", format!(r#"{{"image": "{IMAGE}", "runArgs": ["--network", "none"]}}"#));
    // With no network, so that it waits for none.
    let mut peer = world.program("unshare");
    peer.args(["--net", &std::env::var("PRESTAGE_BENCH_DEVCONTAINER").expect("scripts/bench provides it")]);
    let took = time(peer.args(["up", "--workspace-folder", repo.path(), "--docker-path", &Engine::client()]));
    let made = docker.command(&["ps", "--quiet", "--filter", "label=devcontainer.local_folder"]).finish().ok();
    docker.command(&["rm", "--force", made.stdout.trim()]).finish().ok();
    took
}

pub fn launch(bench: &Bench) -> Vec<Row> {
    let world = world(bench);
    let repo = repository(&world, 200);
    let times = rounds(bench.size(15, 3), || {
        let theirs = devcontainer_up(bench.docker(), &world, &repo);
        let ours = time(&mut world.command(&["launch", repo.path(), "--no-profile"]));
        world.remove_sandboxes();
        [ours, theirs]
    });
    vec![Row::timed("`launch` on Docker, 200 files", "`devcontainer up`", times, Target::TimesFaster(2.0))]
}

pub fn exec(bench: &Bench) -> Vec<Row> {
    let (world, docker, runs) = (world(bench), bench.docker(), bench.size(100, 10));
    let (id, container) = (world.launch(&["--no-repo"]).id, docker.container(&[]));
    let peer = || docker.command(&["exec", &container, "true"]);
    let from_cli = in_turns(runs, [world.command(&["exec", &id, "--", "true"]), peer()]);

    let (launcher, id) = (Launcher::new(Home::at(world.home()).unwrap()), id.parse().unwrap());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let from_library: Samples =
        (0..runs).map(|_| milliseconds(|| runtime.block_on(exec_true(&launcher, &id))).0).collect();
    let [theirs] = in_turns(runs, [peer()]);
    vec![
        Row::timed("`exec -- true` on Docker", "`docker exec`", from_cli, Target::None),
        Row::timed("The same through the library", "`docker exec`", [from_library, theirs], Target::TimesFaster(10.0)),
    ]
}
