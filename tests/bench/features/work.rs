//! Getting the agent's work out, and removing its sandbox.

use prestage::launch::{Pull, Push, Remove};
use serde_json::{Value, json};

use super::Via::{Cli, Docker, Http, Library, Mcp};
use super::stage::Stage;
use super::{ALL, NOT_OFFERED, rows, sizes};
use crate::Bench;
use crate::interfaces::PROJECT;
use crate::snapshot::install;
use crate::support::git_daemon;

const COMMIT: &str = r#"for file in $(git ls-files src | sed -n 1~20p); do echo "// $SRANDOM" >> $file; done
    git add -A; git -c gc.auto=0 commit -qm Change; git rev-parse HEAD"#;

/// One new commit, which changes one file in twenty.
pub fn push_and_pull(bench: &Bench) {
    for (files, count) in sizes(bench, [20, 2000], [5, 3, 2]) {
        Stage::with(bench, files, |stage| {
            // A token may push only over a network.
            let remote = &stage.all.remote;
            let served = json!({ "scope": PROJECT, "repository": { "url": git_daemon(stage.world, remote, || {}) } });
            let served = stage.all.server.launch(served);
            rows(&format!("{files} files"), ["`push`", "`pull`"], count, &[Cli, Library, Http, Mcp], |via| {
                let (id, branch) = (if via == Http { served.clone() } else { stage.id(via) }, format!("{via:?}"));
                let (commit, launch) = (stage.sh(via, &id, COMMIT), || id.parse().unwrap());
                let [push, pull] = match via {
                    Cli => {
                        [stage.cli(&["push", &id, "--remote", remote, "--branch", &branch]), stage.cli(&["pull", &id])]
                    }
                    Library => [
                        stage.library(Push { id: launch(), remote: Some(remote.clone()), branch: Some(branch) }),
                        stage.library(Pull { id: launch(), into: None, caller_dir: None }),
                    ],
                    Http => [
                        stage.http("POST", &format!("/v1/launches/{id}/push"), json!({ "branch": branch })),
                        NOT_OFFERED,
                    ],
                    _ => [NOT_OFFERED, stage.tool("pull", json!({ "id": id }))],
                };
                for (time, place) in [(push, remote.as_str()), (pull, stage.repo.path())] {
                    assert!(
                        time.is_nan() || !stage.repo.git(&["-C", place, "branch", "--points-at", &commit]).is_empty()
                    );
                }
                [push, pull]
            });
        });
    }
}

/// A running sandbox with installed files and no work, which Prestage makes sure of.
pub fn removal(bench: &Bench) {
    Stage::with(bench, 200, |stage| {
        for (files, count) in sizes(bench, [100, 1000], [3, 2, 1]) {
            rows(&format!("{files} files"), ["`rm`"], count, &ALL, |via| {
                let id = match via {
                    Cli | Mcp => stage.world.launch(&[stage.repo.path()]).id,
                    Library => stage.all.launch_here(),
                    Http => stage.all.launch_there(),
                    Docker => stage.peer().container(&[]),
                };
                stage.sh(via, &id, &install(files));
                let time = match via {
                    Cli => stage.cli(&["rm", &id]),
                    Library => stage.library(Remove { id: id.parse().unwrap(), force: false }),
                    Http => stage.http("DELETE", &format!("/v1/launches/{id}"), Value::Null),
                    Mcp => stage.tool("remove", json!({ "id": id })),
                    Docker => stage.docker(&["rm", "--force", &id]),
                };
                stage.settle();
                [time]
            });
        }
    });
}
