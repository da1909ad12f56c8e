use super::layer::Layer;
use super::server::Registry;
use super::{inside, names};
use crate::support::{Run, Terminal, World, eventually};

#[test]
fn the_first_need_pulls_the_base_with_a_bar_on_a_terminal() {
    let (mut world, registry) = (World::bare(), Registry::open());
    registry.push("12", &[&Layer::with_bash().file("note", "pulled").tar()], &[]);
    world.set("PRESTAGE_BASE_IMAGE", registry.reference("typo"));
    inside(&world, "base", "true").exits(125).says("PRESTAGE_BASE_IMAGE").says("does not exist");

    world.set("PRESTAGE_BASE_IMAGE", registry.reference("12"));
    let (_terminal, run) =
        Terminal::start(world.command(&["run", "--no-repo", "--image", "base", "--", "cat", "/note"]));
    run.finish().ok().says("Pulling").says("%").says("pulled");
    drop(registry);
    assert_eq!(inside(&world, "base", "cat /note").ok().stderr, "");
}

#[test]
fn an_ordinary_user_with_no_registry_and_no_mmdebstrap_gets_a_debian_that_installs_postgresql() {
    let mut world = World::of_ordinary_user();
    // Everything in /usr/bin but mmdebstrap.
    let others = "mkdir bin && ln -s /usr/bin/* bin && rm bin/mmdebstrap";
    world.program("bash").args(["-c", others]).finish().ok();
    world.set("PATH", format!("{}/bin", world.dir().display()));
    let script =
        world.script("set -e; hash git curl ps; sudo apt-get install postgresql; sudo service postgresql start");
    let query = ["sudo", "-u", "postgres", "psql", "-Atc", "select 6 * 7"];
    let run =
        ["run", "--no-repo", "--image", "base", "--script", &script, "--on-failure", "fail", "--timeout", "15m", "--"];
    let ran = world.command(&[&run[..], &query].concat()).start().slow().finish().ok();
    assert_eq!(ran.says("Making Debian 12").stdout, "42\n");
}

#[test]
fn a_script_builds_on_a_pulled_base_and_its_hand_over_stays() {
    let (world, registry) = (World::bare(), Registry::open());
    registry.push("1", &[&Layer::with_bash().tar()], &["KEPT=1", "CHANGED=1"]);
    let build = |script: &str| {
        world.run(&["image", "build", "team", "--base", &registry.reference("1"), "--script", &world.script(script)])
    };
    build("sudo bash -c 'echo built > /note'; echo CHANGED=2 >> $PS_ENV; echo /opt/team >> $PS_PATH").ok();
    build("echo ::step::Break; sudo bash -c 'echo broken > /note'; exit 3").exits(125).says("Break").says("code 3");
    world.run(&["gc"]).ok();
    inside(&world, "team", "cat /note; echo $KEPT $CHANGED $PATH").ok().says("built\n1 2 ").says(":/opt/team:");
    assert_eq!(names(&world), ["team"]);
    eventually("the sandboxes to go", || world.sandbox_dirs().is_empty());
    world.run(&["image", "recipe"]).ok().says("::step::Install Node");
}
