//! Who decides where a value goes.

use serde_json::json;

use super::lab::{API, Lab, TOKEN};
use crate::presets;
use crate::support::{Run, World};

#[test]
fn no_reference_sends_a_secret_past_the_hosts_that_it_was_stored_with() {
    let lab = Lab::new();
    lab.store("secret set KEY --host *.example.test", TOKEN).ok();
    let with = |reference: &str| lab.world.set_up("echo $KEY", &["--secret", reference, "--on-failure", "fail"]);
    with("KEY@api.example.org").launched.exits(125).says("store it again").says("--host api.example.org");
    for (reference, hosts) in [("KEY", "*.example.test"), ("KEY@api.example.test", API)] {
        let sandbox = with(reference);
        assert_eq!(sandbox.logs(), "prestage-placeholder-secret-KEY\n");
        assert_eq!(sandbox.events("brokered")[0]["hosts"], json!([hosts]));
    }
    lab.store("secret set KEY --unbound", TOKEN).ok();
    assert_eq!(with("KEY").logs(), "***\n");
}

#[test]
fn hosts_are_checked_listed_and_changed_only_along_with_the_value() {
    let world = World::bare();
    let set =
        |flags: &str, value: &str| world.command(&["env", "set", "KEY"]).args(flags.split(' ')).finish_with(value);
    for (host, cause) in [("http://a.test", "only HTTPS"), ("192.0.2.2", "needs a name"), ("*.com", "top-level")] {
        set(&format!("--host {host}"), TOKEN).exits(125).says(cause);
    }
    set("--host B.test:443,https://a.test/", TOKEN).ok();
    set("--host c.test", "").exits(125).says("the value is empty");
    set("--unbound", "").exits(125);
    world.typed("env set KEY=typed --host c.test").exits(125).says("never goes on the command line");
    world.typed("env list").ok().says("(sensitive, only for a.test,b.test)").never_says(TOKEN);

    let file = |hosts: &str| {
        let profile = "[scopes.acme.profiles.app]\ninline = 'true'\nsecrets = ['KEY:TOKEN@a.test']";
        world.file("settings.toml", format!("{profile}\n[scopes.acme.secrets.KEY]\ncommand = 'true'\nhosts = {hosts}"))
    };
    world.run(&["apply", &file("['a.test']")]).ok();
    world.typed("profile show app --scope acme").ok().says("KEY:TOKEN@a.test");
    let changed = world.run(&["apply", "--json", &file("['a.test', 'b.test']")]).ok().json();
    assert_eq!(changed["changes"][0]["fields"], json!(["hosts"]));
    world.run(&["apply", &file("['a.test/path']")]).exits(125).says("line 6").says("no path");
}

#[test]
fn a_variable_that_overrides_a_wider_one_is_as_well_guarded() {
    let world = World::bare();
    let set = |line: &str| world.command(&["env", "set"]).args(line.split(' ')).finish_with(TOKEN).ok();
    let list = || world.typed("env list --scope acme/web").ok();
    set("BOUND --scope acme --host a.test");
    set("MASKED --scope acme --sensitive");

    set("BOUND --scope acme/web").says("only for a.test");
    set("MASKED --scope acme/web");
    world.typed("env rm BOUND MASKED --scope acme").ok();

    list().says("(sensitive, only for a.test)").never_says(TOKEN);
    set("BOUND --scope acme/web --unbound");
    list().never_says("a.test").never_says(TOKEN);
}

#[test]
fn a_presets_key_is_bound_to_its_models_server_or_to_the_base_url_that_a_person_set() {
    let lab = Lab::around(presets::world());
    lab.store("env set ANTHROPIC_API_KEY --sensitive", TOKEN).ok();
    let launch = |flags: &[&str]| lab.world.launch(&[&["--no-repo", "--agent", "claude"], flags].concat());
    let call = r#"curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL"#;

    let script = lab.world.script("echo ANTHROPIC_BASE_URL=https://api.example.test >> $PS_ENV");
    let sandbox = launch(&["--script", &script]);
    assert_eq!(sandbox.events("brokered")[0]["hosts"], json!(["api.anthropic.com"]));
    assert!(sandbox.warnings().contains("prestage env set ANTHROPIC_BASE_URL"), "{}", sandbox.launched);
    assert_eq!(sandbox.sh(call).ok().stdout, "refused\n");
    lab.world.typed("env set ANTHROPIC_BASE_URL=https://api.example.test/v1").ok();
    assert_eq!(sandbox.sh(&format!("{call}; echo ${{ANTHROPIC_API_KEY::9}}")).ok().stdout, "welcome\nprestage-\n");

    lab.world.typed("env set ANTHROPIC_BASE_URL=http://api.example.test").ok();
    let plain = launch(&[]);
    assert!(plain.warnings().contains("holds the real ANTHROPIC_API_KEY"), "{}", plain.launched);
    assert_eq!(plain.sh(call).ok().stdout, "welcome\n");

    lab.world.typed("env rm ANTHROPIC_BASE_URL").ok();
    lab.store("env set ANTHROPIC_API_KEY --unbound", TOKEN).ok();
    assert_eq!(launch(&[]).sh("echo ${ANTHROPIC_API_KEY::9}").ok().stdout, "tangerine\n");
}
