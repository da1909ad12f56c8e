//! The scan's answers beside those of the real Compose and the real dotenvx.

use std::collections::BTreeSet;
use std::fs;

use super::*;
use crate::support::{Ran, Run, project_path};

fn tool(world: &World, program: &str, dir: &str, args: &[&str], variables: &[(&str, &str)]) -> Ran {
    let mut command = world.program(project_path(&format!("target/tools/{program}")));
    command.args(args).current_dir(dir).envs(variables.iter().copied()).finish()
}

const COMPOSE: &str = "compose/bin/docker-compose";
const DOTENVX: &str = "dotenvx/node_modules/.bin/dotenvx";

const STACKS: [&[(&str, &str)]; 8] = [
    // Precedence, and an override that goes by the other name.
    &[
        (
            "compose.yml",
            "services: {a: {image: a, ports: [80]}, b: {image: b, ports: ['81:81']}, c: {image: c, ports: [82]}, d: {image: d}}",
        ),
        ("docker-compose.yaml", "services: {unread: {image: x}}"),
        (
            "docker-compose.override.yml",
            "services:\n  a: {image: a2, ports: [90]}\n  b: {ports: !override [91]}\n  c: {ports: !reset []}\n  d: !reset null\n  e: {image: e}",
        ),
    ],
    &[
        ("docker-compose.yml", "services: {yml: {image: a}}"),
        ("docker-compose.yaml", "services: {yaml: {image: a}}"),
        ("compose.override.yml", "services: {first: {image: a}}"),
        ("compose.override.yaml", "services: {second: {image: a}}"),
    ],
    &[(
        "compose.yaml",
        "x-a: &a {image: a, ports: [1000]}\nx-b: &b {image: b, profiles: [b]}\nservices:\n  one: {<<: *a}\n  two: {<<: [*b, *a]}\n  three: {ports: [3], <<: *a}\n  four: *a",
    )],
    &[
        (
            "compose.yaml",
            "services:\n  a: {extends: {file: base/common.yml, service: web}, ports: [2]}\n  b: {extends: a, image: own}\n  c: {extends: {file: base/common.yml, service: tool}}",
        ),
        (
            "base/common.yml",
            "services:\n  web: {extends: {file: root.yml, service: root}, ports: [1]}\n  tool: {image: t, profiles: [tools]}\n  unused: {image: u}",
        ),
        ("base/root.yml", "services: {root: {image: 'root:${TAG:-1}'}}"),
    ],
    &[
        (
            "compose.yaml",
            "include:\n  - db/compose.yaml\n  - path: [q/a.yml, q/b.yml]\n    env_file: q/settings\nservices: {app: {build: .}}",
        ),
        ("compose.override.yaml", "services: {db: {ports: [5432]}}"),
        (".env", "SHARED=outer"),
        ("db/compose.yaml", "services: {db: {image: 'pg:${PG}-${SHARED}'}}"),
        ("db/.env", "PG=16\nSHARED=inner"),
        ("q/a.yml", "services: {q: {image: 'q:${Q}'}}"),
        ("q/b.yml", "services: {q: {ports: [5672]}}"),
        ("q/settings", "Q=3"),
    ],
    &[
        (
            "compose.yaml",
            "services:\n  a: {image: '${SET}-${EMPTY:-d}-${EMPTY-d}-${NO-d}-${SET:+p}-${NO+p}-$SET-${NO:-${BOTH}}-${NO}x', ports: ['${PORT:-1}:${PORT}']}",
        ),
        (".env", "# ours\nexport SET=s # note\nEMPTY=\nBOTH=\"${SET}2\"\nPORT='8080'"),
    ],
    &[
        (".env", "COMPOSE_FILE=a.yml:b.yml\nCOMPOSE_PROFILES=on,other"),
        ("compose.yaml", "services: {unread: {image: x}}"),
        (
            "a.yml",
            "services: {a: {image: a, profiles: ['on']}, b: {image: b, profiles: ['off'], env_file: [{path: gone, required: false}]}}",
        ),
        ("b.yml", "services: {c: {image: c}}"),
    ],
    &[(
        "compose.yaml",
        "services:\n  a:\n    image: a\n    ports: [22:22, '127.0.0.1::5000', '[::1]:6001:6000', 53:53/udp, 9000-9002:8000-8002, {target: 7000, published: 7001}]",
    )],
];

#[test]
fn services_are_those_that_compose_reads() {
    let world = world();
    for (index, files) in STACKS.iter().enumerate() {
        let dir = folder(&world, &format!("stack-{index}"), files);
        let config = |flags: &[&str]| {
            tool(&world, COMPOSE, &dir, &[flags, &["config", "--format", "json"]].concat(), &[]).ok().json()
        };
        let (active, all) = (config(&[]), config(&["--profile", "*"]));
        let theirs = all["services"].as_object().unwrap().iter().map(|(name, service)| {
            let ports: BTreeSet<_> =
                service["ports"].as_array().into_iter().flatten().map(|port| port["target"].as_u64()).collect();
            json!([name, service["image"], ports, active["services"][name].is_null()]).to_string()
        });
        let ours = pick(&scan(&world, &dir)["services"], &["name", "image", "ports", "optional"]);
        let ours: BTreeSet<String> = ours.as_array().unwrap().iter().map(Value::to_string).collect();
        assert_eq!(ours, theirs.collect(), "{files:?}");
    }
}

/// The names that only a person can give.
fn asked(world: &World, dir: &str) -> Vec<String> {
    let found = scan(world, dir);
    let asked = found["variables"].as_array().unwrap().iter().filter(|variable| variable["needs_person"] == true);
    asked.map(|variable| variable["name"].as_str().unwrap().into()).collect()
}

#[test]
fn compose_runs_with_the_variables_asked_for_and_not_without_any_one() {
    let world = world();
    let compose = "services:\n  a: {image: 'a:${ONE:?}', environment: ['X=${SET?}', 'Y=${NO:-1}']}\n  b: {image: 'b:${TWO?say}', profiles: [debug]}";
    let dir = folder(&world, "stack", &[("compose.yaml", compose), (".env", "SET=1")]);
    let names = asked(&world, &dir);
    let config = |without: &str| {
        let given: Vec<_> = names.iter().filter(|name| *name != without).map(|name| (name.as_str(), "1")).collect();
        tool(&world, COMPOSE, &dir, &["config"], &given)
    };
    config("").ok();
    names.iter().for_each(|name| drop(config(name).exits(1).says(name)));
}

#[test]
fn the_key_asked_for_is_the_one_with_which_dotenvx_decrypts() {
    let world = world();
    // The last two are renamed after encryption, and the last also loses its public key.
    for (index, (made_as, file)) in [
        (".env", ".env"),
        (".env.production.local", ".env.production.local"),
        (".env.ci", ".env"),
        (".env", ".env.staging"),
    ]
    .into_iter()
    .enumerate()
    {
        let dir = folder(&world, &format!("app-{index}"), &[(made_as, "GREETING=tangerine\n")]);
        assert_eq!(asked(&world, &dir), [""; 0]);
        tool(&world, DOTENVX, &dir, &["encrypt", "-f", made_as], &[]).ok();
        let take = |name: &str| {
            let text = fs::read_to_string(format!("{dir}/{name}")).unwrap();
            fs::remove_file(format!("{dir}/{name}")).unwrap();
            text
        };
        let (keys, encrypted) = (take(".env.keys"), take(made_as));
        let key = keys.lines().find(|line| line.starts_with("DOTENV_PRIVATE_KEY")).unwrap().split_once('=').unwrap().1;
        let kept = encrypted.lines().filter(|line| index < 3 || !line.starts_with("DOTENV_PUBLIC_KEY"));
        fs::write(format!("{dir}/{file}"), kept.collect::<Vec<_>>().join("\n")).unwrap();

        let [name] = &asked(&world, &dir)[..] else { panic!("one key for {file}") };
        let get = |variables| tool(&world, DOTENVX, &dir, &["get", "GREETING", "-f", file], variables);
        assert!(index == 3 || keys.contains(&format!("\n{name}=")), "{name} for {file}");
        get(&[]).exits(1).never_says("tangerine");
        get(&[(name, key.trim_matches('"'))]).ok().says("tangerine");
    }
}
