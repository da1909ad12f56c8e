//! What a snapshot of an installed project depends on, and what each launch from it must do again.

use super::Draft;
use crate::{among, mentions};

/// The files that an install reads beside the manifest and lockfile that were found.
const READ_BY_INSTALL: [(&str, &str); 8] = [
    (
        "node",
        "package-lock.json pnpm-lock.yaml yarn.lock bun.lock .npmrc .yarnrc* pnpm-workspace.yaml .pnpmfile.cjs \
        bunfig.toml patches/ *.prisma",
    ),
    ("python", "*requirements*.txt *constraints*.txt requirements/ pyproject.toml setup.py setup.cfg Pipfile uv.toml"),
    ("go", "go.sum go.work"),
    ("rust", "Cargo.lock .cargo/"),
    ("ruby", "Gemfile.lock *.gemspec"),
    ("php", "composer.lock"),
    ("java", "pom.xml *.gradle *.gradle.kts gradle/"),
    ("elixir", "mix.lock"),
];

/// Each install that insists on its lockfile, and the one that does not.
const LOOSE_INSTALLS: [(&str, &str); 6] = [
    ("npm ci", "npm install --no-save --legacy-peer-deps"),
    ("npm install", "npm install --legacy-peer-deps"),
    ("pnpm install --frozen-lockfile", "pnpm install --no-frozen-lockfile"),
    ("yarn install --frozen-lockfile", "yarn install --pure-lockfile"),
    ("yarn install --immutable", "yarn install --no-immutable"),
    ("cargo fetch --locked", "cargo fetch"),
];

pub fn describe(draft: &mut Draft) {
    let command = |role| draft.get(role).map_or("", |command| command.run.as_str());
    let find = |table: &[(&str, &'static str)], key: &str| table.iter().find(|(own, _)| *own == key).map(|it| it.1);
    let is_for_development = mentions(command("start"), &["dev", "develop", "start:dev", "dev:start", "dev:server"]);
    let details = [
        ("watch", find(&READ_BY_INSTALL, draft.ecosystem)),
        ("loose_install", find(&LOOSE_INSTALLS, command("install"))),
        ("start_builds", (draft.ecosystem == "node" && is_for_development).then_some("true")),
        ("incremental", among("rust go", draft.ecosystem).then_some("true")),
    ];
    for (name, value) in details {
        value.inspect(|value| draft.detail(name, value));
    }
}
