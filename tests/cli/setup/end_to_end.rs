//! examples/apps/stockroom: dotenvx, a private registry, pnpm, Node 24, Compose and a login page, all at once.

use std::fs;

use serde_json::json;

use super::{RECORD, at, set_up, world};
use crate::images::server::{NPM_REGISTRY, Registry, verdaccio};
use crate::support::{Namespace, Run, World, project_path, service_root};

const APP: &str = "examples/apps/stockroom";
const IMAGES: &str = "192.0.2.2:5000";

/// PostgreSQL from Debian's packages, to stand in for the image that the Compose file names.
const POSTGRES: &str = r#"docker import - services
docker build --tag $0/library/postgres:16 - <<'END'
FROM services
RUN busybox --install -s /bin
USER nobody
ENV PATH=/usr/lib/postgresql/15/bin:/bin PGDATA=/tmp/data
RUN initdb --no-sync --auth trust --username postgres --encoding UTF8 && echo 'host all all all trust' >> $PGDATA/pg_hba.conf
STOPSIGNAL SIGINT
CMD ["postgres", "-F", "-h", "*", "-k", "/tmp"]
END
docker push $0/library/postgres:16"#;

/// The registries' network has no way out, so pnpm and the public packages go in the image first.
fn build_image(world: &mut World, package: &str, lockfile: &str) {
    let pnpm = serde_json::from_str::<serde_json::Value>(package).unwrap()["packageManager"].take();
    let listed = lockfile.split("\npackages:").nth(1).unwrap().split("\nsnapshots:").next().unwrap();
    let packages = listed.lines().filter_map(|line| line.strip_prefix("  ")?.strip_suffix(':'));
    let public: Vec<_> = packages.filter(|it| !it.starts_with(' ') && !it.contains("@acme/")).collect();
    let script = format!(
        r#"set -e
        jq '."insecure-registries" = ["{IMAGES}"] | ."registry-mirrors" = ["http://{IMAGES}"]' /etc/docker/daemon.json > /tmp/new
        sudo mv /tmp/new /etc/docker/daemon.json
        corepack install --global {pnpm}
        pnpm store add {}
        echo npm_config_update_notifier=false >> $PS_ENV"#,
        public.join(" ")
    );
    let build = ["image", "build", "offline", "--base", "standard", "--script", &world.script(script)];
    world.command(&build).start().slow().finish().ok();
    world.set("PRESTAGE_IMAGE", "offline");
}

#[test]
fn the_stockroom_asks_for_two_secrets_and_then_shows_its_data_signed_in_and_starts_warm() {
    let read = |file: &str| fs::read_to_string(project_path(&format!("{APP}/{file}"))).unwrap();
    let (mut world, (host, outside)) = (world(), Namespace::host_and_world());
    host.ip("route del default");
    build_image(&mut world, &read("package.json"), &read("pnpm-lock.yaml"));
    let root = service_root();

    let images = outside.enter(|| Registry::at(IMAGES.into(), false));
    let (npm, token) = verdaccio(&world, &outside, &project_path(&format!("{APP}/fixtures/labels")));
    let published = format!("curl -fsS --noproxy '*' --oauth2-bearer {token} {NPM_REGISTRY}/@acme/labels/1.0.0");
    let published = outside.enter(|| world.program("bash").args(["-c", &published]).finish()).ok().json();

    world.move_to(&host);
    let builder = world.launch(&["--no-repo"]);
    let mut building = world.command(&["exec", &builder.id, "--", "bash", "-ec", POSTGRES, IMAGES]).start().slow();
    building.write(root);
    building.finish().ok();

    // The app as it is, but for the registry's address and the digest of the archive that this npm has packed.
    let repo = world.repo("stockroom", &[]);
    world.program("cp").args(["-rT", &project_path(APP), repo.path()]).finish().ok();
    let npmrc = read(".npmrc").replace("https:", "http:").replace("npm.example.com", NPM_REGISTRY);
    let lockfile = read("pnpm-lock.yaml");
    let digest = lockfile.split("'@acme/labels@1.0.0':").nth(1).unwrap().split(['{', '}']).nth(1).unwrap();
    let lockfile =
        lockfile.replace(digest, &format!("integrity: {}", published["dist"]["integrity"].as_str().unwrap()));
    repo.commit("Add the app", &[(".npmrc", &npmrc), ("pnpm-lock.yaml", &lockfile)]);
    let readme = read("README.md");
    let key = readme.split('`').find(|word| word.len() == 64 && !word.contains(' ')).unwrap();

    let waiting =
        at(&world, &repo, &["setup", "--json", "--login", "demo@example.com"], "plum-shelf-4471").exits(3).json();
    assert_eq!(waiting["missing"], json!(["NPM_TOKEN", "DOTENV_PRIVATE_KEY"]));
    for (need, value) in waiting["needs"].as_array().unwrap().iter().zip([token.as_str(), key]) {
        let command: Vec<_> = need["command"].as_str().unwrap().split(' ').skip(1).collect();
        world.command(&command).finish_with(value).ok();
    }
    let run = set_up(&world, &repo, &[]).ok().never_says(&token).never_says(key).json();
    assert_eq!((&run["id"], &run["status"], &run["tokens"]), (&waiting["id"], &json!("ready"), &json!(0)));
    let stock = "Stockroom\nBrass hinges: 42 in stock\nOak dowels: 180 in stock\nTin lanterns: sold out";
    assert_eq!((&run["proof"]["signed_in"], &run["proof"]["text"]), (&json!(true), &json!(stock)));
    let png = fs::read(run["screenshot"].as_str().unwrap()).unwrap();
    assert!(png.starts_with(b"\x89PNG") && png.len() > 10_000, "a blank window takes 5 KB, and this {}", png.len());
    assert!(!repo.read(RECORD).contains(&token) && !repo.read(RECORD).contains(key));

    drop((images, npm));
    let sandbox = world.launch_slowly(&[repo.path()]);
    assert_eq!((&sandbox.launched.json()["warm"], sandbox.warnings()), (&json!(true), String::new()));
    let agent = "node --version; echo \"[$NPM_TOKEN]\"
        curl -sL -b '' -d 'email=demo@example.com' -d password=$APP_LOGIN_PASSWORD localhost:3000/login";
    sandbox.sh(agent).ok().says("v24.").says("[]").says("Brass hinges: 42 in stock");
}
