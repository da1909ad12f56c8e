//! Links the program at a fixed address. Moving its 80,000 pointers took half of each start, and 1.3 MB of each keeper.

fn main() {
    println!("cargo::rerun-if-env-changed=PRESTAGE_PIE");
    let is_static = std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if !is_static && std::env::var_os("PRESTAGE_PIE").is_none() {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
