//! Links the program at a fixed address. Moving its 80,000 pointers cost each start a millisecond, and each keeper 1 MB.

fn main() {
    println!("cargo::rerun-if-env-changed=PRESTAGE_PIE");
    let is_static = std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if !is_static && std::env::var_os("PRESTAGE_PIE").is_none() {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
