//! How a Node project is built, started and tested.

use manifests::{Files, Node, path};

use super::Draft;
use crate::{mentions, ports, quote, words};

const START: [&str; 7] = ["dev", "start:dev", "dev:start", "develop", "start", "serve", "dev:server"];

/// Libraries with which an app listens on a port of its own choosing, and the one that their guides choose.
const SERVERS: [(&str, u16); 9] = [
    ("@adonisjs/core", 3333),
    ("@nestjs/core", 3000),
    ("express", 3000),
    ("fastify", 3000),
    ("koa", 3000),
    ("hono", 3000),
    ("@hapi/hapi", 3000),
    ("elysia", 3000),
    ("restify", 8080),
];

/// How many members of a workspace are read in search of its app.
const MAX_MEMBERS: usize = 12;

pub fn describe(files: &Files, draft: &mut Draft, members: &[&str]) {
    let (dir, manager) = (draft.dir, draft.package_manager);
    let package = files.json(dir, "package.json");
    let run = |name: &str| match (manager, name) {
        ("npm", "start" | "test") | ("pnpm" | "yarn", _) => format!("{manager} {name}"),
        _ => format!("{manager} run {name}"),
    };
    if let Some((name, script)) = script(package, &["build"]) {
        draft.set("build", &run(name), script.at());
    }
    if let Some((name, script)) = script(package, &["db:migrate", "migrate", "migration:run", "migrate:latest"]) {
        draft.set("migrate", &run(name), script.at());
    }
    if let Some((name, script)) = script(package, &["test", "test:unit", "test:ci"]) {
        // These two would otherwise wait for changes.
        let text = expand(package, name);
        let command = match () {
            () if mentions(&text, &["react-scripts", "craco"]) => format!("CI=true {}", run(name)),
            () if text.starts_with("ng test") && !text.contains("watch") => {
                format!("{}{} --watch=false", run(name), if manager == "npm" { " --" } else { "" })
            }
            () => run(name),
        };
        draft.set("test", &command, script.at());
    } else if manager == "bun" && !files.search(dir, &["**/*.{test,spec}.{ts,tsx,js}"]).is_empty() {
        draft.usual("test", "bun test");
    }

    // A library's `dev` often just watches its tests.
    let starts = START
        .into_iter()
        .filter(|name| !mentions(package["scripts"][name].text().unwrap_or_default(), &["vitest", "jest"]));
    if let Some((name, script)) = script(package, &starts.collect::<Vec<_>>()) {
        draft.set("start", &run(name), script.at());
        locate(files, draft, dir, &expand(package, name), script);
    } else if let Some(server) = server_library(package) {
        let main = files.search(dir, &["server.js", "app.js", "index.js"]);
        if let Some(main) =
            package["main"].text().or(main.first().map(String::as_str)).filter(|main| main.ends_with(".js"))
        {
            let command = format!("node {}", quote(main));
            draft.set("start", &command, server.1.at());
            locate(files, draft, dir, &command, server.1);
        }
    }
    if draft.port.is_some() || draft.usual_port.is_some() {
        return;
    }
    let mut apps: Vec<&str> = members.to_vec();
    let is_front = |dir| crate::among("web app frontend client www site nextjs ui", path::name(dir));
    apps.sort_by_key(|dir| (dir.contains("packages/"), !is_front(dir), dir.contains("docs")));
    apps.truncate(MAX_MEMBERS);
    files.fetch(&apps.iter().filter_map(|app| files.get(app, "package.json")).collect::<Vec<_>>());
    for app in apps {
        let member = files.json(app, "package.json");
        let Some((name, script)) = script(member, &START) else { continue };
        locate(files, draft, app, &expand(member, name), script);
        if draft.port.is_some() || draft.usual_port.is_some() {
            if draft.get("start").is_none() {
                let relative = quote(path::within(dir, app).unwrap_or(app));
                draft.set("start", &format!("cd {relative} && {}", run(name)), script.at());
            }
            return;
        }
    }
}

/// The first of these scripts, leaving out the one that `npm init` writes.
fn script<'a>(package: &'a Node, names: &[&'static str]) -> Option<(&'static str, &'a Node)> {
    let is_real = |script: &Node| {
        script.text().is_some_and(|text| !text.trim().is_empty() && !text.contains("no test specified"))
    };
    names.iter().map(|name| (*name, &package["scripts"][name])).find(|(_, script)| is_real(script))
}

/// A script's text, followed by that of the scripts that it runs.
fn expand(package: &Node, name: &str) -> String {
    let text = package["scripts"][name].text().unwrap_or_default();
    let runs_others = mentions(text, &["npm", "pnpm", "yarn", "bun", "run-p", "run-s", "npm-run-all", "concurrently"]);
    let others = words(text).filter(|word| runs_others && *word != name).take(20);
    let others = others.filter_map(|word| package["scripts"][word.trim_start_matches("npm:")].text());
    [text].into_iter().chain(others).collect::<Vec<_>>().join("\n")
}

fn server_library(package: &Node) -> Option<(u16, &Node)> {
    SERVERS.iter().find_map(|(name, port)| Some((*port, package["dependencies"][name].found()?)))
}

/// Finds the port of the package in `dir`, which `command` starts.
fn locate(files: &Files, draft: &mut Draft, dir: &str, command: &str, script: &Node) {
    draft.port = ports::named_in(command).map(|port| (port, script.at()));
    let package = files.json(dir, "package.json");
    if let Some(port) = ports::usual_for(command) {
        draft.usual_port = Some((port, script.at()));
        let settings = files.search(dir, &["{vite,astro,nuxt,webpack,vue,rsbuild}.config.{ts,js,mts,mjs}"]);
        draft.port = draft.port.take().or_else(|| ports::in_source(files.source(dir, settings.first()?)));
    } else {
        let library = server_library(package);
        draft.usual_port = library.map(|(port, dependency)| (port, dependency.at()));
        let is_program = |word: &&str| [".js", ".ts", ".mjs", ".cjs", "bin/www"].iter().any(|end| word.ends_with(end));
        let mut programs: Vec<String> = words(command).filter(is_program).map(String::from).collect();
        if library.is_some() {
            programs.extend(files.search(dir, &["{src/,}{main,server,index,app}.{ts,js}"]));
        }
        if !programs.is_empty() && !package["bin"].exists() {
            draft.look_for_port(files, dir, &programs);
        }
    }
}
