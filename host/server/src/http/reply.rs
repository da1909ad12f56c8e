//! The kinds of answer, each with its entry in the OpenAPI document.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, NoContent, Response};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use super::fields::Object;

pub trait Reply: IntoResponse {
    /// Its OpenAPI responses, by status.
    fn describe(generator: &mut SchemaGenerator) -> Object;
}

pub fn response(status: StatusCode, media_type: &str, schema: impl Into<Value>) -> Object {
    let content = json!({ media_type: { "schema": schema.into() } });
    Object::from_iter([(
        status.as_str().into(),
        json!({ "description": status.canonical_reason(), "content": content }),
    )])
}

impl<T: Serialize + JsonSchema> Reply for Json<T> {
    fn describe(generator: &mut SchemaGenerator) -> Object {
        WithStatus::<200, T>::describe(generator)
    }
}

impl Reply for NoContent {
    fn describe(_: &mut SchemaGenerator) -> Object {
        Object::from_iter([("204".into(), json!({ "description": "Done" }))])
    }
}

pub struct WithStatus<const STATUS: u16, T>(pub T);
pub type Created<T> = WithStatus<201, T>;
pub type Accepted<T> = WithStatus<202, T>;

impl<const STATUS: u16, T> WithStatus<STATUS, T> {
    fn status() -> StatusCode {
        StatusCode::from_u16(STATUS).expect("it is a status")
    }
}

impl<const STATUS: u16, T: Serialize> IntoResponse for WithStatus<STATUS, T> {
    fn into_response(self) -> Response {
        (Self::status(), Json(self.0)).into_response()
    }
}

impl<const STATUS: u16, T: Serialize + JsonSchema> Reply for WithStatus<STATUS, T> {
    fn describe(generator: &mut SchemaGenerator) -> Object {
        response(Self::status(), "application/json", generator.subschema_for::<T>())
    }
}

/// The answer to work that may still be going on.
pub enum Stage<D, U> {
    Done(D),
    UnderWay(Accepted<U>),
}

impl<D: IntoResponse, U: Serialize> IntoResponse for Stage<D, U> {
    fn into_response(self) -> Response {
        match self {
            Self::Done(done) => done.into_response(),
            Self::UnderWay(under_way) => under_way.into_response(),
        }
    }
}

impl<D: Reply, U: Serialize + JsonSchema> Reply for Stage<D, U> {
    fn describe(generator: &mut SchemaGenerator) -> Object {
        D::describe(generator).into_iter().chain(Accepted::<U>::describe(generator)).collect()
    }
}

/// Bytes as JSON can hold them.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
