//! The same work through the CLI, the library and HTTP.

use std::sync::atomic::{AtomicUsize, Ordering};

use prestage::calls::ShellCall;
use prestage::launch::{Diff, ListLaunches, NewLaunch, ReadLog, ReadTimeline, Repository, Restart, Start, Stop};
use prestage::model::{Choice, Outcome, Status};
use prestage::profiles::ExplainProfile;
use prestage::scan::ScanRepository;
use prestage::variables::{NewVariable, SetVariables};
use prestage::{Launcher, Operation};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::measure::{Samples, milliseconds, time};
use crate::support::{IMAGE, Run, Server, World, eventually};

pub const PROJECT: &str = "acme/web/shop";
/// The same repository as a remote, which is all that a token may launch. The server asks it for news each time.
const SERVED: &str = "acme/web/served";
const WORKSPACE: &str = "acme/web";

#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// A launch of the project, through its first command.
    Launch,
    Call(&'a str),
    Scan,
    Diff,
    StopAndStart,
    Restart,
    List,
    Timeline,
    Log,
    Explain,
    SetVariable,
}

/// One profile in one state folder, and a sandbox of it for each interface.
pub struct Interfaces<'a> {
    world: &'a World,
    repo: &'a str,
    pub remote: String,
    pub server: Server<'a>,
    pub launcher: Launcher,
    pub runtime: Runtime,
    pub ids: [String; 3],
    changes: AtomicUsize,
}

impl<'a> Interfaces<'a> {
    /// `profile` has the flags of the project's default profile.
    pub fn new(world: &'a World, repo: &'a str, profile: &[&str]) -> Self {
        world.run(&["project", "add", PROJECT, "--repo", repo]).ok();
        let remote = format!("{repo}-remote.git");
        world.program("git").args(["clone", "--quiet", "--bare", repo, &remote]).finish().ok();
        world.program("git").args(["-C", &remote, "remote", "remove", "origin"]).finish().ok();
        world.run(&["project", "add", SERVED, "--repo", &remote]).ok();
        let add =
            ["profile", "add", "app", "--scope", WORKSPACE, "--default", "--image", IMAGE, "--on-failure", "fail"];
        world.run(&[&add, profile].concat()).ok();
        let (server, launcher, runtime) = (Server::start(world), world.launcher(), Runtime::new().unwrap());
        let mut all =
            Self { world, repo, remote, server, launcher, runtime, ids: Default::default(), changes: 0.into() };
        let id = world.command(&["launch", repo]).start().slow().finish().ok().stdout.trim().into();
        all.ids = [id, all.launch_here(), all.launch_there()];
        for id in &all.ids {
            world.run(&["exec", id, "-c", "seq 100 > new"]).ok();
        }
        all
    }

    /// The times of each interface, in that order.
    pub fn round(&self, work: Work) -> [f64; 3] {
        let sandboxes = self.world.sandbox_dirs().len();
        // A sandbox is deleted after its answer, and the next sample is not to share the machine with that.
        let settled = |(time, made): (f64, Option<String>)| {
            made.into_iter().for_each(|id| _ = self.world.run(&["rm", "--force", &id]).ok());
            eventually("the removal", || self.world.sandbox_dirs().len() == sandboxes);
            time
        };
        [
            settled((self.cli(work), None)),
            settled(milliseconds(|| self.library(work))),
            settled(milliseconds(|| self.http(work))),
        ]
    }

    pub fn time(&self, rounds: usize, work: Work) -> [Samples; 3] {
        crate::measure::rounds(rounds, || self.round(work))
    }

    pub fn cli(&self, work: Work) -> f64 {
        let (id, run) = (&*self.ids[0], |args: &[&str]| time(&mut self.world.command(args)));
        match work {
            Work::Launch => run(&["run", self.repo, "--", "true"]),
            Work::Call(command) => run(&["exec", id, "-c", command]),
            Work::Scan => run(&["scan", self.repo, "--json"]),
            Work::Diff => run(&["diff", id]),
            Work::StopAndStart => run(&["stop", id]) + run(&["start", id]),
            Work::Restart => run(&["restart", id]),
            Work::List => run(&["ls"]),
            Work::Timeline => run(&["timeline", id]),
            Work::Log => run(&["logs", id]),
            Work::Explain => run(&["profile", "explain", "--scope", PROJECT]),
            Work::SetVariable => run(&["env", "set", &format!("ROUND={}", self.new_value()), "--scope", WORKSPACE]),
        }
    }

    /// Gives the launch that it made, if any.
    pub fn library(&self, work: Work) -> Option<String> {
        let (id, scope) = (self.ids[1].parse().unwrap(), PROJECT.parse().unwrap());
        match work {
            Work::Launch => return Some(self.launch_here()),
            Work::Call(command) => self.call_here(&self.ids[1], command),
            Work::Scan => _ = self.run(ScanRepository { repository: self.folder(), reference: None, scope: None }),
            Work::Diff => _ = self.run(Diff { id, stat: false, masked: false }),
            Work::StopAndStart => _ = self.run(Start { id: self.run(Stop { id }).id }),
            Work::Restart => assert_eq!(self.run(Restart { id, force: false }).status, Status::Ready),
            Work::List => _ = self.run(ListLaunches::default()),
            Work::Timeline => _ = self.run(ReadTimeline { id, after: 0, limit: None }),
            Work::Log => _ = self.run(ReadLog { id, after: 0 }),
            Work::Explain => _ = self.run(ExplainProfile { scope, choice: Choice::Default }),
            Work::SetVariable => {
                let variable =
                    NewVariable { name: "ROUND".into(), value: self.new_value(), sensitive: false, hosts: None };
                self.run(SetVariables { scope: WORKSPACE.parse().unwrap(), variables: vec![variable] });
            }
        }
        None
    }

    /// Gives the launch that it made, if any.
    pub fn http(&self, work: Work) -> Option<String> {
        let (server, id) = (&self.server, &self.ids[2]);
        let of_launch = |route| format!("/v1/launches/{id}/{route}");
        let of_scope = |scope: &str, route| format!("/v1/scopes/{}/{route}", scope.replace('/', ":"));
        let post = |route| server.post(&of_launch(route), json!({})).ok();
        match work {
            Work::Launch => return Some(self.launch_there()),
            Work::Call(command) => server.call(id, command),
            Work::Scan => {
                server.post("/v1/scans", json!({ "scope": SERVED, "repository": { "url": self.remote } })).ok()
            }
            Work::Diff => server.get(&of_launch("diff")).ok(),
            Work::StopAndStart => ["stop", "start"].map(post).into_iter().collect(),
            Work::Restart => post("restart"),
            Work::List => server.get("/v1/launches").ok(),
            Work::Timeline => server.get(&of_launch("timeline")).ok(),
            Work::Log => server.get(&of_launch("log")).ok(),
            Work::Explain => server.get(&of_scope(SERVED, "explanation")).ok(),
            Work::SetVariable => {
                let variables = json!({ "variables": [{ "name": "ROUND", "value": self.new_value() }] });
                server.patch(&of_scope(WORKSPACE, "variables"), variables).ok()
            }
        };
        None
    }

    pub fn launch_here(&self) -> String {
        let id = self.run(NewLaunch { repository: Some(self.folder()), ..NewLaunch::default() }).id.to_string();
        self.call_here(&id, "true");
        id
    }

    pub fn launch_there(&self) -> String {
        let id = self.server.launch(json!({ "scope": SERVED, "repository": { "url": self.remote } }));
        self.server.call(&id, "true");
        id
    }

    fn call_here(&self, id: &str, command: &str) {
        assert_eq!(self.run(ShellCall::new(&id.parse().unwrap(), command)).outcome, Outcome::Exited { code: 0 });
    }

    pub fn run<O: Operation>(&self, operation: O) -> O::Output {
        self.runtime.block_on(self.launcher.run(operation)).unwrap()
    }

    fn folder(&self) -> Repository {
        Repository::Folder(self.repo.into())
    }

    fn new_value(&self) -> String {
        self.changes.fetch_add(1, Ordering::Relaxed).to_string()
    }
}

impl Drop for Interfaces<'_> {
    /// While the keepers of the library and the server are still there to do it.
    fn drop(&mut self) {
        for launch in self.world.launches() {
            self.world.run(&["rm", "--force", launch["id"].as_str().unwrap()]);
        }
    }
}
