//! The library inside a program that has a multi-threaded runtime of its own.

mod automations;
mod background;
mod embedding;
mod events;

use prestage::launch::NewLaunch;
use prestage::model::{Choice, Setup};
use prestage::{Builder, Home, Launcher};
use tokio::runtime::Runtime;

use crate::support::{IMAGE, World};

fn builder(world: &World) -> Builder {
    Launcher::builder(Home::at(world.home()).unwrap()).image(IMAGE)
}

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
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
