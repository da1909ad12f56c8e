//! The two headline figures through every interface, beside the peers and the floor, and a chart of them.

use std::fmt::Write;

use crate::Bench;
use crate::docker_backend::devcontainer_up;
use crate::floor::Floor;
use crate::interfaces::{Interfaces, Work};
use crate::launch::repository;
use crate::measure::{Samples, rounds, time};
use crate::report::{Row, Target};
use crate::support::{IMAGE, World};

const FILE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/chart.svg");
const OURS: [&str; 3] = ["Prestage's CLI", "Prestage's library", "Prestage over HTTP"];

pub fn side_by_side(bench: &Bench) -> Vec<Row> {
    let (mut world, docker, floor) = (World::new(), bench.docker(), Floor::new());
    world.set("DOCKER_HOST", docker.engine.host());
    let (repo, script) = (repository(&world, 200), world.script("true"));
    let all = Interfaces::new(&world, repo.path(), &["--script", &script, "--snapshot"]);
    let (container, for_devcontainer) = (docker.container(&[]), world.repo("devcontainer", &[]));

    let launches = rounds(bench.size(20, 2), || {
        let [cli, library, http] = all.round(Work::Launch);
        let run = time(&mut docker.command(&["run", "--rm", "--network", "none", IMAGE, "true"]));
        [cli, library, http, floor.time(), run, devcontainer_up(docker, &world, &for_devcontainer)]
    });
    let calls = rounds(bench.size(100, 3), || {
        let [cli, library, http] = all.round(Work::Call("true"));
        [cli, library, http, time(&mut docker.command(&["exec", &container, "true"]))]
    });
    let named = |peers: &[&'static str], times: Vec<Samples>| [&OURS, peers].concat().into_iter().zip(times).collect();
    let groups = [
        (
            "A warm launch through its first command",
            named(&["Bare namespaces", "docker run", "devcontainer up"], launches.into()),
        ),
        ("One command in a running sandbox", named(&["docker exec"], calls.into())),
    ];
    std::fs::write(FILE, draw(&groups)).unwrap();
    eprintln!("The chart is in {FILE}");
    let rows = groups.into_iter().flat_map(|(title, bars)| {
        bars.into_iter().map(move |(name, times)| Row::alone(format!("{title}: {name}"), "ms", times, Target::None))
    });
    rows.collect()
}

type Group = (&'static str, Vec<(&'static str, Samples)>);

/// Each group has a scale of its own, from zero.
fn draw(groups: &[Group]) -> String {
    let (mut shapes, mut y) = (String::new(), 0);
    for (title, bars) in groups {
        y += 34;
        writeln!(shapes, r#"<text x="16" y="{y}" font-weight="bold">{title} (median)</text>"#).unwrap();
        let longest = bars.iter().map(|(_, times)| times.median()).fold(0.0, f64::max);
        for (name, times) in bars {
            y += 24;
            let (median, fill) = (times.median(), if OURS.contains(name) { "#1f6feb" } else { "#8c959f" });
            let (width, top) = (median / longest * 460.0, y - 13);
            writeln!(shapes, r#"<text x="160" y="{y}" text-anchor="end">{name}</text>"#).unwrap();
            writeln!(shapes, r#"<rect x="170" y="{top}" width="{width:.1}" height="16" fill="{fill}"/>"#).unwrap();
            writeln!(shapes, r#"<text x="{:.0}" y="{y}">{median:.1} ms</text>"#, width + 176.0).unwrap();
        }
    }
    let (height, font) = (y + 20, r#"font-family="sans-serif" font-size="14""#);
    let open = format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" {font}>"#);
    format!("{open}\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{shapes}</svg>\n")
}
