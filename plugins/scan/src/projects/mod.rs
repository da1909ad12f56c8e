//! One module for each ecosystem, each of which finds its install roots and guesses their commands.

mod deno;
mod dotnet;
mod draft;
mod elixir;
mod go;
mod jvm;
mod native;
mod node;
mod node_app;
mod others;
mod php;
mod python;
mod python_app;
mod ruby;
mod rust;
mod upkeep;

pub use draft::Draft;
use manifests::{Files, path};
pub use python::requirement_files;

use crate::layout;

/// Within one folder the earlier ecosystem is taken for the app, and Node for the builder of its assets.
const ECOSYSTEMS: [fn(&Files) -> Vec<Draft>; 11] = [
    python::find,
    ruby::find,
    php::find,
    elixir::find,
    jvm::find,
    dotnet::find,
    go::find,
    rust::find,
    others::find,
    deno::find,
    node::find,
];

/// Every project, shallowest first.
pub fn find(files: &Files) -> Vec<Draft> {
    let mut drafts: Vec<Draft> = ECOSYSTEMS.iter().flat_map(|find| find(files)).collect();
    drafts.retain(|draft| !is_app_shell(files, draft.dir));
    let native = native::find(files, &drafts);
    drafts.splice(0..0, native);
    if drafts.iter().any(|draft| !layout::is_aside(draft.dir)) {
        let is_site = |dir| crate::among("docs doc documentation e2e", path::name(dir));
        drafts.retain(|draft| !layout::is_aside(draft.dir) || (draft.locked && is_site(draft.dir)));
    }
    if drafts.is_empty() {
        drafts.extend(native::static_site(files));
    }
    drafts.sort_by_key(|draft| (draft.dir != ".", draft.dir.matches('/').count(), draft.dir));
    drafts
}

/// Whether a folder is one of the platform shells that Flutter and React Native generate and build themselves.
fn is_app_shell(files: &Files, dir: &str) -> bool {
    path::upward(dir).any(|dir| {
        crate::among("android ios macos linux windows", path::name(dir))
            && files.first(path::dir(dir), &["pubspec.yaml", "package.json"]).is_some()
    })
}
