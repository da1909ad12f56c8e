//! Docker with Compose and Buildx inside a native sandbox of the standard image.

use crate::images::server::Registry;
use crate::images::standard;
use crate::network::site::Site;
use crate::network::{blocked, servers};
use crate::support::{MINI_IMAGE, Namespace, Run, World, eventually, process_running, service_root};

const SECRET: &str = "tangerine-90417x";

const SERVICES_DOCKERFILE: &str = r#"FROM services AS hello
CMD ["/bin/busybox", "echo", "Hello from Docker!"]
FROM services AS db
RUN busybox --install -s /bin
USER nobody
ENV PATH=/usr/lib/postgresql/15/bin:/bin PGDATA=/tmp/data
RUN initdb --no-sync --auth trust && echo 'host all all all trust' >> $PGDATA/pg_hba.conf
STOPSIGNAL SIGINT
HEALTHCHECK --interval=200ms --retries=200 CMD pg_isready -h localhost
CMD ["postgres", "-F", "-h", "*", "-k", "/tmp"]
FROM services AS web
RUN busybox --install -s /bin && echo 'daemon off; pid /tmp/pid; events {} http { server { listen 80; root /tmp; } }' > /etc/nginx/nginx.conf
CMD /usr/lib/postgresql/15/bin/psql -h db -U nobody -Atc "select 6 * 7" postgres > /tmp/index.html && exec nginx
"#;

const COMPOSE: &str = "services:
  db:
    image: 192.0.2.2:5000/db
  web:
    image: 192.0.2.2:5000/web
    ports: ['8080:80']
    depends_on: {db: {condition: service_healthy}}
";

#[test]
fn images_are_built_and_pushed_and_a_compose_stack_of_them_answers_on_localhost() {
    let root = service_root();
    let (host, outside) = Namespace::host_and_world();
    let _registry = outside.enter(|| Registry::at("192.0.2.2:5000".into(), false));
    let mut world = standard::world();
    world.move_to(&host);
    let trust = r#"jq '."insecure-registries" = ["192.0.2.2:5000"]' /etc/docker/daemon.json > /tmp/daemon.json
        sudo mv /tmp/daemon.json /etc/docker/ && prestage-docker stop"#;
    let trust = world.script(trust);
    let slow = |id: &str, text: &str| world.command(&["exec", id, "--", "bash", "-ec", text]).start().slow().finish();

    let builder =
        world.launch(&[world.repo("images", &[("Dockerfile", SERVICES_DOCKERFILE)]).path(), "--script", &trust]);
    world.command(&["exec", &builder.id, "--", "docker", "import", "-", "services"]).finish_with(root).ok();
    let build = "docker build --target hello -t 192.0.2.2:5000/hello-world .
        docker buildx build --target web -t 192.0.2.2:5000/web .
        docker compose -f - build <<< 'services: {db: {image: 192.0.2.2:5000/db, build: {target: db}}}'
        for image in hello-world web db; do docker push 192.0.2.2:5000/$image; done";
    slow(&builder.id, build).ok();

    let sandbox = world.launch(&[world.repo("shop", &[("compose.yaml", COMPOSE)]).path(), "--script", &trust]);
    slow(&sandbox.id, "docker run --rm 192.0.2.2:5000/hello-world").ok().says("Hello from Docker!");
    slow(&sandbox.id, "docker compose up --detach --wait").ok();
    assert_eq!(sandbox.sh("curl -fs --retry 30 --retry-all-errors --retry-delay 1 localhost:8080").ok().stdout, "42\n");
    // A container's way out is the sandbox's.
    sandbox.sh("docker compose exec -T web wget -qO- 192.0.2.2:5000/v2/_catalog").ok().says("hello-world");

    sandbox.run("stop", &[]).ok();
    sandbox.run("start", &[]).ok();
    sandbox.sh("docker compose logs db").ok().says("database system is shut down");
}

#[test]
fn callers_at_once_get_one_daemon_and_a_stale_pid_file_misleads_none() {
    let world = standard::world();
    let sandbox = world.launch(&["--no-repo"]);
    sandbox.sh("pgrep dockerd").exits(1);
    sandbox.sh("prestage-docker start & a=$!; prestage-docker start & docker ps && wait $a && wait $!").ok();
    assert_eq!(sandbox.sh("prestage-docker start && pgrep -c dockerd").ok().stdout, "1\n");

    let crash =
        "sleep 600 > /dev/null 2>&1 & echo $! | sudo tee /run/docker/docker.pid /run/docker/containerd/containerd.pid
        sudo pkill -KILL dockerd; while pgrep prestage-docker; do sleep 0.05; done";
    sandbox.sh(crash).ok();
    sandbox.sh("docker ps && pgrep -x sleep").ok();
    sandbox.sh("sudo service docker restart && docker ps").ok();
}

#[test]
fn a_daemon_that_cannot_start_shows_its_log_and_an_image_without_one_says_so() {
    let world = standard::world();
    let sandbox = world.set_up("echo '{\"no-such-option\": 1}' | sudo tee /etc/docker/daemon.json", &[]);
    sandbox.sh("docker ps").exits(1).says("Docker did not start").says("no-such-option");
    sandbox.sh("prestage-docker start").exits(1).says("no-such-option");
    sandbox.sh("sudo rm /etc/docker/daemon.json; until docker ps; do sleep 0.1; done").ok();

    World::new().run(&["run", "--no-repo", "--", "prestage-docker", "start"]).exits(1).says("no Docker Engine");
}

#[test]
fn the_daemon_starts_unasked_for_a_compose_file_or_a_profile_that_wants_it() {
    let world = standard::world();
    let with_compose = world.launch(&[world.repo("shop", &[("compose.yaml", "services: {}\n")]).path()]);
    let asked = world.set_up("prestage-docker enable", &[]);
    asked.run("stop", &[]).ok();
    asked.run("start", &[]).ok();
    for sandbox in [with_compose, asked] {
        eventually("the daemon", || sandbox.sh("pgrep dockerd").code == 0);
    }
}

#[test]
fn a_snapshot_keeps_images_containers_and_volumes_for_each_launch_alone() {
    let world = standard::world();
    let repo = world.repo("shop", &[("a", "1\n")]);
    let script = format!(
        "set -e\n{MINI_IMAGE}\nprintf 'FROM mini\\nRUN rm /bin/sleep\\n' | docker build -t thinner -
        docker run --name made -v kept:/kept mini bash -c 'echo cold > /kept/file'"
    );
    let script = world.script(script);
    let add = ["profile", "add", "p", "--script", &script, "--snapshot", "--on-failure", "fail", "--default"];
    world.command(&add).current_dir(repo.path()).finish().ok();
    let read = "docker run --rm -v kept:/kept thinner bash -c '[ ! -e /bin/sleep ] && cat /kept/file && echo used > /kept/file'";
    for is_warm in [false, true, true] {
        let sandbox = world.launch(&[repo.path()]);
        assert_eq!(sandbox.launched.json()["warm"], is_warm, "{}", sandbox.launched);
        assert_eq!(sandbox.sh("sudo ls -A /var/lib/docker").ok().stdout, "");
        assert_eq!(sandbox.sh(read).ok().stdout, "cold\n");
        sandbox.sh("docker ps --all").ok().says("made");
    }
}

#[test]
fn a_privileged_container_finds_no_secret_and_is_nobody_on_the_host() {
    let mut world = standard::world();
    world.set("S", SECRET);
    let marker = format!("sleep 605.{}", std::process::id());
    let script = format!(
        r#"set -e
        sudo -E dockerd > /dev/null 2>&1 || true
        {MINI_IMAGE}
        docker run --rm -e S mini bash -c :
        docker run -d --init mini {marker}
        perl -e 'my $kept = "heap $ENV{{S}}"; sleep 600' &"#
    );
    let sandbox = world.set_up(&script, &["--secret", "S", "--on-failure", "fail"]);
    sandbox.launched.clone().ok();
    let search = r#"my $pattern = shift;
        for my $dir (grep { $_ ne "/proc/$$" } glob "/proc/[0-9]*") {
            open my $maps, "<", "$dir/maps" and open my $memory, "<", "$dir/mem" or next;
            for (<$maps>) {
                my ($from, $to) = map hex, /^(\w+)-(\w+) rw/ or next;
                sysseek $memory, $from, 0; sysread $memory, my $bytes, $to - $from;
                print readlink("$dir/exe"), "\n" if $bytes =~ $pattern;
            }
        }"#;
    let run =
        ["--", "docker", "run", "--rm", "--privileged", "--pid=host", "-v", "/usr:/usr", "mini", "/usr/bin/perl", "-e"];
    let find = |pattern| sandbox.run("exec", &[&run[..], &[search, pattern]].concat()).ok();
    // The daemon's memory is within its reach, or this would prove nothing.
    find("overlay2").says("dockerd");
    assert_eq!(find("tangerine-9041[7]x").stdout, "");

    let pid = process_running(&marker);
    assert!(!std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap().contains("Uid:\t0\t"));
}

#[test]
fn a_secret_that_a_container_keeps_stops_the_launch() {
    let mut world = standard::world();
    world.set("S", SECRET);
    let in_memory =
        "docker run -d --init --name idle mini sleep 600; docker exec -i idle bash -c 'cat > /dev/shm/a' <<< $S";
    for (script, place) in [("docker create -e S mini bash", "config.v2.json"), (in_memory, "/dev/shm/a")] {
        world.set_up(&format!("{MINI_IMAGE}\n{script}"), &["--secret", "S"]).launched.exits(125).says(place);
    }
}

#[test]
fn a_privileged_container_has_the_sandboxs_allowlist() {
    let site = Site::new(standard::world());
    servers::greeter(site.outside.listen("192.0.2.2:7000"));
    servers::greeter(site.outside.listen("192.0.2.2:7001"));
    let sandbox = site.world.launch(&["--no-repo", "--allow", "a.example.com:7000"]);
    sandbox.sh(MINI_IMAGE).ok();
    let probe = "for to in a.example.com/7000 b.example.com/7000 192.0.2.2/7001; do read -r < /dev/tcp/$to && echo $to; done; true";
    let ran = sandbox.run("exec", &["--", "docker", "run", "--rm", "--privileged", "mini", "bash", "-c", probe]);
    assert_eq!(ran.ok().stdout, "a.example.com/7000\n");
    assert_eq!(blocked(&sandbox, "a.example.com").len(), 2);
}
