//! Each example profile, unchanged, in the standard image, with its result checked as the agent.

use std::fs;

use serde_json::json;

use super::server::{NPM_REGISTRY as REGISTRY, verdaccio};
use super::{inside, standard};
use crate::support::{Namespace, Ran, Repo, Run, Running, Sandbox, World, project_path};

/// Stores a profile from these flags and launches with it.
fn launch<'a>(world: &'a World, repo: &Repo, flags: &[&str]) -> Sandbox<'a> {
    let add = ["profile", "add", "example", "--on-failure", "fail", "--timeout", "15m"];
    world.command(&[&add[..], flags].concat()).current_dir(repo.path()).finish().ok();
    world.launch_slowly(&[repo.path()])
}

/// Runs bash text that may be slow as the agent, stopping at its first failure.
fn agent(world: &World, sandbox: &Sandbox, text: &str) -> Ran {
    world.command(&["exec", &sandbox.id, "--", "bash", "-ec", text]).start().slow().finish().ok()
}

/// Makes `standard` with this script run on top of it the default image.
fn extend_image(world: &mut World, script: &str) {
    let build = ["image", "build", "extended", "--base", "standard", "--script", &world.script(script)];
    world.command(&build).start().slow().finish().ok();
    world.set("PRESTAGE_IMAGE", "extended");
}

fn example(name: &str) -> String {
    fs::read_to_string(project_path(&format!("examples/profiles/{name}.sh"))).unwrap()
}

#[test]
fn starter_hands_over_a_value_and_a_folder() {
    let world = standard::world();
    let sandbox = launch(&world, &world.repo("app", &[]), &["--example", "starter"]);
    assert_eq!(agent(&world, &sandbox, "hello").stdout, "Hello from development\n");
    assert_eq!(sandbox.events("step_finished").len(), 2);
}

/// Has each package manager write its own lockfile, with npm's registry as the only one.
const LOCKFILES: &str = r#"set -e
registry=$(npm config get registry)
export npm_config_registry=$registry YARN_NPM_REGISTRY_SERVER=$registry
env | grep -E '^(npm_config_registry|YARN_)' >> $PS_ENV
for manager in npm pnpm yarn yarn@4; do
    mkdir ~/$manager && cd ~/$manager
    echo '{"name": "app", "dependencies": {"is-number": "7.0.0"}}' > package.json
    if [ $manager = npm ]; then npm install; else corepack $manager install; fi
done
corepack yarn@4 --version > version"#;

#[test]
fn node_installs_with_the_manager_that_wrote_the_lockfile_and_builds() {
    let mut world = standard::world();
    extend_image(&mut world, LOCKFILES);
    let made = |path: &str| inside(&world, "extended", &format!("cat {path}")).ok().stdout;
    let berry = format!("yarn@{}", made("yarn@4/version").trim());
    let cases = [
        ("npm", "package-lock.json", "npm/", None),
        ("pnpm", "pnpm-lock.yaml", "pnpm/", None),
        ("yarn", "yarn.lock", "yarn/1.", None),
        ("yarn@4", "yarn.lock", "yarn/4.", None),
        ("yarn@4", "yarn.lock", "yarn/4.", Some(berry)),
    ];
    for (index, (writer, lockfile, agent_name, named)) in cases.into_iter().enumerate() {
        let build = r#"require("fs").writeFileSync("built", `${require("is-number")(7)} ${process.env.npm_config_user_agent}`)"#;
        let repo = world.repo(&format!("app{index}"), &[("build.js", build)]);
        let mut package =
            json!({"name": "app", "dependencies": {"is-number": "7.0.0"}, "scripts": {"build": "node build.js"}});
        if let Some(named) = named {
            package["packageManager"] = named.into();
            repo.write("pnpm-lock.yaml", "left over");
        }
        repo.commit(
            "Lock",
            &[("package.json", &package.to_string()), (lockfile, &made(&format!("{writer}/{lockfile}")))],
        );
        let sandbox = launch(&world, &repo, &["--example", "node"]);
        let shown = agent(&world, &sandbox, &format!("git diff --quiet -- {lockfile}; cat built")).stdout;
        assert!(shown.starts_with(&format!("true {agent_name}")), "{writer}: {shown}");
    }
}

#[test]
fn python_hands_over_a_virtual_environment_with_the_project_in_it() {
    let world = standard::world();
    let project = "[project]\nname = \"shop\"\nversion = \"1\"\n[project.scripts]\nshop = \"shop:main\"\n";
    let shop = "import six, sys\ndef main(): print(sys.prefix, six.__version__)\n";
    let repo =
        world.repo("app", &[("requirements.txt", "six==1.16.0\n"), ("pyproject.toml", project), ("shop.py", shop)]);
    let sandbox = launch(&world, &repo, &["--example", "python"]);
    let shown = agent(&world, &sandbox, "shop; echo $VIRTUAL_ENV; git status --short .venv").stdout;
    assert_eq!(shown, "/workspace/app/.venv 1.16.0\n/workspace/app/.venv\n");
}

#[test]
fn system_packages_and_a_pinned_tool_are_on_the_path() {
    let world = standard::world();
    let sandbox = launch(&world, &world.repo("app", &[("a", "needle\n")]), &["--example", "system-packages"]);
    let shown = agent(&world, &sandbox, "rg needle a; sqlite3 :memory: 'select 2'; esbuild --version; type -p esbuild");
    assert_eq!(shown.stdout, "needle\n2\n0.25.10\n/home/sandbox/.local/bin/esbuild\n");
}

const QUERY_BOTH: &str = r#"psql "$DATABASE_URL" -Atc 'select current_user'; redis-cli -u "$REDIS_URL" ping"#;

#[test]
fn services_answer_at_the_urls_that_were_handed_over() {
    let world = standard::world();
    let sandbox = launch(&world, &world.repo("app", &[]), &["--example", "services"]);
    assert_eq!(agent(&world, &sandbox, QUERY_BOTH).stdout, "app\nPONG\n");
}

/// A private registry with a package that has an install hook. Also gives the token and a lockfile.
fn private_registry(world: &World, network: &Namespace) -> (Running, String, String) {
    let hook = r#"node -e "require('fs').writeFileSync('hook', String(process.env.NPM_TOKEN))""#;
    let package = json!({"name": "@acme/greet", "version": "1.0.0", "scripts": {"postinstall": hook}});
    world.file("greet/package.json", package.to_string());
    world.file("greet/index.js", "module.exports = 'private hello'");
    world.file("lock/package.json", "{}");
    let (server, token) = verdaccio(world, network, "greet");
    let lock = "cd lock && no_proxy='*' npm install --package-lock-only --registry http://$0 \
        --userconfig ../registry/npmrc @acme/greet";
    network.enter(|| world.program("bash").args(["-ec", lock, REGISTRY]).finish()).ok();
    (server, token, fs::read_to_string(world.dir().join("lock/package-lock.json")).unwrap())
}

#[test]
fn a_private_registrys_token_is_out_of_reach_afterwards_also_with_redis_up() {
    let (mut world, (host, outside)) = (standard::world(), Namespace::host_and_world());
    // The registry's network has no way out, so what the services need goes in first.
    host.ip("route del default");
    let prepare = "sudo apt-get install --no-install-recommends postgresql redis-server";
    extend_image(&mut world, &format!("{prepare} && echo NPM_REGISTRY=http://{REGISTRY} >> $PS_ENV"));
    let (_server, token, lockfile) = private_registry(&world, &outside);

    world.move_to(&host);
    let joined = world.script(example("services") + &example("private-registry"));

    for (name, script) in [("alone", ["--example", "private-registry"]), ("joined", ["--script", &joined])] {
        let package = r#"{"dependencies": {"@acme/greet": "^1.0.0"}}"#;
        let repo = world.repo(name, &[("package.json", package), ("package-lock.json", &lockfile)]);
        world.command(&["secret", "set", "NPM_TOKEN"]).current_dir(repo.path()).finish_with(&token).ok();
        let sandbox = launch(&world, &repo, &[&script[..], &["--secret", "NPM_TOKEN"]].concat());
        let used = agent(&world, &sandbox, r#"node -p 'require("@acme/greet")'; cat node_modules/@acme/greet/hook"#);
        assert_eq!(used.stdout, "private hello\nundefined");
        sandbox.sh("npm view --registry $NPM_REGISTRY @acme/greet").exits(1).says("E401");
        if name == "joined" {
            assert_eq!(agent(&world, &sandbox, QUERY_BOTH).stdout, "app\nPONG\n");
            sandbox.sh("sudo bash -c ': < /proc/$(pgrep -x redis-server)/mem'").exits(1).says("Permission denied");
        }
        // The token comes on stdin, so that the search does not find itself.
        let search = "sudo grep -rlsF -D skip -f - /home /root /tmp /run /var/{tmp,log} /etc /workspace /proc/*/{environ,cmdline}";
        let found = world.command(&["exec", &sandbox.id, "--", "bash", "-c", search]).finish_with(&token);
        assert_eq!((found.stdout.as_str(), found.stderr.as_str()), ("", ""));
        assert!(!sandbox.logs().contains(&token));
    }
}

/// A module proxy in a folder, standing in for the public one.
const GO_PROXY: &str = r#"set -e; cd ~
publish() {
    mkdir -p "source/$1@$2/$3" "proxy/$1/@v"
    echo "module $1" | tee "source/$1@$2/go.mod" > "proxy/$1/@v/$2.mod"
    echo "$4" > "source/$1@$2/$3/code.go"
    echo "{\"Version\": \"$2\"}" > "proxy/$1/@v/$2.info"
    echo "$2" > "proxy/$1/@v/list"
    (cd source && python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as made: [made.write(path) for path in sys.argv[2:]]' ~/"proxy/$1/@v/$2.zip" $(find "$1@$2" -type f))
}
publish example.com/greet v1.0.0 . 'package greet; const Word = "module"'
publish golang.org/x/tools v0.30.0 cmd/goimports 'package main; func main() { println("tool") }'
printf 'GOPROXY=file://%s/proxy\nGOSUMDB=off\nGOFLAGS=-mod=mod\n' ~ >> $PS_ENV"#;

#[test]
fn go_modules_and_crates_are_there_offline_and_the_go_tool_is_on_the_path() {
    let mut world = standard::world();
    extend_image(&mut world, GO_PROXY);
    let repo = world.repo(
        "app",
        &[
            ("go.mod", "module example.com/app\ngo 1.22\nrequire example.com/greet v1.0.0\n"),
            ("main.go", "package main\nimport \"example.com/greet\"\nfunc main() { println(greet.Word) }\n"),
            ("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2021\"\n[dependencies]\nitoa = \"=1.0.15\"\n"),
            ("src/main.rs", "fn main() { eprintln!(\"crate {}\", itoa::Buffer::new().format(7)); }\n"),
        ],
    );
    let sandbox = launch(&world, &repo, &["--example", "go-rust"]);
    let shown = agent(&world, &sandbox, "GOPROXY=off go run .; cargo run --quiet --offline; goimports");
    assert_eq!(shown.stderr, "module\ncrate 7\ntool\n");
}
