//! What the person who runs Prestage for a team waits for.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prestage::launch::Doctor;
use prestage::model::BackendKind;
use prestage::plugins::{AddPlugin, Source};
use prestage::secrets::{SecretContent, SetSecret};
use prestage::servers::Migrate;
use serde_json::json;

use super::Via::{Cli, Http, Library};
use super::mcp::Client;
use super::stage::Stage;
use super::{Via, rows, sizes};
use crate::Bench;
use crate::measure::{milliseconds, time};
use crate::plugins::renamed;
use crate::store::add_past_launches;
use crate::support::{Postgres, Server, World, eventually, template};

pub fn settings(bench: &Bench) {
    Stage::with(bench, 20, |stage| {
        let mut organizations = (0..).map(|number| format!("org{number:05}"));
        let mut new_scope = || organizations.next().unwrap();
        for (name, count) in [("steps", 3), ("runtime-pins", 1), ("scan", 1)].into_iter().take(bench.size(3, 1)) {
            let (size, count) = (format!("{} kB", renamed(name, 0).len() / 1000), bench.size(count, 1));
            // Each is new, so that no compiled copy is at hand.
            let mut components = (0..).map(|number| renamed(name, number));
            rows(&size, ["`plugin add`"], count, &[Cli, Library, Http], |via| {
                [add_plugin(stage, via, &new_scope(), components.next().unwrap())]
            });
        }
        for (profiles, count) in sizes(bench, [2, 100], [10, 3, 1]) {
            rows(
                &format!("{profiles} profiles"),
                ["`apply`", "`apply` with no change"],
                count,
                &[Cli, Library],
                |via| apply_twice(stage, via, &new_scope(), profiles),
            );
        }
        let (world, count) = (stage.world, bench.size(10, 1));
        rows("", ["`secret set`"], count, &[Cli, Library, Http], |via| [set_secret(stage, via, &new_scope())]);
        rows("", ["`doctor`"], count, &[Cli, Library], |via| match via {
            Cli => [stage.cli(&["doctor", "--backend", "native"])],
            _ => [stage.library(Doctor { backend: Some(BackendKind::Native) })],
        });
        rows("", ["`serve`, until it listens", "`mcp`, until it has greeted"], count, &[Cli], |_| {
            [milliseconds(|| Server::without_token(world, &[])).0, milliseconds(|| Client::start(world, ".")).0]
        });
    });
}

fn listed(stage: &Stage, kind: &str, scope: &str) -> Vec<serde_json::Value> {
    let mut items = stage.all.server.items(&format!("/v1/{kind}?scope={scope}&limit=1000"));
    items.retain(|item| item["scope"] == scope);
    items
}

fn add_plugin(stage: &Stage, via: Via, scope: &str, content: Vec<u8>) -> f64 {
    let time = match via {
        Cli => stage.cli(&["plugin", "add", &stage.world.file("plugin.wasm", content), "--scope", scope]),
        Library => {
            let (scope, source) = (scope.parse().unwrap(), Source::Component { origin: "plugin.wasm".into(), content });
            stage.library(AddPlugin { scope, source, settings: Default::default(), digest: None })
        }
        _ => {
            let body = json!({ "component": BASE64_STANDARD.encode(content) });
            stage.http("POST", &format!("/v1/scopes/{scope}/plugins"), body)
        }
    };
    assert_eq!(listed(stage, "plugins", scope).len(), 1);
    time
}

fn apply_twice(stage: &Stage, via: Via, scope: &str, profiles: usize) -> [f64; 2] {
    let profile =
        |number| format!("[scopes.{scope}.profiles.p{number}]\ninline = 'npm ci && npm run build:{number}'\n");
    let file = stage.world.file("prestage.toml", (0..profiles).map(profile).collect::<String>());
    let times = [(); 2].map(|()| match via {
        Cli => stage.cli(&["apply", &file]),
        _ => milliseconds(|| stage.all.run(prestage::apply::read(file.as_ref()).unwrap())).0,
    });
    assert_eq!(listed(stage, "profiles", scope).len(), profiles);
    times
}

fn set_secret(stage: &Stage, via: Via, scope: &str) -> f64 {
    let (name, value) = ("TOKEN", "tangerine-90417x");
    let time = match via {
        Cli => {
            let input = fs::File::open(stage.world.file("value", value)).unwrap();
            let mut command = stage.world.command(&["secret", "set", name, "--scope", scope]);
            milliseconds(|| command.stdin(input).output().unwrap()).0
        }
        Library => {
            let (scope, content) = (scope.parse().unwrap(), SecretContent::Value(value.into()));
            stage.library(SetSecret { scope, name: name.into(), content, hosts: None })
        }
        _ => stage.http("PUT", &format!("/v1/scopes/{scope}/secrets/{name}"), json!({ "value": value })),
    };
    assert_eq!(listed(stage, "secrets", scope).len(), 1);
    time
}

pub fn migration(bench: &Bench) {
    let (postgres, runtime) = (Postgres::start_with(&[]), tokio::runtime::Runtime::new().unwrap());
    for (launches, count) in sizes(bench, [100, 1000], [2, 2, 1]) {
        let original = World::new();
        add_past_launches(&original, launches);
        eventually("the keeper to end", || original.processes().next().is_none());
        rows(&format!("{launches} stored launches"), ["`migrate`"], count, &[Cli, Library], |via| {
            let (mut world, url) = (World::bare(), postgres.database());
            template::copy(original.home(), world.home());
            world.set("PRESTAGE_DATABASE_URL", &url);
            let time = match via {
                Cli => time(&mut world.command(&["migrate"])),
                _ => milliseconds(|| runtime.block_on(world.launcher().run(Migrate {})).unwrap()).0,
            };
            assert_eq!(Postgres::sql(&url, &format!("SELECT COUNT(*) >= {launches} FROM launches")), "t");
            [time]
        });
    }
}
