//! A launcher that drives another over a connection, so that a command is written once for here and for a server.
//!
//! The client's launcher has a [`Server`]: it sends each operation there, and reaches keepers through it. The server
//! hands each connection to [`Launcher::answer`] on a launcher that acts for the client's token. How the bytes travel
//! is up to the two programs.

mod answer;
mod dispatch;
mod link;
mod receive;
mod upload;
mod work;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use prestage_model::{Context, Error, LaunchId, Result, Scope};
use tokio::net::UnixStream;

use crate::launch::client::Client;
use crate::launch::{Repository, Update};
use crate::{Launcher, Operation};
use link::{Ask, Link, Told};
pub(crate) use receive::PREFIX as UPLOAD_PREFIX;

type Connect = dyn Fn() -> BoxFuture<'static, Result<UnixStream>> + Send + Sync;

/// The way to a server.
#[derive(Clone)]
pub struct Server(Arc<Connect>);

impl Server {
    /// `connect` gives a new connection, whose other end reaches the server's [`Launcher::answer`].
    pub fn new<F>(connect: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<UnixStream>> + Send + 'static,
    {
        Self(Arc::new(move || Box::pin(connect())))
    }

    async fn connect(&self) -> Result<Link> {
        Link::greet((self.0)().await?).await
    }

    /// A connection that the server has joined to a launch's keeper.
    pub(crate) async fn keeper(&self, id: &LaunchId) -> Result<Client> {
        let mut link = self.connect().await?;
        link.send(&Ask::Keeper(id.clone())).await?;
        link.outcome::<()>().await.map(|()| link.into_client())
    }
}

/// What an operation needs of the client's machine when its launcher drives a server.
#[derive(Debug)]
pub enum Remotely<'a> {
    /// Nothing: the server runs it.
    Send,
    /// It is about the client's own files, so it runs there and asks the server for the rest.
    Here,
    /// The server runs it, once a folder that it names has been uploaded.
    Upload {
        /// The repository.
        repository: &'a mut Repository,
        /// What to take of it, in place of the checkout as it stands.
        reference: Option<&'a str>,
        /// Its project.
        scope: &'a mut Option<Scope>,
    },
    /// The server runs it, with each checkout among these replaced by the URL of its origin.
    Origins(Vec<&'a mut String>),
}

impl Launcher {
    /// The connection on which to send an operation, or nothing if it runs here.
    pub(crate) async fn open_for(&self, server: &Server, remotely: Remotely<'_>) -> Result<Option<Sending>> {
        let link = match remotely {
            Remotely::Here => return Ok(None),
            Remotely::Upload { repository, reference, scope } if !matches!(repository, Repository::Url(_)) => {
                self.upload(server, repository, reference, scope).await?
            }
            Remotely::Origins(repositories) => {
                for repository in repositories {
                    *repository = crate::projects::origin_of(repository).await?;
                }
                server.connect().await?
            }
            Remotely::Send | Remotely::Upload { .. } => server.connect().await?,
        };
        Ok(Some(Sending(link)))
    }
}

/// A connection that is ready for an operation. Dropping it cancels that on the server.
pub(crate) struct Sending(Link);

impl Sending {
    pub async fn send<O: Operation>(self, launcher: &Launcher, operation: O) -> Result<O::Output> {
        let request = serde_json::to_vec(&operation).or_fail("internal", "encode a request")?;
        link::decode(&Box::pin(self.exchange(launcher, O::schema_name().into(), request)).await?)
    }

    async fn exchange(mut self, launcher: &Launcher, name: String, request: Vec<u8>) -> Result<Vec<u8>> {
        let link = &mut self.0;
        link.send(&Ask::Run(name)).await?;
        // A server that stops reading says why.
        let _ = link.send_bytes(&request[..]).await;
        loop {
            match link.receive().await? {
                (Told::Progress(update), _) => launcher.progress().send(update),
                (Told::Event(event), _) => launcher.watcher().show(Update::Event(&event)),
                (Told::Lines, lines) => launcher.watcher().show(Update::Lines(&lines)),
                (Told::Partial, line) => launcher.watcher().show(Update::Partial(&line)),
                (Told::Note(note), _) => launcher.watcher().show(Update::Note(&note)),
                (Told::Failed(error), _) => return Err(error),
                (Told::Answer, _) => return link.receive_all(u64::MAX).await,
            }
        }
    }
}

pub(crate) fn only_on_the_host() -> Error {
    Error::new("access.host", "this works only on the server's own host").hint("run it there, without PRESTAGE_SERVER")
}
