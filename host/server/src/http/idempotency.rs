//! Answers a request that comes again with the same `Idempotency-Key` as it was answered the first time.
//!
//! The answer is a memo that only the token and the key together open. A lease says that someone is at work on it.

use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use prestage::launch::new_id;
use prestage::model::{Context, LaunchId};
use prestage::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::auth::{digest, random_text};
use super::fields::{Object, invalid};
use super::problem::status_of;
use super::reply::text;
use super::route::{Asked, Route};

pub const HEADER: &str = "idempotency-key";
pub const MAX_KEY_BYTES: usize = 255;
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
/// How long a request stays claimed after its server has died.
const LEASE: Duration = Duration::from_secs(10);
const RENEW: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
struct Memo {
    /// A digest of the request.
    request: String,
    /// Chosen ahead, so that a try which follows a crash finds the launch of the one before.
    launch_id: LaunchId,
    answer: Option<(u16, String)>,
}

/// The request's key, if it has one.
pub fn key(asked: &Asked) -> Result<Option<&str>> {
    let Some(key) = asked.headers.get(HEADER) else { return Ok(None) };
    let key = key.to_str().ok().filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len()));
    key.map(Some).ok_or_else(|| invalid(format!("an Idempotency-Key is 1 to {MAX_KEY_BYTES} ASCII characters")))
}

pub async fn once(route: &Route, key: &str, mut asked: Asked, given: Object) -> Result<Response> {
    let mut request = json!([route.name, given, asked.options]);
    request.sort_all_objects();
    let (request, name) = (digest(&request.to_string()), format!("request {} {key}", asked.holder()?.secret()));
    let (launcher, lease, us) = (asked.api.launcher.clone(), format!("request/{}", digest(&name)), random_text()?);
    let store = launcher.store().await?;
    let work = async {
        let earlier = loop {
            let is_ours = store.acquire_lease(&lease, &us, LEASE).await?;
            match store.memo::<Memo>(&name).await? {
                Some(memo) if memo.request != request => {
                    return Err(Error::new("http.idempotency", "this Idempotency-Key was used for another request")
                        .hint("give each request a key of its own, and repeat one only with the same fields"));
                }
                Some(Memo { answer: Some(answer), .. }) => return replay(answer),
                earlier if is_ours => break earlier,
                _ => tokio::time::sleep(POLL).await,
            }
        };
        let mut memo = match earlier {
            Some(memo) => memo,
            None => Memo { request, launch_id: new_id()?, answer: None },
        };
        store.put_memo(&name, &memo, KEPT_FOR).await?;
        asked.launch_id = Some(memo.launch_id.clone());
        let renew = async {
            loop {
                tokio::time::sleep(RENEW).await;
                let _ = store.acquire_lease(&lease, &us, LEASE).await;
            }
        };
        let answered = tokio::select! { answered = (route.handler)(asked, given) => answered, never = renew => never };
        match answered {
            Ok(response) => {
                let (head, body) = response.into_parts();
                let body = axum::body::to_bytes(body, usize::MAX).await.or_fail("internal", "keep the answer")?;
                memo.answer = Some((head.status.as_u16(), text(&body)));
                store.put_memo(&name, &memo, KEPT_FOR).await?;
                Ok(Response::from_parts(head, body.into()))
            }
            // A refusal has made nothing, so the key is free for the request once it is mended.
            Err(error) if status_of(&error).is_client_error() => store.remove_memo(&name).await.and(Err(error)),
            Err(error) => Err(error),
        }
    };
    let answered = work.await;
    // Failing that, it runs out.
    let _ = store.release_lease(&lease, &us).await;
    answered
}

fn replay((status, body): (u16, String)) -> Result<Response> {
    let status = StatusCode::from_u16(status).or_fail("store.damaged", "read the earlier answer")?;
    let headers = [(header::CONTENT_TYPE.as_str(), "application/json"), ("idempotent-replayed", "true")];
    Ok((status, headers, body).into_response())
}
