use super::*;

const APP: &str = r#"{"scripts": {"dev": "next dev", "test": "vitest"}, "dependencies": {"next": "15"}}"#;

#[test]
fn the_lockfile_decides_the_package_manager_and_its_flags() {
    for (lockfile, text, expected) in [
        ("README.md", "", "npm - | npm install | npm run dev | npm test"),
        ("package-lock.json", "{}", "npm - | npm ci | npm run dev | npm test"),
        ("pnpm-lock.yaml", "", "pnpm - | pnpm install --frozen-lockfile | pnpm dev | pnpm test"),
        ("yarn.lock", "# yarn lockfile v1\n", "yarn - | yarn install --frozen-lockfile | yarn dev | yarn test"),
        ("yarn.lock", "# Made by Yarn\n\n__metadata:\n", "yarn - | yarn install --immutable | yarn dev | yarn test"),
        ("bun.lock", "", "bun - | bun install --frozen-lockfile | bun run dev | bun run test"),
        ("bun.lockb", "", "bun - | bun install --frozen-lockfile | bun run dev | bun run test"),
    ] {
        assert_eq!(projects(&[("package.json", APP), (lockfile, text)]), [format!(". {expected} | 3000")]);
    }
}

#[test]
fn the_package_manager_field_beats_a_lockfile_and_the_conflict_is_told() {
    let files = [
        ("package.json", "{\n\"packageManager\": \"yarn@4.1.0+sha512.0f3a\"}"),
        ("yarn.lock", ""),
        ("pnpm-lock.yaml", ""),
    ];
    assert_eq!(projects(&files), [". yarn - | yarn install --immutable | - | - | -"]);
    assert_eq!(scan(&files).projects[0].runtimes[0].range, "4.1.0");
    assert_eq!(
        warnings(&files),
        ["pnpm-lock.yaml:1: this pnpm lockfile conflicts with yarn in package.json:2, which wins"]
    );
}

#[test]
fn an_old_pnpm_lockfile_gets_the_pnpm_that_wrote_it() {
    let report = scan(&[("package.json", "{}"), ("pnpm-lock.yaml", "lockfileVersion: '6.0'\n")]);
    assert_eq!(command(&report.projects[0], "tools"), "corepack install --global pnpm@8");
}

#[test]
fn a_version_file_beats_engines_and_only_a_real_conflict_is_told() {
    let engines = ("package.json", r#"{"engines": {"node": "^18.20 || >=22.14"}}"#);
    assert_eq!(warnings(&[engines, (".nvmrc", "# ours\n v22 # pinned\n")]), [""; 0]);
    let files = [engines, (".nvmrc", "lts/iron")];
    assert_eq!(scan(&files).projects[0].runtimes[0].version, "20");
    assert_eq!(warnings(&files), ["package.json:1: node ^18.20 || >=22.14 conflicts with 20 in .nvmrc:1, which wins"]);
}

#[test]
fn a_workspace_counts_once_and_fixtures_not_at_all() {
    let files = [
        ("package.json", "{}"),
        ("pnpm-workspace.yaml", "packages:\n  - apps/*\n  - './packages/**'\n  - '!apps/old'\n"),
        ("apps/web/package.json", APP),
        ("apps/old/package.json", APP),
        ("packages/ui/kit/package.json", APP),
        ("examples/basic/package.json", APP),
        ("apps/web/test/fixtures/a/package.json", APP),
        ("apps/web/starter/package.json", APP),
        ("esm/package.json", r#"{"type": "module"}"#),
        ("scripts/package.json", APP),
    ];
    assert_eq!(dirs(&files), [".", "apps/old"]);
    assert_eq!(projects(&files)[0], ". pnpm - | pnpm install | cd apps/web && pnpm dev | - | 3000");
}

#[test]
fn the_port_comes_from_the_script_the_settings_or_the_framework() {
    for (package, other, port) in [
        (r#"{"scripts": {"dev": "vite"}}"#, ("", ""), "5173"),
        (
            r#"{"scripts": {"dev": "vite"}}"#,
            ("vite.config.ts", "import x from 'y2000'\nserver: { port: 4100 }"),
            "4100",
        ),
        (r#"{"scripts": {"dev": "npm run web", "web": "astro dev --port=4444"}}"#, ("", ""), "4444"),
        (r#"{"scripts": {"start": "PORT=7000 node a.js"}}"#, ("", ""), "7000"),
        (
            r#"{"scripts": {"start": "node a.js"}}"#,
            ("a.js", "// listen(1111)\napp.listen(process.env.PORT || 8123)"),
            "8123",
        ),
        (r#"{"scripts": {"start": "node a.js"}, "dependencies": {"koa": "2"}}"#, (".env.example", "PORT=3300"), "3300"),
        (r#"{"scripts": {"dev": "tsc --watch"}}"#, ("", ""), "-"),
    ] {
        assert_eq!(projects(&[("package.json", package), other])[0].rsplit(' ').next(), Some(port), "{package}");
    }
}

#[test]
fn a_project_says_what_setup_may_try_when_its_first_plan_fails() {
    let report = super::scan(&[
        ("package.json", r#"{"scripts": {"dev": "vite", "build": "vite build"}}"#),
        ("package-lock.json", "{}"),
        (".npmrc", "@acme:registry=https://npm.example.com/team/\n"),
    ]);
    let details = [&report.projects[0].details[..], &report.remotes[0].details].concat();
    let detail = |name: &str| details.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str());
    assert_eq!(detail("loose_install"), Some("npm install --no-save --legacy-peer-deps"));
    assert_eq!((detail("start_builds"), detail("incremental")), (Some("true"), None));
    assert_eq!(detail("token"), Some("NPM_TOKEN_NPM_EXAMPLE_COM"));
    assert!(detail("login").unwrap().contains("//npm.example.com/team/:_authToken="));
}
