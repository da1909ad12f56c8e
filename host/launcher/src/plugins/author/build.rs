//! Builds a project's component with its language's own tools.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use prestage_model::{Context, Error, Result};
use prestage_plugin::{World, componentize};
use serde::Deserialize;

use super::scaffold::{SDK_FOLDER, write_sdk};
use super::{Language, write};
use crate::plugins::source::{BUILT_FILE, read_component};
use crate::text::{read_text, unix_text};

const CODE: &str = "plugin.build";
const TARGET: &str = "wasm32-unknown-unknown";
const COMPONENTIZE_PY: &str = "componentize-py==0.25.1";
const MAX_MANIFEST_BYTES: usize = 1 << 20;
/// Without this, what a plugin prints would stay in Python's buffer.
const PYTHON_ENTRY: &str = "import sys\nsys.stdout.reconfigure(line_buffering=True)\nfrom plugin import *\n";

type Talk = fn() -> Stdio;

/// Brings a project's plugin.wasm up to date, and returns its path. In a language that Prestage does not build, the
/// file is taken as it is. `talk` gives the place for what each of the language's tools prints.
pub fn build(dir: &Path, talk: Talk) -> Result<PathBuf> {
    let built = dir.join(BUILT_FILE);
    let Some(language) = Language::ALL.into_iter().find(|language| dir.join(language.manifest()).exists()) else {
        let message = format!("{} has no Cargo.toml, pyproject.toml, package.json or {BUILT_FILE}", dir.display());
        let error = Error::new(CODE, message).hint("give a plugin's folder; `prestage plugin new` makes one");
        return if built.exists() { Ok(built) } else { Err(error) };
    };
    let dir = &std::path::absolute(dir).or_fail(CODE, "find the project's folder")?;
    write_sdk(dir)?;
    match language {
        Language::Rust => write(&built, &rust(dir, talk)?)?,
        // These toolchains take seconds, and never give the same bytes twice.
        _ if is_fresh(dir, &built, |_| true) => {}
        Language::Python => python(dir, talk)?,
        Language::Js => js(dir, talk)?,
    }
    Ok(built)
}

/// Refuses a project whose code has changed since its last build, which would put the old rules to work.
pub fn check_built(dir: &Path) -> Result<()> {
    let is_code = |file: &Path| {
        let is_made = [SDK_FOLDER, "target"].iter().any(|folder| file.starts_with(dir.join(folder)));
        !is_made && file.extension().is_some_and(|end| ["rs", "py", "js"].iter().any(|code| end == *code))
    };
    let built = dir.join(BUILT_FILE);
    if !built.exists() || is_fresh(dir, &built, is_code) {
        return Ok(());
    }
    Err(Error::new(CODE, format!("the code in {} has changed since it was built", dir.display()))
        .hint(format!("run `prestage plugin build` there first, or name {} to take it as it is", built.display())))
}

/// Whether `built` is no older than any source file that `counts`.
fn is_fresh(dir: &Path, built: &Path, counts: impl Fn(&Path) -> bool) -> bool {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !matches!(&*name, ".git" | ".venv" | "tests" | "node_modules" | "__pycache__" | "venv" | BUILT_FILE)
    };
    let sources = walkdir::WalkDir::new(dir).min_depth(1).into_iter().filter_entry(is_source).flatten();
    sources
        .filter(|entry| !entry.file_type().is_dir() && counts(entry.path()))
        .map(|entry| modified(entry.path()))
        .max()
        <= Some(modified(built))
}

fn rust(dir: &Path, talk: Talk) -> Result<Vec<u8>> {
    let libraries = run(dir, talk, "rustc", &["--print", "target-libdir", "--target", TARGET], Stdio::piped())?;
    if !Path::new(libraries.trim_end()).exists() {
        return Err(Error::new(CODE, format!("this Rust has no {TARGET} target"))
            .hint(format!("run `rustup target add {TARGET}`")));
    }
    let arguments = ["build", "--release", "--target", TARGET, "--message-format", "json-render-diagnostics"];
    #[derive(Deserialize)]
    struct Artifact {
        filenames: Vec<PathBuf>,
    }
    let messages = run(dir, talk, "cargo", &arguments, Stdio::piped())?;
    let files =
        messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok()).flat_map(|it| it.filenames);
    let module =
        files.rev().find(|file| file.extension().is_some_and(|extension| extension == "wasm")).ok_or_else(|| {
            Error::new(CODE, "cargo built no WebAssembly module")
                .hint("put `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml")
        })?;
    componentize(&read_component(&module)?)
}

/// The table `tool.prestage` of pyproject.toml, or the key `prestage` of package.json.
#[derive(Deserialize)]
struct Declared {
    prestage: Worlds,
}

#[derive(Deserialize)]
struct Worlds {
    worlds: Vec<World>,
}

fn python(dir: &Path, talk: Talk) -> Result<()> {
    #[derive(Deserialize)]
    struct Manifest {
        tool: Declared,
        #[serde(default)]
        project: Project,
    }
    #[derive(Default, Deserialize)]
    struct Project {
        #[serde(default)]
        dependencies: Vec<String>,
    }
    let Manifest { tool, project } = read_manifest(dir, Language::Python, |text| toml::from_str(text))?;
    write_world(dir, &tool)?;
    write(&dir.join(".sdk/entry/prestage_entry.py"), PYTHON_ENTRY.as_bytes())?;
    if !dir.join(".sdk/venv/bin/pip").exists() {
        show(dir, talk, "python3", &["-m", "venv", ".sdk/venv"])?;
    }
    let mut install = vec!["-m", "pip", "install", "--quiet", "--disable-pip-version-check", COMPONENTIZE_PY];
    install.extend(project.dependencies.iter().map(String::as_str));
    show(dir, talk, ".sdk/venv/bin/python", &install)?;
    let componentize = |arguments: &[&str]| {
        let start = ["VIRTUAL_ENV=.sdk/venv", ".sdk/venv/bin/componentize-py", "-q", "-d", ".sdk/wit", "-w", "plugin"];
        show(dir, talk, "env", &[&start, arguments].concat())
    };
    // For editors and type checkers. The tool will not overwrite them.
    let _ = fs::remove_dir_all(dir.join(".sdk/python"));
    componentize(&["bindings", ".sdk/python"])?;
    componentize(&["componentize", "-p", ".", "-p", ".sdk/entry", "-o", BUILT_FILE, "prestage_entry"])
}

fn js(dir: &Path, talk: Talk) -> Result<()> {
    write_world(dir, &read_manifest(dir, Language::Js, |text| serde_json::from_str(text))?)?;
    let tool = "node_modules/.bin/componentize-js";
    if !dir.join(tool).exists() {
        show(dir, talk, "npm", &["install", "--include=dev", "--no-audit", "--no-fund"])?;
    }
    let arguments = ["plugin.js", "-w", ".sdk/wit", "-n", "plugin", "-o", BUILT_FILE, "-d", "http", "fetch-event"];
    show(dir, talk, tool, &arguments)
}

fn read_manifest<T, E: std::fmt::Display>(
    dir: &Path,
    language: Language,
    parse: fn(&str) -> Result<T, E>,
) -> Result<T> {
    let file = dir.join(language.manifest());
    let hint = match language {
        Language::Js => r#"it needs "prestage": {"worlds": ["output-parser"]}, or whichever worlds the plugin exports"#,
        _ => r#"it needs [tool.prestage] with worlds = ["output-parser"], or whichever worlds the plugin exports"#,
    };
    parse(&unix_text(&read_text(&file, CODE, MAX_MANIFEST_BYTES)?))
        .or_fail(CODE, format_args!("read {}", file.display()))
        .map_err(|error| error.hint(hint))
}

/// These toolchains build for one world, so the project's worlds are joined in one.
fn write_world(dir: &Path, declared: &Declared) -> Result<()> {
    let includes: String =
        declared.prestage.worlds.iter().map(|world| format!("    include {};\n", world.as_str())).collect();
    let text = format!("package prestage:plugin@0.1.0;\n\nworld plugin {{\n{includes}}}\n");
    write(&dir.join(SDK_FOLDER).join("wit/project.wit"), text.as_bytes())
}

fn show(dir: &Path, talk: Talk, program: &str, arguments: &[&str]) -> Result<()> {
    run(dir, talk, program, arguments, talk()).map(drop)
}

fn run(dir: &Path, talk: Talk, program: &str, arguments: &[&str], stdout: Stdio) -> Result<String> {
    let mut command = Command::new(if program.contains('/') { dir.join(program) } else { program.into() });
    match command.args(arguments).current_dir(dir).stdout(stdout).stderr(talk()).output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into()),
        Ok(output) => {
            let message = format!("`{program} {}` failed ({})", arguments.join(" "), output.status);
            Err(Error::new(CODE, message).hint("its own messages are above"))
        }
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            Err(Error::new(CODE, format!("this build needs `{program}`, which was not found"))
                .hint("install it, or put it on the PATH"))
        }
        Err(cause) => Err(cause).or_fail(CODE, format_args!("run `{program}`")),
    }
}
