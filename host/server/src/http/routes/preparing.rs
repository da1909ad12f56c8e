//! A launch whose client does not wait has an id before it has a record, for as long as its repository and its image
//! take to fetch. Meanwhile a memo stands in for it, which every server can read and only its own token can find.

use std::time::Duration;

use prestage::launch::{FindLaunch, NewLaunch, unknown_launch};
use prestage::model::{Context, Launch, LaunchId, Status};
use prestage::{Error, ErrorKind, Launcher, Progress, ProgressUpdate, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::http::auth::Holder;
use crate::http::reply::{Accepted, WithStatus};
use crate::http::route::Asked;

/// How long a launch gets to be refused, or to come on record, before it has a memo.
const FIRST_LOOK: Duration = Duration::from_millis(100);
/// How often the memo is renewed.
pub const BEAT: Duration = Duration::from_millis(250);
/// How long the memo outlives a server that has died.
const LIFE: Duration = Duration::from_secs(30);
const REFUSAL_LIFE: Duration = Duration::from_secs(24 * 3600);

/// A launch that is under way.
#[derive(Serialize, JsonSchema)]
pub struct Starting {
    /// Its name.
    id: LaunchId,
    /// Always `starting`.
    status: Status,
}

impl Starting {
    pub fn answer(id: LaunchId) -> Accepted<Self> {
        WithStatus(Self { id, status: Status::Starting })
    }
}

#[derive(Serialize, Deserialize)]
enum Memo {
    Preparing(Option<ProgressUpdate>),
    Refused(Error),
}

pub enum Standing {
    OnRecord(Box<Launch>),
    Preparing(Option<ProgressUpdate>),
}

fn memo_name(holder: &Holder, id: &LaunchId) -> String {
    format!("launch {id} {}", holder.id())
}

/// Returns once the launch can be asked for by its id, and lets it go on.
pub async fn begin(asked: &Asked, id: &LaunchId, new: NewLaunch) -> Result<()> {
    let (id, name) = (id.clone(), memo_name(asked.holder()?, id));
    let (store, (report, progress)) = (asked.api.launcher.store().await?.clone(), watch::channel(None));
    let launcher = asked.launcher()?.with_progress(Progress::new(move |it| drop(report.send_replace(Some(it)))));
    let (answer, answered) = oneshot::channel();
    asked.api.work.spawn(async move {
        let (mut answer, ended) = (Some(answer), CancellationToken::new());
        let launch = async {
            let _ended = ended.drop_guard_ref();
            Box::pin(launcher.run(new)).await
        };
        let stand_in = async {
            let (mut pause, mut is_on_record) = (FIRST_LOOK, false);
            while !is_on_record && tokio::time::timeout(pause, ended.cancelled()).await.is_err() {
                let memo = Memo::Preparing(progress.borrow().clone());
                is_on_record = store.launch(&id).await.is_ok_and(|launch| launch.is_some());
                if is_on_record || store.put_memo(&name, &memo, LIFE).await.is_ok() {
                    answer.take().map(|answer| answer.send(Ok(())));
                }
                pause = BEAT;
            }
        };
        match (tokio::join!(launch, stand_in).0, answer) {
            (launched, Some(answer)) => drop(answer.send(launched.map(drop))),
            (Err(error), None) => drop(store.put_memo(&name, &Memo::Refused(error), REFUSAL_LIFE).await),
            (Ok(_), None) => {}
        }
    });
    answered.await.or_fail("internal", "begin the launch")?
}

pub async fn on_record(launcher: &Launcher, id: &LaunchId) -> Result<Option<Launch>> {
    match launcher.run(FindLaunch { id: id.to_string() }).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

/// Where a launch stands. If it was refused, that is the error.
pub async fn standing(holder: &Holder, id: &LaunchId) -> Result<Standing> {
    if let Some(launch) = on_record(&holder.launcher, id).await? {
        return Ok(Standing::OnRecord(Box::new(launch)));
    }
    match holder.launcher.store().await?.memo(&memo_name(holder, id)).await? {
        Some(Memo::Preparing(progress)) => Ok(Standing::Preparing(progress)),
        Some(Memo::Refused(error)) => Err(error),
        None => Err(unknown_launch(id.as_str())),
    }
}
