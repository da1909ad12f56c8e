use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use jiff::Timestamp;
use prestage::Launcher;
use prestage::launch::{FindLaunch, ListLaunches, ReadLog, ReadTimeline};
use prestage::model::{BackendKind, Event, EventKind, Launch, LaunchId, Scope, Status, Work};

use crate::launch_flags::IdArg;
use crate::live::readable_lines;
use crate::{events, output};

const FOLLOW_PAUSE: Duration = Duration::from_millis(100);

/// List the launches that have a sandbox
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage ls --all --limit 10")]
pub struct Ls {
    /// Also list those that failed or were removed
    #[arg(long, short)]
    all: bool,
    /// List only those in this scope
    #[arg(long)]
    scope: Option<Scope>,
    /// List at most this many [default with --all: 100]
    #[arg(long, value_name = "COUNT")]
    limit: Option<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Ls {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let limit = self.limit.or(self.all.then_some(100));
        let launches = launcher.run(ListLaunches { all: self.all, scope: self.scope, before: None, limit }).await?;
        match &launches[..] {
            _ if self.json => output::json(&launches)?,
            [] => output::note(
                "No launch has a sandbox. `prestage run` makes one, and `prestage ls --all` lists past ones.",
            ),
            _ => output::table(["ID", "STATUS", "AGE", "PROJECT", "PROFILE", "NOTE"], launches.iter().map(row))?,
        }
        Ok(())
    }
}

fn row(launch: &Launch) -> [String; 6] {
    let work = match (launch.status, launch.work) {
        (Status::Stopped, Work::Unpulled) => Some("work to pull"),
        (Status::Stopped, Work::Unknown) => Some("may hold work"),
        _ => None,
    };
    let error = launch.error.iter().map(|error| error.message.clone());
    let warnings = launch.warnings.iter().map(|warning| format!("warning: {warning}"));
    let backend = (launch.backend != BackendKind::Native).then(|| format!("on {}", launch.backend.as_str()));
    let notes: Vec<_> = backend.into_iter().chain(work.map(String::from)).chain(error).chain(warnings).collect();
    let age = match Timestamp::now().duration_since(launch.created).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86400),
    };
    let profile = launch.profile.clone().unwrap_or("-".into());
    [launch.id.to_string(), launch.status.as_str().into(), age, launch.scope.to_string(), profile, notes.join("; ")]
}

#[derive(clap::Args)]
struct Followed {
    #[command(flatten)]
    id: IdArg,
    /// Go on printing until the sandbox stops
    #[arg(long, short)]
    follow: bool,
}

impl Followed {
    async fn may_go_on(&self, launcher: &Launcher, id: &LaunchId) -> prestage::Result<bool> {
        let find = FindLaunch { id: id.to_string() };
        Ok(self.follow && matches!(launcher.run(find).await?.status, Status::Starting | Status::Ready))
    }
}

/// Show what happened in a launch, and how long each step took
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage timeline 4f7k2m9x1c --follow")]
pub struct Timeline {
    #[command(flatten)]
    of: Followed,
    /// Print one JSON event a line
    #[arg(long)]
    json: bool,
}

impl Timeline {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let id = self.of.id.resolve(launcher).await?;
        let (mut after, mut open_step) = (0, None);
        loop {
            let more = self.of.may_go_on(launcher, &id).await?;
            for event in launcher.run(ReadTimeline { id: id.clone(), after, limit: None }).await? {
                self.print(&event)?;
                after = event.seq;
                match event.kind {
                    EventKind::StepStarted { name, .. } => open_step = Some((name, event.time)),
                    EventKind::StepFinished { .. } | EventKind::Failed { .. } | EventKind::Stopped { .. } => {
                        open_step = None
                    }
                    _ => {}
                }
            }
            if !more {
                break;
            }
            tokio::time::sleep(FOLLOW_PAUSE).await;
        }
        if let Some((name, began)) = open_step.filter(|_| !self.json) {
            let running = Timestamp::now().duration_since(began).as_millis() as u64;
            output::note(format!(
                "\"{name}\" has been running for {}; `prestage logs {id}` shows its output.",
                events::duration(running)
            ));
        }
        Ok(())
    }

    fn print(&self, event: &Event) -> io::Result<()> {
        if self.json {
            return output::json(event);
        }
        let time = event.time.to_zoned_datetime(jiff::tz::TimeZone::system());
        output::line(format!("{}  {}", time.strftime("%H:%M:%S%.3f"), events::describe(&event.kind)))
    }
}

/// Show the masked output of a launch's script and services
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage logs 4f7k2m9x1c --follow")]
pub struct Logs {
    #[command(flatten)]
    of: Followed,
    /// Print each line as a JSON object
    #[arg(long)]
    json: bool,
}

impl Logs {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let (id, mut after) = (self.of.id.resolve(launcher).await?, 0);
        loop {
            let more = self.of.may_go_on(launcher, &id).await?;
            let log = launcher.run(ReadLog { id: id.clone(), after }).await?;
            self.print(&log.lines)?;
            if !more {
                return Ok(self.print(&log.partial)?);
            }
            after = log.end;
            tokio::time::sleep(FOLLOW_PAUSE).await;
        }
    }

    /// A pipe gets the bytes as they were, and a terminal only text.
    fn print(&self, bytes: &[u8]) -> io::Result<()> {
        if self.json {
            String::from_utf8_lossy(bytes)
                .lines()
                .try_for_each(|line| output::json(&serde_json::json!({ "line": line })))
        } else if io::stdout().is_terminal() {
            readable_lines(bytes).iter().try_for_each(output::line)
        } else {
            io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
        }
    }
}
