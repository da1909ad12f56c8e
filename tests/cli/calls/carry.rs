//! Files and ports.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use prestage::calls::{ReadFile, WriteFile};

use super::{call, launch};
use crate::support::{Run, World};

#[tokio::test]
async fn files_are_read_and_written_as_the_agent() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    let (launcher, id): (_, prestage::model::LaunchId) = (world.launcher(), sandbox.id.parse().unwrap());
    let write = |path: &str, content: &[u8]| {
        launcher.run(WriteFile { id: id.clone(), path: path.into(), content: content.into() })
    };
    let read =
        |path: &str, offset, max_bytes| launcher.run(ReadFile { id: id.clone(), path: path.into(), offset, max_bytes });

    let large: Vec<u8> = (0..5_000_000u32).map(|at| (at % 251) as u8).collect();
    write("new/dir/data", &large).await.unwrap();
    assert!(read("~/new/dir/data", 0, None).await.unwrap().content == large);
    let part = read("new/dir/data", 252, Some(2)).await.unwrap();
    assert_eq!((part.content, part.truncated), (vec![1, 2], true));

    call(&sandbox, "touch run; chmod 755 run; ln -s run link; mkfifo pipe").ok();
    write("link", b"echo hi\n").await.unwrap();
    assert_eq!(call(&sandbox, "./run; readlink link; stat -c %U new").ok().stdout, "hi\nrun\nsandbox\n");
    for (path, cause) in
        [("missing", "No such file"), ("pipe", "not a regular file"), ("/proc/1/environ", "Permission denied")]
    {
        let error = read(path, 0, None).await.unwrap_err();
        assert!(error.message.contains(cause) && error.message.contains(path), "{error}");
    }
    assert!(write("/etc/passwd", b"").await.unwrap_err().message.contains("Permission denied"));
}

#[test]
fn cp_copies_files_and_folders_both_ways() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    let there = |path: &str| format!("{}:{path}", sandbox.id);
    fs::set_permissions(world.file("app/bin/run", "echo hi\n"), fs::Permissions::from_mode(0o700)).unwrap();
    world.file("app/data", b"a\xff\0b".repeat(1 << 20));

    world.run(&["cp", "app", &there("")]).ok();
    world.run(&["cp", "app/bin/run", &there("/tmp/renamed")]).ok();
    let made =
        "app/bin/run; /tmp/renamed; stat -c %U app/data; ln -s data app/link; mkfifo app/pipe; chmod 500 app/bin";
    assert_eq!(call(&sandbox, made).ok().stdout, "hi\nhi\nsandbox\n");

    world.run(&["cp", &there("app"), "out"]).ok();
    world.run(&["cp", &there("app/."), "out"]).ok();
    world.run(&["cp", &there("/tmp/renamed"), "out"]).ok();
    let listed = world.program("bash").args(["-c", "cmp app/data out/link && out/bin/run && ls -A out"]).finish();
    assert_eq!(listed.ok().stdout, "hi\nbin\ndata\nlink\nrenamed\n");

    call(&sandbox, "touch -d @1000000000 app/data").ok();
    world.run(&["cp", &there("app/data"), "dated"]).ok();
    assert_eq!(world.program("stat").args(["-c", "%Y", "dated"]).finish().ok().stdout, "1000000000\n");

    world.run(&["cp", &there("missing"), "out"]).exits(125).says("missing").says("No such file");
    world.run(&["cp", "missing", &there("")]).exits(125).says("No such file");
    world.run(&["cp", "app", &there("/etc/")]).exits(125).says("Permission denied");
    world.run(&["cp", "app", "out"]).exits(2).says("ID:PATH");
}

#[test]
fn cp_follows_no_link_that_a_sandbox_made() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    let (precious, from) = (world.file("private/key", "mine"), format!("{}:d/.", sandbox.id));
    call(&sandbox, &format!("mkdir d; ln -s {precious} d/file; ln -s {}/private d/dir", world.dir().display())).ok();
    world.run(&["cp", &from, "out"]).ok();
    call(&sandbox, "rm d/*; echo theirs > d/file; chmod 4755 d/file; mkdir d/dir; echo theirs > d/dir/key").ok();
    world.run(&["cp", &from, "out"]).exits(125).says("out/dir");
    fs::remove_file(world.dir().join("out/dir")).unwrap();
    world.run(&["cp", &from, "out"]).ok();
    assert_eq!(fs::read_to_string(precious).unwrap(), "mine");
    assert_eq!(world.dir().join("out/file").symlink_metadata().unwrap().permissions().mode(), 0o100_755);
}

#[test]
fn port_reaches_a_service_on_the_sandboxes_loopback() {
    use std::io::{Read, Write};

    let world = World::new();
    let sandbox = launch(&world, &[]);
    let echo = r#"perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:3000", Listen => 9) or die;
        open F, ">up"; while ($c = $s->accept) { local $/; print $c uc <$c>; close $c }' & until [ -e up ]; do sleep 0.02; done"#;
    call(&sandbox, echo).ok();
    let running = world.command(&["port", &sandbox.id, "0:3000", "0:3001"]).start();
    // The addresses go to stdout, which is read apart from the notes on stderr.
    crate::support::eventually("both addresses", || {
        running.printed().lines().filter(|line| line.starts_with("127.")).count() == 2
    });
    let printed = running.printed();
    let addresses: Vec<_> = printed.lines().take(2).collect();
    assert!(addresses.iter().all(|address| address.starts_with("127.0.0.1:")), "{printed}");
    for size in [1, 3_000_000] {
        let (mut client, mut answer) = (std::net::TcpStream::connect(addresses[0]).unwrap(), String::new());
        client.write_all(&vec![b'a'; size]).and_then(|()| client.shutdown(std::net::Shutdown::Write)).unwrap();
        client.read_to_string(&mut answer).unwrap();
        assert!(answer == "A".repeat(size));
    }
    let _unserved = std::net::TcpStream::connect(addresses[1]).unwrap();
    running.wait_for("could not reach port 3001 in the sandbox: Connection refused");
}
