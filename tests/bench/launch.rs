//! From start to exit of the commands that people wait for.

use crate::Bench;
use crate::measure::in_turns;
use crate::report::{Row, Target};
use crate::support::{IMAGE, Repo, Run, World};

pub fn repository(world: &World, files: usize) -> Repo<'_> {
    let repo = world.repo("app", &[]);
    for number in 0..files {
        let path = format!("src/{}/{}/file_{number}.js", number / 1000, number / 20);
        repo.write(&path, format!("export const value{number} = {number};\n").repeat(30));
    }
    let_files_age();
    let commit = "git add -A && git -c gc.auto=0 commit -qm Fill && git gc -q";
    world.program("bash").args(["-c", commit]).current_dir(repo.path()).start().slow().finish().ok();
    repo
}

/// Git reads a file again on every status until the index is younger than it by a whole second.
pub fn let_files_age() {
    std::thread::sleep(std::time::Duration::from_millis(1100));
}

pub fn small_repository(bench: &Bench) -> Vec<Row> {
    let world = World::new();
    let repo = repository(&world, 200);
    let ours = world.command(&["run", repo.path(), "--no-profile", "--", "true"]);
    let peer = bench.docker().command(&["run", "--rm", "--network", "none", IMAGE, "true"]);
    let times = in_turns(bench.size(40, 3), [ours, peer]);
    vec![Row::timed("`run -- true`, 200 files", "`docker run --rm --network none`", times, Target::TimesFaster(6.0))]
}

pub fn large_repository(bench: &Bench) -> Vec<Row> {
    let (world, files) = (World::new(), bench.size(100_000, 2000));
    let repo = repository(&world, files);
    let ours = world.command(&["run", repo.path(), "--no-profile", "--", "true"]);
    let mut peer = world.program("git");
    peer.args(["-C", repo.path(), "status"]);
    let times = in_turns(bench.size(20, 3), [ours, peer]);
    let target = Target::AtMost(2.0 * times[1].median() + 30.0);
    vec![Row::timed(format!("`run -- true`, {files} files"), "`git status`", times, target)]
}

pub fn exec(bench: &Bench) -> Vec<Row> {
    let (world, docker) = (World::new(), bench.docker());
    let ours = world.command(&["exec", &world.launch(&["--no-repo"]).id, "--", "true"]);
    let peer = docker.command(&["exec", &docker.container(&[]), "true"]);
    let times = in_turns(bench.size(100, 3), [ours, peer]);
    vec![Row::timed("`exec -- true`", "`docker exec`", times, Target::TimesFaster(10.0))]
}
