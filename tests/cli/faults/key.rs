//! The key file is lost for good.

use std::fs;

use crate::faults::leftovers;
use crate::faults::shop::{SECRET, SHOP, expect_work, shop, with_work};
use crate::support::{Postgres, Run, Server, World, eventually};

const TO_SET_AGAIN: &str = "\
prestage secret set BOUND --scope acme --host 'npm.example.com' --share
prestage secret set TOKEN --scope acme/web/shop
prestage env set MODE=VALUE --scope acme
prestage env set PAYMENTS --sensitive --scope acme
prestage project credential set --scope acme/web/blog  # https://git.example.com/blog
";

#[test]
fn a_reset_keeps_the_work_and_lists_what_must_be_set_again() {
    let world = World::new();
    let repo = shop(&world);
    world.typed("project add acme/web/blog --repo https://git.example.com/blog").ok();
    world.typed("env set MODE=fast --scope acme").ok();
    for line in [
        "secret set BOUND --scope acme --host npm.example.com --share",
        "env set PAYMENTS --sensitive --scope acme",
        "project credential set --scope acme/web/blog",
    ] {
        world.command(&[]).args(line.split(' ')).finish_with(SECRET).ok();
    }
    let (running, stopped) = (with_work(&world, &repo, &[]), with_work(&world, &repo, &["--no-profile"]));
    stopped.run("stop", &[]).ok();
    let ended = world.set_up("echo kept in the log; exit 1", &["--on-failure", "fail"]);
    let cut_off = world.command(&["launch", "--no-repo", "--script", &world.script("echo waiting; sleep 600")]).start();
    cut_off.wait_for("waiting");
    world.typed("key reset --force").exits(125).says("nothing to reset");
    let server = Server::start(&world);

    let key = world.home().join("store.key");
    fs::remove_file(&key).unwrap();
    world.run(&["launch", repo.path()]).exits(125).says("prestage key reset");
    assert_eq!(world.typed("key reset").ok().says("Nothing has changed").stdout, TO_SET_AGAIN);
    world.typed("key reset --force").exits(125).says("prestage serve");
    assert!(!key.exists());
    let token = server.token.clone();
    drop(server);
    world.kill_keepers();
    cut_off.finish();

    assert_eq!(world.typed("key reset --force").ok().stdout, TO_SET_AGAIN);
    assert_eq!(running.status(), "stopped");
    running.run("rm", &[]).exits(125).says("--force");
    expect_work(&stopped);
    expect_work(&running);
    assert_eq!(ended.logs(), "kept in the log\n");
    world.set_secret(SHOP, "TOKEN", SECRET).ok();
    running.run("restart", &[]).ok();
    assert_eq!(running.sh("echo $HANDED").stdout, "over-41180\n");
    running.run("pull", &[]).ok();
    Server::without_token(&world, &[]).bearing(&token).get("/v1/launches").ok();
    leftovers::expect_none(&world);
}

#[test]
fn a_store_in_postgresql_is_reset_too() {
    let mut world = World::new();
    world.move_store_to(Postgres::shared());
    let sandbox = with_work(&world, &shop(&world), &[]);
    fs::remove_file(world.home().join("store.key")).unwrap();
    sandbox.run("stop", &[]).ok();
    eventually("the machine's lease to end", || {
        let reset = world.typed("key reset --force");
        assert!(reset.code == 0 || reset.stderr.contains("store.in_use"), "{reset}");
        reset.code == 0
    });
    expect_work(&sandbox);
}

#[test]
fn what_is_kept_unencrypted_for_a_reset_holds_no_private_value() {
    let world = World::new();
    let sandbox = world.set_up("echo HANDED=over-$((41179 + 1)) >> $PS_ENV # inline-77012", &[]);
    assert_eq!(sandbox.sh("echo $HANDED").stdout, "over-41180\n");
    let holds =
        |text: &str| world.program("grep").args(["-rqa", text]).arg(world.home().join("store")).finish().code == 0;
    assert!(holds("fingerprint") && !holds("over-41180") && !holds("inline-77012"));
}
