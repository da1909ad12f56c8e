//! Warm launches of a project with many installed files, and making the snapshot that they start from.

use std::process::{Command, Stdio};

use prestage::launch::{NewLaunch, Remove, Repository};
use prestage::{Home, Launcher};

use crate::Bench;
use crate::calls::exec_true;
use crate::launch::repository;
use crate::measure::{Samples, in_turns, milliseconds, rounds, time};
use crate::report::{Row, Target};
use crate::support::{IMAGE, Run, World};

const RUN: &str = "`docker run --rm` of the same";

/// Folders of 100 files of 6 KB each.
pub fn install(files: usize) -> String {
    let fill = "base64 /dev/urandom | head -c 600000 | split -b 6000 - ~/deps/$n/";
    format!("for n in $(seq {}); do mkdir -p ~/deps/$n; {fill}; done", files / 100)
}

pub fn warm(bench: &Bench) -> Vec<Row> {
    let (world, docker, files) = (World::new(), bench.docker(), bench.size(30_000, 500));
    let (repo, script) = (repository(&world, 200), install(files));
    world.run(&["project", "add", "acme/web/app", "--repo", repo.path()]).ok();
    world.command(&["secret", "set", "TOKEN", "--scope", "acme"]).finish_with("tangerine-90417x").ok();
    let flags = ["--scope", "acme", "--snapshot", "--secret", "TOKEN", "--script", &world.script(&script)];
    world.run(&[&["profile", "add", "app"], &flags[..]].concat()).ok();

    let (mut captures, mut commits) = (Vec::new(), Vec::new());
    for round in 0..bench.size(5, 1) {
        repo.commit("Again", &[("round", &round.to_string())]);
        let sandbox = world.launch(&[repo.path()]);
        captures.push(sandbox.events("snapshot_saved")[0]["duration_ms"].as_f64().unwrap());
        sandbox.run("rm", &[]).ok();
        rustix::fs::sync();
        let container = docker.container(&[]);
        docker.command(&["exec", &container, "bash", "-c", &script]).start().slow().finish().ok();
        commits.push(time(&mut docker.command(&["commit", &container, "installed"])));
        docker.command(&["rm", "--force", &container]).finish().ok();
        rustix::fs::sync();
    }
    let capture = [captures, commits].map(Samples::from_iter);

    let ours = || world.command(&["run", repo.path(), "--", "true"]);
    let peer = || docker.command(&["run", "--rm", "--network", "none", "installed", "true"]);
    let runs = bench.size(30, 3);
    let from_cli = in_turns(runs, [ours(), peer()]);
    let from_library = through_library(&world, repo.path(), runs, peer());
    let count = bench.size(100, 5);
    let together = rounds(bench.size(5, 1), || [at_once(count, &ours), at_once(count, &peer)]);
    vec![
        Row::timed(format!("Warm `run -- true`, {files} installed files"), RUN, from_cli, Target::TimesFaster(8.0)),
        Row::timed("The same through the library", RUN, from_library, Target::TimesFaster(10.0)),
        Row::timed(format!("{count} warm launches at once"), RUN, together, Target::TimesFaster(12.0)),
        Row::timed(
            format!("Capturing {files} files, sweep included"),
            "`docker commit`",
            capture,
            Target::TimesFaster(10.0),
        ),
    ]
}

/// Warm launches of a checkout that has moved on since its snapshot was made.
pub fn moved_on(bench: &Bench) -> Vec<Row> {
    let mut rows = Vec::new();
    for files in [200, 20_000].into_iter().take(bench.size(2, 1)) {
        let world = World::new();
        let (repo, script) = (repository(&world, files), world.script("true"));
        let add = ["profile", "add", "app", "--snapshot", "--watch", "lock", "--script", &script];
        world.command(&add).current_dir(repo.path()).finish().ok();
        let mut ours = world.command(&["run", repo.path(), "--", "true"]);
        let mut peer = bench.docker().command(&["run", "--rm", "--network", "none", IMAGE, "true"]);
        time(&mut ours);
        let mut number = 0;
        for (what, commits) in [("edits", false), ("a new commit", true)] {
            let times = rounds(bench.size(20, 2), || {
                number += 1;
                ["src/0/0/file_0.js", "new.js"].iter().for_each(|path| repo.write(path, number.to_string()));
                commits.then(|| repo.commit("Again", &[]));
                [time(&mut ours), time(&mut peer)]
            });
            let work = format!("Warm `run -- true` with {what} each time, {files} files");
            rows.push(Row::timed(work, "`docker run --rm`, with no repository", times, Target::None));
        }
        assert_eq!(world.launch(&[repo.path()]).launched.json()["warm"], true);
    }
    rows
}

/// From the request to the end of the first command, in turns with the peer.
fn through_library(world: &World, repo: &str, runs: usize, mut peer: Command) -> [Samples; 2] {
    let (runtime, launcher) = (tokio::runtime::Runtime::new().unwrap(), Launcher::new(Home::at(world.home()).unwrap()));
    let launch = || async {
        let new = NewLaunch {
            repository: Some(Repository::Folder(repo.into())),
            image: Some(IMAGE.into()),
            ..NewLaunch::default()
        };
        let launch = launcher.run(new).await.unwrap();
        exec_true(&launcher, &launch.id).await;
        launch
    };
    rounds(runs, || {
        let (ours, launch) = milliseconds(|| runtime.block_on(launch()));
        assert!(launch.warm);
        runtime.block_on(launcher.run(Remove { id: launch.id, force: true })).unwrap();
        [ours, time(&mut peer)]
    })
}

/// Until the last of `count` commands has exited.
fn at_once(count: usize, command: &dyn Fn() -> Command) -> f64 {
    rustix::fs::sync();
    std::thread::sleep(std::time::Duration::from_secs(2));
    let start = |_| command().stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let (time, succeeded) = milliseconds(|| {
        let running: Vec<_> = (0..count).map(start).collect();
        running.into_iter().all(|mut child| child.wait().unwrap().success())
    });
    assert!(succeeded);
    time
}
