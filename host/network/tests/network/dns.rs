use std::fs;
use std::io::{Read, Write};
use std::net::UdpSocket;

use crate::lab::{Lab, receive};

const RELAY: &str = "10.0.2.3:53";
const QUERY: &[u8] = b"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x06mirror\x07example\x00\x00\x01\x00\x01";

fn response(code: u8) -> Vec<u8> {
    [b"\x12\x34\x81", &[0x80 | code][..], &QUERY[4..]].concat()
}

fn respond(resolver: &UdpSocket, code: u8) {
    let (_, from) = resolver.peek_from(&mut []).unwrap();
    assert_eq!(receive(resolver).unwrap(), QUERY);
    resolver.send_to(&response(code), from).unwrap();
}

#[test]
fn queries_reach_the_resolver_that_the_host_has_now() {
    let lab = Lab::new();
    for (place, address) in [(&lab.host, "127.0.0.53"), (&lab.world, "192.0.2.2")] {
        fs::write(&lab.resolv_conf, format!("# managed\r\nnameserver\t{address} # stub\r\n")).unwrap();
        let resolver = place.bind(&format!("{address}:53"));
        let client = lab.sandbox.send(RELAY, QUERY);
        respond(&resolver, 0);
        assert_eq!(receive(&client).unwrap(), response(0));
    }
}

#[test]
fn a_dead_or_failing_resolver_gives_way_to_the_next() {
    let lab = Lab::new();
    fs::write(&lab.resolv_conf, "nameserver 127.0.0.51\nnameserver 127.0.0.52\nnameserver 127.0.0.53\n").unwrap();
    let (failing, working) = (lab.host.bind("127.0.0.52:53"), lab.host.bind("127.0.0.53:53"));
    let client = lab.sandbox.send(RELAY, QUERY);
    respond(&failing, 2);
    respond(&working, 3);
    assert_eq!(receive(&client).unwrap(), response(3));
}

#[test]
fn without_a_resolver_a_query_fails_and_does_not_hang() {
    let lab = Lab::new();
    assert_eq!(receive(&lab.sandbox.send(RELAY, QUERY)).unwrap(), response(2));
}

#[test]
fn only_queries_are_relayed() {
    let lab = Lab::new();
    let resolver = lab.host.bind("127.0.0.1:53");
    let update = [b"\x12\x34\x28", &QUERY[3..]].concat();
    for other in (0..QUERY.len()).map(|length| &QUERY[..length]).chain([&*update, &response(0)]) {
        lab.sandbox.send(RELAY, other);
    }
    lab.sandbox.send(RELAY, QUERY);
    assert_eq!(receive(&resolver).unwrap(), QUERY);
}

#[test]
fn queries_over_tcp_are_relayed_over_tcp() {
    let lab = Lab::new();
    let resolver = lab.host.listen("127.0.0.1:53");
    let framed = |message: &[u8]| [&[0, message.len() as u8], message].concat();
    let mut client = lab.sandbox.connect(RELAY).unwrap();
    let mut buffer = framed(QUERY);
    for _ in 0..2 {
        client.write_all(&framed(QUERY)).unwrap();
        let (mut server, _) = resolver.accept().unwrap();
        server.read_exact(&mut buffer).unwrap();
        assert_eq!(buffer, framed(QUERY));
        server.write_all(&framed(&response(0))).unwrap();
        client.read_exact(&mut buffer).unwrap();
        assert_eq!(buffer, framed(&response(0)));
    }
}
