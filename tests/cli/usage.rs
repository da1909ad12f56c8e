//! What holds for the command line as a whole.

use crate::support::World;

#[test]
fn wrong_usage_exits_with_2_and_prints_no_data() {
    let ran = World::bare().run(&["no-such-command"]).exits(2);
    assert_eq!(ran.stdout, "");
}

#[test]
fn every_command_shows_an_example_in_its_help() {
    let world = World::bare();
    let help = world.run(&["--help"]).ok().stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.contains(&"completions"), "{help}");
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        world.run(&[command, "--help"]).ok().says("Example");
    }
}
