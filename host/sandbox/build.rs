//! Builds the runner as a static program, which the library then embeds.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

fn main() {
    for source in ["../runner", "../wire", "../mask"] {
        println!("cargo::rerun-if-changed={source}");
    }
    let var = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let (target, out) = (var("TARGET"), PathBuf::from(var("OUT_DIR")));
    // Naming a folder lets clippy, tests and release builds share one build of the runner.
    let build_dir = env::var_os("PRESTAGE_RUNNER_BUILD_DIR").map_or_else(|| out.join("build"), PathBuf::from);
    let status = Command::new(var("CARGO"))
        .args(["build", "--package", "prestage-runner", "--profile", "runner", "--target", &target])
        .env("CARGO_TARGET_DIR", &build_dir)
        .env("CARGO_BUILD_BUILD_DIR", &build_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo runs");
    assert!(
        status.success(),
        "the runner did not build; it needs the C library's static archive (libc6-dev, glibc-static)"
    );

    let runner =
        std::fs::read(build_dir.join(Path::new(&target).join("runner/prestage-runner"))).expect("it was built");
    println!("cargo::rustc-env=RUNNER_DIGEST={}", hex::encode(&Sha256::digest(&runner)[..16]));
    std::fs::write(out.join("runner"), runner).expect("OUT_DIR is writable");
}
