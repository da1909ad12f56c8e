//! What a script hands to the agent through `$PS_ENV` and `$PS_PATH`.

use crate::support::World;

#[test]
fn only_what_is_handed_over_reaches_the_agent_and_the_timeline_has_names_alone() {
    let world = World::new();
    let script = r#"export OWN=private
        echo 'PLAIN=a=b $(touch ~/ran) violet' >> "$PS_ENV"
        printf 'BLOCK<<END\none\n\ntwo\nEND\nTWICE=1\nTWICE=2\n' >> "$PS_ENV""#;
    let sandbox = world.set_up(script, &[]);
    let seen = sandbox.sh(r#"echo "${OWN-unset}|$PLAIN|$BLOCK|$TWICE|${PS_ENV-unset}"; [ ! -e ~/ran ]"#).ok();
    assert_eq!(seen.stdout, "unset|a=b $(touch ~/ran) violet|one\n\ntwo|2|unset\n");
    sandbox.run("timeline", &["--json"]).ok().says("PLAIN").never_says("violet");
}

#[test]
fn a_malformed_line_is_refused_by_number_without_its_text() {
    let world = World::new();
    let sandbox = world.set_up(r#"printf 'NOTE=one\ntwo words\nLAST=3\n' >> "$PS_ENV"; echo /a:/b >> "$PS_PATH""#, &[]);
    assert!(
        ["line 2", "PS_ENV", "PS_PATH"].iter().all(|part| sandbox.warnings().contains(part)),
        "{}",
        sandbox.launched
    );
    sandbox.run("timeline", &["--json"]).ok().never_says("two words");
    sandbox.sh(r#"echo "$NOTE $LAST $PATH""#).ok().says("one 3 ").never_says("/a:");
}

#[test]
fn folders_go_ahead_of_a_real_path_whether_or_not_they_exist() {
    let world = World::new();
    let script = r#"set -e; printf '/opt/t/bin\n\n' >> "$PS_PATH"
        printf '#!/bin/sh\necho mine\n' > ~/.local/bin/tool; chmod +x ~/.local/bin/tool; tool"#;
    let sandbox = world.set_up(script, &["--on-failure", "fail"]);
    let path = sandbox.run("exec", &["--", "printenv", "PATH"]).ok().stdout;
    assert!(path.starts_with("/opt/t/bin:") && path.contains(":/usr/bin") && !path.contains("::"), "{path}");
    assert_eq!(sandbox.run("exec", &["--", "tool"]).ok().stdout, "mine\n");
    assert_eq!(sandbox.run("exec", &["--", "bash", "-lc", "echo $PATH"]).ok().stdout, path);
}

#[test]
fn powerful_names_reach_the_agent_and_none_of_our_helpers() {
    let world = World::new();
    let repo = world.repo("shop", &[("a", "1\n")]);
    let script = r#"echo 'echo sourced' > ~/rc
        printf '%s\n' NODE_OPTIONS=--max-old-space-size=4096 BASH_ENV=$HOME/rc GIT_DIR=/nowhere >> "$PS_ENV""#;
    let sandbox = world.launch(&[repo.path(), "--script", &world.script(script)]);
    assert_eq!(sandbox.sh("echo $NODE_OPTIONS; echo 2 > a").ok().stdout, "sourced\n--max-old-space-size=4096\n");
    sandbox.run("diff", &[]).ok().says("+2").never_says("sourced");
}

#[test]
fn a_hand_over_file_that_is_gone_or_endless_does_not_hang_the_launch() {
    let world = World::new();
    for script in [r#"rm "$PS_ENV"; mkfifo "$PS_ENV""#, r#"ln -sf /dev/zero "$PS_ENV""#, r#"rm "$PS_ENV""#] {
        let sandbox = world.set_up(&format!(r#"echo /opt/t/bin >> "$PS_PATH"; {script}"#), &[]);
        sandbox.sh("echo $PATH").ok().says("/opt/t/bin");
    }
}
