//! What the user-space network costs, against a server in a namespace of the benchmark's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::Bench;
use crate::measure::in_turns;
use crate::report::{Row, Target};
use crate::support::{Namespace, World};

/// Answers `GET /N` with N kilobytes.
fn answer(mut client: TcpStream) -> Option<()> {
    let head: Vec<String> =
        BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut left = head.first()?.split(['/', '?', ' ']).nth(2)?.parse::<usize>().ok()? * 1000;
    client.set_nodelay(true).ok()?;
    client.write_all(format!("HTTP/1.0 200 OK\r\nContent-Length: {left}\r\n\r\n").as_bytes()).ok()?;
    let block = vec![b'x'; left.min(1 << 20)];
    while left > 0 {
        left -= client.write(&block[..left.min(block.len())]).ok()?;
    }
    Some(())
}

pub fn download(bench: &Bench) -> Vec<Row> {
    let (host, outside) = Namespace::host_and_world();
    let listener = outside.listen("192.0.2.2:80");
    std::thread::spawn(move || listener.incoming().flatten().for_each(|client| _ = answer(client)));
    let mut world = World::new();
    world.move_to(&host);
    let sandbox = world.launch(&["--no-repo"]);

    let row = |work: String, path: String| {
        let fetch = format!("curl --noproxy '*' --silent --fail 'http://192.0.2.2/{path}' > /dev/null");
        let mut peer = world.program("sh");
        peer.args(["-c", &fetch]);
        let times = in_turns(bench.size(7, 2), [world.command(&["exec", &sandbox.id, "--", "sh", "-c", &fetch]), peer]);
        Row::timed(work, "curl on the host", times, Target::None)
    };
    let (megabytes, files) = (bench.size(1000, 100), bench.size(1000, 200));
    vec![
        row(format!("Download {megabytes} MB"), format!("{megabytes}000")),
        row(format!("Download {files} files of 50 KB, a connection each"), format!("50?[1-{files}]")),
    ]
}
