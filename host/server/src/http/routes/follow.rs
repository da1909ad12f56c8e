//! A launch's timeline and log as one stream. An event's id is `SEQ`, or `SEQ.OFFSET` with the log.

use std::time::Duration;

use futures_util::StreamExt;
use prestage::launch::{LogStamp, ReadLog};
use prestage::model::{Event, LaunchId};
use prestage::{Launcher, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::launches::LogText;
use super::preparing::{self, BEAT, Standing};
use crate::http::fields::invalid;
use crate::http::route::Asked;
use crate::http::stream::{Events, Resume, Sender};

/// The log's files are looked at this often while things happen, and ever less often while nothing does.
const BUSY: Duration = Duration::from_millis(50);
const IDLE: Duration = Duration::from_secs(1);

/// Sends a launch's `timeline` events, from the first or from `Last-Event-ID`, until it has failed or been removed.
#[derive(Deserialize, JsonSchema)]
pub struct Follow {
    /// The launch.
    id: LaunchId,
    /// Also send its log, as `output` events.
    #[serde(default)]
    output: bool,
    /// Give each `timeline` event a `text`, which says it in words.
    #[serde(default)]
    words: bool,
}

#[derive(Serialize)]
struct Worded {
    #[serde(flatten)]
    event: Event,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

struct Follower {
    launcher: Launcher,
    id: LaunchId,
    seq: u64,
    words: bool,
    log: Option<SentLog>,
    last_news: Instant,
}

#[derive(Default)]
struct SentLog {
    end: u64,
    partial: Vec<u8>,
    stamp: Option<LogStamp>,
}

pub async fn launch(asked: Asked, Follow { id, output, words }: Follow) -> Result<Events> {
    let last = Resume::of(&asked)?.unwrap_or_else(|| "0".into());
    let (seq, end) = last.split_once('.').unwrap_or((&last, "0"));
    let (Ok(seq), Ok(end)) = (seq.parse(), end.parse()) else {
        return Err(invalid("the last event's id is not one of a launch"));
    };
    let mut standing = preparing::standing(asked.holder()?, &id).await?;
    let (opening, launcher) = (Events::open(&asked)?, asked.launcher()?.clone());
    Ok(opening.start(move |events| async move {
        let mut shown = None;
        while let Standing::Preparing(progress) = standing {
            if progress != shown {
                events.send("progress", None, &progress).await?;
                shown = progress;
            }
            tokio::time::sleep(BEAT).await;
            standing = preparing::standing(asked.holder()?, &id).await?;
        }
        let log = output.then(|| SentLog { end, ..SentLog::default() });
        Follower { launcher, id, seq, words, log, last_news: Instant::now() }.relay(events).await
    }))
}

impl Follower {
    async fn relay(mut self, events: Sender) -> Result<()> {
        let mut timeline = self.launcher.events(&self.id, self.seq).await?;
        loop {
            let pause = (self.last_news.elapsed() / 10).clamp(BUSY, IDLE);
            let next = match self.log {
                Some(_) => tokio::time::timeout(pause, timeline.next()).await.ok(),
                None => Some(timeline.next().await),
            };
            // What a script printed comes ahead of the event that says how it ended.
            self.send_log(&events).await?;
            let Some(next) = next else { continue };
            let Some(event) = next.transpose()? else { return Ok(()) };
            (self.seq, self.last_news) = (event.seq, Instant::now());
            let text = self.words.then(|| prestage::words::describe(&event.kind));
            events.send("timeline", Some(self.place()), Worded { event, text }).await?;
        }
    }

    async fn send_log(&mut self, events: &Sender) -> Result<()> {
        let Some(sent) = &mut self.log else { return Ok(()) };
        let stamp = Some(self.launcher.log_stamp(&self.id).await?);
        if stamp == sent.stamp {
            return Ok(());
        }
        let log = self.launcher.run(ReadLog { id: self.id.clone(), after: sent.end }).await?;
        let is_news = !log.lines.is_empty() || log.partial != sent.partial;
        let text = LogText::from(&log);
        *sent = SentLog { end: log.end, partial: log.partial, stamp };
        if is_news {
            self.last_news = Instant::now();
            events.send("output", Some(self.place()), text).await?;
        }
        Ok(())
    }

    fn place(&self) -> String {
        self.log.as_ref().map_or_else(|| self.seq.to_string(), |log| format!("{}.{}", self.seq, log.end))
    }
}
