//! What a long history costs: the same commands on a full store and on one that has only what they need.

use std::fmt::Write;

use prestage::model::{Event, Launch, LaunchId, Status};
use prestage::{Home, Launcher};

use crate::Bench;
use crate::interfaces::PROJECT;
use crate::measure::in_turns;
use crate::report::{Row, Target};
use crate::support::{Run, World};

const MOST_SLOWDOWN: f64 = 1.5;

/// Half of the profiles are on the measured project's own three levels, and half in projects of their own.
fn add_profiles(world: &World, count: usize) {
    let mut text = format!("[scopes.'{PROJECT}']\n[scopes.acme.profiles.main]\ninline = 'true'\ndefault = true\n");
    for number in 1..count {
        let scope = match number % 6 {
            0 => "acme".into(),
            1 => "acme/web".into(),
            2 => PROJECT.into(),
            _ => format!("acme/web/other-{}", number / 10),
        };
        writeln!(text, "[scopes.'{scope}'.profiles.p{number}]\nexample = 'node'").unwrap();
    }
    world.command(&["apply", &world.file("prestage.toml", text)]).start().slow().finish().ok();
}

/// Stores copies of a real launch that has ended, with its timeline. One in ten is marked as failed.
pub fn add_past_launches(world: &World, count: usize) {
    tokio::runtime::Runtime::new().unwrap().block_on(copy_a_launch(world, count)).unwrap();
}

async fn copy_a_launch(world: &World, count: usize) -> prestage::Result<()> {
    world.run(&["project", "add", PROJECT]).ok();
    let real = world.launch(&["--no-repo", "--scope", PROJECT]);
    real.run("rm", &["--force"]).ok();
    let launcher = Launcher::new(Home::at(world.home())?);
    let (store, id) = (launcher.store().await?, real.id.parse()?);
    let (original, timeline): (Launch, Vec<Event>) =
        (store.launch(&id).await?.unwrap(), store.events(&id, 0, 99).await?);
    let detail: Option<serde_json::Value> = store.launch_detail(&id).await?;
    for number in 1..count as u64 {
        let id = LaunchId::from_random(number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 14);
        let status = if number % 10 == 0 { Status::Failed } else { Status::Removed };
        let created = original.created - std::time::Duration::from_secs(60 * number);
        store.create_launch(&Launch { id: id.clone(), status, created, ..original.clone() }, &detail, &[]).await?;
        store.append_events(&id, &timeline).await?;
    }
    store.tidy().await
}

pub fn full(bench: &Bench) -> Vec<Row> {
    let (profiles, launches) = (bench.size(10_000, 300), bench.size(100_000, 1000));
    let worlds = [World::new(), World::new()];
    for (world, (profiles, launches)) in worlds.iter().zip([(profiles, launches), (1, 1)]) {
        add_profiles(world, profiles);
        add_past_launches(world, launches);
    }
    let row = |(work, args): (&str, &[&str])| {
        let times = in_turns(bench.size(60, 3), worlds.each_ref().map(|world| world.command(args)));
        let target = Target::AtMost(MOST_SLOWDOWN * times[1].median());
        Row::timed(format!("{work}, {profiles} profiles and {launches} past launches"), "an empty store", times, target)
    };
    Vec::from(
        [
            ("`profile explain`", &["profile", "explain", "--scope", PROJECT][..]),
            ("`ls`", &["ls"]),
            ("`run -- true` with a profile", &["run", "--no-repo", "--scope", PROJECT, "--", "true"]),
        ]
        .map(row),
    )
}
