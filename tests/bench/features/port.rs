//! A service reached through a forwarded port, beside one that Docker publishes.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};

use super::Via::{Cli, Docker, Library};
use super::stage::Stage;
use super::{Via, rows, sizes};
use crate::Bench;
use crate::measure::milliseconds;
use crate::support::{IMAGE, Run, eventually};

/// Answers each line with that many kilobytes.
const SERVICE: &str = r#"use IO::Socket::INET; $SIG{PIPE} = "IGNORE";
    $listener = IO::Socket::INET->new(LocalPort => 8000, Listen => 16);
    while ($client = $listener->accept) {
        setsockopt $client, 6, 1, 1;
        while ($left = <$client>) {
            $block = "x" x (1000 * ($left < 250 ? $left : 250));
            for (; $left > 0; $left -= 250) { syswrite $client, $block }
        }
        close $client;
    }"#;

/// Connects, and asks `times` for this many kilobytes.
fn fetch(address: SocketAddr, kilobytes: usize, times: usize) -> io::Result<()> {
    let mut service = TcpStream::connect(address)?;
    service.set_nodelay(true)?;
    service.set_read_timeout(Some(std::time::Duration::from_secs(60)))?;
    let mut block = vec![0; kilobytes.min(250) * 1000];
    for _ in 0..times {
        service.write_all(format!("{kilobytes}\n").as_bytes())?;
        (0..kilobytes.div_ceil(250)).try_for_each(|_| service.read_exact(&mut block))?;
    }
    assert!(block.iter().all(|byte| *byte == b'x'));
    Ok(())
}

pub fn forwarded(bench: &Bench) {
    Stage::with(bench, 20, |stage| {
        let (world, engine, ways) = (stage.world, &stage.peer().engine, [Cli, Library, Docker]);
        for via in [Cli, Library] {
            world.run(&["exec", &stage.id(via), "-c", &format!("perl -e '{SERVICE}' &")]).ok();
        }
        let command = world.command(&["port", &stage.id(Cli), "0:8000"]).start();
        let address = || command.printed().split_once('\n')?.0.parse().ok();
        eventually("the port's address", || address().is_some());
        let of_cli = address().unwrap();
        let (runtime, id) = (&stage.all.runtime, stage.id(Library).parse().unwrap());
        let forward = runtime.block_on(stage.all.launcher.forward(&id, 8000, Some(0))).unwrap();
        let of_library = forward.address().unwrap();
        runtime.spawn(forward.serve(drop));
        engine.docker(&["network", "create", "published"]).ok();
        let run = ["run", "--detach", "--network", "published", "--publish", "127.0.0.1:8000:8000", IMAGE];
        engine.docker(&[&run[..], &["perl", "-e", SERVICE]].concat()).ok();

        let network = engine.network();
        let timed = |via: Via, kilobytes, times| {
            let from = |address| milliseconds(|| fetch(address, kilobytes, times));
            let (time, fetched) = match via {
                Cli => from(of_cli),
                Library => from(of_library),
                _ => network.enter(|| from(([127, 0, 0, 1], 8000).into())),
            };
            fetched.map(|()| [time])
        };
        eventually("the services", || ways.iter().all(|via| timed(*via, 1, 1).is_ok()));
        for (kilobytes, count) in sizes(bench, [1, 20_000], [20, 5, 3]) {
            let download = |via| timed(via, kilobytes, 1).unwrap();
            rows(&format!("{kilobytes} kB"), ["`port`: connect and download"], count, &ways, download);
        }
        let requests = |via| timed(via, 1, 1000).unwrap();
        rows("1 kB", ["`port`: 1000 requests on one connection"], bench.size(5, 1), &ways, requests);
    });
}
