//! One shell's files, in memory. The sandbox's root can swap any of them, so none is reached through a link or a mount.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, FileTypeExt, fchown};
use std::sync::Arc;
use std::thread;

use prestage_wire::Stream;
use prestage_wire::inside::UID;
use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, ResolveFlags};
use rustix::io::Errno;

use crate::os::open_at;
use crate::serve::pump::Pump;

pub const SHELLS: &str = "/run/prestage/shells";

const PIPES: [(Stream, &str); 2] = [(Stream::Stdout, "out"), (Stream::Stderr, "err")];

pub struct Folder {
    dir: Arc<File>,
    command: File,
    /// The number of the pipes that nothing writes to, and that the next call gets.
    pub pipes: u32,
}

fn open_in(dir: &File, name: &str, flags: OFlags) -> io::Result<File> {
    let mode = Mode::from_raw_mode(if flags.contains(OFlags::CREATE) { 0o600 } else { 0 });
    let (flags, within) =
        (flags | OFlags::NONBLOCK | OFlags::CLOEXEC, ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV);
    let file = open_at(dir, name, flags, mode, within)?;
    fchown(&file, Some(UID), Some(UID))?;
    Ok(file)
}

fn open_pipes(dir: &File, number: u32) -> io::Result<Pump> {
    let open = |(stream, ending): &(Stream, &str)| {
        let pipe = open_in(dir, &format!("{number}.{ending}"), OFlags::RDONLY)?;
        if !pipe.metadata()?.file_type().is_fifo() {
            return Err(io::Error::other("a shell's pipe has been replaced"));
        }
        Ok((*stream, OwnedFd::from(pipe)))
    };
    Pump::new(PIPES.iter().map(open).collect::<io::Result<_>>()?)
}

/// Reads on for what a call left running, which a full pipe would hold up.
fn discard(dir: Arc<File>, number: u32, mut pump: Pump) -> io::Result<()> {
    let read_on = move || {
        // A pipe that has had no writer since it was opened tells that only to a read.
        pump.drain(|_, _| {});
        pump.discard_the_rest();
        for (_, ending) in PIPES {
            let _ = fs::unlinkat(&dir, format!("{number}.{ending}"), AtFlags::empty());
        }
    };
    thread::Builder::new().spawn(read_on).map(drop)
}

fn open_dir(name: &str) -> io::Result<Arc<File>> {
    let (path, flags) = (format!("{SHELLS}/{name}"), OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC);
    let dir = open_at(CWD, path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?;
    if fs::fstatfs(&dir)?.f_type == fs::PROC_SUPER_MAGIC {
        return Err(io::Error::other("a shell's folder has been replaced"));
    }
    Ok(Arc::new(dir))
}

/// Reads on from the pipes that an earlier worker left.
pub fn take_over(name: &str) -> io::Result<()> {
    let dir = open_dir(name)?;
    let number = |file: &str| file.strip_suffix(".out")?.parse().ok();
    for number in fs::Dir::read_from(&dir)?.flatten().filter_map(|file| number(file.file_name().to_str().ok()?)) {
        let _ = open_pipes(&dir, number).and_then(|pump| discard(dir.clone(), number, pump));
    }
    Ok(())
}

impl Folder {
    pub fn open(name: &str) -> io::Result<Self> {
        std::fs::create_dir_all(format!("{SHELLS}/{name}"))?;
        let dir = open_dir(name)?;
        let file = |name| open_in(&dir, name, OFlags::WRONLY | OFlags::CREATE);
        let (command, ..) = (file("command")?, file("state")?, file("draft")?, file("last")?);
        let mut folder = Self { dir, command, pipes: 0 };
        folder.make_pipes().map(|()| folder)
    }

    fn make_pipes(&mut self) -> io::Result<()> {
        loop {
            self.pipes += 1;
            let make = |(_, ending): &(Stream, &str)| {
                fs::mknodat(&self.dir, format!("{}.{ending}", self.pipes), FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)
            };
            match PIPES.iter().try_for_each(make) {
                Err(Errno::EXIST) => {}
                made => return Ok(made?),
            }
        }
    }

    /// Puts a call's text in place, and opens the pipes for its output. Until the shell has them open, gVisor would take
    /// them for ended, so they come with writers to hold meanwhile.
    pub fn prepare(&self, text: &str) -> io::Result<(Pump, Vec<File>)> {
        self.command.write_all_at(text.as_bytes(), 0)?;
        self.command.set_len(text.len() as u64)?;
        let pump = open_pipes(&self.dir, self.pipes)?;
        let hold =
            |(_, ending): &(Stream, &str)| open_in(&self.dir, &format!("{}.{ending}", self.pipes), OFlags::WRONLY);
        Ok((pump, PIPES.iter().map(hold).collect::<io::Result<_>>()?))
    }

    /// Leaves the pipes to whatever still holds them, so that it writes into no later call.
    pub fn release(&mut self, pump: Pump) -> io::Result<()> {
        if pump.is_closed() {
            return Ok(());
        }
        discard(self.dir.clone(), self.pipes, pump)?;
        self.make_pipes()
    }

    /// Makes what the shell has just saved the state that its successor starts from.
    pub fn keep_draft(&self) -> io::Result<()> {
        self.keep("draft")
    }

    fn keep(&self, name: &str) -> io::Result<()> {
        match fs::renameat_with(&self.dir, name, &self.dir, "state", RenameFlags::EXCHANGE) {
            // gVisor cannot exchange files.
            Err(Errno::INVAL) => {
                fs::renameat(&self.dir, name, &self.dir, "state")?;
                open_in(&self.dir, name, OFlags::WRONLY | OFlags::CREATE).map(drop)
            }
            exchanged => Ok(exchanged?),
        }
    }

    /// The same for what a shell saved as it exited, if it did, and to the end.
    pub fn keep_last(&self, shell: i32) -> io::Result<()> {
        let (last, expected) = (open_in(&self.dir, "last", OFlags::RDONLY)?, format!("\n# {shell}\n").into_bytes());
        let mut ending = vec![0; expected.len()];
        last.read_exact_at(&mut ending, last.metadata()?.len().saturating_sub(expected.len() as u64))?;
        if ending == expected {
            self.keep("last")?;
        }
        Ok(())
    }

    /// Whether a shell of this name has answered a call before.
    pub fn has_state(&self) -> bool {
        fs::statat(&self.dir, "state", AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|state| state.st_size > 0)
    }
}
