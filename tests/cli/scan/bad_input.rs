//! Files as people save them, and files made to hurt.

use std::fs::File;
use std::os::unix::fs::symlink;

use super::*;

const FORMATS: [(&str, &str); 8] = [
    ("api/pyproject.toml", "[project]\nrequires-python = \">=3.11\"\ndependencies = [\"django\"]\n"),
    ("api/requirements.txt", "-i https://${PIP_TOKEN}@pypi.example.com\npytest\n"),
    ("api/Procfile", "web: gunicorn a --bind :8001\n"),
    ("cli/go.mod", "module a\n\ngo 1.22\n"),
    ("cli/.tool-versions", "golang 1.22.3\n"),
    (
        "jobs/pom.xml",
        "<?xml version=\"1.0\"?>\n<project>\n<properties>\n<java.version>21</java.version>\n</properties>\n</project>\n",
    ),
    ("site/Gemfile", "ruby \"3.3.0\"\ngem \"rspec\"\n"),
    ("site/justfile", "dev:\n  bundle exec puma -p 4001\n"),
];

#[test]
fn line_ends_byte_order_marks_and_spacing_change_nothing() {
    let world = world();
    let files = [&SHOP[..], &FORMATS].concat();
    let expected = scan(&world, &folder(&world, "clean", &files));
    assert_eq!(pick(&expected["projects"], &["runtime"]), json!([["24"], [">=3.11"], ["1.22.3"], ["21"], ["3.3.0"]]));
    type Save = fn(&str) -> Vec<u8>;
    let ways: [(&str, Save); 4] = [
        ("crlf", |text| text.replace('\n', "\r\n").into()),
        ("bom", |text| format!("\u{feff}{}", text.trim_end()).into()),
        ("utf-16", |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("spaces", |text| (text.replace('\n', "  \n") + "\n\n").into()),
    ];
    for (name, save) in ways {
        for (path, text) in &files {
            world.file(&format!("{name}/{path}"), save(text));
        }
        assert_eq!(scan(&world, name), expected, "{name}");
    }
}

#[test]
fn each_hostile_file_costs_a_warning_and_the_rest_stands() {
    let world = world();
    let laughs: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let shop = folder(
        &world,
        "shop",
        &[
            ("go.mod", "go 1.22"),
            ("compose.yaml", &format!("a0: &a0 lol\n{laughs}")),
            ("broken/package.json", "{\n\"name\": \"a\",\n\"version\" 1}"),
            ("deep/composer.json", &"[".repeat(100_000)),
            ("deep/pom.xml", &"<a>".repeat(100_000)),
            ("deep/pubspec.yaml", &"- ".repeat(100_000)),
            ("deep/Cargo.toml", &format!("a = {}", "[".repeat(100_000))),
            ("wide/package.json", &format!("[{}1]", "1,".repeat(3_000_000))),
            ("huge/package.json", ""),
        ],
    );
    File::create(format!("{shop}/huge/package.json")).unwrap().set_len(1 << 30).unwrap();
    world.file("outside/.env.example", "FROM_OUTSIDE=1");
    symlink("../outside/.env.example", format!("{shop}/.env.example")).unwrap();
    symlink(world.dir().join("outside"), format!("{shop}/linked")).unwrap();
    symlink("/dev/zero", format!("{shop}/.npmrc")).unwrap();
    symlink("/dev/zero", format!("{shop}/.gitignore")).unwrap();
    symlink(".", format!("{shop}/itself")).unwrap();
    symlink(".nvmrc", format!("{shop}/.node-version")).unwrap();
    symlink(".node-version", format!("{shop}/.nvmrc")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, format!("{shop}/Procfile"), rustix::fs::Mode::RWXU).unwrap();

    let mut ran =
        world.run(&["scan", &shop]).ok().never_says("FROM_OUTSIDE").never_says("plugin").says("go mod download");
    for (place, cause) in [
        ("broken/package.json:3", ""),
        ("compose.yaml:11", "its aliases expand to more than 16 MiB"),
        ("huge/package.json:1", "it is larger than 8 MiB"),
        ("wide/package.json:1", "it is larger than 1 MiB"),
        (".env.example:1", "it is a link that leads out of the repository"),
        (".npmrc:1", "it is a link that leads out of the repository"),
        (".nvmrc:1", "it is a link that leads round in a loop"),
        ("Procfile:1", "it is not a regular file"),
        ("deep/composer.json:1", ""),
        ("deep/pom.xml:1", "it nests more than 64 levels deep"),
        ("deep/pubspec.yaml:1", ""),
        ("deep/Cargo.toml:1", ""),
    ] {
        ran = ran.says(&format!("{place}: this file was skipped: {cause}"));
    }
}

#[test]
fn a_link_within_the_repository_is_followed_from_any_source() {
    let world = world();
    let repo = world.repo("shop", &[("package.json", "{}"), ("config/node", "22\n")]);
    symlink("config/node", format!("{}/.nvmrc", repo.path())).unwrap();
    repo.commit("Link", &[]);
    for source in [repo.path(), &format!("file://{}", repo.path())] {
        assert_eq!(scan(&world, source)["projects"][0]["runtime"], "22");
    }
}

#[test]
fn a_repositorys_text_cannot_drive_the_terminal() {
    let world = world();
    let shop =
        folder(&world, "shop", &[("a\x1b[2Jb/go.mod", ""), ("compose.yaml", "services: {a: {image: \"\\e]0;x\\a\"}}")]);
    for flags in [&[][..], &["--json"], &["--script"]] {
        world.run(&[&["scan", &shop], flags].concat()).ok().never_says("\x1b");
    }
}
