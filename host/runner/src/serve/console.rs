//! The one pipe that scripts and their services write to. Init holds both ends, so no service meets a closed pipe.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::sync::Mutex;

use prestage_wire::{CONSOLE, Stream};
use rustix::fs::Mode;

use super::calls::Calls;
use super::pump::read_chunk;
use crate::os::readable;

pub struct Console {
    reader: PipeReader,
    writer: PipeWriter,
    /// Held while bytes are neither in the pipe nor counted as sent.
    moving: Mutex<()>,
}

impl Console {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        // `> /dev/stderr` opens the pipe anew, as whichever user. gVisor has no modes for pipes.
        let _ = rustix::fs::fchmod(&writer, Mode::from_raw_mode(0o622));
        // Only for speed; a user's pipes share a quota.
        let _ = rustix::pipe::fcntl_setpipe_size(&writer, 512 << 10);
        Ok(Self { reader, writer, moving: Mutex::new(()) })
    }

    pub fn stdio(&self) -> io::Result<Stdio> {
        self.writer.try_clone().map(Into::into)
    }

    pub fn pump(&self, calls: &Calls) {
        while readable(&[self.reader.as_fd()], None).is_ok() {
            let _moving = self.moving.lock();
            if let Some(chunk) = read_chunk(self.reader.as_fd()).filter(|chunk| !chunk.is_empty()) {
                calls.output(CONSOLE, Stream::Stdout, chunk);
            }
        }
    }

    /// The offset that the console will have reached once all that is written by now has been sent.
    pub fn end(&self, calls: &Calls) -> u64 {
        let _moving = self.moving.lock();
        calls.sent(CONSOLE) + rustix::io::ioctl_fionread(&self.reader).unwrap_or(0)
    }
}
