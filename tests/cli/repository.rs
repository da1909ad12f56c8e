//! What goes into a sandbox: safety rules 5 and 6.

use std::fs;
use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::support::{Repo, Run, World, request_head};

fn output_of(world: &World, launch: &[&str], text: &str) -> String {
    world.run(&[&["run", "--no-profile"], launch, &["--", "bash", "-ec", text]].concat()).ok().stdout
}

/// The name, size, links and time of change of every file. Git touches an object whenever it finds that it has it.
fn listing(world: &World, dir: &str) -> String {
    let objects = ["-path", "*/objects/*", "-printf", "%p %s %n\n", "-o"];
    world.program("find").arg(dir).args(objects).args(["-printf", "%p %s %n %C@\n"]).finish().ok().stdout
}

#[test]
fn tracked_files_edits_and_new_files_go_in_and_ignored_ones_stay_out() {
    let world = World::new();
    let repo = world.repo("shop", &[("kept", "1\n"), ("edited", "1\n"), ("deleted", "1\n"), (".gitignore", ".env\n")]);
    repo.write("edited", "2\n");
    repo.write("new dir/é\nfile", "3\n");
    repo.write(".env", "KEY=lime-4471\n");
    repo.write("tool", "#!/bin/sh\necho ran\n");
    fs::set_permissions(format!("{}/tool", repo.path()), fs::Permissions::from_mode(0o755)).unwrap();
    fs::remove_file(format!("{}/deleted", repo.path())).unwrap();
    let before = listing(&world, repo.path());

    let seen = output_of(
        &world,
        &[repo.path()],
        "pwd; cat edited new*/*; ./tool; ls -A; git status --short; git config user.name",
    );

    let files = ".git\n.gitignore\nedited\nkept\nnew dir\ntool\n";
    let status = " D deleted\n M edited\n?? \"new dir/\"\n?? tool\n";
    assert_eq!(seen, format!("/workspace/shop\n2\n3\nran\n{files}{status}Test User\n"));
    assert_eq!(listing(&world, repo.path()), before, "the checkout was written to");
    assert_eq!(world.launches(), [] as [serde_json::Value; 0], "the user's edits were taken for work");
}

#[test]
fn the_checkout_around_the_working_folder_is_the_default_and_no_checkout_is_refused() {
    let world = World::new();
    let repo = world.repo("shop", &[("web/index.js", "")]);
    let run = ["run", "--", "ls"];
    assert_eq!(world.command(&run).current_dir(format!("{}/web", repo.path())).finish().ok().stdout, "web\n");
    world.run(&run).exits(125).says("not in a git repository").says("--no-repo");
    world.run(&["run", "missing", "--", "ls"]).exits(125).says("missing is not a folder");
}

#[test]
fn a_link_stays_a_link_and_the_hosts_hooks_settings_and_credentials_stay_out() {
    let world = World::new();
    let repo = world.repo("shop", &[("a", "")]);
    symlink(world.file("private", "lime-4471"), format!("{}/link", repo.path())).unwrap();
    let (marker, hook) = (world.dir().join("hook-ran"), world.dir().join("shop/.git/hooks/post-index-change"));
    world.file("shop/.git/hooks/post-index-change", format!("#!/bin/sh\ntouch {}\n", marker.display()));
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    repo.git(&["config", "core.fsmonitor", hook.to_str().unwrap()]);
    repo.git(&["config", "http.extraHeader", "Authorization: lime-4471"]);
    repo.git(&["remote", "add", "origin", "https://ci:lime-4471@git.example.com/acme/shop.git"]);

    let seen = output_of(
        &world,
        &[repo.path()],
        "test -L link; ! cat link; ! grep -r lime-4471 .git ~; ! ls .git/hooks/post*; git remote get-url origin",
    );

    assert_eq!(seen, "https://git.example.com/acme/shop.git\n");
    assert!(!marker.exists());
}

#[test]
fn ref_takes_a_branch_a_tag_or_a_commit_and_leaves_edits_out() {
    let world = World::new();
    let repo = world.repo("shop", &[("v", "first")]);
    let first = repo.git(&["rev-parse", "HEAD"]);
    repo.git(&["tag", "-a", "-m", "One", "v1"]);
    repo.git(&["checkout", "-qb", "next"]);
    repo.commit("Next", &[("v", "second")]);
    repo.git(&["checkout", "-q", "main"]);
    repo.write("v", "edited");
    let url = format!("file://{}", repo.path());
    for source in [repo.path(), &url] {
        let at = |name| output_of(&world, &[source, "--ref", name], "cat v; git status -sb");
        assert_eq!(at("next"), "second## next\n");
        assert_eq!(at("v1"), "first## HEAD (no branch)\n");
        assert_eq!(at(&first[..10]), "first## HEAD (no branch)\n");
        world.run(&["run", source, "--ref", "nxet", "--", "true"]).exits(125).says("no branch, tag or commit `nxet`");
    }
}

#[test]
fn a_later_launch_gets_new_commits_and_nothing_that_was_amended_away() {
    let world = World::new();
    let repo = world.repo("shop", &[("old", "1"), ("dir/file", "1")]);
    let url = format!("file://{}", repo.path());
    let look = |text| [repo.path(), &url].map(|source| output_of(&world, &[source], text));
    assert_eq!(look("ls"), ["dir\nold\n"; 2]);

    repo.git(&["rm", "-rq", "old", "dir"]);
    repo.commit("Add a key by mistake", &[("dir", "now a file"), ("key", "lime-4471")]);
    assert_eq!(look("ls; git status --short; git rev-list --count HEAD"), ["dir\nkey\n2\n"; 2]);

    repo.git(&["rm", "-q", "key"]);
    repo.git(&["commit", "-q", "--amend", "-m", "Tidy"]);
    assert_eq!(look("ls; git cat-file --batch-all-objects --batch | grep -ac lime-4471 || true"), ["dir\n0\n"; 2]);
}

#[test]
fn empty_shallow_linked_and_plain_folders_all_launch() {
    let world = World::new();
    let git = |args: &[&str]| drop(world.program("git").args(args).finish().ok());
    git(&["init", "-q", "empty"]);
    assert_eq!(output_of(&world, &["empty"], "git status -sb"), "## No commits yet on main\n");
    world.file("empty/draft", "1");
    assert_eq!(output_of(&world, &["empty"], "git status -s"), "?? draft\n");

    let repo = world.repo("shop", &[("a", "1")]);
    repo.commit("Second", &[("a", "2")]);
    git(&["clone", "-q", "--depth=1", &format!("file://{}", repo.path()), "shallow"]);
    assert_eq!(output_of(&world, &["shallow"], "git log --format=%s; git fsck"), "Second\n");
    repo.git(&["worktree", "add", "-q", "../linked"]);
    assert_eq!(output_of(&world, &["linked"], "git status -sb; cat a"), "## linked\n2");

    world.file("plain/app.py", "");
    world.file("plain/.env", "KEY=lime-4471");
    assert_eq!(output_of(&world, &["plain"], "ls -A; git status -s"), ".git\napp.py\n");
    assert!(!world.dir().join("plain/.git").exists());
    assert_eq!(world.launches().len(), 0);
}

pub fn with_submodule(world: &World) -> Repo<'_> {
    world.repo("lib", &[("lib.txt", "1\n")]);
    let repo = world.repo("shop", &[("a", "1\n")]);
    repo.git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", "../lib", "vendor/lib"]);
    repo.commit("Add the library", &[]);
    repo
}

#[test]
fn submodules_go_in_with_their_edits_but_cannot_name_a_host_path() {
    let world = World::new();
    let repo = with_submodule(&world);
    repo.write("vendor/lib/lib.txt", "edited\n");
    assert_eq!(output_of(&world, &[repo.path()], "cat vendor/lib/lib.txt; git status -s"), "edited\n m vendor/lib\n");
    assert_eq!(output_of(&world, &[repo.path(), "--ref", "main"], "cat vendor/lib/lib.txt; git status -s"), "1\n");

    let url = format!("file://{}", repo.path());
    let sandbox = world.launch(&[&url]);
    assert!(sandbox.warnings().contains("submodule vendor/lib is left empty"), "{}", sandbox.warnings());
    assert_eq!(sandbox.sh("ls -A vendor/lib").ok().stdout, "");
}

/// Serves the bare repositories in `dir` over git's plain HTTP, to `ci` with the password `lime-4471`.
fn private_server(dir: &Path) -> String {
    let (listener, dir) = (TcpListener::bind("127.0.0.1:0").unwrap(), dir.to_owned());
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let request = request_head(BufReader::new(&client));
            let path = request.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or("/");
            let (status, body) = match fs::read(dir.join(&path[1..])) {
                _ if !request.iter().any(|line| line.ends_with("Basic Y2k6bGltZS00NDcx")) => ("401 No", Vec::new()),
                Ok(body) => ("200 OK", body),
                Err(_) => ("404 No", Vec::new()),
            };
            let head =
                format!("HTTP/1.0 {status}\r\nWWW-Authenticate: Basic\r\nContent-Length: {}\r\n\r\n", body.len());
            _ = client.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    address
}

#[test]
fn a_private_remote_and_its_submodule_come_through_the_hosts_credentials_which_stay_out() {
    let mut world = World::new();
    with_submodule(&world);
    let git = |args: &[&str]| drop(world.program("git").args(args).finish().ok());
    for name in ["shop", "lib"] {
        git(&["clone", "-q", "--bare", name, &format!("served/{name}")]);
        git(&["-C", &format!("served/{name}"), "update-server-info"]);
    }
    let address = private_server(&world.dir().join("served"));
    let url = format!("http://{address}/shop");
    world.set("GIT_TERMINAL_PROMPT", "0");
    world.run(&["run", &url, "--", "true"]).exits(125).says("could not fetch").says("git credentials");
    world
        .run(&["run", &format!("http://wrong-token-77@{address}/shop"), "--", "true"])
        .exits(125)
        .never_says("wrong-token-77");

    let check = "cat vendor/lib/lib.txt; git status -sb; git remote get-url origin; ! grep -r lime-4471 . ~";
    let expected = format!("1\n## main...origin/main\n{url}\n");
    assert_eq!(output_of(&world, &[&format!("http://ci:lime-4471@{address}/shop")], check), expected);
    assert_eq!(world.stored_files_holding("lime-4471", &["layers"]), "");

    world.file(".git-credentials", format!("http://ci:lime-4471@{address}\n"));
    world.program("git").args(["config", "--global", "credential.helper", "store"]).finish().ok();
    assert_eq!(output_of(&world, &[&url], check), expected);
}

#[test]
fn git_can_move_a_folder_that_came_with_the_checkout() {
    let world = World::new();
    let repo = world.repo("shop", &[("src/deep/a", "1")]);
    assert_eq!(output_of(&world, &[repo.path()], "git mv src lib; git status -s"), "R  src/deep/a -> lib/deep/a\n");
}

#[test]
fn files_in_git_lfs_are_warned_of() {
    let world = World::new();
    let repo = world.repo("shop", &[(".gitattributes", "# *.psd filter=lfs\n")]);
    let url = format!("file://{}", repo.path());
    let runs = || [repo.path(), &url].map(|source| world.run(&["run", source, "--", "true"]).ok());
    assert!(runs().iter().all(|ran| !ran.stderr.contains("Git LFS")));
    repo.commit("Track pictures", &[(".gitattributes", "*.psd filter=lfs diff=lfs merge=lfs -text\r\n")]);
    assert!(runs().iter().all(|ran| ran.stderr.contains("Git LFS")));
}

#[test]
fn the_agent_can_commit_for_a_user_who_has_no_git_name() {
    let mut world = World::new();
    let repo = world.repo("shop", &[("a", "")]).path().to_owned();
    world.set("GIT_CONFIG_GLOBAL", "/dev/null");
    let text = "git commit --quiet --allow-empty --message work; git log -1 --format=%an";
    assert_eq!(output_of(&world, &[&repo], text), "sandbox\n");
}
