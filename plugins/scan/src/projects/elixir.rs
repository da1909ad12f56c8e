//! Mix projects.

use manifests::pins::Claim;
use manifests::version::Version;
use manifests::{Files, path};

use super::Draft;
use crate::{layout, ports};

pub fn find(files: &Files) -> Vec<Draft> {
    let mut manifests = layout::one_per_folder(files, &["mix.exs"]);
    let is_umbrella = |dir| files.has(dir, "mix.exs") && files.source(dir, "mix.exs").find("#", "apps_path").is_some();
    manifests.retain(|file| !path::above(path::dir(file)).any(is_umbrella));
    files.fetch(&manifests);
    manifests.into_iter().map(|manifest| project(files, manifest)).collect()
}

fn project(files: &Files, manifest: &'static str) -> Draft {
    let mut draft = Draft::new(manifest, "elixir", "mix");
    let (dir, mix) = (draft.dir, files.source(".", manifest));
    draft.tools.push("erlang");
    let floor = mix.find("#", "elixir:").and_then(|line| {
        Some(Claim { version: Version::pep440(line.after("elixir:")?.quoted()?)?, evidence: line.at() })
    });
    draft.claims.extend(floor);
    draft.needs_packages("mix", "elixir erlang-dev");
    draft.prepare("mix local.hex --force --if-missing && mix local.rebar --force --if-missing");
    draft.usual("install", "mix deps.get");
    draft.usual("build", "mix compile");
    draft.usual("test", "mix test");

    let mut mixes = vec![mix];
    mixes.extend(files.search(dir, &["apps/*/mix.exs"]).iter().take(12).map(|app| files.source(dir, app)));
    let dependency = |name| mixes.iter().find_map(|mix| mix.find("#", name));
    // A library may depend on Phoenix too, but has no settings for development.
    let settings = files.search(dir, &["config/{dev,runtime}.exs"]);
    if let Some(phoenix) = dependency("{:phoenix,").filter(|_| !settings.is_empty()) {
        draft.detail("framework", "phoenix");
        draft.serve("mix phx.server", 4000, phoenix.at());
        draft.port = ports::in_source(files.source(dir, &settings[0]));
    } else if let Some(application) = dependency("mod:") {
        draft.set("start", "mix run --no-halt", application.at());
    }
    if let Some(ecto) = dependency("{:ecto_sql,") {
        draft.set("migrate", "mix ecto.create && mix ecto.migrate", ecto.at());
    }
    draft
}
