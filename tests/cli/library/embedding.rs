use std::sync::{Arc, Mutex};

use prestage::calls::ShellCall;
use prestage::launch::{ListLaunches, NewLaunch, ReadLog, Remove, Start, Stop, Update, Watcher};
use prestage::model::{BackendKind, EventKind, Scope, Secret, Status};
use prestage::sandbox::{Backend, Connection, LayerId, Native, SandboxId, Spec};
use prestage::secrets::SecretProvider;
use prestage::{Error, Result, async_trait};
use rustix::process::{Signal, kill_process};
use tokio::sync::Notify;

use super::{builder, finish, runtime, with_script};
use crate::support::{World, eventually, process_running};

#[test]
fn a_launch_whose_future_is_dropped_leaves_nothing_even_if_it_was_ready() {
    let (world, runtime) = (World::new(), runtime());
    let launcher = builder(&world).build();
    let statuses = || {
        let all = finish(&runtime, launcher.run(ListLaunches { all: true, ..ListLaunches::default() })).unwrap();
        all.into_iter().map(|launch| launch.status).collect::<Vec<_>>()
    };
    let began = Arc::new(Notify::new());
    let tell = began.clone();
    let watched = launcher.with_watcher(Watcher::new(move |update| match update {
        Update::Event(event) if matches!(event.kind, EventKind::SetupStarted { .. }) => tell.notify_one(),
        _ => {}
    }));
    let until_its_script_runs = |script: &str| {
        let mut launch = Box::pin(watched.run(with_script(script, &[])));
        finish(&runtime, async {
            tokio::select! {
                ended = &mut launch => panic!("{ended:?}"),
                () = began.notified() => {}
            }
        });
        launch
    };

    drop(until_its_script_runs("sleep 600"));
    eventually("the failure", || statuses()[0] == Status::Failed);
    world.expect_no_sandbox();

    // The script's end is ours to choose, so the future is never polled once there is an answer.
    let name = format!("gate-{}", std::process::id());
    let unheard = until_its_script_runs(&format!("(exec -a {name} sleep 600) || true"));
    kill_process(process_running(&format!("{name} 600")), Signal::KILL).unwrap();
    eventually("the launch", || statuses()[0] == Status::Ready);
    drop(unheard);
    eventually("its removal", || statuses()[0] == Status::Removed);
    world.expect_no_sandbox();
}

struct Vault;

#[async_trait]
impl SecretProvider for Vault {
    async fn secret(&self, project: &Scope, name: &str) -> Result<Option<Secret>> {
        match (project.as_str(), name) {
            ("acme/web/shop", "TOKEN" | "STORED") => Ok(Some(Secret::new("tangerine-90417x"))),
            (_, "SEALED") => Err(Error::new("vault", "the vault is sealed")),
            _ => Ok(None),
        }
    }
}

#[test]
fn a_programs_own_secrets_fill_in_for_the_store_and_are_masked() {
    let (world, runtime) = (World::new(), runtime());
    world.set_secret("acme/web/shop", "STORED", "short").ok();
    let launcher = builder(&world).secret_provider(Vault).build();
    let launch = |script, secrets| {
        let new = NewLaunch { scope: "acme/web/shop".parse().ok(), ..with_script(script, secrets) };
        finish(&runtime, launcher.run(new)).unwrap()
    };
    let id = launch("echo $TOKEN ${#TOKEN} ${#STORED}", &["TOKEN", "STORED"]).id;
    assert_eq!(finish(&runtime, launcher.run(ReadLog { id, after: 0 })).unwrap().lines, b"*** 16 5\n");

    // This process has the variable, and the builder was not asked to read the environment.
    let warnings = launch("true", &["SEALED", "PATH:MINE"]).warnings.join("\n");
    assert!(warnings.contains("the vault is sealed") && warnings.contains("PATH has no value"), "{warnings}");
}

/// The native backend, with a list of what it is asked to change.
struct Noting(Native, Arc<Mutex<Vec<&'static str>>>);

impl Noting {
    fn note(&self, verb: &'static str) -> &Native {
        self.1.lock().unwrap().push(verb);
        &self.0
    }
}

#[async_trait]
impl Backend for Noting {
    async fn start(&self, id: &SandboxId, spec: &Spec) -> Result<()> {
        self.note("start").start(id, spec).await
    }

    async fn connect(&self, id: &SandboxId) -> Result<Option<Connection>> {
        self.0.connect(id).await
    }

    async fn is_running(&self, id: &SandboxId) -> Result<bool> {
        self.0.is_running(id).await
    }

    async fn sync(&self, id: &SandboxId) -> Result<()> {
        self.0.sync(id).await
    }

    async fn stop(&self, id: &SandboxId) -> Result<()> {
        self.note("stop").stop(id).await
    }

    async fn capture(&self, id: &SandboxId, layer: &LayerId) -> Result<()> {
        self.note("capture").capture(id, layer).await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        self.note("destroy").destroy(id).await
    }

    async fn list(&self) -> Result<Vec<SandboxId>> {
        self.0.list().await
    }
}

#[test]
fn a_programs_own_backend_runs_its_sandboxes_and_the_command_leaves_them_alone() {
    let (world, runtime, noted) = (World::new(), runtime(), Arc::default());
    let native = Native::new(builder(&world).build().layers().unwrap());
    let launcher = builder(&world).custom_backend(Noting(native, Arc::clone(&noted))).build();
    let launch = finish(&runtime, launcher.run(NewLaunch::default())).unwrap();
    let (id, call) = (&launch.id, |text| finish(&runtime, launcher.run(ShellCall::new(&launch.id, text))).unwrap());
    assert_eq!(launch.backend, BackendKind::Custom);
    call("echo kept > ~/note");
    finish(&runtime, launcher.run(Stop { id: id.clone() })).unwrap();
    eventually("the keeper's end", || {
        std::fs::File::open(world.home().join(format!("launches/{id}"))).unwrap().try_lock().is_ok()
    });
    world.run(&["start", id.as_str()]).exits(125).says("backend.custom");
    finish(&runtime, launcher.run(Start { id: id.clone() })).unwrap();
    assert_eq!(call("cat ~/note").stdout, b"kept\n");
    finish(&runtime, launcher.run(Remove { id: id.clone(), force: true })).unwrap();
    assert_eq!(*noted.lock().unwrap(), ["start", "stop", "start", "destroy"]);
}
