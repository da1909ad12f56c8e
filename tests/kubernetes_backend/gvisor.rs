//! A runtime class with a kernel of its own.

use crate::network::site::Site;
use crate::support::{Cluster, Run, World};

const SECRET: &str = "tangerine-90417x";

/// It changes the image in each way that a snapshot must keep.
const SETUP: &str = "set -e
    echo $S; echo $S > /tmp/forgotten
    echo made > ~/made; ln ~/made ~/linked
    echo more | sudo tee -a /etc/debian_version
    sudo rm -r /etc/issue /etc/skel /etc/logrotate.d
    sudo mv /etc/apt /etc/skel";

#[test]
fn gvisor_runs_the_main_job_under_the_safety_rules() {
    let (cluster, mut site) = (Cluster::shared(), Site::new(World::new()));
    cluster.lead_from(&site.host);
    let class = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: gvisor}, handler: runsc}";
    cluster.command(&["create", "-f", "-"]).finish_with(format!("---\n{class}")).ok();
    site.world.set("PRESTAGE_KUBERNETES_RUNTIME_CLASS", "gvisor");
    let world = &site.world;
    let repo = world.repo("shop", &[("a", "1\n")]);
    world.run(&["project", "add", "acme/web/shop", "--repo", repo.path()]).ok();
    world.set_secret("acme", "S", SECRET).ok();
    let (setup, start) = (world.script(SETUP), world.script("sleep 600 & echo SERVICE=$! >> $PS_ENV"));
    let profile = ["profile", "add", "app", "--scope", "acme", "--snapshot", "--secret", "S"];
    world.command(&profile).args(["--script", &setup, "--start", &start]).finish().ok();
    let sandbox = world.launch_slowly(&[repo.path()]);

    sandbox.run("timeline", &[]).ok().says("Saved snapshot");
    sandbox.run("logs", &[]).ok().never_says(SECRET);
    sandbox.sh("uname -r; echo user $(id -un)").ok().says("4.4.0").says("user sandbox");
    sandbox.sh("set -e; test -O ~/made -a ~/made -ef ~/linked; grep more /etc/debian_version").ok();
    sandbox.sh("ls -d /etc/{issue,logrotate.d,apt,skel/.bashrc} /tmp/forgotten 2> /dev/null").never_says("/");
    sandbox.sh("stat -c %U /etc/skel/sources.list").ok().says("root");
    sandbox.sh("kill -0 $SERVICE && echo alive; sudo cat /proc/$SERVICE/environ").says("alive").never_says(SECRET);
    sandbox.sh("sudo dd if=/proc/1/mem count=0").exits(1);
    sandbox.sh("sudo mount -t tmpfs none /mnt || echo refused; sudo test ! -e /dev/.prestage").ok().says("refused");
    sandbox.sh("script -qec tty /dev/null").ok().says("/dev/pts/");
    sandbox.sh("curl -sS https://www.example.com/index.html").ok().says("welcome");
    sandbox.sh(": < /dev/tcp/192.0.2.1/7000").says("Connection refused");
    sandbox.run("exec", &["-c", "cd /tmp; export KEPT=yes"]).ok();
    sandbox.run("exec", &["-c", "echo $PWD $KEPT"]).ok().says("/tmp yes");

    sandbox.sh("echo 2 >> a && git commit -qam Edit && sudo touch /opt/kept").ok();
    sandbox.run("stop", &[]).ok();
    sandbox.run("start", &[]).ok();
    sandbox.sh("test -e /opt/kept").ok();
    sandbox.run("diff", &[]).ok().says("+2");
}
