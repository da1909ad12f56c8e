//! Writes the profile's bash. Every piece of the file's text goes in quoted.

use std::collections::BTreeMap;
use std::path::Path;

use prestage_model::handover::is_variable_name;
use serde_json::Value;

use super::PORTS;
use super::config::{Build, Command, Config};
use crate::util::quote;

/// Takes names and values in turn, so that all values are worked out before any is set.
const HAND_OVER: &str = r#"hand_over() {
    while (($#)); do
        export "$1=$2"
        printf '%s<<END_OF_VALUE\n%s\nEND_OF_VALUE\n' "$1" "$2" >>"$PS_ENV"
        shift 2
    done
}
"#;

/// The setup script and the start script. `workspace` is from the top of the repository.
pub fn write(config: &Config, workspace: &Path, left_out: &mut Vec<String>) -> (String, Option<String>) {
    let workspace = quote(&workspace.to_string_lossy());
    let head = format!("#!/usr/bin/env bash\n# Made from devcontainer.json.\nset -euo pipefail\ncd {workspace}\n");
    let ports = ports(&config.forward_ports, left_out);
    let variables = [
        variables("containerEnv", &config.container_env, left_out),
        variables("remoteEnv", &config.remote_env, left_out),
        if ports.is_empty() { String::new() } else { format!("hand_over {PORTS} '{ports}'\n") },
    ]
    .concat();
    let variables = if variables.is_empty() { variables } else { format!("\n{HAND_OVER}{variables}") };

    let mut step = |name: &str, command: &Option<Command>, in_background: bool| match command.as_ref().map(bash) {
        Some(Ok(text)) if text.is_empty() => String::new(),
        Some(Ok(text)) if in_background => format!("\n# {name}, which nothing waits for\n(\n{text}) &\n"),
        Some(Ok(text)) => format!("\necho ::step::{name}\n{text}"),
        Some(Err(why)) => {
            left_out.push(format!("{name}: {why}"));
            String::new()
        }
        None => String::new(),
    };
    let setup = [
        step("onCreateCommand", &config.on_create_command, false),
        step("updateContentCommand", &config.update_content_command, false),
        step("postCreateCommand", &config.post_create_command, false),
    ];
    let start = step("postStartCommand", &config.post_start_command, false)
        + &step("postAttachCommand", &config.post_attach_command, true);
    (format!("{head}{variables}{}", setup.concat()), (!start.is_empty()).then(|| head + &start))
}

/// Bash words for `docker build`.
pub fn build_options(build: &Build, left_out: &mut Vec<String>) -> Vec<String> {
    let mut options: Vec<_> = build.target.iter().map(|target| quote(&format!("--target={target}"))).collect();
    for (name, value) in &build.args {
        match word(&format!("--build-arg={name}={}", text(value))) {
            Ok(option) => options.push(option),
            Err(why) => left_out.push(format!("build.args.{name}: {why}")),
        }
    }
    options
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        // As JavaScript writes it: 3000.0 is 3000.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

fn ports(ports: &[Value], left_out: &mut Vec<String>) -> String {
    let number = |port: &String| {
        let local = port.strip_prefix("localhost:").or(port.strip_prefix("127.0.0.1:")).unwrap_or(port);
        let number = local.parse::<std::num::NonZeroU16>().ok();
        left_out
            .extend(number.is_none().then(|| format!("forwardPorts {port}: it is not a port of the sandbox itself")));
        number.map(|number| number.to_string())
    };
    ports.iter().map(text).collect::<Vec<_>>().iter().filter_map(number).collect::<Vec<_>>().join(" ")
}

fn variables(property: &str, variables: &BTreeMap<String, Value>, left_out: &mut Vec<String>) -> String {
    let mut pairs = String::new();
    for (name, value) in variables {
        let value = match value {
            _ if !is_variable_name(name) => Err("bash can have no variable of that name".into()),
            Value::Null => Err("a variable cannot be unset".into()),
            value => word(&text(value)),
        };
        match value {
            Ok(value) => pairs += &format!(" \\\n    {name} {value}"),
            Err(why) => left_out.push(format!("{property}.{name}: {why}")),
        }
    }
    if pairs.is_empty() { pairs } else { format!("hand_over{pairs}\n") }
}

/// Lines that run a command, and fail if it does.
fn bash(command: &Command) -> Result<String, String> {
    Ok(match command {
        Command::Shell(text) if text.trim().is_empty() => String::new(),
        Command::Shell(text) => format!("/bin/sh -c {}\n", word(text)?),
        Command::Words(words) if words.is_empty() => String::new(),
        // As a program, never as one of the shell's own commands.
        Command::Words(words) => {
            format!("(exec -- {})\n", words.iter().map(|it| word(it)).collect::<Result<Vec<_>, _>>()?.join(" "))
        }
        Command::SideBySide(commands) => {
            let commands = commands.values().map(bash).collect::<Result<Vec<_>, _>>()?;
            let start = |text: &String| format!("(\n{text}) &\njobs+=($!)\n");
            let started: String = commands.iter().filter(|text| !text.is_empty()).map(start).collect();
            format!("jobs=()\n{started}for job in \"${{jobs[@]}}\"; do wait \"$job\"; done\n")
        }
    })
}

/// One bash word for text with the format's `${…}` variables in it. Those that it does not define stay as written.
fn word(text: &str) -> Result<String, String> {
    if text.contains('\0') {
        return Err("it holds a NUL character".into());
    }
    let (mut word, mut literal, mut rest) = (String::new(), String::new(), text);
    while let Some((before, (variable, after))) =
        rest.split_once("${").and_then(|(it, open)| Some((it, open.split_once('}')?)))
    {
        literal += before;
        rest = after;
        let mut parts = variable.splitn(3, ':');
        let expansion = match (parts.next().unwrap_or_default(), parts.next(), parts.next()) {
            ("containerWorkspaceFolder" | "localWorkspaceFolder", None, _) => "\"$PWD\"".into(),
            ("containerWorkspaceFolderBasename" | "localWorkspaceFolderBasename", None, _) => "\"${PWD##*/}\"".into(),
            ("devcontainerId", None, _) => "\"$PRESTAGE_LAUNCH\"".into(),
            ("containerEnv", Some(name), default) if is_variable_name(name) => {
                format!("\"$(printenv {name} || printf %s {})\"", quote(default.unwrap_or_default()))
            }
            ("localEnv" | "env", Some(_), Some(default)) => {
                literal += default;
                continue;
            }
            ("localEnv" | "env", Some(name), None) => return Err(format!("it needs the host's variable {name}")),
            _ => {
                literal += &format!("${{{variable}}}");
                continue;
            }
        };
        if !literal.is_empty() {
            word += &quote(&std::mem::take(&mut literal));
        }
        word += &expansion;
    }
    literal += rest;
    Ok(if literal.is_empty() && !word.is_empty() { word } else { word + &quote(&literal) })
}
