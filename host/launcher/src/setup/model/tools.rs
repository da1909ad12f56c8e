//! The model's tools: how they are described to it, and how its calls are read.

use std::collections::BTreeMap;

use prestage_model::handover::is_variable_name;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::setup::{App, Record, Setting, Step};

#[derive(Deserialize)]
#[serde(tag = "name", content = "input", rename_all = "snake_case")]
pub enum Tool {
    Bash {
        command: String,
        timeout_seconds: Option<u64>,
    },
    ReadFile {
        path: String,
        from_line: Option<u64>,
    },
    WriteFile {
        path: String,
        content: String,
    },
    Screenshot {
        url: String,
    },
    NeedInput {
        names: Vec<String>,
        #[serde(default)]
        for_install: bool,
        reason: String,
    },
    TryPlan(Box<Plan>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    keep_install: bool,
    #[serde(default)]
    packages: Vec<String>,
    #[serde(default)]
    variables: BTreeMap<String, String>,
    #[serde(default)]
    watch: Vec<String>,
    install: Option<String>,
    services: Option<String>,
    build: Option<String>,
    migrate: Option<String>,
    start: Option<String>,
    url: Option<String>,
    test: Option<String>,
}

impl Tool {
    pub fn read(name: &str, input: Value) -> Result<Self, String> {
        match serde_json::from_value(json!({ "name": name, "input": input })).map_err(|error| error.to_string())? {
            Self::NeedInput { names, .. } if !names.iter().all(|name| is_variable_name(name)) => {
                Err("each name must be that of an environment variable".into())
            }
            tool => Ok(tool),
        }
    }

    /// For the run's log.
    pub fn title(&self) -> String {
        match self {
            Self::Bash { command, .. } => format!("The model ran `{:.160}`", command.replace('\n', "; ")),
            Self::ReadFile { path, .. } => format!("The model read {path:.160}"),
            Self::WriteFile { path, .. } => format!("The model wrote {path:.160}"),
            Self::Screenshot { url } => format!("The model looked at {url:.160}"),
            Self::NeedInput { names, .. } => format!("The model asked for {:.160}", names.join(", ")),
            Self::TryPlan(_) => "The model's plan gave no proof".into(),
        }
    }
}

impl Plan {
    /// The model's words never reach `prepare` and `install`, which run beside the secrets.
    pub fn into_record(self, base: &Record) -> Result<Record, String> {
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let steps = |text: Option<String>| Vec::from_iter(given(text).map(Step::at_root));
        let mut record = Record {
            packages: self.packages,
            after_install: steps(self.install),
            services: steps(self.services),
            build: steps(self.build),
            migrate: steps(self.migrate),
            start: Vec::from_iter(given(self.start).map(|run| App { dir: None, run, url: given(self.url) })),
            ..base.clone()
        };
        if let Some(test) = given(self.test) {
            record.test = vec![Step::at_root(test)];
        }
        if !self.keep_install {
            (record.prepare, record.install) = (Vec::new(), Vec::new());
        }
        record.watch.extend(self.watch.into_iter().filter(|glob| !base.watch.contains(glob)));
        record.variables.retain(|old| !self.variables.contains_key(&old.name));
        let setting = |(name, value)| Setting { name, value: Some(value), generate: None };
        record.variables.extend(self.variables.into_iter().map(setting));
        if record.start.is_empty() && base.start.iter().any(|app| app.url.is_some()) {
            return Err("this project has a server, so the plan must start it".into());
        }
        record.flaw().map_or(Ok(record), Err)
    }
}

/// Each tool's name, description and JSON Schema.
pub fn definitions() -> Vec<(&'static str, &'static str, Value)> {
    let object =
        |required: &[&str], properties| json!({ "type": "object", "properties": properties, "required": required });
    let text = |description: &str| json!({ "type": "string", "description": description });
    let list =
        |description: &str| json!({ "type": "array", "items": { "type": "string" }, "description": description });
    let (string, number) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    let plan = json!({
        "keep_install": {
            "type": "boolean",
            "description": "Run the tried plan's prepare and install first. Only they get registry tokens.",
        },
        "packages": list("Debian packages to install before all else"),
        "variables": { "type": "object", "additionalProperties": string, "description": "To set, beside the plan's" },
        "install": text("Makes files that are kept; may add folders to the file $PS_PATH. Leaves nothing running."),
        "services": text("Starts databases and the like in the background, and waits for them"),
        "build": string,
        "migrate": string,
        "start": text("Runs the server in the foreground. Leave it out for a library or a command."),
        "url": text("Where the server answers, on localhost"),
        "test": string,
        "watch": list("Globs of further files that the install depends on"),
    });
    vec![
        (
            "bash",
            "Runs bash text in a new shell in the project's folder. Start a server as `CMD >/tmp/log 2>&1 &`.",
            object(&["command"], json!({ "command": string, "timeout_seconds": number })),
        ),
        ("read_file", "Reads up to 6 KB of a file.", object(&["path"], json!({ "path": string, "from_line": number }))),
        ("write_file", "Writes a file.", object(&["path", "content"], json!({ "path": string, "content": string }))),
        ("screenshot", "Shows a page on localhost, with its text.", object(&["url"], json!({ "url": string }))),
        (
            "try_plan",
            "Runs a whole plan in a fresh sandbox and checks it; success ends the session. Commands are bash text, run \
             in the project's folder in the order below. All from services on run at every launch.",
            object(&["keep_install"], plan),
        ),
        (
            "need_input",
            "Ends the session by asking a person for secrets that the project cannot start without.",
            object(
                &["names", "reason"],
                json!({ "names": list("Variable names"), "for_install": { "type": "boolean" }, "reason": string }),
            ),
        ),
    ]
}
