//! Takes launches and restarts to each of their stages, and kills something there.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use prestage::launch::ReadTimeline;
use rustix::process::Signal;

use super::leftovers;
use super::shop::{SHOP, expect_work, shop, with_work};
use crate::support::{Cluster, Engine, Run, Running, Server, World, eventually, on_docker, on_kubernetes};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Victim {
    Cli,
    Keeper,
    /// The command goes through a server, which is the keeper too.
    Server,
    /// Every process of ours, and with them every mount, as in a reboot. An engine or the pods go too.
    Machine,
}

#[derive(Debug, Clone, Copy)]
enum Stage {
    /// Something new is in this folder.
    File(&'static str),
    NewSandbox,
    Event(&'static str),
}
use Stage::{Event, File, NewSandbox};

const LAUNCH: [Stage; 8] = [
    File("launches"),
    // That of the sandbox which checks the repository out.
    NewSandbox,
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
    NewSandbox,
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
fn interrupt(
    world: &World,
    engine: Option<&mut Engine>,
    victim: Victim,
    stage: Stage,
    args: &[&str],
    launch: Option<&str>,
) {
    println!("killing {victim:?} at {stage:?}");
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
    let present = || -> BTreeSet<PathBuf> {
        match stage {
            File(dir) => names(world, dir).iter().map(PathBuf::from).collect(),
            NewSandbox => world.sandbox_dirs().into_iter().collect(),
            Event(_) => BTreeSet::new(),
        }
    };
    let before = present();

    let mut running = command.start();
    eventually(format_args!("{stage:?}"), || match stage {
        // A busy machine may miss a file that is soon gone again.
        File(_) | NewSandbox => !present().is_subset(&before) || has_come("ready"),
        Event(kind) => has_come(kind),
    });
    match victim {
        Victim::Cli => running.signal(Signal::KILL),
        Victim::Keeper => _ = world.kill_keepers(),
        Victim::Server => drop(server),
        Victim::Machine => reboot(world, engine, &mut running),
    }
    if victim == Victim::Server {
        running.signal(Signal::KILL);
    }
    running.finish();
    eventually("every launch to settle", || world.launches().iter().all(|launch| launch["status"] != "starting"));
}

fn reboot(world: &World, engine: Option<&mut Engine>, command: &mut Running) {
    command.signal(Signal::KILL);
    assert!(world.kill_all());
    if let Some(engine) = engine {
        engine.vanish();
        engine.revive();
    }
    if on_kubernetes() {
        Cluster::shared().kubectl(&["delete", "pods", "--grace-period=1", "--selector", &world.store_label()]).ok();
    }
}

/// The victims take turns.
pub fn kill_at_every_stage(victims: &[Victim]) {
    let mut engine = (on_docker() && victims.contains(&Victim::Machine)).then(Engine::start);
    let (mut world, mut victims) = (World::new(), victims.iter().copied().cycle());
    engine.iter().for_each(|engine| world.use_engine(engine));
    let repo = shop(&world);
    let sandbox = with_work(&world, &repo, &[]);

    for (round, stage) in RESTART.into_iter().enumerate() {
        // Another variable makes the restart run setup and take a snapshot.
        world.run(&["env", "set", &format!("ROUND={round}"), "--scope", SHOP]).ok();
        interrupt(
            &world,
            engine.as_mut(),
            victims.next().unwrap(),
            stage,
            &["restart", &sandbox.id],
            Some(&sandbox.id),
        );
        expect_work(&sandbox);
    }
    for (round, stage) in LAUNCH.into_iter().enumerate() {
        repo.write("app", format!("{round}\n"));
        repo.git(&["commit", "-qam", "Change"]);
        interrupt(&world, engine.as_mut(), victims.next().unwrap(), stage, &["launch", repo.path()], None);
        // Whatever it had cached is whole, or is not used.
        let next = world.run(&["run", repo.path(), "--", "bash", "-c", "cat app built edit; echo $HANDED"]).ok();
        assert_eq!(next.stdout, format!("{round}\n{round}\nlocal\nover-41180\n"));
    }
    expect_work(&sandbox);
    leftovers::expect_none(&world);
}
