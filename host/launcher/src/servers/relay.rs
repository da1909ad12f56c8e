//! Carries a client on another machine to a keeper on this one.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use prestage_model::{Context, Error, LaunchId, Result};
use serde::Serialize;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::peer::Peer;
use crate::keeper::protocol::{Exported, Reply, Request, VERSION};
use crate::launch::client::Client;
use crate::{Launcher, frames};

const FILE_CHUNK_BYTES: u64 = 1 << 20;
const LINGER: Duration = Duration::from_secs(5);

/// Copies both ways, until the keeper has said all and the client has heard it. A client's end reaches the keeper.
pub(super) async fn splice(
    (mut from_client, mut to_client): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    (mut from_keeper, mut to_keeper): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
) {
    let requests = async {
        let _ = tokio::io::copy(&mut from_client, &mut to_keeper).await;
        let _ = to_keeper.shutdown().await;
        std::future::pending().await
    };
    tokio::select! {
        _ = tokio::io::copy(&mut from_keeper, &mut to_client) => {}
        () = requests => {}
    }
    drop((from_keeper, to_keeper));
    let _ = to_client.shutdown().await;
    // Closing a socket with bytes unread would reset it, and could cost the client the end of its answer.
    let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut from_client, &mut tokio::io::sink())).await;
}

async fn send(peer: &mut Peer, reply: &(impl Serialize + Sync), payload: &[u8]) -> io::Result<()> {
    frames::write(peer, &serde_json::to_vec(reply)?, payload).await
}

impl Launcher {
    pub(super) async fn relay(&self, mut peer: Peer, id: &LaunchId) -> io::Result<()> {
        let mut keeper = match self.client(id, None).await {
            Ok(keeper) => keeper,
            Err(error) => return send(&mut peer, &Reply::Done(Err(error)), &[]).await,
        };
        send(&mut peer, &Reply::Hello(VERSION), &[]).await?;
        let (message, payload) = frames::read(&mut peer).await?;
        match serde_json::from_slice(&message) {
            Ok(request @ (Request::Diff { .. } | Request::Export { .. })) => {
                let answer = self.answer_with_files(keeper, request, &mut peer).await;
                send(&mut peer, &Reply::Done(answer), &[]).await
            }
            _ => {
                frames::write(&mut keeper.to.0, &message, &payload).await?;
                splice(tokio::io::split(peer), (keeper.from.0, keeper.to.0)).await;
                Ok(())
            }
        }
    }

    /// The keeper writes its files here, and they are sent on to where the client wanted them.
    async fn answer_with_files(&self, keeper: Client, mut request: Request, peer: &mut Peer) -> Result<Value> {
        let doing = "send files to another server";
        let scratch = tempfile::tempdir_in(self.scratch_dir()?).or_fail("home", doing)?;
        match &mut request {
            Request::Diff { file, .. } => {
                let here = scratch.path().join("patch");
                let there = std::mem::replace(file, here.clone());
                let answer = keeper.ask(self, request).await?;
                send_file(peer, &here, there).await.or_fail("home", doing).map(|()| answer)
            }
            Request::Export { dir, .. } => {
                let there = std::mem::replace(dir, scratch.path().into());
                let mut exported: Exported = keeper.ask(self, request).await?;
                for bundle in exported.parts.iter_mut().filter_map(|(_, bundle)| bundle.as_mut()) {
                    let here = bundle.clone();
                    *bundle = there.join(here.file_name().unwrap_or_default());
                    send_file(peer, &here, bundle.clone()).await.or_fail("home", doing)?;
                }
                serde_json::to_value(exported).or_fail("internal", doing)
            }
            _ => keeper.ask(self, request).await,
        }
    }

    /// Takes a piece of a file that a keeper on another machine wrote.
    pub(crate) async fn receive_file(&self, path: &Path, piece: &[u8]) -> Result<()> {
        if !path.starts_with(self.scratch_dir()?) || path.iter().any(|part| part == "..") {
            return Err(Error::new("internal", "another server sent a file that was not asked for"));
        }
        let write = async {
            let mut file = tokio::fs::File::options().append(true).create(true).open(path).await?;
            file.write_all(piece).await?;
            file.flush().await
        };
        write.await.or_fail("home", "store what another server sent")
    }
}

async fn send_file(peer: &mut Peer, here: &Path, there: PathBuf) -> io::Result<()> {
    let (mut file, reply) = (tokio::fs::File::open(here).await?, Reply::File(there));
    loop {
        let mut piece = Vec::new();
        if (&mut file).take(FILE_CHUNK_BYTES).read_to_end(&mut piece).await? == 0 {
            return Ok(());
        }
        send(peer, &reply, &piece).await?;
    }
}
