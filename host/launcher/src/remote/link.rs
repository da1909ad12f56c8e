//! What a client and a server say to each other: the keepers' frames, with anything large sent in pieces.

use prestage_model::{Context, Error, Event, LaunchId, ProgressUpdate, Result};
use prestage_wire::MAX_CHUNK;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::UnixStream;

use super::receive::Checkout;
use crate::keeper::protocol::{self, Receiver, Sender};
use crate::launch::client::Client;

/// Changes whenever a message does.
const VERSION: (u32, u32) = (1, protocol::VERSION);

/// A connection carries one of these, or an upload and then one.
#[derive(Serialize, Deserialize)]
pub enum Ask {
    /// Runs the operation of this name, whose JSON follows.
    Run(String),
    /// The answer is the commits that the server has of each part. A pack for each follows, and then the upload's URL.
    Upload(Box<Checkout>),
    /// After the answer, the rest is between the client and the launch's keeper.
    Keeper(LaunchId),
    /// What a launch was made from.
    Source(LaunchId),
    /// The agent's work, less these commits. Each bundle follows the answer, and then the pack of the user's edits.
    Export(LaunchId, Vec<Vec<String>>),
}

/// What the server says about an [`Ask`].
#[derive(Serialize, Deserialize)]
pub enum Told {
    Progress(ProgressUpdate),
    Event(Box<Event>),
    Lines,
    Partial,
    Note(String),
    /// Its JSON follows.
    Answer,
    Failed(Error),
}

pub struct Link {
    pub from: Receiver,
    pub to: Sender,
}

impl Link {
    /// Each side gives its version first.
    pub async fn greet(stream: UnixStream) -> Result<Self> {
        let (from, to) = protocol::split(stream);
        let mut link = Self { from, to };
        link.send(&VERSION).await?;
        if link.receive::<(u32, u32)>().await?.0 != VERSION {
            return Err(Error::new("server.version", "the server runs another version of Prestage")
                .hint("use the server's version of the `prestage` command"));
        }
        Ok(link)
    }

    pub fn into_client(self) -> Client {
        Client { from: self.from, to: self.to }
    }

    pub async fn send(&mut self, message: &(impl Serialize + Sync)) -> Result<()> {
        self.to.send(message, &[]).await.map_err(lost)
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<(T, Vec<u8>)> {
        self.from.receive().await.map_err(lost)
    }

    /// Sends pieces, and an empty one as the end.
    pub async fn send_bytes(&mut self, mut from: impl AsyncRead + Unpin) -> Result<()> {
        let mut piece = Vec::with_capacity(MAX_CHUNK);
        loop {
            piece.clear();
            from.read_buf(&mut piece).await.or_fail("io", "read what is to be sent")?;
            self.to.send(&(), &piece).await.map_err(lost)?;
            if piece.is_empty() {
                return Ok(());
            }
        }
    }

    pub async fn receive_bytes(&mut self, mut to: impl AsyncWrite + Unpin, most: u64) -> Result<()> {
        let mut size = 0;
        loop {
            let ((), piece) = self.receive().await?;
            if piece.is_empty() {
                return to.flush().await.or_fail("io", "keep what was received");
            }
            size += piece.len() as u64;
            if size > most {
                return Err(Error::new("request.size", format!("the request is over {} MiB", most >> 20))
                    .hint("launch a large repository by its URL, and move large files with `prestage cp`"));
            }
            to.write_all(&piece).await.or_fail("io", "keep what was received")?;
        }
    }

    pub async fn receive_all(&mut self, most: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.receive_bytes(&mut bytes, most).await.map(|()| bytes)
    }

    pub async fn answer(&mut self, answer: &(impl Serialize + Sync)) -> Result<()> {
        self.answer_with(&serde_json::to_vec(answer).or_fail("internal", "encode an answer")?).await
    }

    pub async fn answer_with(&mut self, json: &[u8]) -> Result<()> {
        self.send(&Told::Answer).await?;
        self.send_bytes(json).await
    }

    /// The server's next answer, or its refusal.
    pub async fn outcome<T: DeserializeOwned>(&mut self) -> Result<T> {
        match self.receive().await?.0 {
            Told::Failed(error) => Err(error),
            _ => decode(&self.receive_all(u64::MAX).await?),
        }
    }
}

pub fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).or_fail("server.version", "read the server's answer")
}

fn lost(_: std::io::Error) -> Error {
    Error::new("server.lost", "the connection to the server ended before its answer, so the outcome is unknown")
        .hint("look before you try again: `prestage ls` shows where each launch stands")
}
