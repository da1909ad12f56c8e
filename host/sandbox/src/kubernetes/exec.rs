//! A program in a pod's container, with its input and output as one stream through the API server.
//!
//! kube's own `exec` moves both directions in one loop, so a full pipe in one would hold up the other.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::AttachParams;
use kube::core::Status;
use prestage_model::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::task::JoinHandle;

use super::client::Client;

// The first byte of each message.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;

const CHUNK: usize = 256 << 10;
const MAX_COMPLAINT: usize = 2000;

/// Load balancers drop a connection that is idle for a minute, and a write finds out that the other end is gone.
const HEARTBEAT: Duration = Duration::from_secs(25);

pub struct Exec {
    /// Dropping it hangs up.
    pub stream: DuplexStream,
    ended: JoinHandle<Result<(), String>>,
}

impl Exec {
    /// `None` if the container does not run.
    pub async fn start(client: &Client, pod: &str, command: &[&str], stdin: bool) -> Result<Option<Self>> {
        let pods = kube::core::Request::new(client.api::<Pod>().resource_url());
        let connect = || async {
            let request = pods.exec(pod, command.iter().copied(), &AttachParams::default().stdin(stdin));
            match client.kube.connect(request.map_err(kube::Error::BuildRequest)?).await {
                // The kubelet's word for a container that has ended, with whichever status it is passed on.
                Err(kube::Error::Api(status)) if status.message.contains("container not found") => Ok(None),
                connected => connected.map(Some),
            }
        };
        let Some(connection) = client.ask("reach the sandbox", &[400, 404], connect).await?.flatten() else {
            return Ok(None);
        };
        let ((mut to_pod, mut from_pod), (stream, ours)) = (connection.into_stream().split(), tokio::io::duplex(CHUNK));
        let (mut input, mut output) = tokio::io::split(ours);
        let send = async move {
            loop {
                let mut message = Vec::with_capacity(32 << 10);
                message.push(STDIN);
                match tokio::time::timeout(HEARTBEAT, input.read_buf(&mut message)).await {
                    Ok(Ok(0) | Err(_)) => return drop(to_pod.close().await),
                    Ok(Ok(_)) => {}
                    Err(_) => message.clear(),
                }
                if to_pod.send(message.into()).await.is_err() {
                    // What the program said before it ended is still to be read.
                    return std::future::pending().await;
                }
            }
        };
        let receive = async move {
            let mut complaint = Vec::new();
            while let Some(Ok(message)) = from_pod.next().await {
                let bytes = if message.is_binary() { message.into_data() } else { continue };
                match bytes.split_first() {
                    Some((&STDOUT, bytes)) => output.write_all(bytes).await.map_err(|error| error.to_string())?,
                    Some((&STDERR, bytes)) => complaint.extend(bytes.iter().take(MAX_COMPLAINT - complaint.len())),
                    Some((&STATUS, bytes @ [_, ..])) => return outcome(bytes, &complaint),
                    _ => {}
                }
            }
            Err("the stream from the API server broke".into())
        };
        let ended = tokio::spawn(async {
            tokio::select! {
                ended = receive => ended,
                () = send => Err("it was hung up on".into()),
            }
        });
        Ok(Some(Self { stream, ended }))
    }

    /// Waits for the program's end, once its output has been read. An error is its reason for failing.
    pub async fn finish(self) -> Result<(), String> {
        self.ended.await.map_err(|error| error.to_string())?
    }
}

fn outcome(status: &[u8], complaint: &[u8]) -> Result<(), String> {
    match serde_json::from_slice::<Status>(status).map_err(|error| error.to_string())? {
        status if status.is_success() => Ok(()),
        status if complaint.is_empty() => Err(status.message),
        _ => Err(String::from_utf8_lossy(complaint).trim().into()),
    }
}
