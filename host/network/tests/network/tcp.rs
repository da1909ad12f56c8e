use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::Duration;

use prestage_network::MAX_CONNECTIONS;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::lab::{Lab, SERVER, eventually, read_all};

fn random_bytes(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

fn send_all(mut stream: &TcpStream, bytes: &[u8]) {
    stream.write_all(bytes).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
}

fn abort(stream: TcpStream) {
    rustix::net::sockopt::set_socket_linger(stream, Some(Duration::ZERO)).unwrap();
}

#[test]
fn bytes_cross_both_ways_at_once_unchanged() {
    let lab = Lab::new();
    let (listener, bytes) = (lab.world.listen(SERVER), random_bytes(8 << 20));
    let pairs: Vec<_> = (0..4).map(|_| lab.pair(&listener)).collect();
    thread::scope(|scope| {
        for stream in pairs.iter().flat_map(|(client, server)| [client, server]) {
            scope.spawn(|| send_all(stream, &bytes));
            scope.spawn(|| assert!(read_all(stream).unwrap() == bytes));
        }
    });
}

#[test]
fn either_side_may_close_its_half_and_still_read() {
    let lab = Lab::new();
    let listener = lab.world.listen(SERVER);
    let ((client, server), (other_client, other_server)) = (lab.pair(&listener), lab.pair(&listener));
    for (first, second) in [(client, server), (other_server, other_client)] {
        send_all(&first, b"question");
        assert_eq!(read_all(&second).unwrap(), b"question");
        send_all(&second, b"answer");
        assert_eq!(read_all(&first).unwrap(), b"answer");
    }
    eventually(|| lab.host.open_sockets("tcp") == 0);
}

#[test]
fn a_closed_port_is_refused_inside() {
    assert_eq!(Lab::new().sandbox.connect(SERVER).unwrap_err().kind(), ErrorKind::ConnectionRefused);
}

#[test]
fn a_reader_that_stalls_holds_up_only_its_own_writer() {
    let lab = Lab::new();
    let (listener, bytes) = (lab.world.listen(SERVER), random_bytes(1 << 20));
    let ((client, server), (other_client, other_server)) = (lab.pair(&listener), lab.pair(&listener));
    for (mut writer, reader) in [(client, server), (other_server, other_client)] {
        writer.set_write_timeout(Some(Duration::from_millis(200))).unwrap();
        let mut sent = 0;
        while let Ok(count) = writer.write(&bytes[sent % bytes.len()..]) {
            sent += count;
            assert!(sent < 200 << 20, "the stack buffers without bound");
        }
        let (client, server) = lab.pair(&listener);
        send_all(&server, b"unhindered");
        assert_eq!(read_all(&client).unwrap(), b"unhindered");
        drop(writer);
        let received = read_all(&reader).unwrap();
        assert!(received.len() == sent && received.chunks(bytes.len()).all(|chunk| bytes.starts_with(chunk)));
    }
}

#[test]
fn a_reset_crosses_as_a_reset_and_frees_the_socket() {
    let lab = Lab::new();
    let listener = lab.world.listen(SERVER);
    let ((client, server), (other_client, other_server)) = (lab.pair(&listener), lab.pair(&listener));
    for (mut quitter, mut other) in [(client, server), (other_server, other_client)] {
        quitter.write_all(b"x").unwrap();
        other.read_exact(&mut [0]).unwrap();
        abort(quitter);
        assert_eq!(read_all(&other).unwrap_err().kind(), ErrorKind::ConnectionReset);
    }
    eventually(|| lab.host.open_sockets("tcp") == 0);
}

#[test]
fn what_a_server_says_before_its_reset_arrives() {
    let lab = Lab::new();
    let (mut client, mut server) = lab.pair(&lab.world.listen(SERVER));
    server.write_all(b"413").unwrap();
    abort(server);
    let mut said = [0; 3];
    client.read_exact(&mut said).unwrap();
    assert_eq!(&said, b"413");
}

#[test]
fn a_lost_packet_is_sent_again() {
    let lab = Lab::new();
    let (client, server) = lab.pair(&lab.world.listen(SERVER));
    lab.sandbox.ip("link set tun0 down");
    send_all(&server, b"late");
    thread::sleep(Duration::from_millis(100));
    lab.sandbox.ip("link set tun0 up; route add default dev tun0");
    assert_eq!(read_all(&client).unwrap(), b"late");
}

#[test]
fn connections_past_the_limit_are_refused_until_one_closes() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let lab = Lab::new();
    let listener = lab.world.listen(SERVER);
    let mut open: Vec<_> = (0..MAX_CONNECTIONS).map(|_| lab.pair(&listener)).collect();
    assert_eq!(lab.sandbox.connect(SERVER).unwrap_err().kind(), ErrorKind::ConnectionRefused);
    open.pop();
    eventually(|| lab.sandbox.connect(SERVER).is_ok());
    drop((open, listener));
    eventually(|| lab.host.open_sockets("tcp") == 0);
}

#[test]
fn a_keeper_that_stops_resets_its_connections() {
    let mut lab = Lab::new();
    let (client, server) = lab.pair(&lab.world.listen(SERVER));
    lab.stop_keeper();
    for stream in [client, server] {
        assert_eq!(read_all(&stream).unwrap_err().kind(), ErrorKind::ConnectionReset);
    }
}

#[test]
fn a_new_keeper_resets_the_connections_of_one_that_died() {
    let mut lab = Lab::new();
    let listener = lab.world.listen(SERVER);
    let (waiting, _server) = lab.pair(&listener);
    let table = lab.sandbox.enter(|| std::fs::read_to_string("/proc/thread-self/net/tcp").unwrap());
    let (mut client, _server) = lab.pair(&listener);
    // With the link down, the old keeper's farewell is lost.
    lab.sandbox.ip("link set tun0 down");
    lab.stop_keeper();
    lab.sandbox.ip("link set tun0 up; route add default dev tun0");
    lab.start_keeper(lab.config(&[]).resetting(&table));
    assert_eq!(read_all(&waiting).unwrap_err().kind(), ErrorKind::ConnectionReset);
    client.write_all(b"anyone?").unwrap();
    assert_eq!(read_all(&client).unwrap_err().kind(), ErrorKind::ConnectionReset);
    lab.pair(&listener);
}
