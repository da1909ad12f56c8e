//! Tasks that are asked of a runner and awaited.

use prestage_model::{Context, Error, Result};
use prestage_wire::{Answer, Command, Exit, Place, Process, Stream, Task, WINDOW};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{Report, Runner, lost};

const INPUT_CHUNK: u64 = 256 << 10;
const MAX_ERROR_BYTES: usize = 16 << 10;

impl Runner {
    /// Does a task that has no output.
    pub async fn ask(&self, task: Task) -> Result<Answer> {
        match self.start(task).next().await {
            Some(Report::Done(result)) => result.map_err(|reason| Error::new("sandbox.task", reason)),
            _ => Err(lost()),
        }
    }

    pub async fn write_file(&self, path: impl Into<String>, content: impl Into<Vec<u8>>) -> Result<()> {
        self.ask(Task::WriteFile { path: path.into(), content: content.into() }).await.map(drop)
    }

    pub async fn read_file(&self, path: impl Into<String>, max_bytes: usize) -> Result<Vec<u8>> {
        let Answer::Bytes(bytes) = self.ask(Task::ReadFile { path: path.into(), max_bytes: max_bytes as u64 }).await?
        else {
            return Err(lost());
        };
        Ok(bytes)
    }

    pub async fn remove(&self, paths: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Result<()> {
        self.ask(Task::Remove(paths.into_iter().map(serde_bytes::ByteBuf::from).collect())).await.map(drop)
    }

    pub async fn processes(&self) -> Result<Vec<Process>> {
        let Answer::Processes(processes) = self.ask(Task::Processes).await? else { return Err(lost()) };
        Ok(processes)
    }

    /// Runs a command between two streams, and returns its end and the start of its standard error.
    pub async fn pipe(
        &self,
        command: Command,
        mut input: Option<&mut (dyn AsyncRead + Send + Unpin)>,
        output: &mut (dyn AsyncWrite + Send + Unpin),
    ) -> Result<(Exit, String)> {
        let mut call = self.start(Task::Run(command));
        let (mut errors, mut sent, mut taken) = (Vec::new(), 0, 0);
        loop {
            if let Some(source) = input.as_mut().filter(|_| sent < taken + WINDOW) {
                let mut chunk = Vec::new();
                let read = source.take(INPUT_CHUNK).read_to_end(&mut chunk).await.or_fail("io", "read")? as u64;
                input.take_if(|_| chunk.is_empty());
                call.handle.input(sent, chunk);
                sent += read;
                continue;
            }
            match call.next().await.ok_or_else(lost)? {
                Report::Output { stream, offset, bytes } => {
                    match stream {
                        Stream::Stdout => output.write_all(&bytes).await.or_fail("io", "write")?,
                        Stream::Stderr => errors.extend(bytes.iter().take(MAX_ERROR_BYTES - errors.len())),
                    }
                    call.handle.consumed(Place { written: offset + bytes.len() as u64, shown: 0 });
                }
                Report::InputTaken(offset) => taken = offset,
                Report::Done(Ok(Answer::Exited(exit))) => {
                    output.flush().await.or_fail("io", "write")?;
                    return Ok((exit, String::from_utf8_lossy(&errors).trim().into()));
                }
                Report::Done(result) => {
                    return Err(result.err().map_or_else(lost, |why| Error::new("sandbox.task", why)));
                }
            }
        }
    }
}
