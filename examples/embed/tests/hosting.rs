//! Runs the service against a real sandbox, with curl as its customer.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

use prestage::{Home, Launcher, Operation};
use serde_json::{Value, json};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

struct Service(Child);

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn printed(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?}");
    String::from_utf8(output.stdout).unwrap()
}

async fn run<O: Operation>(launcher: &Launcher, request: Value) -> Value {
    json!(launcher.run(serde_json::from_value::<O>(request).unwrap()).await.unwrap())
}

/// What a library could change for the whole of a process. Tokio may catch `SIGCHLD`, wasmtime catches `SIGILL` and
/// `SIGFPE`, and glibc has signals of its own.
fn global_state(pid: u32) -> Vec<String> {
    let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let shown = |line: &str| match line.split_once(":\t")? {
        (name @ ("SigCgt" | "SigIgn"), mask) => {
            Some(format!("{name} {:x}", u64::from_str_radix(mask, 16).unwrap() & 0x7ffe_ff77))
        }
        ("Umask" | "NoNewPrivs" | "Seccomp" | "CapEff", _) => Some(line.to_owned()),
        _ => None,
    };
    let links = ["cwd", "ns/mnt", "ns/net"].map(|it| format!("{:?}", fs::read_link(format!("/proc/{pid}/{it}"))));
    read("status").lines().filter_map(shown).chain([read("limits"), read("cgroup")]).chain(links).collect()
}

#[tokio::test]
async fn a_customer_gets_a_sandbox_and_the_library_leaves_the_process_as_it_was() {
    let home = tempfile::tempdir_in(SCRATCH).unwrap();
    let root = printed(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/make-test-root")).arg(SCRATCH));
    let launcher = Launcher::builder(Home::at(&home).unwrap()).build();
    run::<prestage::images::ImportImage>(&launcher, json!({ "name": "hosting", "file": root.trim() })).await;
    let token = json!({ "name": "customer", "role": "admin", "scope": "acme/web/shop" });
    let token = run::<prestage::access::CreateToken>(&launcher, token).await;
    let token = format!("Authorization: Bearer {}", token["secret"].as_str().unwrap());

    let mut command = Command::new(env!("CARGO_BIN_EXE_hosting"));
    // The builder was not asked to read the environment.
    command.arg(home.path()).arg("127.0.0.1:0").env("PRESTAGE_BACKEND", "none-such");
    let mut service = Service(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let (mut stdout, mut stderr) = (BufReader::new(service.0.stdout.take().unwrap()), service.0.stderr.take().unwrap());
    let mut url = String::new();
    stdout.read_line(&mut url).unwrap();
    let curl = |path: &str, args: &[&str]| {
        let url = format!("{}/sandboxes{path}", url.trim());
        printed(Command::new("curl").args(["-sS", "--noproxy", "*", "--max-time", "300", &url]).args(args))
    };
    assert!(curl("", &["--json", "{}"]).contains("access.token"));
    let before = global_state(service.0.id());

    let order = json!({ "script": "echo ::step::Greet; echo WHO=world >> $PS_ENV" });
    let launch = curl("", &["-H", &token, "--json", &order.to_string()]);
    let id = serde_json::from_str::<Value>(&launch).unwrap()["id"].as_str().expect(&launch).to_owned();
    let answer =
        curl(&format!("/{id}/commands"), &["-H", &token, "--data", "echo hello $WHO | tee note; echo no >&2; false"]);
    let expected = json!({ "outcome": { "result": "exited", "code": 1 }, "stdout": "hello world\n", "stderr": "no\n" });
    let refused = curl(&format!("/{id}"), &["-H", &token, "-X", "DELETE"]);
    curl(&format!("/{id}?force=true"), &["-H", &token, "-X", "DELETE"]);
    assert_eq!(serde_json::from_str::<Value>(&answer).unwrap(), expected);
    assert!(refused.contains("work.unpulled"), "{refused}");
    let events = curl(&format!("/{id}/events"), &["-H", &token]);
    assert!(events.contains(r#""name":"Greet""#) && events.contains(r#""kind":"removed""#), "{events}");

    assert_eq!(global_state(service.0.id()), before);
    drop(service);
    let mut said = String::new();
    stdout.chain(&mut stderr).read_to_string(&mut said).unwrap();
    assert_eq!(said, "");
}
