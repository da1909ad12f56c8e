//! Cargo packages and workspaces.

use manifests::pins::Claim;
use manifests::version::Version;
use manifests::{Files, Node, path};
use prestage_plugin_sdk::detector::Evidence;

use super::Draft;
use crate::{layout, quote};

const SERVERS: [(&str, u16); 6] =
    [("axum", 3000), ("actix-web", 8080), ("rocket", 8000), ("warp", 3030), ("poem", 3000), ("salvo", 5800)];

pub fn find(files: &Files) -> Vec<Draft> {
    let mut manifests = layout::one_per_folder(files, &["Cargo.toml"]);
    // Below another manifest, a package is a member or a path dependency unless it stands apart.
    manifests.retain(|manifest| {
        let dir = path::dir(manifest);
        let Some(up) = path::above(dir).filter(|up| files.has(up, "Cargo.toml")).last() else { return true };
        let workspace = &files.toml(up, "Cargo.toml")["workspace"];
        let excluded = workspace["exclude"].texts().any(|excluded| path::join(up, excluded) == dir);
        excluded || (files.has(dir, "Cargo.lock") && !layout::takes_in(up, &members(workspace), dir))
    });
    files.fetch(&manifests);
    manifests.into_iter().map(|manifest| project(files, manifest)).collect()
}

fn members(workspace: &Node) -> Vec<String> {
    workspace["members"].texts().map(String::from).collect()
}

fn project(files: &Files, manifest: &'static str) -> Draft {
    let mut draft = Draft::new(manifest, "rust", "cargo");
    let (dir, cargo) = (draft.dir, files.toml(".", manifest));
    let toolchain = path::upward(dir).find_map(|up| files.get(up, "rust-toolchain.toml"));
    let channel = toolchain.and_then(|file| {
        Claim::of(&files.toml(".", file)["toolchain"]["channel"], |text| Version::pinned("rust", text))
    });
    let floor = [&cargo["package"], &cargo["workspace"]["package"]]
        .map(|package| Claim::of(&package["rust-version"], |text| Version::npm(&format!(">={text}"))));
    draft.claims = channel.into_iter().chain(floor.into_iter().flatten()).collect();
    match draft.lockfile(files, &["Cargo.lock"]) {
        Some(lockfile) => draft.set("install", "cargo fetch --locked", lockfile),
        None => draft.usual("install", "cargo fetch"),
    }
    let all = if cargo["workspace"].exists() { " --workspace" } else { "" };
    draft.usual("build", &format!("cargo build{all}"));
    draft.usual("test", &format!("cargo test{all}"));

    let globs = members(&cargo["workspace"]);
    let mut homes: Vec<String> =
        files.search(dir, &["**/src/main.rs"]).iter().map(|main| path::join(dir, path::dir(path::dir(main)))).collect();
    homes.retain(|home| {
        home != dir && layout::takes_in(dir, &globs, home) && !layout::is_aside(home) && !home.ends_with("xtask")
    });
    homes.truncate(12);
    homes.insert(0, dir.into());
    files.fetch(&homes.iter().filter_map(|home| files.get(home, "Cargo.toml")).collect::<Vec<_>>());
    let programs: Vec<Program> = homes.iter().filter_map(|home| program(files, home, home == dir)).collect();
    if let Some(program) =
        programs.iter().find(|program| program.home == dir || program.server.is_some()).or(programs.first())
    {
        draft.set("start", &program.command, Evidence::new(&path::join(program.home, &program.main), 1));
        draft.usual_port.clone_from(&program.server);
        if program.server.is_some() {
            draft.look_for_port(files, program.home, std::slice::from_ref(&program.main));
        }
    }
    draft
}

struct Program<'a> {
    home: &'a str,
    main: String,
    command: String,
    server: Option<(u16, Evidence)>,
}

fn program<'a>(files: &Files, home: &'a str, is_root: bool) -> Option<Program<'a>> {
    let cargo = files.toml(".", files.get(home, "Cargo.toml")?);
    let name = cargo["package"]["name"].text()?;
    let mut binaries: Vec<(String, String)> = Vec::new();
    for binary in cargo["bin"].items() {
        binaries.extend(
            binary["name"]
                .text()
                .map(|name| (name.into(), path::join(".", binary["path"].text().unwrap_or("src/main.rs")))),
        );
    }
    for file in files.search(home, &["src/main.rs", "src/bin/*.rs"]) {
        if !binaries.iter().any(|(_, known)| *known == file) {
            binaries.push((
                if file == "src/main.rs" { name } else { path::name(&file).trim_end_matches(".rs") }.into(),
                file,
            ));
        }
    }
    let (binary, main) = binaries.iter().find(|(_, file)| file == "src/main.rs").or(binaries.first())?.clone();
    let mut command = String::from("cargo run");
    if !is_root {
        command += &format!(" -p {}", quote(name));
    }
    if binaries.len() > 1 && !cargo["package"]["default-run"].exists() {
        command += &format!(" --bin {}", quote(&binary));
    }
    let server = SERVERS.iter().find_map(|(name, port)| Some((*port, cargo["dependencies"][name].found()?.at())));
    Some(Program { home, main, command, server })
}
