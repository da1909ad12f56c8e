//! The server's side of a connection. All that it does, it does as the client's token.

use prestage_model::{Error, LaunchId, Progress, Result};
use prestage_wire::inside::CARRY;
use serde_json::Value;
use tokio::net::UnixStream;
use tokio::sync::mpsc;

use super::dispatch::run_named;
use super::link::{Ask, Link, Told};
use crate::Launcher;
use crate::access::{Needs, Role};
use crate::keeper::protocol::{Receiver, Request, Sender};
use crate::launch::{Update, Watcher};

/// Room for the largest file or plugin, as base64.
const MAX_REQUEST_BYTES: u64 = 96 << 20;
const MAX_VIEWERS_REQUEST_BYTES: u64 = 1 << 20;

impl Launcher {
    /// Serves one connection of a launcher that has a [`Server`](super::Server), on behalf of this one's caller.
    ///
    /// It ends, and cancels what is under way, when the client hangs up or its token is revoked.
    pub async fn answer(&self, client: UnixStream) {
        let Ok(mut link) = Link::greet(client).await else { return };
        let answered = tokio::select! {
            answered = self.converse(&mut link) => answered,
            refusal = self.until_revoked() => Err(refusal),
        };
        if let Err(error) = answered {
            let _ = link.send(&Told::Failed(error)).await;
        }
    }

    async fn converse(&self, link: &mut Link) -> Result<()> {
        loop {
            match link.receive().await?.0 {
                Ask::Upload(checkout) => self.receive_upload(*checkout, link).await?,
                Ask::Run(name) => return self.run_for(&name, link).await,
                Ask::Keeper(id) => return self.join_to_keeper(&id, link).await,
                Ask::Source(id) => return self.send_source(&id, link).await,
                Ask::Export(id, has) => return self.send_work(&id, has, link).await,
            }
        }
    }

    async fn run_for(&self, name: &str, link: &mut Link) -> Result<()> {
        let most = if self.caller().has(Role::Launch) { MAX_REQUEST_BYTES } else { MAX_VIEWERS_REQUEST_BYTES };
        let request = link.receive_all(most).await?;
        // A keeper samples long output, so what a slow client leaves here is bounded.
        let (shown, mut updates) = mpsc::unbounded_channel();
        let reported = shown.clone();
        let launcher = self
            .with_progress(Progress::new(move |update| drop(reported.send((Told::Progress(update), Vec::new())))))
            .with_watcher(Watcher::new(move |update| drop(shown.send(told(update)))));
        let (Link { from, to }, done) = (&mut *link, tokio_util::sync::CancellationToken::new());
        let work = async {
            let _done = done.drop_guard_ref();
            tokio::select! {
                answer = run_named(&launcher, name, &request) => answer,
                _ = from.receive::<()>() => Err(Error::new("launch.cancelled", "the client hung up")),
            }
        };
        let show = async {
            loop {
                let (update, payload) = tokio::select! {
                    biased;
                    Some(update) = updates.recv() => update,
                    () = done.cancelled() => return,
                };
                let _ = to.send(&update, &payload).await;
            }
        };
        let answer = tokio::join!(work, show).0?;
        link.answer_with(&answer).await
    }

    /// A keeper trusts its clients with host paths and secrets, so only what the launch role may ask goes through.
    async fn join_to_keeper(&self, id: &LaunchId, link: &mut Link) -> Result<()> {
        self.permit(Needs::launch(id)).await?;
        let mut keeper = self.client(id, None).await?;
        link.answer(&()).await?;
        let mut request = link.receive().await?.0;
        match &mut request {
            Request::Exec(attach) => attach.masked |= attach.exec.argv.first().is_none_or(|program| program != CARRY),
            Request::Call { call, .. } if call.id == *id && call.call.is_some() => call.check()?,
            Request::Variables | Request::Pulled { .. } => {}
            _ => return Err(super::only_on_the_host()),
        }
        // A failure to send shows as the end of the keeper's side.
        let _ = keeper.to.send(&request, &[]).await;
        tokio::select! {
            () = relay(&mut link.from, &mut keeper.to) => {}
            () = relay(&mut keeper.from, &mut link.to) => {}
        }
        Ok(())
    }
}

/// Until `from` ends. What the other side no longer takes is dropped, so that its last words still get through.
async fn relay(from: &mut Receiver, to: &mut Sender) {
    while let Ok((message, payload)) = from.receive::<Value>().await {
        let _ = to.send(&message, &payload).await;
    }
}

fn told(update: Update<'_>) -> (Told, Vec<u8>) {
    match update {
        Update::Event(event) => (Told::Event(Box::new(event.clone())), Vec::new()),
        Update::Lines(lines) => (Told::Lines, lines.into()),
        Update::Partial(line) => (Told::Partial, line.into()),
        Update::Note(note) => (Told::Note(note.into()), Vec::new()),
    }
}
