//! What Prestage's own processes hold.

use std::fs;
use std::time::Duration;

use crate::Bench;
use crate::report::{Row, Target};
use crate::support::{World, command_lines};

/// The proportional memory of a world's commands and keepers, and of init and the runner in each of its sandboxes.
pub fn megabytes(world: &World) -> f64 {
    let read = |pid, file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let sandboxes: Vec<String> =
        world.sandbox_dirs().iter().map(|dir| dir.file_name().unwrap().display().to_string()).collect();
    let inside = command_lines().filter(|&(pid, _)| {
        let groups = read(pid, "cgroup");
        sandboxes.iter().any(|sandbox| groups.contains(sandbox)) && !["bash\n", "cat\n"].contains(&&*read(pid, "comm"))
    });
    let kibibytes = |(pid, _)| {
        let summary = read(pid, "smaps_rollup");
        summary.lines().find_map(|line| line.strip_prefix("Pss:")?.trim_end_matches("kB").trim().parse::<f64>().ok())
    };
    world.processes().chain(inside).filter_map(kibibytes).sum::<f64>() * 1024.0 / 1e6
}

pub fn idle(bench: &Bench) -> Vec<Row> {
    let (mut world, count) = (World::new(), bench.size(50, 4));
    world.set("TOKEN", "tangerine-90417x");
    let repo = world.repo("app", &[("README.md", "hello\n")]);
    // With a secret and a step, so that each keeper has loaded the masker and the plugins.
    let script = world.script("echo ::step::Install; echo $TOKEN");
    for _ in 0..count {
        world.launch(&[repo.path(), "--script", &script, "--secret", "TOKEN"]).sh("true").ok();
    }
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(world.processes().count(), count, "one keeper for each sandbox");
    let each = [megabytes(&world) / count as f64].into_iter().collect();
    vec![Row::alone(format!("Proportional memory for each of {count} idle sandboxes"), "MB", each, Target::Under(10.0))]
}
