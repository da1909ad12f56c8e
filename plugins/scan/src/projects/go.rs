//! Go modules and workspaces.

use manifests::{Files, path, pins};
use prestage_plugin_sdk::detector::Evidence;

use super::Draft;
use crate::{among, layout, quote};

pub fn find(files: &Files) -> Vec<Draft> {
    let mut manifests = layout::one_per_folder(files, &["go.work", "go.mod"]);
    manifests.retain(|manifest| {
        let dir = path::dir(manifest);
        !path::above(dir).any(|up| used(files, up).iter().any(|module| path::join(up, module) == dir))
    });
    files.fetch(&manifests);
    manifests.into_iter().map(|manifest| project(files, manifest)).collect()
}

/// The modules of a folder's go.work.
fn used(files: &Files, dir: &str) -> Vec<&'static str> {
    let lines = files.get(dir, "go.work").into_iter().flat_map(|file| files.source(".", file).lines("//"));
    let mut in_block = false;
    let modules = lines.filter_map(|line| {
        let rest =
            line.text.strip_prefix("use").filter(|_| !in_block).map(str::trim).or(in_block.then_some(line.text))?;
        in_block = (in_block || rest.starts_with('(')) && !rest.ends_with(')');
        Some(rest.trim_matches(['(', ')', '"', ' ', '\t'])).filter(|module| !module.is_empty())
    });
    modules.collect()
}

fn project(files: &Files, manifest: &'static str) -> Draft {
    let mut draft = Draft::new(manifest, "go", "go");
    let dir = draft.dir;
    draft.claims = pins::declared(files, dir, "go");
    let mut modules: Vec<String> = used(files, dir).iter().map(|module| path::join(".", module)).collect();
    if modules.is_empty() {
        modules.push(".".into());
    }
    // `./...` stops at the edge of a module.
    let packages: Vec<String> =
        modules.iter().map(|module| quote(&format!("./{}", path::join(module, "...")))).collect();
    draft.usual("install", "go mod download");
    draft.usual("build", &format!("go build {}", packages.join(" ")));
    draft.usual("test", &format!("go test {}", packages.join(" ")));

    let module = files.source(".", manifest);
    let own_name = module.find("//", "module").map_or("", |line| path::name(line.text));
    // One file stands for each folder, since all of them name the same package.
    let mut programs: Vec<String> = Vec::new();
    for module in modules.iter().take(12) {
        let found = files.search(&path::join(dir, module), &["{,cmd/,cmd/*/}*.go"]);
        programs.extend(found.iter().filter(|file| !file.ends_with("_test.go")).map(|file| path::join(module, file)));
    }
    programs.sort_by_key(|file| (path::dir(file).to_string(), path::name(file) != "main.go"));
    programs.dedup_by(|a, b| path::dir(a) == path::dir(b));
    let rank = |file: &String| match path::name(path::dir(file)) {
        "." => 0,
        name if among("server web api app", name) => 1,
        name if name == own_name => 2,
        _ => 3,
    };
    programs.sort_by_key(rank);
    let is_program = |file: &String| {
        path::name(file) == "main.go" || {
            let source = files.source(dir, file);
            source.find("//", "package main").is_some() && !source.text.contains("//go:build ignore")
        }
    };
    if let Some(main) = programs.into_iter().take(4).find(is_program) {
        let package = if main.contains('/') { format!("./{}", path::dir(&main)) } else { ".".into() };
        draft.set("start", &format!("go run {}", quote(&package)), Evidence::new(&path::join(dir, &main), 1));
        draft.look_for_port(files, dir, &[main]);
        draft.usual_port = module.find("//", "gin-gonic/gin").map(|line| (8080, line.at()));
    }
    draft
}
