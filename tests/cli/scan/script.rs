//! `scan --script`.

use super::*;

#[test]
fn the_script_becomes_a_profile_that_sets_the_repository_up() {
    let world = World::new();
    let dir = "it's $(odd)";
    let files = [
        (".cursor/environment.json", r#"{"install": "echo \"$SESSION_SECRET\" > installed"}"#),
        (&format!("{dir}/index.c"), ""),
        (&format!("{dir}/Makefile"), "all:"),
        (&format!("{dir}/.env.example"), "PORT=3000\nSESSION_SECRET=\n"),
    ];
    let repo = world.repo("shop", &files);
    let script = world.script(world.run(&["scan", repo.path(), "--script"]).ok().stdout);
    world.run(&["profile", "add", "dev", "--scope", "acme", "--script", &script]).ok().never_says("warning");

    let sandbox = world.launch(&[repo.path(), "--scope", "acme"]);
    let steps: Vec<Value> = sandbox.events("step_started").iter().map(|event| event["name"].clone()).collect();
    assert!(
        steps.ends_with(&[json!("Fill in variables"), json!(format!("Install c dependencies in {dir}"))]),
        "{steps:?}"
    );
    let check = r#"[ "$(cat installed)" = "$SESSION_SECRET" ] && echo ${#SESSION_SECRET} && grep PORT it*/.env"#;
    assert_eq!(sandbox.sh(check).ok().stdout, "64\nPORT=3000\n");
}

#[test]
fn the_script_names_the_secrets_that_its_profile_needs() {
    let world = world();
    let script = world.run(&["scan", &folder(&world, "shop", &SHOP), "--script"]).ok();
    script
        .says("--secret NPM_TOKEN\n")
        .says("The app needs STRIPE_SECRET_KEY")
        .says("\npnpm install --frozen-lockfile\n")
        .says("up --detach --wait db");
}
