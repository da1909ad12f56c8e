//! What a route is. The router, the OpenAPI document and the test of authorization are all made from [`super::routes`].

use std::sync::Arc;

use axum::extract::WebSocketUpgrade;
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use prestage::access::Role;
use prestage::model::LaunchId;
use prestage::{Launcher, Operation, Result};
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Api;
use super::auth::{Holder, no_token};
use super::fields::{self, Fields, Object};
use super::limits::MAX_JSON_BYTES;
use super::reply::Reply;

type Handler = dyn Fn(Asked, Object) -> BoxFuture<'static, Result<Response>> + Send + Sync;

/// One method on one path.
pub struct Route {
    /// Its method.
    pub method: Method,
    /// Its path, in which `{name}` is the request's field of that name.
    pub path: &'static str,
    /// Its `operationId`.
    pub name: &'static str,
    /// The lowest role that the library lets use it, or none if it takes no token.
    pub role: Option<Role>,
    pub(super) fields: Fields,
    pub(super) about: Option<&'static str>,
    pub(super) max_body: usize,
    pub(super) takes_bytes: bool,
    pub(super) takes_key: bool,
    pub(super) answers: fn(&mut SchemaGenerator) -> Object,
    pub(super) handler: Box<Handler>,
}

/// What a handler has, beside its request.
pub(super) struct Asked {
    pub api: Arc<Api>,
    /// None on a route that takes no token.
    pub holder: Option<Holder>,
    pub headers: HeaderMap,
    /// The body of a route that takes bytes.
    pub bytes: Bytes,
    /// The fields that [`Route::with`] added.
    pub options: Object,
    /// With an idempotency key, the id for a launch, which is the same at every try.
    pub launch_id: Option<LaunchId>,
    /// If the request asks for a WebSocket.
    pub upgrade: Option<WebSocketUpgrade>,
}

impl Asked {
    pub fn holder(&self) -> Result<&Holder> {
        self.holder.as_ref().ok_or_else(no_token)
    }

    /// It acts for the token, and so refuses what the token may not do.
    pub fn launcher(&self) -> Result<&Launcher> {
        Ok(&self.holder()?.launcher)
    }

    pub async fn run<O: Operation>(&self, operation: O) -> Result<O::Output> {
        self.launcher()?.run(operation).await
    }

    pub fn options<T: DeserializeOwned>(&self) -> Result<T> {
        fields::read(self.options.clone())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl Route {
    /// `line` is the method and the path. The handler's request is read from the path, and the query or the body.
    pub(super) fn new<I, R, F>(
        line: &'static str,
        name: &'static str,
        role: Role,
        handler: impl Fn(Asked, I) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        R: Reply,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        let (method, path) = line.split_once(' ').expect("a route is a method and a path");
        let handler = move |asked, given| -> BoxFuture<'static, _> {
            let work = fields::read(given).map(|request| Box::pin(handler(asked, request)));
            Box::pin(async move { work?.await.map(IntoResponse::into_response) })
        };
        Self {
            method: method.parse().expect("a route begins with a method"),
            path,
            name,
            role: Some(role),
            fields: Fields::of::<I>(),
            about: None,
            max_body: MAX_JSON_BYTES,
            takes_bytes: false,
            takes_key: false,
            answers: R::describe,
            handler: Box::new(handler),
        }
    }

    /// Says what it does, in place of the docs of its request's type.
    pub(super) fn about(self, about: &'static str) -> Self {
        Self { about: Some(about), ..self }
    }

    /// Adds the fields of `T`, for [`Asked::options`].
    pub(super) fn with<T: JsonSchema>(mut self) -> Self {
        self.fields.add_options::<T>();
        self
    }

    /// Lets a client leave these fields out.
    pub(super) fn defaults(mut self, values: Value) -> Self {
        self.fields.preset(values, true);
        self
    }

    /// Gives these fields values that a client cannot change.
    pub(super) fn fixed(mut self, values: Value) -> Self {
        self.fields.preset(values, false);
        self
    }

    /// Lets anyone use it, whatever role it was given.
    pub(super) fn open(self) -> Self {
        Self { role: None, ..self }
    }

    /// Lets it take an `Idempotency-Key`.
    pub(super) fn keyed(self) -> Self {
        Self { takes_key: true, ..self }
    }

    pub(super) fn max_body(self, max_body: usize) -> Self {
        Self { max_body, ..self }
    }

    /// Leaves the body as it is, in [`Asked::bytes`].
    pub(super) fn bytes(self, max_body: usize) -> Self {
        Self { takes_bytes: true, max_body, ..self }
    }

    /// Whether the fields that are not in the path come in a JSON body, and not in the query.
    pub fn takes_json(&self) -> bool {
        !self.takes_bytes && !matches!(self.method, Method::GET | Method::DELETE)
    }

    pub(super) fn has_in_path(&self, field: &str) -> bool {
        self.path.contains(&format!("{{{field}}}"))
    }
}
