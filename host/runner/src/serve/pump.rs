//! Moves a command's output to the host, and stops when the command does, whoever else still holds its pipes.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use prestage_wire::Stream;
use rustix::io::Errno;

use crate::os::readable;

const MAX_CHUNK: u64 = 256 << 10;

/// More than a pipe or a terminal holds, so all that an ended command wrote is within it.
const MAX_DRAIN: usize = 1 << 20;

/// What can be read now from a descriptor that does not block. `None` is the end, and an empty chunk is "not yet".
pub fn read_chunk(fd: BorrowedFd<'_>) -> Option<Vec<u8>> {
    let waiting = rustix::io::ioctl_fionread(fd).unwrap_or(0);
    let mut chunk = Vec::with_capacity(waiting.clamp(256, MAX_CHUNK) as usize);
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
        while self.step(Some(ended), &mut send) {}
        for (stream, fd) in &self.0 {
            let mut drained = 0;
            while let Some(chunk) = read_chunk(fd.as_fd()).filter(|chunk| !chunk.is_empty() && drained < MAX_DRAIN) {
                drained += chunk.len();
                send(*stream, chunk);
            }
        }
    }

    /// Reads on for what the command left running, which a closed pipe would kill.
    pub fn discard_the_rest(mut self) {
        while !self.0.is_empty() && self.step(None, &mut |_, _| {}) {}
    }

    fn step(&mut self, ended: Option<BorrowedFd<'_>>, send: &mut impl FnMut(Stream, Vec<u8>)) -> bool {
        let fds: Vec<_> = self.0.iter().map(|(_, fd)| fd.as_fd()).chain(ended).collect();
        let Ok(ready) = readable(&fds, None) else { return false };
        let mut ready = ready.into_iter();
        self.0.retain(|(stream, fd)| match ready.next() {
            Some(true) => {
                read_chunk(fd.as_fd()).map(|chunk| (!chunk.is_empty()).then(|| send(*stream, chunk))).is_some()
            }
            _ => true,
        });
        ready.next() != Some(true)
    }
}
