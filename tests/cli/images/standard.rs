//! The standard image.

use super::names;
use crate::support::Run;
use crate::support::standard::FIRST_RUN;
pub use crate::support::standard::world;

#[test]
fn three_first_runs_at_once_make_debian_and_the_standard_image_once() {
    let world = world();
    let shown = std::fs::read_to_string(world.home().join(FIRST_RUN)).unwrap();
    let count = |text| shown.lines().filter(|line| *line == text).count();
    assert_eq!(count("Making Debian 12 from its packages"), 1, "{shown}");
    assert_eq!(count("Building the standard image: Install Node"), 1, "{shown}");
    assert!(shown.contains("Waiting for another launch") && shown.lines().count() < 20, "{shown}");
    assert_eq!(names(&world), ["base", "standard"]);
}

#[test]
fn every_promised_tool_works_for_the_agent() {
    let world = world();
    let repo = world.repo(
        "tools",
        &[
            ("a.cc", "#include <iostream>\nint main() { std::cout << \"c++\\n\"; }\n"),
            ("a.rs", "fn main() { println!(\"rust\"); }\n"),
            (
                "a.go",
                "package main\n// int one() { return 1; }\nimport \"C\"\nfunc main() { println(\"cgo\", C.one()) }\n",
            ),
        ],
    );
    let check = r#"set -e
        g++ a.cc -o /tmp/a && /tmp/a
        rustc a.rs -o /tmp/a && /tmp/a
        go run a.go 2>&1
        echo '"jq"' | jq -r .
        node -p 'process.versions.node.split(".")[0]'
        pip install --quiet --no-warn-script-location cowsay==6.1 && cowsay --version
        npm install --global --silent semver@7.6.3 && semver 1.2.3
        python -m venv /tmp/venv && /tmp/venv/bin/pip --version > /dev/null
        hash git curl make cargo rustfmt cargo-clippy corepack pnpm yarn
        ! touch /opt/runtimes/node/*/prefix/bin/node 2> /dev/null"#;
    let sandbox = world.launch(&[repo.path()]);
    let checked = world.command(&["exec", &sandbox.id, "--", "bash", "-c", check]).start().slow().finish();
    assert_eq!(checked.ok().stdout, "c++\nrust\ncgo 1\njq\n24\n6.1\n1.2.3\n");
}
