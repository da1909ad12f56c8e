//! What an allowlist costs: an install from a registry in a namespace of the benchmark's own, and a warm launch.

#[path = "../cli/network/servers.rs"]
mod servers;
#[path = "../cli/network/site.rs"]
pub mod site;

use serde_json::json;

use self::site::Site;
use crate::Bench;
use crate::launch::repository;
use crate::measure::in_turns;
use crate::report::{Row, Target};
use crate::support::{Run, World, standard};

const ALLOWED: &str = "apt,npm,pypi,github,npm.example.com";
const OPEN: &str = "the same with the open network";

/// Packs `$0` packages of 20 files of 2 KB each.
const PUBLISH: &str = r#"mkdir package; for n in $(seq "$0"); do
        echo "{\"name\": \"p$n\", \"version\": \"1.0.0\"}" > package/package.json
        head -c 30000 /dev/urandom | base64 | split -b 2048 - package/
        tar -czf "www/p$n.tgz" package
    done"#;

pub fn cost(bench: &Bench) -> Vec<Row> {
    vec![install(bench), warm_launch(bench)]
}

fn install(bench: &Bench) -> Row {
    let (site, count) = (Site::new(standard::world()), bench.size(500, 20));
    let world = &site.world;
    world.program("bash").args(["-c", PUBLISH, &count.to_string()]).start().slow().finish().ok();
    let (mut package, mut packages) = (json!({ "dependencies": {} }), json!({}));
    for name in (1..=count).map(|number| format!("p{number}")) {
        package["dependencies"][&name] = "1.0.0".into();
        packages[format!("node_modules/{name}")] =
            json!({ "version": "1.0.0", "resolved": format!("https://npm.example.com/{name}.tgz") });
    }
    packages[""] = package.clone();
    let lock = json!({ "lockfileVersion": 3, "packages": packages }).to_string();
    let repo = world.repo("app", &[("package.json", &package.to_string()), ("package-lock.json", &lock)]);

    let install = "rm -rf ~/.npm node_modules && npm ci --no-audit --no-update-notifier";
    let commands = [&["--allow", ALLOWED][..], &[]].map(|flags| {
        world.command(&["exec", &world.launch(&[&[repo.path()], flags].concat()).id, "--", "sh", "-c", install])
    });
    let times = in_turns(bench.size(9, 2), commands);
    let target = Target::AtMost(1.1 * times[1].median());
    Row::timed(format!("`npm ci` of {count} packages under an allowlist"), OPEN, times, target)
}

fn warm_launch(bench: &Bench) -> Row {
    let world = World::new();
    let (repo, script) = (repository(&world, 200), world.script("touch ~/installed"));
    let commands = [("limited", format!("--allow {ALLOWED}")), ("open", String::new())].map(|(name, flags)| {
        world.typed(&format!("profile add {name} --scope local --snapshot --script {script} {flags}")).ok();
        world.command(&["run", repo.path(), "--profile", name, "--", "true"])
    });
    let times = in_turns(bench.size(40, 3), commands);
    let target = Target::AtMost(times[1].median() + 5.0);
    Row::timed("Warm `run -- true` under an allowlist", OPEN, times, target)
}
