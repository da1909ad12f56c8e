//! A hosting service: `hosting STATE-FOLDER ADDRESS`. The README beside this crate walks through it.

use axum::extract::{Json, Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use axum::response::{IntoResponse, Sse, sse};
use axum::routing::{Router, delete, get, post};
use futures_util::StreamExt;
use prestage::background::{Background, TimeLimits};
use prestage::launch::{NewLaunch, Remove, Repository};
use prestage::model::{Choice, LaunchId, Setup};
use prestage::{Error, ErrorKind, Home, Launcher, calls::ShellCall};
use serde::Deserialize;
use serde_json::json;

type Answer<T> = Result<T, (StatusCode, Json<Error>)>;

/// What a customer may choose. The project is that of their token.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Order {
    repository: Option<String>,
    /// In place of the project's default profile.
    script: Option<String>,
}

#[derive(Deserialize)]
struct Removal {
    /// Throws away work that has not been pulled.
    #[serde(default)]
    force: bool,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let [_, folder, address] = &std::env::args().collect::<Vec<_>>()[..] else { anyhow::bail!("give FOLDER ADDRESS") };
    let launcher = Launcher::builder(Home::at(folder)?).image("hosting").build();
    let background = Background::new(&launcher, TimeLimits::default());
    tokio::spawn(async move { background.run().await });
    let routes = Router::new()
        .route("/sandboxes", post(create))
        .route("/sandboxes/{id}", delete(remove))
        .route("/sandboxes/{id}/commands", post(command))
        .route("/sandboxes/{id}/events", get(events));
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, routes.with_state(launcher)).await?)
}

/// If the customer hangs up, axum drops this future, which cancels the launch and cleans up.
async fn create(host: State<Launcher>, headers: HeaderMap, Json(order): Json<Order>) -> Answer<impl IntoResponse> {
    let new = NewLaunch {
        repository: order.repository.map(Repository::Url),
        choice: order.script.map(|script| Choice::Script(Setup { script, ..Setup::default() })).unwrap_or_default(),
        ..NewLaunch::default()
    };
    customer(&host, &headers).await?.run(new).await.map(Json).map_err(refusal)
}

async fn command(
    host: State<Launcher>,
    headers: HeaderMap,
    id: Path<LaunchId>,
    text: String,
) -> Answer<impl IntoResponse> {
    let answer = customer(&host, &headers).await?.run(ShellCall::new(&id, text)).await.map_err(refusal)?;
    let [stdout, stderr] = [&answer.stdout, &answer.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    Ok(Json(json!({ "outcome": answer.outcome, "stdout": stdout, "stderr": stderr })))
}

async fn events(host: State<Launcher>, headers: HeaderMap, id: Path<LaunchId>) -> Answer<impl IntoResponse> {
    let events = customer(&host, &headers).await?.events(&id, 0).await.map_err(refusal)?;
    Ok(Sse::new(events.map(|event| anyhow::Ok(sse::Event::default().json_data(event?)?))))
}

async fn remove(
    host: State<Launcher>,
    headers: HeaderMap,
    Path(id): Path<LaunchId>,
    removal: Query<Removal>,
) -> Answer<impl IntoResponse> {
    customer(&host, &headers).await?.run(Remove { id, force: removal.force }).await.map(Json).map_err(refusal)
}

/// A launcher that can do only what the customer's token may.
async fn customer(host: &Launcher, headers: &HeaderMap) -> Answer<Launcher> {
    let token = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    Ok(host.with_caller(host.authenticate(token.unwrap_or_default()).await.map_err(refusal)?))
}

fn refusal(mut error: Error) -> (StatusCode, Json<Error>) {
    error.hint = error.way_out().map(String::from);
    let status = match error.kind() {
        ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
        ErrorKind::Denied => StatusCode::FORBIDDEN,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::Conflict => StatusCode::CONFLICT,
        ErrorKind::Invalid | ErrorKind::Limit => StatusCode::BAD_REQUEST,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    (status, Json(error))
}
