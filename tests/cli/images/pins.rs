use super::{names, standard};
use crate::support::{Run, Sandbox};

const NODE_MAJOR: &str = r#"node -p 'process.versions.node.split(".")[0]'"#;

#[test]
fn a_pin_picks_node_for_the_script_and_the_agent_alike() {
    let world = standard::world();
    let script = world.script(NODE_MAJOR);
    let cases = [
        (".nvmrc", "lts/jod\r\n", "22\n"),
        (".node-version", "v22 # pinned\n", "22\n"),
        ("package.json", r#"{"engines": {"node": ">=20 <23"}}"#, "22\n"),
        ("package.json", r#"{"engines": {"node": "^18.20 || >=22.14"}}"#, "24\n"),
        ("package.json", "{}", "24\n"),
    ];
    for (index, (file, content, major)) in cases.into_iter().enumerate() {
        let repo = world.repo(&format!("app{index}"), &[(file, content)]);
        let sandbox = world.launch(&[repo.path(), "--script", &script]);
        let seen = [sandbox.logs(), sandbox.sh(NODE_MAJOR).ok().stdout, sandbox.warnings()];
        assert_eq!(seen, [major, major, ""], "{content}");
    }
    assert_eq!(names(&world), ["base", "standard"]);
}

#[test]
fn the_pin_is_that_of_the_content_that_was_launched() {
    let world = standard::world();
    let repo = world.repo("app", &[(".nvmrc", "24\n")]);
    repo.write(".nvmrc", "22\n");
    assert_eq!(world.launch(&[repo.path(), "--ref", "main"]).sh(NODE_MAJOR).stdout, "24\n");
    let sandbox = world.launch(&[repo.path()]);
    sandbox.run("timeline", &[]).ok().says("Using node 22.").says(".nvmrc:1 asks for node 22");
    repo.write(".nvmrc", "24\n");
    sandbox.run("restart", &[]).ok();
    assert_eq!(sandbox.sh(&format!("bash -lc {}", shlex::try_quote(NODE_MAJOR).unwrap())).stdout, "22\n");
}

#[test]
fn a_version_that_the_image_lacks_is_installed_once_and_shared() {
    let world = standard::world();
    let repo = world.repo("app", &[(".nvmrc", "lts/iron"), (".python-version", "3.12"), (".go-version", "1.24.13")]);
    let both = [(); 2].map(|()| world.command(&["launch", "--json", repo.path()]).start().slow());
    let [one, other] = both.map(|launch| Sandbox::new(&world, launch.finish().ok()));
    let shown = format!("{}{}", one.launched.stderr, other.launched.stderr);
    assert_eq!(shown.matches("Installing ").count(), 3, "{shown}");

    let check = "node -v; npm -v > /dev/null; python -m venv /tmp/v; /tmp/v/bin/python -V; go version";
    one.sh(check).ok().says("v20.").says("Python 3.12.").says("go1.24.13");
    one.sh("pip install --quiet cowsay==6.1 && python3 -c 'import cowsay'").ok();
    one.sh(r#"sudo rm "$(realpath "$(command -v node)")""#).ok();
    other.sh("node -v").ok().says("v20.");

    world.run(&["gc"]).ok();
    world.launch_slowly(&[repo.path()]).launched.never_says("Installing").never_says("Asking");
    assert_eq!(names(&world).len(), 5);
    world.run(&["image", "rm", "standard"]).ok();
    assert_eq!(names(&world), ["base"]);
}

#[test]
fn a_version_that_cannot_be_had_names_what_runs_instead() {
    let mut world = standard::world();
    let repo = world.repo("app", &[(".nvmrc", "22.999.0")]).path().to_owned();
    world.set("PRESTAGE_CONDA_CHANNEL", "file:///nowhere");
    for (why, channel_is_back) in [("could not be installed", false), ("conda-forge lacks", true)] {
        if channel_is_back {
            world.unset("PRESTAGE_CONDA_CHANNEL");
        }
        let sandbox = world.launch_slowly(&[&repo]);
        let version = sandbox.sh("node -p process.versions.node").ok().stdout;
        let warning = sandbox.warnings();
        assert!(warning.contains(&format!("asks for node 22.999.0, which {why}")), "{warning}");
        assert!(version.starts_with("22.") && warning.ends_with(&format!("node {} runs instead", version.trim())));
    }
}
