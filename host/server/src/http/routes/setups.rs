//! Scans, and runs of `prestage setup`.

use std::time::Duration;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use prestage::Result;
use prestage::access::Role::{Admin, Launch, View};
use prestage::model::Context;
use prestage::scan::ScanRepository;
use prestage::setup::{FindSetup, ListSetups, NewSetup, ReadScreenshot, RunSetup, SetupRun, SetupStatus};
use schemars::SchemaGenerator;
use serde_json::json;

use super::preparing::on_record;
use super::{Waiting, page_of, run};
use crate::http::fields::{Fields, Object};
use crate::http::hints;
use crate::http::openapi::binary;
use crate::http::page::{Page, Paging};
use crate::http::reply::{Created, Reply, Stage, WithStatus, response};
use crate::http::route::{Asked, Route};
use crate::http::stream::Events;

/// A run may be driven by any process, which tells only the store.
const POLL: Duration = Duration::from_millis(200);
const PNG: &str = "image/png";

pub fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /v1/scans", "scan", Launch, run::<ScanRepository>),
        Route::new("POST /v1/setups", "newSetup", Admin, create).keyed(),
        Route::new("GET /v1/setups", "listSetups", View, list).with::<Paging>(),
        Route::new("GET /v1/setups/{id}", "showSetup", View, show),
        Route::new("POST /v1/setups/{id}/run", "runSetup", Admin, drive)
            .with::<Waiting>()
            .about("Takes a pending or waiting run as far as it goes. It goes on if the client leaves."),
        Route::new("GET /v1/setups/{id}/screenshot", "readScreenshot", View, screenshot),
        Route::new("GET /v1/setups/{id}/events", "followSetup", View, follow)
            .about("Sends the run as a `setup` event each time that it changes, until it has ended or needs input."),
    ]
}

/// A client has no use for the host's paths, or for the flags of `prestage setup`.
fn shown(run: SetupRun) -> SetupRun {
    let screenshot = run.screenshot.is_some().then(|| format!("/v1/setups/{}/screenshot", run.id).into());
    let error = run.error.map(|error| hints::for_fields(error, &Fields::of::<NewSetup>()));
    SetupRun { screenshot, error, record_file: None, ..run }
}

/// A run names a launch just before making it. A client hears of it only once it can follow it.
async fn find(asked: &Asked, id: &str) -> Result<SetupRun> {
    let mut run = asked.run(FindSetup { id: id.into() }).await?;
    if let Some(last) = run.launches.last()
        && on_record(asked.launcher()?, last).await?.is_none()
    {
        run.launches.pop();
    }
    Ok(shown(run))
}

async fn create(asked: Asked, new: NewSetup) -> Result<Created<SetupRun>> {
    asked.run(new).await.map(shown).map(WithStatus)
}

async fn list(asked: Asked, runs: ListSetups) -> Result<Json<Page<SetupRun>>> {
    page_of(&asked, asked.run(runs).await?.into_iter().map(shown).collect())
}

async fn show(asked: Asked, run: FindSetup) -> Result<Json<SetupRun>> {
    find(&asked, &run.id).await.map(Json)
}

async fn drive(asked: Asked, run: RunSetup) -> Result<Stage<Json<SetupRun>, SetupRun>> {
    let (id, launcher, waits) = (run.id.clone(), asked.launcher()?.clone(), asked.waits()?);
    let mut driven = asked.api.work.spawn(async move { Box::pin(launcher.run(run)).await });
    loop {
        if let Ok(ended) = tokio::time::timeout(POLL, &mut driven).await {
            return Ok(Stage::Done(Json(shown(ended.or_fail("internal", "finish the run")??))));
        }
        if !waits && let run @ SetupRun { status: SetupStatus::Running, .. } = find(&asked, &id).await? {
            return Ok(Stage::UnderWay(WithStatus(run)));
        }
    }
}

/// Each event is the whole run, so a client that comes back has missed nothing.
async fn follow(asked: Asked, FindSetup { id }: FindSetup) -> Result<Events> {
    let mut run = find(&asked, &id).await?;
    Ok(Events::open(&asked)?.start(move |events| async move {
        let mut sent = json!(null);
        loop {
            let current = json!(run);
            if current != sent {
                events.send("setup", None, &current).await?;
                sent = current;
            }
            if !matches!(run.status, SetupStatus::Pending | SetupStatus::Running) {
                return Ok(());
            }
            tokio::time::sleep(POLL).await;
            run = find(&asked, &id).await?;
        }
    }))
}

async fn screenshot(asked: Asked, read: ReadScreenshot) -> Result<Picture> {
    Ok(Picture(asked.run(read).await?.png))
}

struct Picture(Vec<u8>);

impl IntoResponse for Picture {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, PNG)], self.0).into_response()
    }
}

impl Reply for Picture {
    fn describe(_: &mut SchemaGenerator) -> Object {
        response(StatusCode::OK, PNG, binary())
    }
}
