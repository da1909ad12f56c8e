//! The library inside a program that has a multi-threaded runtime of its own.

mod automations;
mod background;
mod embedding;
mod events;

use prestage::launch::{NewLaunch, Remove, Repository, Restart};
use prestage::model::{Choice, Setup};
use prestage::{Builder, Home, Launcher};
use tokio::runtime::Runtime;

use crate::support::{IMAGE, Run, World};

fn builder(world: &World) -> Builder {
    Launcher::builder(Home::at(world.home()).unwrap()).image(IMAGE)
}

/// With less stack than tokio's 2 MiB, so that an embedder's unoptimized build has room to spare.
fn runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .thread_stack_size(1536 << 10)
        .enable_all()
        .build()
        .unwrap()
}

/// Runs a future to its end, and fails the test if it hangs.
#[track_caller]
fn finish<T>(runtime: &Runtime, work: impl Future<Output = T>) -> T {
    runtime.block_on(async { tokio::time::timeout(std::time::Duration::from_secs(120), Box::pin(work)).await }).unwrap()
}

fn with_script(script: &str, secrets: &[&str]) -> NewLaunch {
    let secrets = secrets.iter().map(|name| name.parse().unwrap()).collect();
    NewLaunch {
        choice: Choice::Script(Setup { script: script.into(), secrets, ..Setup::default() }),
        ..NewLaunch::default()
    }
}

#[test]
fn a_warm_restart_fits_the_stack_of_an_unoptimized_build() {
    let (world, runtime) = (World::new(), runtime());
    let (repo, launcher) = (world.repo("shop", &[("a", "1\n")]), builder(&world).build());
    let add = ["profile", "add", "app", "--snapshot", "--script", &world.script("true")];
    world.command(&add).current_dir(repo.path()).finish().ok();
    let new = NewLaunch { repository: Some(Repository::Folder(repo.path().into())), ..NewLaunch::default() };
    let id = finish(&runtime, launcher.run(new)).unwrap().id;
    world.run(&["exec", id.as_str(), "-c", "echo 2 > a"]).ok();
    assert!(finish(&runtime, launcher.run(Restart { id: id.clone(), force: false })).unwrap().warm);
    world.run(&["diff", id.as_str()]).ok().says("+2");
    finish(&runtime, launcher.run(Remove { id, force: true })).unwrap();
}
