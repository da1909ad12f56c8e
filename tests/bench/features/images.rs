//! Making an image in each of three ways, and freeing its disk again.

use std::fs;

use prestage::images::{BuildImage, ImportImage, PullImage};
use prestage::launch::Gc;
use serde_json::json;

use super::Via::{Cli, Docker, Library};
use super::stage::Stage;
use super::{Via, rows, sizes};
use crate::Bench;
use crate::layer::Layer;
use crate::registry::Registry;
use crate::snapshot::install;
use crate::support::{IMAGE, Run, eventually};

const WAYS: [Via; 3] = [Cli, Library, Docker];
const NAME: &str = "made";

pub fn made(bench: &Bench) {
    Stage::with(bench, 20, |stage| {
        let (world, engine, registry) = (stage.world, &stage.peer().engine, Registry::open());
        let for_docker = registry.serve_also(&engine.network(), json!({ "http": { "addr": registry.host } }));
        for_docker.wait_for("listening on");
        for (files, count) in sizes(bench, [100, 1000], [3, 2, 2]) {
            let (size, reference) = (format!("{files} files"), registry.reference(&files.to_string()));
            let tar = world.file("root.tar", Layer::with_bash().tar());
            stage.on_host(&format!("{}; tar -rf root.tar deps; rm -r deps", install(files)));
            rows(&size, ["`image import`", "`gc` of that image"], count, &WAYS, |via| {
                let time = match via {
                    Cli => stage.cli(&["image", "import", NAME, &tar]),
                    Library => stage.library(ImportImage { name: NAME.into(), file: (&tar).into() }),
                    _ => stage.docker(&["import", &tar, NAME]),
                };
                [time, check_and_free(stage, via, NAME, files)]
            });

            for args in [&["import", &tar, &reference][..], &["push", &reference], &["rmi", &reference]] {
                engine.docker(args).ok();
            }
            rows(&size, ["`image pull`"], count, &WAYS, |via| {
                let time = match via {
                    Cli => stage.cli(&["image", "pull", &reference]),
                    Library => stage.library(PullImage { reference: reference.clone(), name: None }),
                    _ => stage.docker(&["pull", &reference]),
                };
                check_and_free(stage, via, &reference, files);
                [time]
            });

            let as_root = format!("HOME=/; {}", install(files));
            let script = format!("sudo bash -c '{as_root}'");
            let file = world.script(&script);
            world.file("context/Dockerfile", format!("FROM {IMAGE}\nRUN {}\n", json!(["bash", "-c", as_root])));
            let context = format!("{}/context", world.dir().display());
            let build = BuildImage { name: NAME.into(), base: Some(IMAGE.into()), script: Some(script) };
            rows(&size, ["`image build`"], count, &WAYS, |via| {
                let time = match via {
                    Cli => stage.cli(&["image", "build", NAME, "--base", IMAGE, "--script", &file]),
                    Library => stage.library(build.clone()),
                    _ => stage.docker(&["build", "--no-cache", "--network", "none", "--tag", NAME, &context]),
                };
                check_and_free(stage, via, NAME, files);
                [time]
            });
        }
    });
}

/// Counts an image's files from inside, and gives the time to free them, so that the next round finds nothing cached.
fn check_and_free(stage: &Stage, via: Via, name: &str, files: usize) -> f64 {
    let mut run = match via {
        Docker => stage.peer().command(&["run", "--rm", "--network", "none", name]),
        _ => stage.world.command(&["run", "--no-repo", "--image", name, "--"]),
    };
    assert_eq!(run.args(["bash", "-c", "set -- /deps/*/*; echo $#"]).finish().ok().stdout, format!("{files}\n"));
    if via == Docker {
        return stage.docker(&["rmi", name]);
    }
    stage.settle();
    stage.cli(&["image", "rm", name]);
    let (layers, mut time) = (stage.world.home().join("machine/layers"), 0.0);
    // A keeper that is still ending holds the layers.
    eventually("the layer to be freed", || {
        time = if via == Cli { stage.cli(&["gc"]) } else { stage.library(Gc::default()) };
        fs::read_dir(&layers).unwrap().flatten().all(|layer| !layer.path().join("deps").exists())
    });
    time
}
