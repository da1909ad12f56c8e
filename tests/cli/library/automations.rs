use std::time::Duration;

use jiff::Timestamp;
use prestage::background::{Background, TimeLimits};
use prestage::calls::Intervals;
use serde_json::Value;

use super::{builder, finish, runtime};
use crate::support::World;

fn firings(world: &World) -> Value {
    world.typed("automation firings tests --scope acme/web/shop --json").ok().json()
}

#[test]
fn a_schedule_fires_once_among_two_servers_and_says_what_it_missed() {
    let (world, runtime) = (World::new(), runtime());
    let repo = world.repo("shop", &[("README.md", "hello\n")]);
    let add = format!("automation add tests --scope acme/web/shop --repo {} --schedule '30 2 1 1 *'", repo.path());
    world.typed(&format!("{add} --time-zone Asia/Tokyo -- bash -c 'echo $PRESTAGE_TRIGGER > work.txt'")).ok();
    let intervals = Intervals { recheck: Duration::from_millis(10), ..Intervals::default() };
    let [one, other] =
        [(); 2].map(|()| Background::new(&builder(&world).intervals(intervals).build(), TimeLimits::default()));
    let fire = |now| finish(&runtime, async { tokio::try_join!(one.fire_schedules(now), other.fire_schedules(now)) });
    let first: Timestamp = firings(&world)["next"].as_str().unwrap().parse().unwrap();
    assert!(first.to_string().ends_with("-12-31T17:30:00Z"), "{first}");
    let later = |years| first.in_tz("UTC").unwrap().checked_add(jiff::Span::new().years(years)).unwrap().timestamp();

    fire(first - Duration::from_secs(1)).unwrap();
    assert_eq!(firings(&world)["firings"], Value::Array(Vec::new()));
    for now in [later(3) + Duration::from_secs(1800), later(3) + Duration::from_secs(1801), later(4)] {
        fire(now).unwrap();
    }
    finish(&runtime, async { tokio::try_join!(one.run_firings(), other.run_firings()) }).unwrap();

    let [busy, ran, missed]: [Value; 3] = serde_json::from_value(firings(&world)["firings"].take()).unwrap();
    assert_eq!([&busy["status"], &ran["status"], &missed["status"]], ["skipped", "succeeded", "skipped"]);
    assert_eq!(busy["error"]["code"], "automation.busy");
    assert_eq!(missed["error"]["message"], "no server was running when it was due, nor the next 2 time(s)");
    let [launch]: [Value; 1] = world.launches().try_into().unwrap();
    assert_eq!((&launch["id"], &launch["status"]), (&ran["launch"], &"stopped".into()));
    world.run(&["diff", launch["id"].as_str().unwrap()]).ok().says("+schedule");
}

#[test]
fn a_trigger_that_could_never_fire_is_refused() {
    let world = World::bare();
    let add = |flags| world.typed(&format!("automation add tests --scope acme/web/shop {flags} -- true"));
    add("--schedule '0 0 31 4 *'").exits(125).says("never comes");
    add("--schedule @daily --time-zone Paris").exits(125).says("Europe/Paris");
    add("--webhook-secret HOOK").exits(125).says("prestage secret set HOOK");
    world.set_secret("acme/web/shop", "HOOK", "guessable").ok();
    add("--webhook-secret HOOK").exits(125).says("shorter than 16 bytes");
}

#[test]
fn apply_sets_triggers_and_a_second_time_changes_nothing() {
    let world = World::bare();
    let file = "[scopes.'acme/web/shop'.automations.tests]\nagent = ['true']\nschedule = '@daily'\n\
        time_zone = 'Europe/Paris'\nwebhook_secret = 'HOOK'\n";
    let apply = || world.run(&["apply", &world.file("prestage.toml", file), "--json"]).ok();
    apply().says("tests");
    apply().never_says("tests");
    let shown = world.typed("automation show tests --scope acme/web/shop").ok();
    shown.says("@daily (Europe/Paris)").says("/v1/hooks/acme:web:shop/tests");
}
