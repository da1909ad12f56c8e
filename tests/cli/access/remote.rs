//! The same commands, driving a server.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;

use super::{SHOP, bearing, client, closed_address};
use crate::support::{Run, Server, Terminal, World, eventually, project_path};

#[test]
fn a_checkout_goes_up_with_its_edits_and_the_work_comes_back() {
    let host = World::new();
    let server = Server::start(&host);
    let me = client(&server, "admin", SHOP);
    let library = me.repo("library", &[("lib.txt", "library\n")]);
    let repo = me.repo("shop", &[("a", "1\n"), ("gone", "1\n"), (".gitignore", ".env\n")]);
    repo.git(&["-c", "protocol.file.allow=always", "submodule", "-q", "add", library.path(), "lib"]);
    repo.commit("Add the library", &[]);
    for (path, content) in [("a", "edited\n"), ("new", "untracked\n"), (".env", "PRIVATE=1\n")] {
        repo.write(path, content);
    }
    std::fs::remove_file(format!("{}/gone", repo.path())).unwrap();

    let script = me.script("echo ::step::Install; echo installing; echo MODE=test >> $PS_ENV");
    let sandbox = me.launch(&[repo.path(), "--script", &script]);
    sandbox.launched.clone().says("Install");
    assert!(sandbox.logs().contains("installing"));
    let seen = sandbox.sh("cat a new lib/lib.txt; ls -A | xargs; echo $MODE; git log -1 --format=%s").ok().stdout;
    assert_eq!(seen, "edited\nuntracked\nlibrary\n.git .gitignore .gitmodules a lib new\ntest\nAdd the library\n");
    sandbox.sh("echo agent >> a && git commit -qam Work").ok();
    assert_eq!(sandbox.sh("git log -1 --format=%an").stdout, "Test User\n");
    sandbox.run("diff", &[]).ok().says("+agent");
    sandbox.run("restart", &[]).ok();
    sandbox.run("rm", &[]).exits(125);

    let merge = sandbox.run("pull", &[]).ok().stdout;
    me.program("bash").args(["-c", &merge]).finish().ok();
    assert_eq!(repo.read("a"), "edited\nagent\n");
    sandbox.run("pull", &["--into", "fresh"]).ok();
    sandbox.run("rm", &[]).ok();
    assert!(!me.home().join("store").exists());
}

#[test]
fn a_second_upload_sends_only_what_is_new() {
    let host = World::new();
    let server = Server::start(&host);
    let me = client(&server, "launch", SHOP);
    let mut random = fastrand::Rng::with_seed(1);
    let large: String = std::iter::repeat_with(|| random.alphanumeric()).take(1 << 20).collect();
    let repo = me.repo("shop", &[("large", &large), ("web/package.json", r#"{"scripts": {"start": "node ."}}"#)]);
    let cached = || -> u64 {
        let used = host.program("du").arg("-sb").arg(host.home().join("mirrors")).finish().ok().stdout;
        used.split('\t').next().unwrap().parse().unwrap()
    };
    me.run(&["run", repo.path(), "--", "test", "-s", "large"]).ok();
    let before = cached();
    repo.write("edit", "1");
    me.run(&["run", repo.path(), "--", "test", "-s", "edit"]).ok();
    repo.commit("More", &[]);
    repo.write("go.mod", "module example.com/shop\n");
    me.run(&["scan", repo.path()]).ok().says("go.mod");
    me.run(&["scan", &format!("{}/web", repo.path())]).ok().says("Only web was read").never_says("go.mod");
    assert!(before > 500_000 && cached() < before + 100_000, "{before} then {}", cached());

    me.run(&["run", repo.path(), "--ref", "main~1", "--", "test", "!", "-e", "edit"]).ok();
    repo.git(&["clone", "-q", "--depth=1", &format!("file://{}", repo.path()), "../shallow"]);
    assert_eq!(me.typed("run shallow -- git rev-list --count HEAD").ok().stdout, "1\n");
    me.file("plain/note", "no repository\n");
    me.typed("run plain -- cat note").ok().says("no repository");
}

#[test]
fn input_terminals_files_and_ports_pass_through_the_server() {
    let host = World::new();
    let server = Server::start(&host);
    let me = client(&server, "launch", SHOP);
    let sandbox = me.launch(&["--no-repo"]);
    let id = &sandbox.id[..];
    let large = "0123456789".repeat(500_000);
    assert!(me.command(&["exec", id, "--", "cat"]).finish_with(&large).ok().stdout == large);
    sandbox.sh("echo oops >&2; exit 7").exits(7).says("oops");
    sandbox.run("exec", &["-c", "cd /tmp && export A=1"]).ok();
    assert_eq!(sandbox.run("exec", &["-c", "echo $PWD $A"]).ok().stdout, "/tmp 1\n");
    sandbox.run("calls", &[]).ok().says("export A=1");

    let (terminal, mut shell) = Terminal::start(me.command(&["shell", id]));
    shell.write("stty size; exit 3\n");
    shell.finish().exits(3).says("24 80");
    assert!(terminal.is_cooked());

    me.file("in/data", &large);
    me.run(&["cp", "in", &format!("{id}:/tmp/")]).ok();
    me.run(&["cp", &format!("{id}:/tmp/in"), "out"]).ok();
    assert!(std::fs::read_to_string(me.dir().join("out/data")).unwrap() == large);

    let service = "use IO::Socket; $s = IO::Socket::INET->new(Listen => 1, LocalAddr => '127.0.0.1:3000'); \
        $| = 1; print 'listening'; $c = $s->accept; print $c uc(scalar <$c>)";
    let serving = me.command(&["exec", id, "--", "perl", "-e", service]).start();
    serving.wait_for("listening");
    let forward = me.command(&["port", id, "0:3000"]).start();
    forward.wait_for("leads to");
    let mut address = String::new();
    eventually("its address", || {
        address = forward.printed().lines().next().unwrap().into();
        address.starts_with("127.")
    });
    let (mut connection, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    connection.write_all(b"hello\n").unwrap();
    connection.read_to_string(&mut answer).unwrap();
    assert_eq!(answer, "HELLO\n");
}

#[test]
fn interrupting_a_launch_cancels_it_on_the_server() {
    let host = World::new();
    let server = Server::start(&host);
    let me = client(&server, "admin", SHOP);
    let mut launch = me.command(&["launch", "--no-repo", "--script", &me.script("echo waiting; sleep 600")]).start();
    launch.wait_for("waiting");
    launch.signal(Signal::INT);
    eventually("the launch to end", || me.launches().is_empty());
    host.expect_no_sandbox();
}

#[test]
fn settings_are_read_from_this_machine_and_kept_on_the_server() {
    let host = World::new();
    let server = Server::start(&host);
    let me = client(&server, "admin", "acme");
    let repo = me.repo("shop", &[("package.json", "{}")]);
    repo.git(&["remote", "add", "origin", "git@example.com:acme/shop.git"]);
    let inside = |line: &str| me.command(&[]).args(shlex::split(line).unwrap()).current_dir(repo.path()).finish();
    inside("env set A=1").exits(125).says("scope.unnamed");
    inside("project add acme/web/shop --repo .").ok().says("git@example.com:acme/shop.git");
    inside("env set A=1").ok();
    inside(&format!("profile add main --snapshot --script {}", me.script("echo built"))).ok();
    inside(&format!("plugin add {}", project_path("plugins/dist/strict-leaks.wasm"))).ok();
    inside("automation add nightly -- true").ok();
    assert_eq!(inside("run -- printenv A").ok().stdout, "1\n");
    inside("snapshot list").ok().says(SHOP);
    me.file("apply.toml", "[scopes.\"acme/web/blog\".profiles.dev]\ninline = 'true'\n");
    me.typed("apply apply.toml").ok();
    host.typed("project show acme/web/shop").ok().says("main").says("strict-leaks").says("nightly");
    host.typed("profile list --all").ok().says("acme/web/blog");
    me.typed("gc").exits(125).says("the whole server");
}

#[test]
fn a_checkout_sets_itself_up_on_the_server() {
    let host = World::new();
    let server = Server::start(&host);
    let me = client(&server, "admin", SHOP);
    let repo = me.repo("shop", &[("marker", "1")]);
    repo.write(".prestage/env-setup.json", r#"{"version": 1, "test": [{"run": "test -e marker"}]}"#);
    assert_eq!(me.run(&["setup", repo.path(), "--json"]).ok().json()["status"], "ready");
    assert_eq!(me.launch(&[repo.path()]).launched.json()["profile"], "setup");
}

#[test]
fn a_server_that_cannot_be_used_is_explained() {
    let host = World::bare();
    let server = Server::start(&host);
    let mut me = bearing(&server, "pst_wrong");
    me.typed("ls").exits(125).says("access.token").never_says("pst_wrong");
    me.unset("PRESTAGE_TOKEN");
    me.typed("ls").exits(125).says("PRESTAGE_TOKEN is not");
    me.set("PRESTAGE_TOKEN", format!(" {}\r\n", server.token));
    me.typed("ls").ok();
    let closed = closed_address();
    for (url, why) in [
        (closed.clone(), "not a server's URL"),
        (format!("http://{}", closed.replace("127.0.0.1", "0.0.0.0")), "unencrypted"),
        (format!("http://{closed}"), "could not reach"),
    ] {
        me.set("PRESTAGE_SERVER", url);
        me.typed("ls").exits(125).says(why);
    }
}
