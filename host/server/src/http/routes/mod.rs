//! The table of routes, a file for each subject, and the handlers that most routes need.

mod access;
mod calls;
mod files;
mod follow;
mod hooks;
mod launches;
mod preparing;
mod remote;
mod scopes;
mod setups;

use axum::Json;
use axum::response::NoContent;
use prestage::access::Role;
use prestage::{Operation, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::page::{Page, Paging};
use super::reply::{Created, WithStatus};
use super::route::{Asked, Route};

/// Every route under `/v1/`.
pub fn routes() -> Vec<Route> {
    let subjects = [
        access::routes,
        scopes::routes,
        hooks::routes,
        setups::routes,
        launches::routes,
        calls::routes,
        files::routes,
        remote::routes,
    ];
    subjects.into_iter().flat_map(|routes| routes()).collect()
}

/// A request with no fields.
#[derive(Deserialize, JsonSchema)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
struct Waiting {
    /// With `false`, the answer is 202 as soon as the work is under way.
    wait: Option<bool>,
}

impl Asked {
    fn waits(&self) -> Result<bool> {
        Ok(self.options::<Waiting>()?.wait.unwrap_or(true))
    }
}

/// Answers with what the operation gives.
async fn run<O: Operation>(asked: Asked, operation: O) -> Result<Json<O::Output>> {
    asked.run(operation).await.map(Json)
}

async fn create<O: Operation>(asked: Asked, operation: O) -> Result<Created<O::Output>> {
    asked.run(operation).await.map(WithStatus)
}

async fn done<O: Operation>(asked: Asked, operation: O) -> Result<NoContent> {
    asked.run(operation).await.map(|_| NoContent)
}

/// The route of a list that the library reads whole.
fn list<O, T>(line: &'static str, name: &'static str, role: Role) -> Route
where
    O: Operation<Output = Vec<T>> + JsonSchema + 'static,
    T: Serialize + JsonSchema + Send + 'static,
{
    let handler = |asked: Asked, operation: O| async move { page_of(&asked, asked.run(operation).await?) };
    Route::new(line, name, role, handler).with::<Paging>()
}

fn page_of<T>(asked: &Asked, all: Vec<T>) -> Result<Json<Page<T>>> {
    asked.options::<Paging>()?.part_of(all).map(Json)
}
