//! A keeper that cannot store a call's answer still takes the commands that make room.

use crate::faults::disk::on_a_small_disk;
use crate::faults::shop::expect_work;

#[test]
fn a_sandbox_that_filled_the_disk_can_be_removed_after_it_was_stopped() {
    on_a_small_disk(|world, repo, sandbox| {
        let hog = world.launch(&[repo.path()]);
        // The journal has no room for this much output.
        hog.sh("cat /dev/zero > big; seq 100000").says("No space left");
        hog.run("stop", &[]);
        hog.run("rm", &["--force"]).ok();
        expect_work(sandbox);
    });
}
