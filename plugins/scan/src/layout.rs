//! Which files matter, and which folders hold no project of the repository's own.

use manifests::pins::{MISE_FILES, VERSION_FILES};
use manifests::{Files, path};
use prestage_plugin_sdk::detector::Repository;

use crate::among;

/// Small files that are nearly always read when the root has them, so they are fetched in one batch.
const READ: &str = "package.json pnpm-workspace.yaml lerna.json .npmrc .yarnrc .yarnrc.yml bunfig.toml deno.json
    deno.jsonc pyproject.toml Pipfile setup.py setup.cfg environment.yml uv.toml pdm.toml pip.conf *requirements*.txt
    go.mod go.work Cargo.toml rust-toolchain.toml Gemfile pom.xml *settings.xml build.gradle build.gradle.kts
    settings.gradle settings.gradle.kts composer.json auth.json global.json [Nn]u[Gg]et.[Cc]onfig mix.exs
    CMakeLists.txt meson.build Makefile makefile GNUmakefile justfile Justfile .justfile Procfile Procfile.dev
    .tool-versions .sdkmanrc .devcontainer.json Package.swift pubspec.yaml build.sbt deps.edn project.clj stack.yaml
    build.zig build.zig.zon gleam.toml shard.yml .env* *.env *env[._-]{example,sample,template,dist,default,tpl,tmpl}*
    compose.y*ml compose.override.y*ml docker-compose.y*ml docker-compose.override.y*ml";

/// Files that are read only when they are needed, or that say enough by being there.
const NOTED: &str =
    "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb deno.lock uv.lock
    poetry.lock pdm.lock Pipfile.lock Cargo.lock Gemfile.lock composer.lock mvnw gradlew *.sln *.slnx *.csproj *.fsproj
    *.vbproj configure.ac build.mill build.sc cabal.project *.cabal hugo.toml hugo.yaml mkdocs.yml Dockerfile manage.py
    compose[.-]*.y*ml docker-compose[.-]*.y*ml";

/// Folders of other people's code, of build output, and of material for tests and readers.
const FOREIGN: &str = "node_modules bower_components vendor vendored third_party third-party thirdparty 3rdparty external
    deps site-packages venv Pods dist _build target fixtures fixture __fixtures__ testdata test-data test_data testFixtures
    test-fixtures test_fixtures __tests__ __mocks__ examples example samples sample templates template stubs test tests
    spec testing";

/// Folders beside the product, which count only if they are installed apart or there is nothing else.
const ASIDE: &str = "docs doc documentation e2e scripts script tools hack ci build contrib docker deploy deployment
    podman k8s kubernetes helm terraform packaging demo demos playground playgrounds bench benches benchmark benchmarks fuzz integration-tests";

/// Hidden folders that hold a tool's settings.
const SETTINGS: &str = ".cargo .config .cursor .devcontainer .docker .github .mise .mvn .m2 .nuget .pip";

pub fn list(repository: &dyn Repository) -> Files<'_> {
    let names = READ.split_ascii_whitespace().chain(NOTED.split_ascii_whitespace());
    let names = names.chain(VERSION_FILES.map(|(_, name)| name)).chain(MISE_FILES);
    let mut globs: Vec<String> = names.map(|name| format!("**/{name}")).collect();
    globs.extend(["**/.cargo/config.toml", "**/.cargo/config", "**/requirements/*.txt"].map(String::from));
    globs.extend(crate::team::GLOBS.map(String::from));
    let files = Files::list(repository, &globs.iter().map(String::as_str).collect::<Vec<_>>(), is_own);

    let is_read = |name: &str| {
        // Of env files, only those that will be parsed: `.env.keys` is never asked for.
        name != ".env.keys" && READ.split_ascii_whitespace().any(|glob| fast_glob::glob_match(glob, name))
    };
    let mut first = files.matching(&|name| is_read(name) || VERSION_FILES.iter().any(|(_, own)| *own == name));
    first.retain(|file| !file.contains('/'));
    first.extend(MISE_FILES.iter().filter_map(|name| files.get(".", name)));
    first.extend(files.named(&["devcontainer.json", "environment.json", "copilot-setup-steps.yml"]));
    files.fetch(&first);
    files
}

fn folders(dir: &str) -> impl Iterator<Item = &str> {
    dir.split('/').filter(|name| *name != ".")
}

fn is_own(file: &str) -> bool {
    !folders(path::dir(file)).any(|name| {
        let hidden = name.starts_with('.') && !among(SETTINGS, name);
        let sample =
            ["-example", "_example", "-examples", "-fixture", "-fixtures"].iter().any(|end| name.ends_with(end));
        hidden || sample || name.contains("{{") || among(FOREIGN, name)
    })
}

/// Whether a folder lies within a hidden one.
pub fn is_hidden(dir: &str) -> bool {
    folders(dir).any(|name| name.starts_with('.'))
}

/// Whether a folder lies beside the product.
pub fn is_aside(dir: &str) -> bool {
    folders(dir).any(|name| among(ASIDE, name))
}

/// One of these files for each folder that has any, by the order of `names`, shallowest first.
pub fn one_per_folder(files: &Files, names: &[&str]) -> Vec<&'static str> {
    let mut found = files.named(names);
    found.retain(|file| !is_hidden(path::dir(file)) && files.first(path::dir(file), names) == Some(file));
    found
}

/// Like [`one_per_folder`], without those that have another above them.
pub fn outermost(files: &Files, names: &[&str]) -> Vec<&'static str> {
    let mut found = one_per_folder(files, names);
    found.retain(|file| !path::above(path::dir(file)).any(|dir| files.first(dir, names).is_some()));
    found
}

/// Whether a workspace's globs, of which a leading `!` excludes, take in a folder.
pub fn takes_in(workspace: &str, globs: &[String], dir: &str) -> bool {
    let Some(relative) = path::within(workspace, dir) else { return false };
    let matches = |glob: &str| {
        let glob = path::join(".", glob);
        fast_glob::glob_match(&glob, relative) || glob.strip_suffix("/**") == Some(relative)
    };
    globs.iter().any(|glob| !glob.starts_with('!') && matches(glob))
        && !globs.iter().filter_map(|glob| glob.strip_prefix('!')).any(matches)
}
