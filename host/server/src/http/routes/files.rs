//! Files in a sandbox.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, NoContent, Response};
use prestage::Result;
use prestage::access::Role::Launch;
use prestage::calls::{EditFile, FileContent, MAX_FILE_BYTES, ReadFile, WriteFile};
use schemars::SchemaGenerator;
use serde_json::json;

use super::{done, run};
use crate::http::fields::Object;
use crate::http::openapi::binary;
use crate::http::reply::{Reply, response};
use crate::http::route::{Asked, Route};

const BYTES: &str = "application/octet-stream";
const TRUNCATED: &str = "prestage-truncated";

pub fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /v1/launches/{id}/files", "readFile", Launch, read),
        Route::new("PUT /v1/launches/{id}/files", "writeFile", Launch, write)
            .fixed(json!({ "content": "" }))
            .bytes(MAX_FILE_BYTES),
        Route::new("PATCH /v1/launches/{id}/files", "editFile", Launch, run::<EditFile>),
    ]
}

async fn read(asked: Asked, file: ReadFile) -> Result<Download> {
    asked.run(file).await.map(Download)
}

async fn write(mut asked: Asked, file: WriteFile) -> Result<NoContent> {
    let content = std::mem::take(&mut asked.bytes).into();
    done(asked, WriteFile { content, ..file }).await
}

/// What an agent wrote is never shown as a page of this server.
struct Download(FileContent);

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        let FileContent { content, truncated } = self.0;
        let headers = [(header::CONTENT_TYPE, BYTES), (header::CONTENT_DISPOSITION, "attachment")];
        (headers, [(TRUNCATED, truncated.to_string())], content).into_response()
    }
}

impl Reply for Download {
    fn describe(_: &mut SchemaGenerator) -> Object {
        let mut responses = response(StatusCode::OK, BYTES, binary());
        let about = "Whether the file goes on after these bytes";
        responses["200"]["headers"] = json!({ TRUNCATED: { "description": about, "schema": { "type": "boolean" } } });
        responses
    }
}
