//! Embeds every component in plugins/dist with its description.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let dist = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../plugins/dist");
    println!("cargo::rerun-if-changed=../../plugins/dist");
    let mut files: Vec<PathBuf> = fs::read_dir(dist)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    files.sort();
    let mut table = String::new();
    for component in files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "wasm")) {
        let _ =
            writeln!(table, "(include_str!({:?}), include_bytes!({component:?})),", component.with_extension("json"));
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("bundled.rs"), format!("&[{table}]"))
}
