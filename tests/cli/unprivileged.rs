//! What root gets for free and an ordinary user must get through subordinate ids.

use std::process::Command;

use crate::support::{PRESTAGE, Run, World};

#[test]
fn an_ordinary_user_sweeps_seals_stops_and_removes_what_others_own_inside() {
    let mut world = World::of_ordinary_user();
    world.set("S", "tangerine-90417x");
    let leak = r#"echo "$S" | sudo install -D -o nobody -m 0 /dev/stdin /opt/closed/token; sudo chmod 0 /opt/closed"#;
    world.set_up(leak, &["--secret", "S"]).launched.exits(125).says("/opt/closed/token");

    let sandbox = world.set_up("sudo -E sleep 600 & until pgrep -x sleep; do sleep 0.05; done", &["--secret", "S"]);
    sandbox.sh("pgrep -x sleep").ok();
    sandbox.sh("sudo sh -c 'cat /proc/[0-9]*/environ'").says("PATH=").never_says("tangerine");
    sandbox.sh("echo kept | sudo install -D -o nobody -m 0 /dev/stdin /opt/closed/note").ok();
    sandbox.run("stop", &[]).ok();
    sandbox.run("start", &[]).ok();
    assert_eq!(sandbox.sh("sudo cat /opt/closed/note").ok().stdout, "kept\n");
    sandbox.run("rm", &["--force"]).ok();
    world.expect_no_sandbox();

    // Without a control group, the default limits are rlimits and one that is asked for is refused.
    world.run(&["run", "--no-repo", "--", "bash", "-c", "ulimit -u -d"]).ok().never_says("unlimited");
    world.run(&["launch", "--no-repo", "--memory", "1GiB"]).exits(125).says("cannot be enforced");

    let mut as_root = Command::new(PRESTAGE);
    as_root.env_clear().env("PRESTAGE_HOME", world.home()).current_dir(world.dir());
    as_root.args(["launch", "--no-repo"]).finish().exits(125).says("is user 54321's");

    world.file("etc/subuid", "");
    assert_ne!(world.run(&["doctor"]).says("usermod --add-subuids").code, 0);
    world.run(&["launch", "--no-repo"]).exits(125).says("doctor");
}
