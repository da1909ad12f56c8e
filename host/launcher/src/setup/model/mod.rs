//! A model takes over where the scan and the diagnoses fail. It proposes, and Prestage's own checks decide.

mod conversation;
mod endpoint;
mod tools;
mod wire;

use std::time::Duration;

use prestage_model::{Choice, Error, FailurePolicy, LaunchId, Result, Setup};

use self::conversation::Conversation;
pub use self::endpoint::Endpoint;
use self::tools::Tool;
use self::wire::Answer;
use super::attempt::{Failure, describe, shell};
use super::browser::Browser;
use super::drive::{Driver, Found};
use super::record::local_url;
use super::{Author, Record, Storage};
use crate::scan::script::folder;

/// The billable tokens that a model may use in one run, unless it is given another budget.
pub const DEFAULT_BUDGET: u64 = 300_000;

const INSTRUCTIONS: &str = include_str!("instructions.txt");
const MAX_TURNS: usize = 100;
/// Replies in a row that call no tool.
const MAX_IDLE_TURNS: usize = 2;
const MAX_PLANS: usize = 8;
const NUDGE: &str = "Nothing is proven until try_plan succeeds. Call a tool.";
const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);

/// The model's sandbox, and the record that its plans start from.
struct Bench {
    id: LaunchId,
    base: Record,
    plans: usize,
}

impl Driver<'_> {
    pub async fn ask_model(&mut self, endpoint: Endpoint, base: Record, failure: &Failure) -> Result<Found> {
        if self.place.starts_with_secrets() {
            let message = "no model was asked, since its commands would run beside the secrets of the first profile";
            return Ok(Found::Nothing(Error::new("setup.model", message).hint("add --existing-profile replace")));
        }
        self.note(format!("Handing over to {endpoint}"), None).await?;
        // Like any agent, the model comes after the script that has the secrets, and after the search for them.
        let setup = Setup { start: None, on_failure: FailurePolicy::Continue, ..self.once(&base) };
        let base = Record { author: Author::Model, url: None, ..base };
        let launch = self.launch(Choice::Script(setup), true).await?;
        launch.error.map_or(Ok(()), Err)?;

        let budget = self.stored.request.budget.unwrap_or(DEFAULT_BUDGET);
        let mut conversation = Conversation::new(endpoint, INSTRUCTIONS, tools::definitions(), budget);
        conversation.say(&self.brief(&base, failure));
        let (mut bench, mut idle) = (Bench { id: launch.id, base, plans: 0 }, 0);
        for _ in 0..MAX_TURNS {
            let reply = conversation.reply(&mut self.stored.run.tokens).await;
            self.save().await?;
            let reply = match reply {
                Ok(reply) => reply,
                Err(error) => return Ok(Found::Nothing(error)),
            };
            if let Some(first) = reply.text.lines().find(|line| !line.trim().is_empty()) {
                self.note(format!("Model: {first:.160}"), Some(&reply.text)).await?;
            }
            idle = if reply.calls.is_empty() { idle + 1 } else { 0 };
            match idle {
                0 => {}
                1..=MAX_IDLE_TURNS => conversation.say(NUDGE),
                _ => break,
            }
            let mut answers = Vec::new();
            for call in reply.calls {
                let (text, png) = match call.input.and_then(|input| Tool::read(&call.name, input)) {
                    Err(mistake) => (format!("Not run: {mistake}"), None),
                    Ok(tool) => match self.use_tool(tool, &mut bench).await? {
                        Ok(answer) => answer,
                        Err(found) => return Ok(found),
                    },
                };
                answers.push(Answer { id: call.id, text: self.inputs.secrets().mask_str(&text), png });
            }
            conversation.answer(answers);
        }
        Ok(Found::Nothing(Error::new("setup.model", "the model stopped with no plan that passed the checks")))
    }

    fn brief(&self, base: &Record, failure: &Failure) -> String {
        let absent: Vec<_> = self.absent().into_iter().map(|need| format!("{} ({})", need.name, need.found)).collect();
        let brief = format!(
            "The plan that was tried:\n{}\n\nIt failed: {}\n{}\n\nVariables that are set: {:?}\n\
             Keys that the repository asks for and nobody has given: {absent:?}",
            serde_json::json!(base),
            failure.error,
            failure.output,
            self.inputs.variable_names(),
        );
        self.inputs.secrets().mask_str(&brief)
    }

    /// The tool's answer, or the end of the session.
    async fn use_tool(&mut self, tool: Tool, bench: &mut Bench) -> Result<Result<(String, Option<Vec<u8>>), Found>> {
        let (title, mut png) = (tool.title(), None);
        let run = async |text: &str, input: &[u8], timeout| {
            let text = format!("cd {}\n{text}", folder(self.subfolder.as_deref().unwrap_or(".")));
            let (outcome, output) = shell(self.launcher, &bench.id, &text, input, timeout).await?;
            Ok::<_, Error>(format!("{output}\n[{}]", describe(&outcome)))
        };
        let text = match tool {
            Tool::Bash { command, timeout_seconds } => {
                let timeout = timeout_seconds.map_or(COMMAND_TIMEOUT, Duration::from_secs);
                run(&command, &[], timeout.clamp(Duration::from_secs(1), 10 * COMMAND_TIMEOUT)).await?
            }
            Tool::ReadFile { path, from_line } => {
                let (path, from) = (folder(&path), from_line.unwrap_or(1).max(1));
                run(&format!("tail -n +{from} {path} | head -c 6000"), &[], COMMAND_TIMEOUT).await?
            }
            Tool::WriteFile { path, content } => {
                let write = format!("mkdir -p \"$(dirname {0})\" && cat >{0}", folder(&path));
                run(&write, content.as_bytes(), COMMAND_TIMEOUT).await?
            }
            Tool::Screenshot { url } if local_url(&url).is_none() => "Only a URL on localhost can be shown.".into(),
            Tool::Screenshot { url } => {
                let look = async {
                    let mut browser =
                        Browser::open(self.launcher, &bench.id, self.inputs.hidden_on_pages(&bench.base)).await?;
                    let page = browser.visit(&url).await?;
                    png = Some(browser.screenshot().await?);
                    Ok(page.summary())
                };
                look.await.unwrap_or_else(|error: Error| error.message)
            }
            Tool::NeedInput { names, for_install, reason } => {
                let store_as = if for_install { Storage::Secret } else { Storage::Variable };
                let found = self.inputs.secrets().mask_str(&format!("the model: {reason:.300}"));
                let set = self.inputs.variable_names();
                let known = |name: &String| self.wanted.iter().find(|need| need.name == *name).map(|it| &it.found);
                let names = names.iter().filter(|name| !set.contains(&name.as_str()));
                let needs: Vec<_> =
                    names.map(|name| self.inputs.need(name, store_as, known(name).unwrap_or(&found), false)).collect();
                if !needs.is_empty() {
                    return Ok(Err(Found::Needs(needs, None)));
                }
                "All of those are set already.".into()
            }
            Tool::TryPlan(plan) => match plan.into_record(&bench.base) {
                Err(mistake) => format!("Not run: {mistake}"),
                Ok(record) => {
                    self.note("Trying the model's plan in a fresh sandbox", Some(&record.text())).await?;
                    bench.plans += 1;
                    match self.try_record(&record).await? {
                        Ok(proven) => return Ok(Err(Found::Proven(Box::new(proven)))),
                        Err(failure) if bench.plans == MAX_PLANS => return Ok(Err(Found::Nothing(failure.error))),
                        Err(failure) => format!("No proof: {}\n{}", failure.error, failure.output),
                    }
                }
            },
        };
        self.note(title, Some(&text)).await?;
        Ok(Ok((text, png)))
    }
}
