//! Launches.

use axum::Json;
use base64::prelude::{BASE64_STANDARD, Engine};
use prestage::Result;
use prestage::access::Role::{self, View};
use prestage::launch::{
    Diff, ListLaunches, Log, NewLaunch, Patch, Push, ReadLog, ReadTimeline, Remove, Restart, Start, Stop, new_id,
};
use prestage::model::{Event, Launch, LaunchId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::preparing::{self, Standing, Starting};
use super::{Waiting, follow, run};
use crate::http::page::{Page, Paging};
use crate::http::reply::{Created, Stage, WithStatus, text};
use crate::http::route::{Asked, Route};
use crate::http::stream::Resume;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /v1/launches", "launch", Role::Launch, launch).with::<Waiting>().keyed().about(
            "Brings a sandbox from nothing to ready, and leaves it running. It goes on if the client leaves. A launch \
             that is refused is an error; one that begins and then fails has the status `failed`.",
        ),
        Route::new("GET /v1/launches", "listLaunches", View, list).fixed(json!({ "before": null })).with::<Paging>(),
        Route::new("GET /v1/launches/{id}", "showLaunch", View, show),
        Route::new("DELETE /v1/launches/{id}", "removeLaunch", Role::Launch, run::<Remove>),
        Route::new("POST /v1/launches/{id}/stop", "stopLaunch", Role::Launch, run::<Stop>),
        Route::new("POST /v1/launches/{id}/start", "startLaunch", Role::Launch, run::<Start>),
        Route::new("POST /v1/launches/{id}/restart", "restartLaunch", Role::Launch, run::<Restart>),
        Route::new("GET /v1/launches/{id}/timeline", "readTimeline", View, timeline)
            .fixed(json!({ "after": 0 }))
            .with::<Paging>(),
        Route::new("GET /v1/launches/{id}/log", "readLog", View, log),
        Route::new("GET /v1/launches/{id}/events", "followLaunch", View, follow::launch).with::<Resume>(),
        Route::new("GET /v1/launches/{id}/diff", "diff", Role::Launch, diff),
        Route::new("POST /v1/launches/{id}/push", "push", Role::Launch, run::<Push>),
    ]
}

async fn launch(asked: Asked, new: NewLaunch) -> Result<Stage<Created<Launch>, Starting>> {
    let id = asked.launch_id.clone().map_or_else(new_id, Ok)?;
    let made_before = match asked.launch_id {
        Some(_) => preparing::on_record(asked.launcher()?, &id).await?,
        None => None,
    };
    let new = NewLaunch { id: Some(id.clone()), ..new };
    match (made_before, asked.waits()?) {
        (Some(_), true) => return Ok(Stage::Done(WithStatus(asked.launcher()?.after_setup(&id).await?))),
        (None, true) => return Ok(Stage::Done(WithStatus(asked.run(new).await?))),
        (Some(_), false) => {}
        (None, false) => preparing::begin(&asked, &id, new).await?,
    }
    Ok(Stage::UnderWay(Starting::answer(id)))
}

/// Reads a launch. One that is not yet on record, since its repository or image is being fetched, gives 202.
#[derive(Deserialize, JsonSchema)]
struct OneLaunch {
    /// The launch.
    id: LaunchId,
}

async fn show(asked: Asked, OneLaunch { id }: OneLaunch) -> Result<Stage<Json<Launch>, Starting>> {
    match preparing::standing(asked.holder()?, &id).await? {
        Standing::OnRecord(launch) => Ok(Stage::Done(Json(*launch))),
        Standing::Preparing(_) => Ok(Stage::UnderWay(Starting::answer(id))),
    }
}

async fn list(asked: Asked, launches: ListLaunches) -> Result<Json<Page<Launch>>> {
    let paging = asked.options::<Paging>()?;
    let before = paging.cursor_by(|cursor| {
        let (created, id) = cursor.split_once('_')?;
        created.parse().ok().zip(id.parse().ok())
    })?;
    let launches = asked.run(ListLaunches { before, limit: Some(paging.wanted()?), ..launches }).await?;
    paging.page(launches, |launch| format!("{}_{}", launch.created, launch.id)).map(Json)
}

async fn timeline(asked: Asked, read: ReadTimeline) -> Result<Json<Page<Event>>> {
    let paging = asked.options::<Paging>()?;
    let read = ReadTimeline { after: paging.cursor()?.unwrap_or(0), limit: Some(paging.wanted()?), ..read };
    paging.page(asked.run(read).await?, |event| event.seq).map(Json)
}

/// A stretch of a log. Bytes that are not UTF-8 are replaced.
#[derive(Serialize, JsonSchema)]
pub struct LogText {
    /// Whole lines, with a note where the middle of a long log is left out.
    lines: String,
    /// The last line, while it has no end.
    partial: String,
    /// Where to go on from.
    end: u64,
}

impl From<&Log> for LogText {
    fn from(log: &Log) -> Self {
        Self { lines: text(&log.lines), partial: text(&log.partial), end: log.end }
    }
}

async fn log(asked: Asked, read: ReadLog) -> Result<Json<LogText>> {
    Ok(Json((&asked.run(read).await?).into()))
}

/// How the repository's files differ from the hand-over.
#[derive(Serialize, JsonSchema)]
struct PatchText {
    /// The patch, for reading: bytes that are not UTF-8 are replaced.
    patch: String,
    /// Only if some were, the patch in base64, as `git apply` takes it.
    exact: Option<String>,
    /// Work that the patch does not show, such as other branches and stashes.
    other_work: Vec<String>,
}

async fn diff(asked: Asked, diff: Diff) -> Result<Json<PatchText>> {
    let Patch { patch, other_work } = asked.run(diff).await?;
    let exact = str::from_utf8(&patch).is_err().then(|| BASE64_STANDARD.encode(&patch));
    Ok(Json(PatchText { patch: text(&patch), exact, other_work }))
}
