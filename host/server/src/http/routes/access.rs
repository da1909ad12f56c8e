//! Sessions, tokens, quotas and the audit log.

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, NoContent, Response};
use prestage::Result;
use prestage::access::Role::{Admin, View};
use prestage::access::{
    AuditEntry, AuditPage, CreateToken, ListQuotas, ListTokens, ReadAudit, RevokeToken, SetQuota, WhoAmI,
};
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Nothing, create, done, list, run};
use crate::http::auth::{close_session, open_session};
use crate::http::fields::Object;
use crate::http::page::{Page, Paging};
use crate::http::reply::Reply;
use crate::http::route::{Asked, Route};

/// Anyone may send this much.
const MAX_SIGN_IN_BYTES: usize = 4 << 10;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /v1/session", "signIn", View, sign_in).open().max_body(MAX_SIGN_IN_BYTES),
        Route::new("GET /v1/session", "whoAmI", View, run::<WhoAmI>),
        Route::new("DELETE /v1/session", "signOut", View, sign_out).about("Ends the session of the request's cookie."),
        list::<ListTokens, _>("GET /v1/tokens", "listTokens", Admin),
        Route::new("POST /v1/tokens", "createToken", Admin, create::<CreateToken>).keyed(),
        Route::new("DELETE /v1/tokens/{id}", "revokeToken", Admin, run::<RevokeToken>),
        list::<ListQuotas, _>("GET /v1/quotas", "listQuotas", View),
        Route::new("PUT /v1/scopes/{scope}/quota", "setQuota", Admin, done::<SetQuota>),
        Route::new("GET /v1/audit", "readAudit", Admin, audit).fixed(json!({ "before": null })).with::<Paging>(),
    ]
}

/// Exchanges a token for a browser's session, whose cookie no script can read.
#[derive(Deserialize, JsonSchema)]
struct SignIn {
    /// The token.
    token: String,
}

/// A new session.
#[derive(Serialize, JsonSchema)]
struct SignedIn {
    /// What the header `X-CSRF-Token` must hold in each request of the session but a `GET`. It is given this once.
    csrf: String,
}

struct WithCookie<R>(String, R);

impl<R: IntoResponse> IntoResponse for WithCookie<R> {
    fn into_response(self) -> Response {
        ([(header::SET_COOKIE, self.0)], self.1).into_response()
    }
}

impl<R: Reply> Reply for WithCookie<R> {
    fn describe(generator: &mut SchemaGenerator) -> Object {
        R::describe(generator)
    }
}

async fn sign_in(asked: Asked, SignIn { token }: SignIn) -> Result<WithCookie<Json<SignedIn>>> {
    let (cookie, csrf) = open_session(&asked.api, &asked.headers, &token).await?;
    Ok(WithCookie(cookie, Json(SignedIn { csrf })))
}

async fn sign_out(asked: Asked, _: Nothing) -> Result<WithCookie<NoContent>> {
    Ok(WithCookie(close_session(&asked.api, &asked.headers).await?, NoContent))
}

async fn audit(asked: Asked, read: ReadAudit) -> Result<Json<Page<AuditEntry>>> {
    let paging = asked.options::<Paging>()?;
    let AuditPage { entries, next } =
        asked.run(ReadAudit { before: paging.cursor()?, limit: Some(paging.wanted()? - 1), ..read }).await?;
    Ok(Json(Page { items: entries, next }))
}
