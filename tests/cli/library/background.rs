use std::time::Duration;

use jiff::Timestamp;
use prestage::background::{Background, TimeLimits};
use prestage::calls::ShellCall;
use serde_json::Value;

use super::{builder, finish, runtime};
use crate::support::{IMAGE, World};

const SHOP: &str = "acme/web/shop";

#[test]
fn a_time_limit_stops_a_sandbox_and_keeps_its_work_and_a_busy_one_is_not_idle() {
    let (world, runtime) = (World::new(), runtime());
    let (launcher, repo) = (builder(&world).build(), world.repo("shop", &[("README.md", "hello\n")]));
    let enforce = |idle, lifetime| {
        finish(&runtime, Background::new(&launcher, TimeLimits { idle, lifetime }).enforce_limits()).unwrap();
    };
    let (idle, busy) = (world.launch(&[repo.path()]), world.launch(&[repo.path()]));
    idle.sh("echo mine > work.txt").ok();
    finish(&runtime, async {
        let call = ShellCall::new(&busy.id.parse().unwrap(), "echo also > work.txt; echo begun; sleep 600");
        launcher.call(call).await.unwrap().next().await.unwrap();
    });
    let (short, long) = (Some(Duration::from_nanos(1)), Some(Duration::from_hours(1)));

    enforce(long, long);
    assert_eq!([idle.status(), busy.status()], ["ready", "ready"]);
    enforce(short, long);
    assert_eq!([idle.status(), busy.status()], ["stopped", "ready"]);
    enforce(None, short);
    for (sandbox, reason, work) in
        [(idle, "it was idle for 1ns", "mine"), (busy, "it reached its lifetime of 1ns", "also")]
    {
        assert_eq!(sandbox.events("stopped")[0]["reason"], reason);
        sandbox.run("diff", &[]).ok().says(work);
    }
}

#[test]
fn a_snapshot_is_made_again_once_when_its_image_moves_or_it_expires() {
    let (world, runtime) = (World::new(), runtime());
    let repo = world.repo("shop", &[("README.md", "hello\n")]);
    let build = |text| world.run(&["image", "build", "moving", "--base", IMAGE, "--script", &world.script(text)]).ok();
    build("echo one > ~/image");
    let (script, start) = (world.script("cat ~/image README.md > ~/made"), world.script("echo started"));
    let profile = format!("--scope {SHOP} --default --snapshot --image moving --script {script} --start {start}");
    world.typed(&format!("profile add node {profile}")).ok();
    let launch = || world.launch(&[repo.path(), "--scope", SHOP]);
    let snapshots =
        || -> Vec<Value> { serde_json::from_value(world.typed("snapshot list --all --json").ok().json()).unwrap() };
    let launches = || world.typed("ls --all --json").ok().json().as_array().unwrap().clone();
    let renew = |days: u64| {
        let [one, other] = [(); 2].map(|()| Background::new(&builder(&world).build(), TimeLimits::default()));
        let (now, before) = (Timestamp::now() + Duration::from_hours(24 * days), launches().len());
        finish(&runtime, async { tokio::try_join!(one.renew_snapshots(now), other.renew_snapshots(now)) }).unwrap();
        launches().len() - before
    };
    launch();
    assert_eq!(renew(0), 0);

    build("echo two > ~/image");
    repo.write("README.md", "not yet meant for a setup with secrets\n");
    assert_eq!((renew(0), renew(0)), (1, 0));
    let renewal = launches().remove(0);
    assert_eq!(renewal["status"], "removed");
    world.run(&["logs", renewal["id"].as_str().unwrap()]).ok().never_says("started");
    repo.git(&["checkout", "README.md"]);
    let warm = launch();
    assert_eq!(warm.launched.json()["warm"], true);
    assert_eq!(warm.sh("cat ~/made").ok().stdout, "two\nhello\n");

    let old = snapshots();
    assert_eq!((renew(8), renew(6)), (0, 1), "only one that was used in the last week");
    let new = snapshots();
    assert_eq!((old.len(), new.len(), &new[0]["used"]), (1, 1, &old[0]["used"]));
    assert_ne!(new[0]["expires"], old[0]["expires"]);
    assert_eq!(launch().events("snapshot_used")[0]["snapshot"], new[0]["id"]);
}
