//! The README and the pages under `docs` say what is so. docs/testing.md says what each kind of block means.

mod page;

use std::fs;
use std::path::Path;
use std::process::Command;

use self::page::Page;
use crate::plugins::as_author;
use crate::support::{IMAGE, Namespace, PRESTAGE, Postgres, Run, World, project_path, standard};

/// The checkout that the reader is in.
const SHOP: [(&str, &str); 4] = [
    ("package.json", r#"{"name": "shop", "scripts": {"test": "sh test.sh"}}"#),
    ("package-lock.json", r#"{"name": "shop", "lockfileVersion": 3, "packages": {"": {"name": "shop"}}}"#),
    ("setup.sh", "set -euo pipefail\ntest -n \"$NPM_TOKEN\"\n"),
    ("test.sh", "echo The tests pass\n"),
];
/// The other pages get the small test image, which is quicker to copy.
const ON_THE_STANDARD_IMAGE: [&str; 3] = ["README.md", "docs/images.md", "docs/setup.md"];
/// It reaches the network, for the crates of its plugin.
const TUTORIAL: &str = "docs/plugins.md";
/// It reaches the tests' own PostgreSQL.
const SCALE: &str = "docs/scale.md";

const PRELUDE: &str = r#"exec 2>&1
set -eo pipefail
trap 'echo "This failed: $BASH_COMMAND"' ERR
trap 'code=$?; for job in $(jobs -p); do kill "$job" || true; done; wait; exit $code' EXIT
"#;
/// Printed after each block, to tell whose output is whose.
const BLOCK_END: &str = "--- end of a block ---";

/// `MANUAL_PAGE=secrets` runs only the pages with that in their name.
#[test]
fn the_commands_of_each_page_run_and_print_what_it_shows() {
    let wanted = std::env::var("MANUAL_PAGE").unwrap_or_default();
    let mut pages = Page::all();
    pages.retain(|page| page.name.contains(&wanted) && page.blocks.iter().any(|block| block.language == "sh"));
    assert!(!pages.is_empty());
    pages.iter().for_each(follow);
}

/// Runs a page's blocks in one shell, on a machine of their own.
fn follow(page: &Page) {
    // Besides keeping the examples from their hosts, this leaves the server's usual port free.
    let network = Namespace::new();
    let mut world = if ON_THE_STANDARD_IMAGE.contains(&page.name.as_str()) { standard::world() } else { World::new() };
    if page.name != SCALE {
        world.move_to(&network);
    }
    world.set("PATH", format!("{}:{}", Path::new(PRESTAGE).parent().unwrap().display(), world.get("PATH").unwrap()));
    let shop = world.repo("shop", &SHOP);
    shop.git(&["remote", "add", "origin", "git@example.com:acme/shop.git"]);
    Command::new("cp").args(["-r", &project_path("examples/apps/stockroom")]).arg(world.dir()).finish().ok();
    if page.name == SCALE {
        world.file("shop/database-url", Postgres::shared().database());
    }

    let (script, expected) = script_of(page);
    let script = world.file(&page.name, script);
    let mut bash = if page.name == TUTORIAL { as_author(&world, "bash") } else { world.program("bash") };
    if page.name == TUTORIAL {
        bash.env("PRESTAGE_IMAGE", IMAGE);
    }
    let ran = bash.arg(script).current_dir(shop.path()).start().slow().finish().ok();
    for (printed, shown) in ran.stdout.split(BLOCK_END).zip(expected) {
        let mut rest = printed;
        for part in shown.split(['\n', '…']).map(str::trim) {
            let found = rest.split_once(part);
            rest = found.unwrap_or_else(|| panic!("{} shows {part:?}, but it printed:\n{printed}", page.name)).1;
        }
    }
}

/// The page as one script, and the output that it shows for each `sh` block.
fn script_of(page: &Page) -> (String, Vec<String>) {
    let (mut script, mut expected) = (PRELUDE.to_owned(), Vec::new());
    let mut previous = "";
    for block in &page.blocks {
        match (block.language.as_str(), block.file_name()) {
            ("sh", _) => {
                script += &format!("{}echo '{BLOCK_END}'\n", block.text);
                expected.push(String::new());
            }
            ("text", _) if previous == "sh" => expected.last_mut().unwrap().clone_from(&block.text),
            ("bash" | "toml", Some(name)) => {
                script += &format!("cat >{name} <<'END_OF_FILE'\n{}END_OF_FILE\n", block.text)
            }
            _ => {}
        }
        previous = &block.language;
    }
    (script, expected)
}

#[test]
fn each_block_that_is_not_run_has_a_prompt_and_commands_that_parse() {
    // With no network and no state folder, a command that parses gets no further.
    let network = Namespace::new();
    let mut world = World::bare();
    world.move_to(&network);
    world.set("PRESTAGE_HOME", "/dev/null/none");
    let mut parsed = 0;
    for page in Page::all() {
        for block in &page.blocks {
            let is_known = match block.language.as_str() {
                "console" => block.text.lines().any(|line| line.starts_with("$ ")),
                "bash" => block.file_name().is_some(),
                "" | "shell" | "zsh" => false,
                _ => true,
            };
            assert!(is_known, "{} has a block that is neither run nor marked:\n{}", page.name, block.text);
            for arguments in block.prompted_commands() {
                let ran = world.command(&[]).args(arguments).finish();
                assert!(ran.code != 2, "{} has the wrong usage {ran}", page.name);
                parsed += 1;
            }
        }
    }
    assert!(parsed > 0);
}

#[test]
fn every_link_leads_somewhere_and_the_readme_links_every_page() {
    let pages = Page::all();
    let mut faults = Vec::new();
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path() } else { page.path().with_file_name("").join(file) };
            let has_anchor =
                |path| pages.iter().any(|it| it.path() == path && it.anchors.iter().any(|it| it == anchor));
            if !fs::canonicalize(target).is_ok_and(|path| anchor.is_empty() || has_anchor(path)) {
                faults.push(format!("{} links to {link}", page.name));
            }
        }
    }
    let unlisted = pages[1..].iter().filter(|page| !pages[0].links.contains(&page.name));
    faults.extend(unlisted.map(|page| format!("the README does not link to {}", page.name)));
    assert!(faults.is_empty(), "{faults:#?}");
}
