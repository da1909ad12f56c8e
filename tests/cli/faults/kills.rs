//! `kill -9` at each stage of a launch with its snapshot, of a restart and of a migration.

use std::collections::BTreeSet;
use std::fs;

use prestage::launch::ReadTimeline;
use rustix::process::{Signal, kill_process};

use super::{SHOP, expect_work, leftovers, shop, with_work};
use crate::support::{Postgres, Run, Running, Server, World, eventually};

#[derive(Clone, Copy, PartialEq)]
enum Victim {
    Cli,
    Keeper,
    /// The command goes through a server, which is the keeper too.
    Server,
    /// Every process of ours, and with them every mount, as in a reboot.
    Machine,
}

#[derive(Debug, Clone, Copy)]
enum Stage {
    /// Something new is in this folder.
    File(&'static str),
    Event(&'static str),
}
use Stage::{Event, File};

const LAUNCH: [Stage; 8] = [
    File("launches"),
    // That of the sandbox which checks the repository out.
    File("machine/sandboxes"),
    File("machine/layers"),
    Event("setup_started"),
    Event("swept"),
    Event("snapshot_saved"),
    Event("handed_over"),
    Event("ready"),
];

const RESTART: [Stage; 7] = [
    Event("restarting"),
    Event("stopped"),
    File("machine/sandboxes"),
    Event("swept"),
    File("machine/layers"),
    Event("handed_over"),
    Event("ready"),
];

fn names(world: &World, dir: &str) -> BTreeSet<String> {
    let entries = fs::read_dir(world.home().join(dir)).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().into_string().unwrap()).collect()
}

/// Starts a command, and kills the victim once the stage is reached. `launch` is the one that it acts on, if that exists.
fn interrupt(world: &World, victim: Victim, stage: Stage, args: &[&str], launch: Option<&str>) {
    println!("killing at {stage:?}");
    let (launcher, runtime) = (world.launcher(), tokio::runtime::Builder::new_current_thread().enable_all().build());
    let runtime = runtime.unwrap();
    let kinds = |id: &str| -> Vec<serde_json::Value> {
        let read = ReadTimeline { id: id.parse().unwrap(), after: 0, limit: None };
        let events = runtime.block_on(launcher.run(read)).unwrap_or_default();
        events.iter().map(|event| serde_json::to_value(event).unwrap()["kind"].take()).collect()
    };
    let (mut command, client) = (world.command(args), World::bare());
    let server = (victim == Victim::Server).then(|| {
        world.kill_keepers();
        let server = Server::start(world);
        // Asking makes the server its keeper.
        launch.into_iter().for_each(|id| _ = server.get(&format!("/v1/launches/{id}")).ok());
        command.env("PRESTAGE_SERVER", &server.url).env("PRESTAGE_TOKEN", &server.token);
        command.env("PRESTAGE_HOME", client.home());
        server
    });
    let (launches, past) = (names(world, "launches"), launch.map_or(0, |id| kinds(id).len()));
    let has_come = |kind: &str| {
        let id = launch.map(String::from).or_else(|| names(world, "launches").difference(&launches).next().cloned());
        id.is_some_and(|id| kinds(&id).iter().skip(past).any(|it| it == kind))
    };
    let before = if let File(dir) = stage { names(world, dir) } else { BTreeSet::new() };

    let mut running = command.start();
    eventually(format_args!("{stage:?}"), || match stage {
        // A busy machine may miss a file that is soon gone again.
        File(dir) => !names(world, dir).is_subset(&before) || has_come("ready"),
        Event(kind) => has_come(kind),
    });
    match victim {
        Victim::Cli => running.signal(Signal::KILL),
        Victim::Keeper => _ = world.kill_keepers(),
        Victim::Server => drop(server),
        Victim::Machine => reboot(world, &mut running),
    }
    if victim == Victim::Server {
        running.signal(Signal::KILL);
    }
    running.finish();
    eventually("every launch to settle", || world.launches().iter().all(|launch| launch["status"] != "starting"));
}

fn reboot(world: &World, command: &mut Running) {
    command.signal(Signal::KILL);
    eventually("every process to end", || {
        let ours: Vec<_> = world.processes().map(|(pid, _)| pid).chain(leftovers::helpers(world)).collect();
        ours.iter().for_each(|&pid| _ = kill_process(pid, Signal::KILL));
        ours.is_empty()
    });
}

fn kill_at_every_stage(victim: Victim) {
    let world = World::new();
    let repo = shop(&world);
    let sandbox = with_work(&world, &repo, &[]);

    for (round, stage) in RESTART.into_iter().enumerate() {
        // Another variable makes the restart run setup and take a snapshot.
        world.run(&["env", "set", &format!("ROUND={round}"), "--scope", SHOP]).ok();
        interrupt(&world, victim, stage, &["restart", &sandbox.id], Some(&sandbox.id));
        expect_work(&sandbox);
    }
    for (round, stage) in LAUNCH.into_iter().enumerate() {
        repo.write("app", format!("{round}\n"));
        repo.git(&["commit", "-qam", "Change"]);
        interrupt(&world, victim, stage, &["launch", repo.path()], None);
        // Whatever it had cached is whole, or is not used.
        let next = world.run(&["run", repo.path(), "--", "bash", "-c", "cat app built edit; echo $HANDED"]).ok();
        assert_eq!(next.stdout, format!("{round}\n{round}\nlocal\nover-41180\n"));
    }
    expect_work(&sandbox);
    leftovers::expect_none(&world);
}

#[test]
fn the_cli_can_die_at_any_stage() {
    kill_at_every_stage(Victim::Cli);
}

#[test]
fn a_keeper_can_die_at_any_stage() {
    kill_at_every_stage(Victim::Keeper);
}

#[test]
fn a_server_can_die_at_any_stage() {
    kill_at_every_stage(Victim::Server);
}

#[test]
fn the_machine_can_go_down_at_any_stage() {
    kill_at_every_stage(Victim::Machine);
}

/// `servers::migrate` holds one up in the middle of its copy.
#[test]
fn a_migration_can_die_before_its_copy_or_after_its_commit() {
    let connected = "SELECT count(*) > 1 FROM pg_stat_activity WHERE datname = current_database()";
    let has_tables = "SELECT to_regclass('secrets') IS NOT NULL";
    let has_committed = "SELECT count(*) > 0 FROM secrets";
    for stages in [&[connected][..], &[has_tables], &[has_tables, has_committed]] {
        let (mut world, url) = (World::new(), Postgres::shared().database());
        let id = with_work(&world, &shop(&world), &[]).launched;
        world.run(&["stop", id.json()["id"].as_str().unwrap()]).ok();
        eventually("the keeper to end", || world.processes().next().is_none());
        world.set("PRESTAGE_DATABASE_URL", &url);
        let (mut migration, mark) = (world.command(&["migrate"]).start(), world.home().join("uses-postgresql"));
        for stage in stages {
            eventually(stage, || Postgres::sql(&url, stage) == "t" || mark.exists());
        }
        migration.signal(Signal::KILL);
        migration.finish();
        // Writing this is its last step, and too quick to be caught.
        _ = fs::remove_file(mark);

        world.run(&["migrate"]).ok();
        expect_work(&crate::support::Sandbox::new(&world, id));
        world.run(&["secret", "check", "TOKEN", "--scope", SHOP]).ok();
    }
}
