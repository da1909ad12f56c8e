//! From nothing to an agent that passes a repository's tests against PostgreSQL.

use crate::support::{Run, Sandbox, World, project_path};

/// Makes the example app a repository of the world's user, and gives its path and that of its setup script.
fn guestbook(world: &World) -> [String; 2] {
    let copy = r#"cp -r "$0" guestbook && chown -R --reference=. guestbook"#;
    let mut as_root = std::process::Command::new("bash");
    as_root.args(["-c", copy, &project_path("examples/apps/guestbook")]).current_dir(world.dir()).finish().ok();
    world.program("bash").args(["-c", "cd guestbook && git init && git add -A && git commit -m Begin"]).finish().ok();
    ["guestbook", "guestbook/setup.sh"].map(|path| world.dir().join(path).display().to_string())
}

#[test]
fn two_sandboxes_each_pass_the_tests_against_their_own_postgresql() {
    let world = World::new();
    let [repo, script] = guestbook(&world);
    let launch = ["launch", &repo, "--script", &script, "--timeout", "15m", "--on-failure", "fail", "--json"];
    let launching = [(); 2].map(|()| world.command(&launch).start().slow());
    let sandboxes = launching.map(|launching| Sandbox::new(&world, launching.finish().ok()));

    for sandbox in &sandboxes {
        sandbox.run("exec", &["--", "pytest"]).ok().says("3 passed");
        sandbox.sh(&format!(r#"psql "$DATABASE_URL" -c "CREATE TABLE mine AS SELECT '{}'""#, sandbox.id)).ok();
    }
    for sandbox in &sandboxes {
        let seen = sandbox.sh(r#"psql "$DATABASE_URL" -Atc 'SELECT inet_server_port(), * FROM mine'"#).ok();
        assert_eq!(seen.stdout, format!("5432|{}\n", sandbox.id));
    }

    let [first, _] = &sandboxes;
    first.run("stop", &[]).ok();
    first.run("start", &[]).ok().says("postgres");
    first.sh(r#"sudo service postgresql start && psql "$DATABASE_URL" -Atc 'TABLE mine'"#).ok().says(&first.id);
}

#[test]
fn an_ordinary_user_does_the_whole_job_in_one_command() {
    let world = World::of_ordinary_user();
    let [repo, script] = guestbook(&world);
    world.run(&["doctor"]).ok();
    let run = ["run", &repo, "--script", &script, "--timeout", "15m", "--on-failure", "fail", "--", "pytest"];
    world.command(&run).start().slow().finish().ok().says("Start the database").says("3 passed");
    world.expect_no_sandbox();
}

#[test]
fn a_root_with_nothing_but_bash_gives_sudo_commits_and_a_pull() {
    let world = World::new();
    let pack = "tar -chf bash.tar /bin/bash $(ldd /bin/bash | grep -o '/[^ ]*')";
    world.program("bash").args(["-c", pack]).finish().ok();
    world.run(&["image", "import", "bash", "bash.tar"]).ok();
    let repo = world.repo("shop", &[("a", "1\n")]);
    let sandbox = world.launch(&[repo.path(), "--image", "bash"]);

    let ids = sandbox.sh("echo $UID; sudo bash -c 'echo $UID'; echo 2 > a; git commit -qam Work").ok().stdout;
    sandbox.run("pull", &[]).ok();

    assert_eq!(ids, "1000\n0\n");
    assert_eq!(repo.git(&["log", "-1", "--format=%an: %s", &format!("prestage/{}", sandbox.id)]), "Test User: Work");
}
