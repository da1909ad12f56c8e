//! Joins its input and output to a sandbox whose sockets the host cannot reach. The engine runs it in the container.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use prestage_wire::{Relay, descriptors, net};

use super::sockets::{HIDDEN_INIT, HIDDEN_RUNNER, connect_hidden};
use crate::os::{Doing, pass};
use crate::processes;

const LINK_RELAY: &std::ffi::CStr = c"prestage-link";

/// How long the container's first process may take to listen.
const PATIENCE: Duration = Duration::from_secs(20);

pub fn run(what: &str) -> io::Result<()> {
    rustix::thread::set_name(c"prestage-relay")?;
    // The host's messages, secrets included, pass through this memory.
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    match Relay::ALL.into_iter().find(|relay| relay.command()[2] == what).ok_or(ErrorKind::InvalidInput)? {
        Relay::Ready => link().and_then(|_| output.write_all(Relay::DONE)),
        Relay::Sync => {
            rustix::fs::sync();
            output.write_all(Relay::DONE)
        }
        Relay::Runner => {
            let mut runner = connect(HIDDEN_RUNNER)?;
            let mut to_runner = runner.try_clone()?;
            exit_after(move || pass(&mut input, &mut to_runner))?;
            pass(&mut runner, &mut output)
        }
        Relay::Link => {
            let link = link()?;
            // The relay of a keeper that is frozen or cut off would take its share of the packets.
            rustix::thread::set_name(LINK_RELAY)?;
            processes::kill_other_relays(&LINK_RELAY.to_string_lossy())?;
            let to_link = link.try_clone()?;
            exit_after(move || deliver_packets(input, to_link))?;
            collect_packets(link, output)
        }
    }
}

fn exit_after(work: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().spawn(|| std::process::exit(work().is_err().into())).map(drop)
}

fn connect(socket: i32) -> io::Result<UnixStream> {
    let began = Instant::now();
    loop {
        match connect_hidden(socket) {
            Err(error) if error.kind() == ErrorKind::NotFound && began.elapsed() < PATIENCE => {
                std::thread::sleep(Duration::from_millis(2));
            }
            connected => return connected.doing("reach the sandbox"),
        }
    }
}

fn link() -> io::Result<File> {
    let link = descriptors::receive(&connect(HIDDEN_INIT)?)?.into_iter().next();
    link.map(File::from).ok_or_else(|| io::Error::other("the sandbox did not start"))
}

fn deliver_packets(input: File, mut link: File) -> io::Result<()> {
    let (mut input, mut packet, mut size) = (BufReader::with_capacity(1 << 20, input), vec![0; 1 << 16], [0; 2]);
    while input.read_exact(&mut size).is_ok() {
        let packet = &mut packet[..u16::from_be_bytes(size).into()];
        input.read_exact(packet)?;
        // Like any link this may lose a packet.
        let _ = link.write(packet);
    }
    Ok(())
}

fn collect_packets(mut link: File, mut output: File) -> io::Result<()> {
    let mut frame = vec![0; 2 + net::MTU];
    loop {
        let size = link.read(&mut frame[2..])?;
        frame[..2].copy_from_slice(&(size as u16).to_be_bytes());
        output.write_all(&frame[..2 + size])?;
    }
}
