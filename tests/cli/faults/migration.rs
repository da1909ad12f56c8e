//! `kill -9` at each stage of a migration.

use std::fs;

use rustix::process::Signal;

use super::shop::{SHOP, expect_work, shop, with_work};
use crate::support::{Postgres, Run, Sandbox, World, eventually};

/// `servers::migrate` holds one up in the middle of its copy.
#[test]
fn a_migration_can_die_before_its_copy_or_after_its_commit() {
    let connected = "SELECT count(*) > 1 FROM pg_stat_activity WHERE datname = current_database()";
    let has_tables = "SELECT to_regclass('secrets') IS NOT NULL";
    let has_committed = "SELECT count(*) > 0 FROM secrets";
    for stages in [&[connected][..], &[has_tables], &[has_tables, has_committed]] {
        let (mut world, url) = (World::new(), Postgres::shared().database());
        let id = with_work(&world, &shop(&world), &[]).launched;
        world.run(&["stop", id.json()["id"].as_str().unwrap()]).ok();
        eventually("the keeper to end", || world.processes().next().is_none());
        world.set("PRESTAGE_DATABASE_URL", &url);
        let (mut migration, mark) = (world.command(&["migrate"]).start(), world.home().join("uses-postgresql"));
        for stage in stages {
            eventually(stage, || Postgres::sql(&url, stage) == "t" || mark.exists());
        }
        migration.signal(Signal::KILL);
        migration.finish();
        // Writing this is its last step, and too quick to be caught.
        _ = fs::remove_file(mark);

        world.run(&["migrate"]).ok();
        expect_work(&Sandbox::new(&world, id));
        world.run(&["secret", "check", "TOKEN", "--scope", SHOP]).ok();
    }
}
