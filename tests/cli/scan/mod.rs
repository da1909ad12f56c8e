//! `prestage scan`. The rules of each ecosystem are tested beside their detector, in plugins/scan.

mod bad_input;
mod github;
mod github_server;
mod real_tools;
mod script;
mod sources;

use serde_json::{Value, json};

use crate::support::World;

const SHOP: [(&str, &str); 7] = [
    (".nvmrc", "24\n"),
    ("package.json", "{\n  \"scripts\": {\n    \"dev\": \"next dev\",\n    \"test\": \"vitest\"\n  }\n}\n"),
    ("pnpm-lock.yaml", "lockfileVersion: '9.0'\n"),
    (".npmrc", "@acme:registry=https://npm.example.com\n//npm.example.com/:_authToken=${NPM_TOKEN}\n"),
    ("compose.yaml", "services:\n  db:\n    image: postgres:16\n    ports: ['5432:5432']\n"),
    (".env.example", "PORT=3000\nSESSION_SECRET=\nDB_HOST=db\nSTRIPE_SECRET_KEY=\n"),
    ("Makefile", "test:\n\tpnpm test\n"),
];

fn world() -> World {
    World::sharing_plugins()
}

/// Writes a folder that is in no git repository.
fn folder(world: &World, name: &str, files: &[(&str, &str)]) -> String {
    for (path, text) in files {
        world.file(&format!("{name}/{path}"), text);
    }
    world.dir().join(name).display().to_string()
}

/// What a scan finds, without what depends on where the repository is.
#[track_caller]
fn scan(world: &World, repo: &str) -> Value {
    let mut found = world.run(&["scan", repo, "--json"]).ok().json();
    found.as_object_mut().unwrap().remove("scope");
    found
}

/// These fields of each row.
fn pick(rows: &Value, fields: &[&str]) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| fields.iter().map(|field| row[field].clone()).collect::<Value>())
        .collect()
}

#[test]
fn the_json_says_how_to_run_it_and_what_each_answer_rests_on() {
    let world = world();
    let found = scan(&world, &folder(&world, "shop", &SHOP));
    assert_eq!(
        pick(
            &found["projects"],
            &["dir", "ecosystem", "package_manager", "runtime", "install", "start", "test", "url"]
        ),
        json!([[
            ".",
            "node",
            "pnpm",
            "24",
            "pnpm install --frozen-lockfile",
            "pnpm dev",
            "make test",
            "http://localhost:3000"
        ]])
    );
    let evidence = pick(&found["projects"][0]["evidence"], &["about", "file", "line"]);
    for expected in [
        json!(["runtime", ".nvmrc", 1]),
        json!(["install", "pnpm-lock.yaml", 1]),
        json!(["start", "package.json", 3]),
        json!(["test", "Makefile", 1]),
        json!(["url", "package.json", 3]),
    ] {
        assert!(evidence.as_array().unwrap().contains(&expected), "{expected} in {evidence}");
    }
    assert_eq!(
        pick(&found["services"], &["name", "image", "ports", "optional"]),
        json!([["db", "postgres:16", [5432], false]])
    );
    assert_eq!(
        pick(&found["variables"], &["name", "kind", "needs_person", "supply", "file", "line"]),
        json!([
            ["NPM_TOKEN", "registry", true, "person", ".npmrc", 2],
            ["PORT", "example", false, "default", ".env.example", 1],
            ["SESSION_SECRET", "example", false, "generate", ".env.example", 2],
            ["DB_HOST", "example", false, "service", ".env.example", 3],
            ["STRIPE_SECRET_KEY", "example", true, "person", ".env.example", 4],
        ])
    );
    assert_eq!(pick(&found["pins"], &["tool", "range"]), json!([["node", "24"]]));
    assert_eq!(pick(&found["hosts"], &["host"]), json!([["npm.example.com"]]));
    assert_eq!(found["warnings"], json!([]));
}

#[test]
fn the_table_marks_what_the_scope_has_already() {
    let world = world();
    let shop = folder(&world, "shop", &SHOP);
    world.set_secret("acme", "NPM_TOKEN", "tangerine-90417x").ok();
    world.set_secret("acme/web/blog", "STRIPE_SECRET_KEY", "a-siblings-value").ok();
    world.typed("project add acme/web/shop").ok();
    let shown = world.run(&["scan", &shop, "--scope", "acme/web/shop"]).ok().never_says("tangerine");
    let rows: Vec<String> =
        shown.stdout.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for row in [
        "install pnpm install --frozen-lockfile pnpm-lock.yaml:1",
        "db postgres:16 5432 compose.yaml:2",
        "NPM_TOKEN registry already set .npmrc:2",
        "STRIPE_SECRET_KEY example ask a person .env.example:4",
    ] {
        assert!(rows.iter().any(|shown| shown == row), "{row} in {shown}");
    }
    world.run(&["scan", &shop, "--scope", "amce"]).exits(125).says("there is no scope amce");
}

#[test]
fn no_value_of_a_real_env_file_is_printed() {
    let world = world();
    let compose =
        "services: {db: {image: 'postgres:${API_TOKEN}', ports: ['5432:5432'], environment: {POSTGRES_PASSWORD: $PW}}}";
    let real = "API_TOKEN=tangerine1\nPW=tangerine2\nnot a line tangerine3\nKEY=\"tangerine4\n";
    let files = [
        ("compose.yaml", compose),
        (".env", real),
        (".env.example", "DATABASE_URL=\nKEY=\n"),
        (".env.keys", "K=tangerine5"),
    ];
    let plain = folder(&world, "plain", &files);
    let ignored =
        world.repo("ignored", &[(".gitignore", ".env\n"), ("compose.yaml", "services: {a: {image: 'a:${PW}'}}")]);
    ignored.write(".env", real);
    std::os::unix::fs::symlink(".env", format!("{}/.env.example", ignored.path())).unwrap();
    for repo in [&plain, ignored.path()] {
        for flags in [&[][..], &["--json"], &["--script"]] {
            world.run(&[&["scan", repo], flags].concat()).ok().never_says("tangerine");
        }
    }
}
