//! How a network is set: by flags, by a file, and by a scan's proposal.

use serde_json::json;

use crate::support::World;

#[test]
fn a_settings_file_sets_and_removes_lists_and_ceilings() {
    let world = World::bare();
    let apply = |text: &str| world.run(&["apply", &world.file("prestage.toml", text)]);
    let profile = r#"[scopes.acme.profiles.dev]
        inline = "true"
        network.setup.allow = ["NPM", "*.Example.com:8443"]
        network.agent.mode = "none""#;
    apply(&format!("{profile}\n[scopes.acme.network_ceiling]\nagent.allow = ['github']")).ok().says("ceiling");
    let network =
        json!({"setup": {"mode": "allowlist", "allow": ["npm", "*.example.com:8443"]}, "agent": {"mode": "none"}});
    assert_eq!(world.typed("profile show acme/dev --json").ok().json()["network"], network);
    assert_eq!(world.typed("network list --all --json").ok().json()[0]["network"]["agent"]["allow"], json!(["github"]));

    apply(&profile.replace("NPM", "npn")).exits(125).says("line 3").says("no preset");
    apply(&profile.replace("agent.mode", "agent.node")).exits(125).says("unknown field `node`");
    apply(profile).ok().says("ceiling");
    assert_eq!(world.typed("network list --all --json").ok().json(), json!([]));
}

#[test]
fn flags_that_contradict_or_say_nothing_are_refused() {
    let world = World::bare();
    world.typed("network ceiling --scope acme").exits(2);
    world.typed("network ceiling --scope acme --network none --allow npm").exits(125).says("only an allowlist");
    world.typed("network ceiling --scope acme --allow https://me:hunter2@example.com").exits(125).never_says("hunter2");
    world.typed("run --resume abc --network none").exits(2);
    world
        .typed("network ceiling --scope acme --allow npm --agent-network none")
        .ok()
        .says("Setup: only npm. Agent: none.");
    world.typed("network presets").ok().says("pypi.org");
}

#[test]
fn the_scan_proposes_the_registries_that_the_manifests_use() {
    let world = World::sharing_plugins();
    let compose = "services:\n  db: {image: 'postgres:16'}\n  queue: {image: 'images.example.com:5000/queue'}\n";
    let repo = world.repo(
        "shop",
        &[
            ("package.json", r#"{"packageManager": "pnpm@10.0.0", "dependencies": {"@acme/ui": "1"}}"#),
            (".npmrc", "@acme:registry=https://npm.example.com/\n//npm.example.com/:_authToken=${NPM_TOKEN}\n"),
            ("api/requirements.txt", "flask\n"),
            ("compose.yaml", compose),
        ],
    );
    let expected = ["npm", "pypi", "docker-hub", "npm.example.com", "images.example.com:5000"];
    assert_eq!(world.run(&["scan", repo.path(), "--json"]).ok().json()["allowlist"], json!(expected));
    world.run(&["scan", repo.path()]).ok().says(&format!("--allow {}", expected.join(",")));
}
