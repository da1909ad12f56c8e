//! Keeping secrets. `choice.rs` has the launches that get them.

use crate::support::{Terminal, World};

const VALUE: &str = "tangerine-90417x";

#[test]
fn a_value_is_in_no_output_and_no_file() {
    let world = World::bare();
    world.set_secret("acme", "TOKEN", VALUE).ok().never_says(VALUE).never_says("warning");
    world.run(&["secret", "set", "OTHER", "--scope", "acme", "--command", &format!("echo {VALUE}")]).ok();
    for line in
        ["secret list --all", "secret list --all --json", "project show acme", "secret check TOKEN --scope acme"]
    {
        world.typed(line).ok().says("TOKEN").never_says(VALUE);
    }
    assert_eq!(world.stored_files_holding(VALUE, &[]), "");
}

#[test]
fn a_value_that_cannot_be_used_is_refused_without_being_repeated() {
    let world = World::bare();
    world.run(&["secret", "set", &format!("TOKEN={VALUE}")]).exits(125).never_says(VALUE);
    world.run(&["secret", "set", "TOKEN", VALUE]).exits(125).never_says(VALUE);
    world.set_secret("acme", "TOKEN", "\r\n").exits(125).says("is empty");
    world.set_secret("acme", "TOKEN", "a\0b").exits(125).says("NUL");
    world.set_secret("acme", "TOKEN", vec![b'x'; 1 << 20]).exits(125).says("64 KiB");
    assert_eq!(world.typed("secret list --all --json").ok().stdout, "[]\n");
}

#[test]
fn a_short_or_common_value_is_stored_with_a_warning_that_names_it() {
    let world = World::bare();
    for value in ["ab", "postgres"] {
        world.set_secret("acme", "PASSWORD", value).ok().says("warning: the value of PASSWORD");
    }
}

#[test]
fn the_prompt_hides_a_line_and_refuses_a_paste_of_several() {
    let world = World::bare();
    let type_in = |keys: &str| {
        let (terminal, mut running) = Terminal::start(world.command(&["secret", "set", "TOKEN", "--scope", "acme"]));
        running.wait_for("Value of TOKEN");
        crate::support::eventually("the echo is off", || !terminal.is_cooked());
        running.write(keys);
        running.finish().never_says(VALUE)
    };
    type_in(&format!("{VALUE}\n")).ok().says("Stored TOKEN");
    type_in(&format!("first line\n{VALUE}\n")).exits(125).says("takes one line");
}

#[test]
fn check_tells_why_a_command_gave_no_value() {
    let world = World::bare();
    let check = |command: &str| {
        world.run(&["secret", "set", "TOKEN", "--scope", "acme", "--command", command]).ok();
        world.typed("secret check TOKEN --scope acme/web/shop").never_says(VALUE)
    };
    check(&format!("echo {VALUE}; echo sealed {VALUE} >&2; exit 3")).exits(125).says("exit status: 3").says("sealed");
    check("true").exits(125).says("is empty");
    check("yes").exits(125).says("larger than 64 KiB");
    check("test $PWD = / && echo $PRESTAGE_PROJECT-$PRESTAGE_SECRET").ok().says("from acme");
}

#[test]
fn the_key_can_be_kept_elsewhere_and_a_lost_one_is_never_replaced() {
    let mut world = World::bare();
    let key = world.dir().join("key");
    world.set("PRESTAGE_KEY_FILE", key.display().to_string());
    world.set_secret("acme", "TOKEN", VALUE).ok();
    world.typed("secret check TOKEN --scope acme").ok();

    world.unset("PRESTAGE_KEY_FILE");
    world.typed("secret check TOKEN --scope acme").exits(125).says("PRESTAGE_KEY_FILE");
    world.set_secret("acme", "OTHER", VALUE).exits(125).says("store.key");
    world.typed("secret list --all").ok().says("TOKEN").never_says("OTHER");
    assert!(key.exists() && !world.home().join("store.key").exists());
}
