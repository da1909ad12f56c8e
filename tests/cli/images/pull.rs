use std::fs;
use std::io::{BufReader, Write};

use serde_json::json;

use super::layer::{Layer, compress};
use super::server::{PASSWORD, Registry, USER};
use super::{inside, names};
use crate::support::{Namespace, Ran, Run, World, closed_address, eventually, request_head};

fn pull(world: &World, reference: &str) -> Ran {
    world.run(&["image", "pull", reference])
}

fn files(paths: &[&str]) -> Vec<u8> {
    paths.iter().fold(Layer::new(), |layer, path| layer.file(path, "")).tar()
}

#[test]
fn whiteouts_hide_lower_layers_only_and_variables_arrive() {
    let (world, registry) = (World::bare(), Registry::open());
    let lower = files(&["s/gone", "s/kept", "s/tree/a", "s/opaque/old", "s/before/old", "s/after/old"]);
    let upper = files(&[
        "s/.wh.gone",
        "s/.wh.tree",
        "s/opaque/new",
        "s/opaque/.wh..wh..opq",
        "s/.wh.before",
        "s/before/new",
        "s/after/new",
        "s/.wh.after",
    ]);
    let (bash, empty) = (compress("gzip", &Layer::with_bash().tar()), files(&[]));
    registry.push("1", &[&bash, &empty, &compress("zstd", &lower), &empty, &upper], &["GREETING=a=b c"]);
    world.run(&["image", "pull", &registry.reference("1"), "--name", "dev"]).ok().says("Pulling");
    let shown = inside(&world, "dev", "shopt -s globstar dotglob; cd /s; echo **; echo $GREETING").ok().stdout;
    assert_eq!(shown, "after after/new before before/new kept opaque opaque/new\na=b c\n");

    for (tag, whiteout) in [("2", "bin/.wh.bash"), ("3", "bin/.wh..wh..opq"), ("4", ".wh..wh..opq")] {
        registry.push(tag, &[&bash, &files(&[whiteout])], &[]);
        pull(&world, &registry.reference(tag)).exits(125).says("has no /bin/bash");
    }
}

#[test]
fn an_index_gives_the_image_for_this_machine() {
    let (world, registry, bash) = (World::bare(), Registry::open(), Layer::with_bash().tar());
    let (ours, theirs) = (registry.push("a", &[&bash], &["IS=ours"]), registry.push("b", &[&bash], &["IS=theirs"]));
    registry.push_index("multi", &[("s390x", &theirs), ("amd64", &ours), ("arm64", &ours)]);
    registry.push_index("foreign", &[("s390x", &theirs)]);
    pull(&world, &registry.reference("multi")).ok();
    assert_eq!(inside(&world, &registry.reference("multi"), "echo $IS").ok().stdout, "ours\n");
    pull(&world, &registry.reference("foreign")).exits(125).says("has no image for Linux on");

    // By digest, and with no second download of a stored layer.
    fs::remove_file(registry.stored(&bash)).unwrap();
    pull(&world, &format!("{}/team/dev@{}", registry.host, ours["digest"].as_str().unwrap())).ok();
}

#[test]
fn a_layer_that_differs_from_its_digest_is_not_kept() {
    let (world, registry) = (World::bare(), Registry::open());
    let layer = Layer::with_bash().file("note", "honest").tar();
    registry.push("1", &[&layer], &[]);
    fs::write(registry.stored(&layer), Layer::with_bash().file("note", "forged").tar()).unwrap();
    pull(&world, &registry.reference("1")).exits(125).says("does not match its digest");
    assert!(names(&world).is_empty());

    fs::write(registry.stored(&layer), &layer).unwrap();
    pull(&world, &registry.reference("1")).ok();
    assert_eq!(inside(&world, &registry.reference("1"), "cat /note").ok().stdout, "honest");
}

#[test]
fn credentials_come_from_dockers_config_and_its_helpers() {
    let (mut world, registry) = (World::bare(), Registry::with_password());
    registry.push("1", &[&Layer::with_bash().tar()], &[]);
    let (reference, host) = (registry.reference("1"), registry.host.as_str());
    let answer = json!({"Username": USER, "Secret": PASSWORD});
    for (name, body) in [
        ("good", format!("[ \"$(cat)\" = {host} ] && echo '{answer}'")),
        ("empty", "cat >/dev/null; echo credentials not found in native keychain; exit 1".into()),
        ("broken", format!("cat >/dev/null; echo {PASSWORD}; exit 1")),
    ] {
        world.executable(&format!("bin/docker-credential-{name}"), &body);
    }
    world.set("PATH", format!("{}/bin:/usr/bin:/bin", world.dir().display()));
    // A proxy has no business with loopback, least of all with a password in plain HTTP.
    world.set("HTTP_PROXY", format!("http://{}", closed_address()));
    let pull_with = |config: String| {
        world.file(".docker/config.json", config);
        pull(&world, &reference).never_says(PASSWORD)
    };
    let login = |password: &str| {
        let auth = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, format!("{USER}:{password}"));
        format!("{:#}", json!({"auths": {host: {"auth": auth}}}))
    };

    pull(&world, &reference).exits(125).says(&format!("docker login {host}"));
    pull_with(login("wrong")).exits(125).says("refused access");
    pull_with(login(PASSWORD)).ok();
    pull_with(format!("\u{feff}{}", login(PASSWORD).replace('\n', "\r\n"))).ok();
    pull_with(json!({"credHelpers": {host: "good"}}).to_string()).ok();
    pull_with(json!({"auths": {host: {}}, "credsStore": "good"}).to_string()).ok();
    pull_with(json!({"credsStore": "empty"}).to_string()).exits(125).says("refused access");
    pull_with(json!({"credsStore": "broken"}).to_string()).exits(125).says("docker-credential-broken");
    pull_with("{".into()).exits(125).says("config.json");
}

/// Makes an authority, a certificate for 192.0.2.2, and a token that lets its bearer pull.
const CERTIFY: &str = r#"
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=authority -keyout ca.key -out ca.crt
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=registry -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
    -addext subjectAltName=IP:192.0.2.2 -addext basicConstraints=CA:FALSE
encode() { basenc --base64url -w0 | tr -d =; }
header=$(echo '{"alg": "RS256", "x5c": ["'"$(openssl x509 -in ca.crt -outform der | base64 -w0)"'"]}' | encode)
claims=$(echo '{"iss": "test", "aud": "test", "exp": 9999999999,
    "access": [{"type": "repository", "name": "team/dev", "actions": ["pull"]}]}' | encode)
printf %s "$header.$claims.$(printf %s "$header.$claims" | openssl dgst -sha256 -sign ca.key | encode)""#;

#[test]
fn a_remote_registry_needs_a_trusted_certificate_and_may_hand_out_tokens() {
    let (mut world, registry, network) = (World::bare(), Registry::open(), Namespace::new());
    registry.push("1", &[&Layer::with_bash().tar()], &[]);
    network.ip("addr add 192.0.2.2/32 dev lo");
    let token = json!({"token": world.program("bash").args(["-ec", CERTIFY]).finish().ok().stdout}).to_string();
    let issuer = network.listen("127.0.0.1:5001");
    std::thread::spawn(move || {
        for mut client in issuer.incoming().flatten() {
            request_head(BufReader::new(&client));
            _ = write!(client, "HTTP/1.0 200 OK\r\n\r\n{token}");
        }
    });
    let file = |name| world.dir().join(name);
    let config = json!({
        "http": {"addr": "192.0.2.2:443", "tls": {"certificate": file("tls.crt"), "key": file("tls.key")}},
        "auth": {"token": {"realm": "http://127.0.0.1:5001", "service": "test", "issuer": "test", "rootcertbundle": file("ca.crt")}},
    });
    let _server = registry.serve_also(&network, config);
    eventually("the registry", || network.connect("192.0.2.2:443").is_ok());
    world.move_to(&network);
    world.set("NO_PROXY", "192.0.2.2,127.0.0.1");

    pull(&world, "192.0.2.2/team/dev:1").exits(125).says("certificate");
    world.set("SSL_CERT_FILE", world.dir().join("ca.crt").display().to_string());
    pull(&world, "192.0.2.2/team/dev:1").ok();
    pull(&world, "192.0.2.2/team/other:1").exits(125).says("refused access");
}

#[test]
fn a_pull_that_cannot_work_says_why() {
    let (world, registry) = (World::bare(), Registry::open());
    pull(&world, &registry.reference("none")).exits(125).says("does not exist");
    pull(&world, &format!("{}/dev", closed_address())).exits(125).says("could not reach").says("refused");
    pull(&world, &format!("http://{}", registry.reference("1"))).exits(125).says("is not a registry reference");
}

#[test]
fn the_tallest_image_allowed_starts() {
    let (world, registry) = (World::bare(), Registry::open());
    let mut layers = vec![Layer::with_bash().tar()];
    layers.extend((1..=110).map(|number| Layer::new().file("top", number.to_string()).tar()));
    let layers: Vec<&[u8]> = layers.iter().map(Vec::as_slice).collect();
    registry.push("tall", &layers[..110], &[]);
    registry.push("taller", &layers, &[]);
    pull(&world, &registry.reference("tall")).ok();
    assert_eq!(inside(&world, &registry.reference("tall"), "cat /top").ok().stdout, "109");
    pull(&world, &registry.reference("taller")).exits(125).says("more than 110 layers");
}
