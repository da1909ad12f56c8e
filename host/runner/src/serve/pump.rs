//! Moves a command's output to the host, and stops when the command does, whoever else still holds its pipes.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use prestage_wire::{MAX_CHUNK, Stream};
use rustix::io::Errno;

use crate::os::readable;

/// More than a pipe or a terminal holds, so all that an ended command wrote is within it.
const MAX_DRAIN: usize = 1 << 20;

/// What can be read now from a descriptor that does not block. `None` is the end, and an empty chunk is "not yet".
pub fn read_chunk(fd: BorrowedFd<'_>) -> Option<Vec<u8>> {
    let waiting = rustix::io::ioctl_fionread(fd).unwrap_or(0);
    let mut chunk = Vec::with_capacity(waiting.clamp(256, MAX_CHUNK as u64) as usize);
    match rustix::io::read(fd, rustix::buffer::spare_capacity(&mut chunk)) {
        Ok(1..) | Err(Errno::AGAIN | Errno::INTR) => Some(chunk),
        // A terminal that nobody has open gives EIO.
        Ok(0) | Err(_) => None,
    }
}

pub struct Pump(Vec<(Stream, OwnedFd)>);

impl Pump {
    pub fn new(outputs: Vec<(Stream, OwnedFd)>) -> io::Result<Self> {
        outputs.iter().try_for_each(|(_, fd)| rustix::io::ioctl_fionbio(fd, true))?;
        Ok(Self(outputs))
    }

    /// Passes output on until `ended` can be read, and then what is waiting.
    pub fn run_until(&mut self, ended: BorrowedFd<'_>, mut send: impl FnMut(Stream, Vec<u8>)) {
        while self.step(&[ended], None, &mut send).is_ok_and(|ready| !ready[0]) {}
        self.drain(send);
    }

    /// Passes on what is waiting.
    pub fn drain(&mut self, mut send: impl FnMut(Stream, Vec<u8>)) {
        self.0.retain(|(stream, fd)| {
            let mut drained = 0;
            while drained < MAX_DRAIN {
                match read_chunk(fd.as_fd()) {
                    None => return false,
                    Some(chunk) if chunk.is_empty() => break,
                    Some(chunk) => {
                        drained += chunk.len();
                        send(*stream, chunk);
                    }
                }
            }
            true
        });
    }

    /// Whether nothing can write any more.
    pub fn is_closed(&self) -> bool {
        self.0.is_empty()
    }

    /// Reads on for what the command left running, which a closed pipe would kill.
    pub fn discard_the_rest(mut self) {
        while !self.is_closed() && self.step(&[], None, &mut |_, _| {}).is_ok() {}
    }

    /// Waits for output or for one of `others`, passes the output on, and tells which of those can be read.
    pub fn step(
        &mut self,
        others: &[BorrowedFd<'_>],
        timeout: Option<Duration>,
        send: &mut impl FnMut(Stream, Vec<u8>),
    ) -> io::Result<Vec<bool>> {
        let fds: Vec<_> = self.0.iter().map(|(_, fd)| fd.as_fd()).chain(others.iter().copied()).collect();
        let mut ready = readable(&fds, timeout)?.into_iter();
        self.0.retain(|(stream, fd)| match ready.next() {
            Some(true) => {
                read_chunk(fd.as_fd()).map(|chunk| (!chunk.is_empty()).then(|| send(*stream, chunk))).is_some()
            }
            _ => true,
        });
        Ok(ready.collect())
    }
}
