//! Ecosystems in which the manifest's name settles nearly everything.

use manifests::pins::Claim;
use manifests::version::Version;
use manifests::{Files, path};
use prestage_plugin_sdk::detector::Evidence;

use super::Draft;
use crate::{layout, quote};

struct Tool {
    /// Of those with one ecosystem, a folder takes the first that it has.
    manifest: &'static str,
    ecosystem: &'static str,
    name: &'static str,
    /// Install, build, test and start.
    commands: [&'static str; 4],
    /// The manifest's line that gives the language's version begins with this.
    version: &'static str,
    /// There is something to start if the manifest holds this, or a file matches it.
    program: &'static str,
}

const fn tool(
    manifest: &'static str,
    [ecosystem, name]: [&'static str; 2],
    commands: [&'static str; 4],
    [version, program]: [&'static str; 2],
) -> Tool {
    Tool { manifest, ecosystem, name, commands, version, program }
}

const CABAL: [&str; 4] =
    ["cabal update && cabal build all --only-dependencies", "cabal build all", "cabal test all", "cabal run"];
const MILL: [&str; 4] = ["./mill __.prepareOffline", "./mill __.compile", "./mill __.test", ""];

#[rustfmt::skip]
const TOOLS: [Tool; 13] = [
    tool("Package.swift", ["swift", "swiftpm"], ["swift package resolve", "swift build", "swift test", "swift run"],
        ["// swift-tools-version", ".executableTarget"]),
    tool("pubspec.yaml", ["dart", "pub"], ["dart pub get", "", "dart test", "dart run"], ["", "bin/*.dart"]),
    tool("build.sbt", ["scala", "sbt"], ["sbt update", "sbt compile", "sbt test", "sbt run"], ["", "**/{Main,App,Server}.scala"]),
    tool("build.mill", ["scala", "mill"], MILL, ["", ""]),
    tool("build.sc", ["scala", "mill"], MILL, ["", ""]),
    tool("project.clj", ["clojure", "leiningen"], ["lein deps", "", "lein test", "lein run"], ["", ":main"]),
    tool("deps.edn", ["clojure", "clojure"], ["clojure -P", "", "", ""], ["", ""]),
    tool("stack.yaml", ["haskell", "stack"], ["stack build --only-dependencies", "stack build", "stack test", "stack run"],
        ["", "app/Main.hs"]),
    tool("cabal.project", ["haskell", "cabal"], CABAL, ["", "app/Main.hs"]),
    tool("*.cabal", ["haskell", "cabal"], CABAL, ["", "app/Main.hs"]),
    tool("build.zig", ["zig", "zig"], ["zig build --fetch", "zig build", "zig build test", "zig build run"], ["", "step(\"run\""]),
    tool("gleam.toml", ["gleam", "gleam"], ["gleam deps download", "gleam build", "gleam test", "gleam run"], ["gleam =", "src/*.gleam"]),
    tool("shard.yml", ["crystal", "shards"], ["shards install", "shards build", "crystal spec", "shards run"], ["crystal:", "targets:"]),
];

pub fn find(files: &Files) -> Vec<Draft> {
    let mut drafts: Vec<Draft> = Vec::new();
    for tool in &TOOLS {
        for manifest in files.matching(&|name| fast_glob::glob_match(tool.manifest, name)) {
            let dir = path::dir(manifest);
            let covers =
                |draft: &Draft| draft.ecosystem == tool.ecosystem && path::upward(dir).any(|up| up == draft.dir);
            if !layout::is_hidden(dir) && !drafts.iter().any(covers) {
                drafts.push(project(files, manifest, tool));
            }
        }
    }
    drafts
}

fn project(files: &Files, manifest: &'static str, tool: &Tool) -> Draft {
    let mut draft = Draft::new(manifest, tool.ecosystem, tool.name);
    let (dir, source) = (draft.dir, files.source(".", manifest));
    let comment = match tool.ecosystem {
        "clojure" => ";",
        "haskell" => "--",
        "swift" | "scala" | "zig" => "//",
        _ => "#",
    };
    let [install, build, test, start] = tool.commands;
    for (role, run) in
        [("install", install), ("build", build), ("test", test)].into_iter().filter(|(_, run)| !run.is_empty())
    {
        draft.usual(role, run);
    }
    let program = match tool.program {
        "" => None,
        glob if glob.contains('/') => {
            files.search(dir, &[glob]).first().map(|file| Evidence::new(&path::join(dir, file), 1))
        }
        needle => source.find(comment, needle).map(|line| line.at()),
    };
    if let Some(evidence) = program {
        draft.set("start", start, evidence);
    }
    // Swift's version stands in a comment, so comments are kept here.
    let floor = source.lines("#").find(|line| {
        !tool.version.is_empty() && line.text.replace(' ', "").starts_with(&tool.version.replace(' ', ""))
    });
    draft.claims.extend(floor.and_then(|line| Claim::on(line, Version::at_least)));
    refine(files, &mut draft, comment);
    draft
}

/// What the table cannot say.
fn refine(files: &Files, draft: &mut Draft, comment: &'static str) {
    let (dir, source) = (draft.dir, files.source(".", draft.manifest));
    match draft.package_manager {
        "pub" => {
            let pubspec = files.yaml(".", draft.manifest);
            draft.claims.extend(Claim::of(&pubspec["environment"]["sdk"], Version::npm));
            if let Some(flutter) = pubspec["dependencies"]["flutter"].found() {
                draft.detail("framework", "flutter");
                draft.set("install", "flutter pub get", flutter.at());
                draft.set("test", "flutter test", flutter.at());
                if !files.search(dir, &["lib/main.dart"]).is_empty() {
                    draft.serve("flutter run -d web-server --web-port 8080", 8080, flutter.at());
                }
            }
        }
        "sbt" => {
            let version = source
                .find(comment, "scalaVersion")
                .and_then(|line| Claim::on(line.after("scalaVersion")?, Version::npm));
            draft.claims.extend(version);
            if let Some(play) = source.find(comment, "PlayScala").or(source.find(comment, "PlayJava")) {
                draft.serve("sbt run", 9000, play.at());
            }
        }
        "clojure" => {
            let flag = if source.find(comment, ":exec-fn").is_some() && source.find(comment, ":main-opts").is_none() {
                'X'
            } else {
                'M'
            };
            for (role, alias) in [("test", ":test"), ("start", ":run")] {
                if let Some(line) = source.lines(comment).find(|line| crate::mentions(line.text, &[alias])) {
                    draft.set(role, &format!("clojure -{flag}{}", quote(alias)), line.at());
                }
            }
        }
        "zig" if files.has(dir, "build.zig.zon") => {
            let floor = files.source(dir, "build.zig.zon").find(comment, "minimum_zig_version");
            draft.claims.extend(floor.and_then(|line| Claim::on(line, Version::at_least)));
        }
        "swiftpm" if draft.get("start").is_some() => {
            draft.usual_port =
                source.find(comment, "vapor").or(source.find(comment, "hummingbird")).map(|line| (8080, line.at()));
        }
        "shards" => {
            draft.usual_port =
                files.yaml(".", draft.manifest)["dependencies"]["kemal"].found().map(|kemal| (3000, kemal.at()))
        }
        "gleam" => {
            draft.usual_port =
                files.toml(".", draft.manifest)["dependencies"]["wisp"].found().map(|wisp| (8000, wisp.at()))
        }
        _ => {}
    }
}
