//! Reading a repository, from the start of the process to its exit.

use crate::Bench;
use crate::launch::repository;
use crate::measure::in_turns;
use crate::report::{Row, Target};
use crate::support::{Run, World, project_path};

pub fn whole_process(bench: &Bench) -> Vec<Row> {
    let many = bench.size(100_000, 2000);
    let row = |files| {
        let world = World::bare();
        let repo = repository(&world, files);
        // A pnpm app with Compose, a private registry and an encrypted env file.
        world.program("cp").args(["-r", &project_path("examples/apps/stockroom/."), repo.path()]).finish().ok();
        repo.commit("Add the app", &[]);
        let mut peer = world.program("git");
        peer.args(["-C", repo.path(), "ls-files", "--cached", "--others", "--exclude-standard"]);
        let times = in_turns(bench.size(20, 3), [world.command(&["scan", repo.path(), "--json"]), peer]);
        let target = Target::AtMost(if files == many { 2.0 * times[1].median() } else { 20.0 });
        Row::timed(format!("`scan`, {files} files"), "`git ls-files`", times, target)
    };
    [200, many].map(row).into()
}
