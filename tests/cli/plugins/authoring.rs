//! From `plugin new` to a launch, in each language.

use std::fs;

use super::{COMPANY_KEYS, as_author, author};
use crate::support::{Run, World, project_path};

const KINDS: [&str; 3] = ["detector", "output-parser", "leak-policy"];

#[test]
fn a_new_rust_project_of_each_kind_builds_and_passes_its_own_tests() {
    let world = World::bare();
    for kind in KINDS {
        let dir = format!("my-{kind}");
        author(&world, &["new", "--kind", kind]).ok();
        author(&world, &["test", &dir]).ok().says("0 failed").never_says("warning");
        as_author(&world, "cargo")
            .arg("test")
            .current_dir(world.dir().join(&dir))
            .start()
            .slow()
            .finish()
            .ok()
            .says("1 passed");
    }
    author(&world, &["new", "--kind", "detector"]).exits(125).says("not empty");
    author(&world, &["new", "My Plugin", "--kind", "detector"]).exits(125).says("lower-case");
}

/// These components are slow to compile, so the three new projects become one that exports every world.
fn new_projects_pass_as_one(language: &str, file: &str, manifest: &str, joined: &str) -> World {
    let world = World::bare();
    let join = r#"mv "$0/all/$1" "all/$(tr - _ <<<"$0").${1#*.}" && cp -r "$0"/all/tests all/"#;
    author(&world, &["new", "all", "--kind", "detector", "--lang", language]).ok();
    for kind in KINDS {
        author(&world, &["new", &format!("{kind}/all"), "--kind", kind, "--lang", language]).ok();
        world.program("bash").args(["-c", join, kind, file]).finish().ok();
    }
    let declared = fs::read_to_string(world.dir().join("all").join(manifest)).unwrap();
    world.file(&format!("all/{manifest}"), declared.replace(r#"["detector"]"#, &format!("{KINDS:?}")));
    world.file(&format!("all/{file}"), joined);
    // A folder is a case for both the detector and the policy, so each of the two gains the other's part.
    let ran = author(&world, &["test", "all", "--update", "--json"]).ok();
    for case in ran.json_lines() {
        let diff = case["diff"].as_str().unwrap();
        let is_folder = !case["name"].as_str().unwrap().contains('.');
        assert!(diff.is_empty() || is_folder && !diff.contains("\n-"), "{diff}");
    }
    assert_eq!(ran.json_lines().len(), 5);
    world
}

#[test]
fn new_python_projects_pass_and_find_nothing_in_their_wasi() {
    let joined = r#"
import os, socket, time
from detector import Detect
from leak_policy import Metadata, Policy
import output_parser

def attempt(act):
    try:
        return act()
    except OSError:
        return "refused"

class Parser(output_parser.Parser):
    def finish(self, failure):
        if failure:
            files = attempt(lambda: os.listdir("/"))
            print(f"variables={len(os.environ)} time={time.time()} files={files} socket={attempt(socket.socket)}")
            raise ValueError("as planned")
        return []
"#;
    let world = new_projects_pass_as_one("python", "plugin.py", "pyproject.toml", joined);
    world.file("all/tests/build.output.toml", "exit-code = 1");
    let ran = author(&world, &["test", "all"]).exits(1);
    ran.says("variables=0 time=0.0 files=refused socket=refused").says("ValueError: as planned");
}

#[test]
fn new_javascript_projects_pass_and_find_nothing_in_their_wasi() {
    let joined = r#"
export { detect } from "./detector.js";
export { metadata, policy } from "./leak_policy.js";
import { parser as template } from "./output_parser.js";

export const parser = { ...template, finish(failure) {
  if (!failure) return [];
  console.log(`time=${Date.now()} random=${Math.random() < 1}`);
  throw new Error("as planned");
} };
"#;
    let world = new_projects_pass_as_one("js", "plugin.js", "package.json", joined);
    world.file("all/tests/build.output.toml", "exit-code = 1");
    author(&world, &["test", "all"]).exits(1).says("time=0 random=true").says("as planned");
}

#[test]
fn a_wrong_answer_fails_with_a_diff_until_it_is_accepted() {
    let world = World::bare();
    world.file("keys/plugin.wasm", fs::read(&*COMPANY_KEYS).unwrap());
    author(&world, &["test", "keys"]).exits(125).says("no test case");
    world.file("keys/tests/a.handover", "\u{feff}# a comment\r\nPORT=1\r\n");
    author(&world, &["test", "keys"]).exits(125).says("tests/defaults.toml");
    world.file("keys/tests/defaults.toml", "[settings]\r\nprefix = 'acme_'\r\n");
    world.file("keys/tests/a.handover.expected", "PORT: refuse\n");
    author(&world, &["test", "keys"]).exits(1).says("-PORT: refuse\n  +PORT: allow").says("--update");
    author(&world, &["test", "keys", "--update"]).ok();
    author(&world, &["test", "keys"]).ok().says("1 passed");
    world.file("keys/tests/a.handover.expected", "\u{feff}PORT: allow \r\n\r\n");
    author(&world, &["test", "keys"]).ok();
}

#[test]
fn the_examples_build_pass_their_tests_and_work_when_added() {
    let world = World::new();
    std::sync::LazyLock::force(&COMPANY_KEYS);
    let example = |name| project_path(&format!("examples/plugins/{name}"));
    for name in ["company-keys", "pytest-report", "bazel"] {
        author(&world, &["test", &example(name)]).ok();
    }
    for name in ["pytest-report", "bazel"] {
        world.run(&["plugin", "add", &example(name), "--scope", "acme"]).ok();
    }
    let sandbox = world.set_up("echo 'FAILED tests/a.py::test_total [100%]'", &["--scope", "acme"]);
    assert_eq!(sandbox.events("annotation")[0]["plugin"], "pytest-report");

    let repo = world.repo("shop", &[("MODULE.bazel", ""), ("package.json", "{}"), ("package-lock.json", "{}")]);
    let projects = world.run(&["scan", repo.path(), "--scope", "acme", "--json"]).ok().json()["projects"].take();
    assert_eq!(projects.as_array().unwrap().iter().map(|it| &it["test"]).collect::<Vec<_>>(), ["bazel test //..."]);
}

/// Never rebuild these: they stand for the plugins that teams have built.
#[test]
fn components_built_for_version_0_1_0_still_run() {
    let world = World::sharing_plugins();
    world.program("tar").args(["-xf", &project_path("tests/cli/fixtures/plugins-0.1.0.tar.xz")]).finish().ok();
    for name in ["company-keys", "pytest-report", "bazel"] {
        author(&world, &["test", name]).ok();
    }
}

#[test]
fn a_project_that_was_edited_since_its_build_is_not_added() {
    let world = World::bare();
    let built = world.file("keys/plugin.wasm", "");
    fs::File::open(built).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    world.file("keys/target/debug/made.rs", "");
    world.typed("plugin add keys --scope acme").exits(125).says("is not WebAssembly");
    world.file("keys/src/lib.rs", "");
    world.typed("plugin add keys --scope acme").exits(125).says("has changed since it was built");
    world.typed("plugin add keys/plugin.wasm --scope acme").exits(125).says("is not WebAssembly");
}
