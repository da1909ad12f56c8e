//! The disk of the state folder, and of the engine if there is one, is full.

use rustix::thread::{UnshareFlags, unshare_unsafe};
use serde_json::json;

use crate::faults::leftovers;
use crate::faults::shop::{SECRET, SHOP, expect_work, shop, with_work};
use crate::support::{Engine, Repo, Run, Sandbox, World, on_docker};

const ROOM_MIB: u32 = 48;

/// Runs `test` on a launch with work. The state folder and the engine's data are on a tmpfs that has little room left,
/// and that only this thread and its children see.
pub fn on_a_small_disk(test: impl FnOnce(&World, &Repo<'_>, &Sandbox<'_>) + Send) {
    struct Sandboxes<'a>(&'a World);
    impl Drop for Sandboxes<'_> {
        fn drop(&mut self) {
            self.0.remove_sandboxes();
        }
    }
    let mount = r#"mount --make-rprivate / && mkdir disk && mount -t tmpfs -o size=4g tmpfs disk &&
        cp -a "$PRESTAGE_HOME" disk/home && mount --bind disk/home "$PRESTAGE_HOME""#;
    let shrink = format!(r#"mount -o "remount,size=$(($(df -m --output=used disk | tail -n 1) + {ROOM_MIB}))m" disk"#);
    let mut world = World::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // SAFETY: only this thread's mounts and working folder part from the process's.
            unsafe { unshare_unsafe(UnshareFlags::NEWNS | UnshareFlags::FS) }.unwrap();
            world.program("bash").args(["-c", mount]).start().slow().finish().ok();
            let engine = on_docker().then(|| Engine::start_in(world.dir().join("disk"), json!({})));
            engine.iter().for_each(|engine| world.use_engine(engine));
            let Sandboxes(world) = &Sandboxes(&world);
            let repo = shop(world);
            let sandbox = with_work(world, &repo, &[]);
            world.program("bash").args(["-c", &shrink]).finish().ok();
            test(world, &repo, &sandbox);
        });
    });
}

#[test]
fn a_full_disk_is_named_loses_no_work_and_can_be_cleared_with_rm_and_gc() {
    on_a_small_disk(|world, repo, sandbox| {
        let hog = world.launch(&[repo.path()]);
        hog.sh("cat /dev/zero > big").exits(1).says("No space left");

        // Each may find a little room that another has let go of, and must otherwise name the cause.
        let id = &sandbox.id;
        let launch = format!("launch {}", repo.path());
        for line in [launch, format!("diff {id}"), format!("restart {id}"), format!("stop {id}")] {
            let ran = world.typed(&line);
            let names_it =
                ["disk is full", "no space left"].iter().any(|words| ran.stderr.to_lowercase().contains(words));
            assert!(ran.code == 0 || (ran.code == 125 && names_it), "{ran}");
        }
        if on_docker() {
            // What its user would try first.
            world.docker(&["container", "prune", "--force"]).ok();
        }
        world.kill_keepers();
        world.program("sh").args(["-c", r#"cat /dev/zero > "$PRESTAGE_HOME/rest""#]).finish().exits(1);
        world.run(&["gc"]).ok();
        hog.run("rm", &["--force"]).ok();
        std::fs::remove_file(world.home().join("rest")).unwrap();

        expect_work(sandbox);
        world.set_secret(SHOP, "LATER", SECRET).ok();
        leftovers::expect_none(world);
    });
}

#[test]
fn a_setup_or_an_image_that_does_not_fit_leaves_nothing() {
    on_a_small_disk(|world, repo, sandbox| {
        let script = world.script("cat /dev/zero > ~/big");
        world.run(&["launch", "--no-repo", "--script", &script, "--on-failure", "fail"]).exits(125);

        let tar = format!("truncate -s {}M big && tar -cf big.tar big", 2 * ROOM_MIB);
        world.program("sh").args(["-c", &tar]).finish().ok();
        world.run(&["image", "import", "big", "big.tar"]).exits(125).says("No space left");

        assert_eq!(world.run(&["run", repo.path(), "--", "cat", "built"]).ok().stdout, "committed\n");
        expect_work(sandbox);
        leftovers::expect_none(world);
    });
}
