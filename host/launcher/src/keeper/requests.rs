//! What a keeper does for each request about a launch that is on record.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use prestage_model::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Keeper;
use super::protocol::{Receiver, Request, Sender};

impl Keeper {
    /// The larger futures are boxed, or an unoptimized build would outgrow the stack of an embedder's runtime.
    pub(super) async fn carry_out(&self, request: Request, from: &mut Receiver, to: &mut Sender) -> Result<Value> {
        drop(self.opening.lock().await);
        let cancel = CancellationToken::new();
        let is_use = !matches!(request, Request::Describe | Request::Enforce(_) | Request::Variables);
        let _busy = is_use.then(|| self.calls.activity.busy());
        match request {
            Request::Exec(exec) => return encode(self.exec(exec, from, to).boxed().await?),
            Request::Call { call, from: shown } => return encode(self.call(call, shown, from, to).await?),
            Request::Cancel { call } => return encode(self.cancel_call(&call).await?),
            Request::Finish { timeout } => return encode(self.finish_session(timeout, from).boxed().await?),
            Request::Variables => return encode(self.push_variables().await?),
            Request::Ceilings => return encode(self.ceilings_changed().await?),
            Request::Diff { stat, masked, file } => return encode(self.diff(stat, masked, &file).boxed().await?),
            Request::Export { dir, has, hands_out } => {
                return encode(self.export(&dir, &has, hands_out).boxed().await?);
            }
            Request::Restart { recipe, secrets, force } => {
                self.watched(self.restart(*recipe, secrets, force, &cancel).boxed(), &cancel, from, to).await?;
            }
            Request::Start => self.watched(self.start(&cancel).boxed(), &cancel, from, to).await?,
            Request::Enforce(limits) => self.enforce(limits).boxed().await?,
            Request::Stop => self.stop().boxed().await?,
            Request::Remove { force } => self.remove(force).boxed().await?,
            Request::Pulled { branch, states } => self.pulled(branch, states).await?,
            Request::Pushed { remote, branch, whole } => self.pushed(remote, branch, whole).await?,
            Request::Describe | Request::Flush | Request::Begin { .. } => {}
        }
        encode(self.launch())
    }

    /// Shows the client what happens while `work` runs, and cancels if it hangs up. A slow client holds nothing up.
    pub(super) async fn watched(
        &self,
        work: BoxFuture<'_, Result<()>>,
        cancel: &CancellationToken,
        from: &mut Receiver,
        to: &mut Sender,
    ) -> Result<()> {
        let (mut updates, done) = (self.journal.watch(), CancellationToken::new());
        let work = async {
            let _done = done.drop_guard_ref();
            work.await
        };
        let show = async {
            loop {
                let (reply, payload) = tokio::select! {
                    biased;
                    Some(update) = updates.recv() => update,
                    () = done.cancelled() => return,
                };
                let _ = to.send(&reply, &payload).await;
            }
        };
        let hang_up = done.run_until_cancelled(async {
            let _ = from.receive::<()>().await;
            cancel.cancel();
        });
        tokio::join!(work, show, hang_up).0
    }
}

pub fn encode(answer: impl Serialize) -> Result<Value> {
    serde_json::to_value(answer).or_fail("internal", "encode an answer")
}
