//! The state folder's disk is full.

use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::{SECRET, SHOP, expect_work, leftovers, shop, with_work};
use crate::support::{Run, World};

const ROOM_MIB: u32 = 48;

/// Runs `test` with the state folder on a small tmpfs, which only its thread and that thread's children see.
fn on_a_small_disk(test: impl FnOnce(&World) + Send) {
    struct Sandboxes<'a>(&'a World);
    impl Drop for Sandboxes<'_> {
        fn drop(&mut self) {
            self.0.remove_sandboxes();
        }
    }
    let world = World::new();
    let mount = format!(
        r#"mount --make-rprivate / && cd "$PRESTAGE_HOME" && size=$(du -sm . | cut -f1) &&
        mount -t tmpfs -o "mode=700,size=$((size + {ROOM_MIB}))m" tmpfs "$PRESTAGE_HOME" && cp -a . "$PRESTAGE_HOME""#
    );
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // SAFETY: only this thread's mounts and working folder part from the process's.
            unsafe { unshare_unsafe(UnshareFlags::NEWNS | UnshareFlags::FS) }.unwrap();
            world.program("bash").args(["-c", &mount]).start().slow().finish().ok();
            let sandboxes = Sandboxes(&world);
            test(sandboxes.0);
        });
    });
}

#[test]
fn a_full_disk_is_named_loses_no_work_and_can_be_cleared_with_rm_and_gc() {
    on_a_small_disk(|world| {
        let repo = shop(world);
        let (sandbox, hog) = (with_work(world, &repo, &[]), world.launch(&[repo.path()]));
        hog.sh("cat /dev/zero > big").exits(1).says("No space left");

        // Each may find a little room that another has let go of, and must otherwise name the cause.
        let id = &sandbox.id;
        let launch = format!("launch {}", repo.path());
        for line in [launch, format!("diff {id}"), format!("restart {id}"), format!("stop {id}")] {
            let ran = world.typed(&line);
            let names_it = ["disk is full", "No space left"].iter().any(|words| ran.stderr.contains(words));
            assert!(ran.code == 0 || (ran.code == 125 && names_it), "{ran}");
        }
        world.kill_keepers();
        world.program("sh").args(["-c", r#"cat /dev/zero > "$PRESTAGE_HOME/rest""#]).finish().exits(1);
        world.run(&["gc"]).ok();
        hog.run("rm", &["--force"]).ok();
        std::fs::remove_file(world.home().join("rest")).unwrap();

        expect_work(&sandbox);
        world.set_secret(SHOP, "LATER", SECRET).ok();
        leftovers::expect_none(world);
    });
}

#[test]
fn a_setup_or_an_image_that_does_not_fit_leaves_nothing() {
    on_a_small_disk(|world| {
        let repo = shop(world);
        let sandbox = with_work(world, &repo, &[]);
        let script = world.script("cat /dev/zero > ~/big");
        world.run(&["launch", "--no-repo", "--script", &script, "--on-failure", "fail"]).exits(125);

        let tar = format!("truncate -s {}M big && tar -cf big.tar big", 2 * ROOM_MIB);
        world.program("sh").args(["-c", &tar]).finish().ok();
        world.run(&["image", "import", "big", "big.tar"]).exits(125).says("No space left");

        assert_eq!(world.run(&["run", repo.path(), "--", "cat", "built"]).ok().stdout, "committed\n");
        expect_work(&sandbox);
        leftovers::expect_none(world);
    });
}
