//! The keeper's end of a link whose packets travel over a stream, each after its size in two bytes.

use std::io;
use std::os::fd::OwnedFd;

use prestage_wire::net::MTU;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::sync::{mpsc, oneshot};

use crate::Duplex;

/// More than TCP's windows ever fill. Past it packets are lost, as on any link.
const QUEUED_PACKETS: usize = 4096;

/// A descriptor that stands in for the sandbox's tun device. `open` is called for the stream, and again if that breaks,
/// until it gives none or the descriptor is closed.
pub fn link<F>(open: impl Fn() -> F + Send + 'static) -> io::Result<OwnedFd>
where
    F: Future<Output = Option<Box<dyn Duplex>>> + Send,
{
    let (ours, keepers) =
        rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    let (queue, mut queued) = mpsc::channel(QUEUED_PACKETS);
    let (is_held, let_go) = oneshot::channel::<()>();
    let reader = ours.try_clone()?;
    // SAFETY: an `OwnedFd` keeps its one descriptor open until it is dropped.
    let ours = unsafe { AsyncFd::register_with_interest(ours, Interest::WRITABLE) }?;
    // The socket holds only a few packets, and the keeper writes a whole window of them without yielding.
    std::thread::Builder::new().spawn(move || {
        let mut packet = vec![0; MTU];
        let mut receive = || {
            let (size, _) =
                rustix::io::retry_on_intr(|| rustix::net::recv(&reader, &mut packet[..], RecvFlags::empty())).ok()?;
            (size > 0).then(|| [&(size as u16).to_be_bytes(), &packet[..size]].concat())
        };
        while let Some(frame) = receive() {
            let _ = queue.try_send(frame);
        }
        drop(is_held);
    })?;
    let carry_on = async move {
        while let Some(stream) = open().await {
            let _ = carry(stream, &ours, &mut queued).await;
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    // A new stream ends the one before, so a link that nobody wants must not go on to open one.
    tokio::spawn(async {
        tokio::select! { _ = let_go => {}, () = carry_on => {} }
    });
    Ok(keepers)
}

async fn carry(
    stream: Box<dyn Duplex>,
    ours: &AsyncFd<OwnedFd>,
    queued: &mut mpsc::Receiver<Vec<u8>>,
) -> io::Result<()> {
    let (from, mut to) = tokio::io::split(stream);
    let inward = async {
        while let Some(frame) = queued.recv().await {
            to.write_all(&frame).await?;
            to.flush().await?;
        }
        Ok(())
    };
    let outward = async {
        let (mut from, mut packet) = (BufReader::with_capacity(1 << 18, from), vec![0; 1 << 16]);
        loop {
            let packet = &mut packet[..from.read_u16().await?.into()];
            from.read_exact(packet).await?;
            // The socket itself stays blocking, for its reader's thread.
            let send = |ours: &OwnedFd| Ok(rustix::net::send(ours, packet, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)?);
            // Like any link this may lose a packet.
            let _ = ours.async_io(Interest::WRITABLE, send).await;
        }
    };
    tokio::select! { ended = inward => ended, ended = outward => ended }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    const PACKETS: u16 = 4000;

    #[tokio::test]
    async fn a_full_link_is_waited_for_and_loses_nothing() {
        let (ours, keepers) =
            rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None).unwrap();
        // SAFETY: it is an `OwnedFd`.
        let ours = unsafe { AsyncFd::register_with_interest(ours, Interest::WRITABLE) }.unwrap();
        let (mut sandbox, stream) = tokio::io::duplex(8 << 20);
        let packet = |number: u16| number.to_be_bytes().repeat(500);
        for number in 0..PACKETS {
            sandbox.write_u16(1000).await.unwrap();
            sandbox.write_all(&packet(number)).await.unwrap();
        }
        let (polls, (_queue, mut queued)) = (Arc::new(AtomicUsize::new(0)), mpsc::channel(1));
        let mut carrying = Box::pin(async move { carry(Box::new(stream), &ours, &mut queued).await });
        let counted = polls.clone();
        tokio::spawn(std::future::poll_fn(move |context| {
            counted.fetch_add(1, Ordering::Relaxed);
            carrying.as_mut().poll(context)
        }));
        for _ in 0..2000 {
            tokio::task::yield_now().await;
        }
        assert!(polls.load(Ordering::Relaxed) < 500, "it ran {polls:?} times with nothing to do");

        let receive_all = move || {
            for number in 0..PACKETS {
                let mut received = [0; 1000];
                rustix::net::recv(&keepers, &mut received[..], RecvFlags::empty()).unwrap();
                assert_eq!(received[..], packet(number));
            }
        };
        tokio::task::spawn_blocking(receive_all).await.unwrap();
    }
}
