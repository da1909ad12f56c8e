//! A record as a profile's two scripts.

use std::time::Duration;

use prestage_model::Setup;

use super::inputs::Grants;
use super::record::local_url;
use super::{App, Author, Record, Step};
use crate::profiles::TAKE_HAND_OVER;
use crate::scan::script::{Script, copy_example, folder, set_variable, within};
use crate::util::quote;

pub const AWAIT_APP: &str = include_str!("await_app.sh");

pub const FINISH: &str = "Finish installing";
pub const SERVICES: &str = "Start services";
pub const BUILD: &str = "Build";
pub const MIGRATE: &str = "Migrate";
const START: &str = "Start the app";

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Seconds for a server to open its port; and for a command that may be no server at all.
const SERVER_PATIENCE: u32 = 120;
const UNKNOWN_PATIENCE: u32 = 20;
/// Seconds to go on waiting once another port has opened, such as a debugger's: for one that was proven, one that the
/// scan guessed, and any at all.
const PROVEN_GRACE: u32 = 60;
const GUESS_GRACE: u32 = 15;
const UNKNOWN_GRACE: u32 = 4;

/// What the scripts are made from, beside the record.
pub struct Setting<'a> {
    pub grants: &'a Grants,
    /// Where the project lies in its checkout, if not at the top.
    pub subfolder: Option<&'a str>,
    /// The profile that runs first, and whether it has secrets.
    pub first: Option<(String, bool)>,
}

impl Setting<'_> {
    pub fn setup(&self, record: &Record) -> Setup {
        let (for_install, for_app) = (&self.grants.install, self.grants.for_app(record));
        let secrets: Vec<&String> = for_install.iter().chain(for_app).collect();
        // A process can read the environment of the script that started it, so a model's commands get one of their own.
        let apart = record.author == Author::Model
            && (!secrets.is_empty() || self.first.as_ref().is_some_and(|(_, has_secrets)| *has_secrets));

        let mut script = self.begin();
        script.0.extend(secrets.iter().map(|name| format!("export -n {name}")));
        let packages = format!("sudo apt-get update -q\nsudo apt-get install -qy {}", record.packages.join(" "));
        let packages = Some(packages).filter(|_| !record.packages.is_empty());
        script.step("Get tools", packages.into_iter().chain(commands(&record.prepare)).collect());
        if !apart {
            fill_in(&mut script, record);
        }
        self.install(&mut script, record);
        if !apart {
            script.step(FINISH, commands(&record.after_install));
        }

        let mut start = self.begin();
        let preamble = start.0.len();
        if apart {
            fill_in(&mut start, record);
            start.step(FINISH, commands(&record.after_install));
            start.0.push(TAKE_HAND_OVER.into());
        }
        start.step(SERVICES, commands(&record.services));
        start.step(BUILD, commands(&record.build));
        start.step(MIGRATE, commands(&record.migrate));
        serve(&mut start, record);
        script.0.extend(self.tell_the_agent(record));

        let below = |glob: &String| match self.subfolder {
            Some(subfolder) if glob.trim_end_matches('/').contains('/') && !glob.starts_with("**") => {
                format!("/{}/{}", globset::escape(subfolder), glob.trim_start_matches('/'))
            }
            _ => glob.clone(),
        };
        Setup {
            script: script.text(),
            start: (start.0.len() > preamble).then(|| start.text()),
            secrets: secrets.iter().map(|&name| self.grants.reference(name)).collect(),
            setup_only: for_install.iter().cloned().collect(),
            first: self.first.as_ref().map(|(name, _)| name.clone()),
            timeout: TIMEOUT,
            snapshot: true,
            watch: record.watch.iter().map(below).collect(),
            ..Setup::default()
        }
    }

    /// Bash text that runs these steps from the repository's folder.
    pub fn text(&self, steps: &[Step]) -> String {
        self.enter().into_iter().chain(commands(steps)).collect::<Vec<_>>().join("\n")
    }

    fn enter(&self) -> Option<String> {
        self.subfolder.map(|subfolder| format!("cd {}", folder(subfolder)))
    }

    fn begin(&self) -> Script {
        Script(["set -eo pipefail".into()].into_iter().chain(self.enter()).collect())
    }

    fn install(&self, script: &mut Script, record: &Record) {
        // A tool may refuse to read settings that name a variable which is not there at all.
        let blank = self.grants.install.iter().chain(&self.grants.blank);
        script.0.extend(self.grants.blank.iter().map(|name| format!("export {name}=")));
        script.0.extend(blank.map(|name| format!("echo {name}= >>\"$PS_ENV\"")));
        let names = Vec::from_iter(self.grants.install.iter().map(String::as_str)).join(" ");
        let with_secrets = |step: &Step| match names.as_str() {
            "" => command(step),
            names => format!("(\nexport {names}\n{}\n)", command(step)),
        };
        let mut lines: Vec<String> = record.install.iter().map(with_secrets).collect();
        for Step { dir, path, .. } in &record.install {
            let own = path.as_ref().map(|path| dir.as_ref().map_or(path.clone(), |dir| format!("{dir}/{path}")));
            lines.extend(own.map(|own| format!("echo \"$PWD\"/{} >>\"$PS_PATH\"", quote(&own))));
        }
        script.step("Install dependencies", lines);
    }

    fn tell_the_agent(&self, record: &Record) -> Vec<String> {
        let as_step = |app: &App| Step { dir: app.dir.clone(), run: app.run.clone(), path: None };
        let main = record.start.iter().find(|app| app.url == record.url).or(record.start.first());
        let start: Vec<_> = main.map(as_step).into_iter().collect();
        let roles = [("INSTALL", &record.install), ("START", &start), ("TEST", &record.test)];
        let roles = roles.into_iter().filter(|(_, steps)| !steps.is_empty()).map(|(it, steps)| (it, self.text(steps)));
        let hand_over = |(role, value): (&str, String)| {
            let entry = format!("PRESTAGE_{role}<<PRESTAGE_END\n{value}\nPRESTAGE_END");
            format!("printf '%s\\n' {} >>\"$PS_ENV\"", quote(&entry))
        };
        roles.chain(record.url.clone().map(|url| ("APP_URL", url))).map(hand_over).collect()
    }
}

fn command(step: &Step) -> String {
    within(step.dir.as_deref().unwrap_or("."), step.path.as_deref(), &step.run)
}

fn commands(steps: &[Step]) -> Vec<String> {
    steps.iter().map(command).collect()
}

fn fill_in(script: &mut Script, record: &Record) {
    let copies = record.env_files.iter().map(|file| copy_example(&file.to, &file.from));
    let values =
        record.variables.iter().filter_map(|it| set_variable(&it.name, it.generate.as_deref(), it.value.as_deref()));
    script.step("Fill in variables", copies.chain(values).collect());
}

fn serve(script: &mut Script, record: &Record) {
    if record.start.is_empty() {
        return;
    }
    // Some development servers quit at the end of their input, so theirs has none.
    let mut lines = vec![AWAIT_APP.into(), "exec {endless}<> <(:)".into()];
    for (number, app) in record.start.iter().enumerate() {
        let port = app.url.as_deref().and_then(local_url).and_then(|url| url.port_or_known_default());
        let (grace, patience) = match (port, &record.url) {
            (Some(_), Some(_)) => (PROVEN_GRACE, SERVER_PATIENCE),
            (Some(_), None) => (GUESS_GRACE, SERVER_PATIENCE),
            (None, _) => (UNKNOWN_GRACE, UNKNOWN_PATIENCE),
        };
        let dir = folder(app.dir.as_deref().unwrap_or("."));
        lines.extend([
            format!("listening >/tmp/prestage-app-{number}.ports"),
            format!("(\ncd {dir}\n{}\n) <&\"$endless\" &", app.run),
            format!("await_app {number} $! {} {grace} {patience}", port.unwrap_or(0)),
        ]);
    }
    script.step(START, lines);
}
