//! Real tools are made to fail, and a setup that prints what they printed ends with the cause and the fix.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Run, World, project_path, request_head};

/// Answers `/401/…` with that status, and so on.
static SERVER: LazyLock<String> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let head = request_head(BufReader::new(&stream));
            let status = match head.first().and_then(|line| line.split('/').nth(1)) {
                Some("401") => "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"test\"",
                Some("403") => "403 Forbidden",
                _ => "404 Not Found",
            };
            _ = write!(&stream, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        }
    });
    url
});

/// Each case of failures.sh, with its problem and something that the user must be told.
fn check(cases: &[(&str, &str, &str)]) {
    let world = World::new();
    let rust = Command::new("rustc").args(["--print", "sysroot"]).finish().ok().stdout;
    let path = format!("{}:{}/bin:{}", project_path("target/tools/bin"), rust.trim(), std::env::var("PATH").unwrap());
    for (case, problem, detail) in cases {
        let dir = tempfile::tempdir().unwrap();
        let mut tool = world.program(project_path("tests/cli/fixtures/failures/failures.sh"));
        let failed = tool.arg(case).current_dir(&dir).env("PATH", &path).env("SERVER", &*SERVER).finish();
        assert_ne!(failed.code, 0, "{failed}");

        let script = format!("cat <<'END-OF-OUTPUT'\n{}\nEND-OF-OUTPUT\nexit {}", failed.stdout, failed.code);
        let sandbox = world.try_launch(&["--no-repo", "--script", &world.script(script), "--on-failure", "fail"]);
        let diagnosis = sandbox.events("diagnosis").pop().unwrap_or_else(|| panic!("no diagnosis of {failed}"));
        assert_eq!(diagnosis["problem"], *problem, "{failed}");
        let [cause, fix] = ["cause", "fix"].map(|field| diagnosis[field].as_str().unwrap());
        assert!(format!("{cause} {fix}").contains(detail), "no {detail:?} in {diagnosis} of {failed}");
        sandbox.launched.clone().exits(125).says(cause).says(fix);
    }
}

#[test]
fn npm() {
    check(&[
        ("npm-401", "registry-auth", "prestage secret set"),
        ("npm-403", "registry-auth", "127.0.0.1"),
        ("npm-404", "package-not-found", "@acme/ui"),
        ("npm-stale", "stale-lockfile", "npm install"),
        ("npm-no-lock", "missing-lockfile", "package-lock.json"),
        ("npm-engine", "wrong-runtime", "node >=99"),
        ("npm-command", "missing-command", "`frobnicate`"),
        ("npm-disk", "disk-full", "disk"),
        ("npm-port", "port-taken", &format!("port {}", SERVER.rsplit(':').next().unwrap())),
        ("npm-memory", "out-of-memory", "max-old-space-size"),
    ]);
}

#[test]
fn pnpm_and_both_yarns() {
    check(&[
        ("pnpm-401", "registry-auth", "127.0.0.1"),
        ("pnpm-variable", "registry-auth", "NPM_TOKEN"),
        ("pnpm-stale", "stale-lockfile", "pnpm-lock.yaml"),
        ("pnpm-engine", "wrong-runtime", "node"),
        ("yarn-401", "registry-auth", "127.0.0.1"),
        ("yarn-variable", "missing-variable", "NPM_TOKEN"),
        ("yarn-stale", "stale-lockfile", "yarn.lock"),
        ("yarn-engine", "wrong-runtime", "node >=99"),
        ("berry-401", "registry-auth", "token"),
        ("berry-variable", "missing-variable", "NPM_TOKEN"),
        ("berry-stale", "stale-lockfile", "yarn.lock"),
    ]);
}

#[test]
fn pip_and_uv() {
    check(&[
        ("pip-401", "registry-auth", "127.0.0.1"),
        ("pip-403", "registry-auth", "127.0.0.1"),
        ("pip-404", "package-not-found", "acme-ui"),
        ("pip-token", "package-not-found", "valid token"),
        ("pip-header", "missing-header", "libpq-dev"),
        ("pip-python", "wrong-runtime", "python >=9"),
        ("pip-memory", "out-of-memory", "--memory"),
        ("python-port", "port-taken", "in use"),
        ("uv-401", "registry-auth", "127.0.0.1"),
        ("uv-stale", "stale-lockfile", "uv lock"),
        ("uv-python", "wrong-runtime", "python >=3.99"),
        ("uv-header", "missing-header", "libpq-fe.h"),
    ]);
}

#[test]
fn cargo_and_go() {
    check(&[
        ("cargo-no-provider", "registry-auth", "token"),
        ("cargo-no-token", "registry-auth", "CARGO_REGISTRIES_ACME_TOKEN"),
        ("cargo-401", "registry-auth", "CARGO_REGISTRIES_ACME_TOKEN"),
        ("cargo-stale", "stale-lockfile", "Cargo.lock"),
        ("cargo-rust", "wrong-runtime", "rust 1.999"),
        ("cargo-linker", "missing-command", "`frobnicate`"),
        ("cargo-library", "missing-library", "libfrobnicate"),
        ("go-401", "registry-auth", "127.0.0.1"),
        ("go-stale", "stale-lockfile", "go mod tidy"),
        ("go-version", "wrong-runtime", "go >= 1.999"),
    ]);
}

#[test]
fn apt_git_and_compose() {
    check(&[
        ("apt-401", "registry-auth", "127.0.0.1"),
        ("apt-unknown", "package-not-found", "frobnicate"),
        ("git-prompt", "git-auth", "127.0.0.1"),
        ("git-401", "git-auth", "127.0.0.1"),
        ("git-403", "git-auth", "127.0.0.1"),
        ("git-404", "git-auth", "private"),
        ("git-disk", "disk-full", "disk"),
        ("compose-variable", "missing-variable", "DB_PASSWORD"),
        ("compose-env-file", "missing-env-file", ".env.local"),
        ("compose-daemon", "no-docker", "daemon"),
    ]);
}

#[test]
fn the_warning_of_a_launch_that_goes_on_has_the_cause_and_the_fix_too() {
    let world = World::new();
    for (script, cause, fix) in [
        ("apt-get install -y jq", "apt must run as root", "`sudo`"),
        ("cmake --version", "no command `cmake`", "apt-get install -y cmake"),
        ("set -u; echo $DEPLOY_KEY", "no value for DEPLOY_KEY", "--secret"),
        ("bash -c 'kill -9 $$'", "was killed", "--memory"),
    ] {
        let warnings = world.set_up(&format!("echo ::step::Install; {script}"), &[]).warnings();
        assert!(warnings.contains(cause) && warnings.contains(fix), "{warnings}");
    }
}

#[test]
fn an_error_in_an_earlier_step_or_in_a_script_that_succeeds_is_not_blamed() {
    let world = World::new();
    for script in ["apt-get install -y jq || true", "apt-get install -y jq || true; echo ::step::Test; false"] {
        assert!(world.set_up(script, &[]).events("diagnosis").is_empty());
    }
}
