//! `setup` of a Node app with no dependencies, from a new project to a page that the browser has seen twice.

use prestage::launch::Repository;
use prestage::setup::{NewSetup, RunSetup};
use serde_json::{Value, json};

use super::Via::{Cli, Http, Library};
use super::{rows, sizes};
use crate::Bench;
use crate::launch::repository;
use crate::measure::milliseconds;
use crate::support::{Server, web_app};

/// The first use with a build also makes the standard image and installs the browser, outside the times.
pub fn proven(bench: &Bench) {
    for (files, count) in sizes(bench, [20, 2000], [2, 1, 1]) {
        let (world, runtime) = (web_app::world(), tokio::runtime::Runtime::new().unwrap());
        let (server, launcher, mut projects) = (Server::start(&world), world.launcher(), 0..);
        repository(&world, files);
        let app = web_app::app(&world, "app", &web_app::serving("'<h1>Hello</h1>'"));
        rows(&format!("{files} files"), ["`setup`"], count, &[Cli, Library, Http], |via| {
            let name = format!("app{}", projects.next().unwrap());
            let (scope, dir) = (format!("acme/web/{name}"), format!("{}/{name}", world.dir().display()));
            let kind = if via == Http { "--bare" } else { "--no-bare" };
            app.git(&["clone", "--quiet", kind, ".", &dir]);
            app.git(&["-C", &dir, "remote", "remove", "origin"]);
            world.run(&["project", "add", &scope, "--repo", &dir]).ok();
            let (time, run): (_, Value) = milliseconds(|| match via {
                Cli => {
                    serde_json::from_slice(&world.command(&["setup", &dir, "--json"]).output().unwrap().stdout).unwrap()
                }
                Library => runtime.block_on(async {
                    let new = json!({ "repository": Repository::Folder((&dir).into()) });
                    let id = launcher.run(serde_json::from_value::<NewSetup>(new).unwrap()).await.unwrap().id;
                    json!(launcher.run(RunSetup { id }).await.unwrap())
                }),
                _ => {
                    let new = server.post("/v1/setups", json!({ "scope": scope, "repository": { "url": dir } })).ok();
                    server.post(&format!("/v1/setups/{}/run", new["id"].as_str().unwrap()), json!({})).ok()
                }
            });
            assert!(run["status"] == "ready" && run["proof"]["text"] == "Hello", "{run}");
            world.expect_no_sandbox();
            [time]
        });
    }
}
