//! The console, in real Chromium, against a real server with real sandboxes. Each flow is a script beside this file.

use crate::support::{Run, Server, World, project_path};

#[track_caller]
fn drive(world: &World, flow: &str) {
    let server = Server::start(world);
    let mut node = world.program("node");
    node.arg(project_path(&format!("tests/cli/console/{flow}.mjs")));
    node.env("CONSOLE_URL", &server.url).env("CONSOLE_TOKEN", &server.token);
    node.envs(std::env::var_os("CONSOLE_SCREENSHOTS").map(|dir| ("CONSOLE_SCREENSHOTS", dir)));
    node.start().slow().finish().ok();
}

#[test]
fn a_person_signs_in_and_out_and_is_offered_only_what_the_role_allows() {
    drive(&World::bare(), "access");
}

#[test]
fn profiles_are_written_chosen_archived_and_restored_and_keep_the_settings_that_have_no_field() {
    drive(&World::bare(), "profiles");
}

#[test]
fn a_launch_is_followed_live_and_whatever_its_script_prints_stays_text() {
    drive(&World::new(), "launch");
}

#[test]
fn a_project_gets_its_agent_and_variables_and_the_plain_pages_add_and_remove() {
    drive(&World::new(), "project");
}

#[test]
fn each_failure_is_shown_for_what_it_is_and_the_page_recovers() {
    drive(&World::new(), "troubles");
}

#[test]
fn a_new_project_is_set_up_and_ends_as_needs_input_and_then_with_its_screenshot() {
    drive(&crate::setup::world(), "setup");
}

#[test]
fn an_unchanged_file_is_not_sent_again_and_only_the_consoles_own_are_served() {
    let world = World::bare();
    let server = Server::start(&world);
    let anyone = server.bearing("");
    let page = anyone.get("/");
    assert_eq!((page.status, page.header("content-type")), (200, "text/html; charset=utf-8"));
    assert!(page.header("content-security-policy").contains("require-trusted-types-for 'script'"));
    let holder = anyone.with_header("if-none-match", page.header("etag"));
    assert_eq!((holder.get("/").status, holder.get("/console/main.js").status), (304, 200));
    for path in ["api.d.ts", "lib", "missing.js", "..%2Fconsole%2Fmain.js"] {
        assert_eq!(anyone.get(&format!("/console/{path}")).status, 404, "{path}");
    }
}
