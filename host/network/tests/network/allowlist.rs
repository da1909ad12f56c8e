//! What an allowlist lets through. Every name leads to one address, as on a content network.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use hickory_proto::op::ResponseCode;
use hickory_proto::rr::RecordType;
use prestage_network::{Config, MAX_REPORTED, Policy};

use crate::lab::{Lab, allow, client_hello, echoes, read_all, receive, request};
use crate::servers::{self, Heard};

const ZONE: &[(&str, &str)] =
    &[("host.example.com", "192.0.2.1"), ("cloud.example.com", "169.254.169.254"), ("", "192.0.2.2")];

fn lab() -> (Lab, Config, Heard) {
    let mut lab = Lab::new();
    let (config, queries) = (lab.resolving(&[]), servers::resolver(lab.world.bind("192.0.2.2:53"), ZONE));
    servers::echo(lab.world.listen("0.0.0.0:443"));
    servers::echo(lab.world.listen("0.0.0.0:7000"));
    (lab, config, queries)
}

#[test]
fn only_the_address_of_an_allowed_name_is_asked_of_the_resolver() {
    let (lab, config, queries) = lab();
    let refused = allow(&config, "good.example.com");
    for name in ["bad.example.com", "BAD.example.com", "bad.example.com.corp.example", "cdn.example"] {
        assert_eq!(lab.ask(name, RecordType::A).metadata.response_code, ResponseCode::NXDomain);
    }
    for kind in [RecordType::TXT, RecordType::AAAA, RecordType::NULL, RecordType::HTTPS, RecordType::ANY] {
        let answer = lab.ask("good.example.com", kind);
        assert_eq!((answer.metadata.response_code, answer.answers.len()), (ResponseCode::NoError, 0));
    }
    let answers = lab.ask("gOOd.example.com", RecordType::A).answers;
    assert_eq!(answers.iter().map(|record| record.data.to_string()).collect::<Vec<_>>(), ["192.0.2.2"]);
    assert_eq!(queries.all(), ["good.example.com 1"]);
    assert_eq!(refused.try_iter().collect::<Vec<_>>(), ["bad.example.com:0", "cdn.example:0"]);
}

#[test]
fn raw_addresses_other_ports_and_udp_are_refused_unless_listed() {
    let (lab, config, queries) = lab();
    let server = lab.world.bind("0.0.0.0:443");
    let refused = allow(&config, "good.example.com");
    assert_eq!(lab.sandbox.connect("192.0.2.2:443").unwrap_err().kind(), ErrorKind::ConnectionRefused);
    assert_eq!(lab.dial("good.example.com:7000").unwrap_err().kind(), ErrorKind::ConnectionRefused);
    for address in ["192.0.2.2:443", "192.0.2.2:53"] {
        assert_eq!(receive(&lab.sandbox.send(address, b"lost")).unwrap_err().kind(), ErrorKind::ConnectionRefused);
    }
    let expected = ["192.0.2.2:443", "good.example.com:7000", "good.example.com:443", "good.example.com:53"];
    assert_eq!((refused.try_iter().collect::<Vec<_>>(), queries.all().len()), (expected.map(String::from).into(), 1));

    allow(&config, "192.0.2.0/24:7000 good.example.com:443/udp");
    assert!(echoes(&lab.sandbox.connect("192.0.2.2:7000").unwrap(), &client_hello("any.example.org")));
    lab.sandbox.send("192.0.2.2:443", b"listed");
    assert_eq!(receive(&server).unwrap(), b"listed");
}

#[test]
fn a_refusal_names_the_host_that_was_looked_up_last() {
    let (lab, config, _) = lab();
    let refused = allow(&config, "*.example.com");
    let targets = ["a.example.com:21", "b.example.com:22", "a.example.com:23"];
    targets.iter().for_each(|target| assert!(lab.dial(target).is_err()));
    assert_eq!(refused.try_iter().collect::<Vec<_>>(), targets);
}

#[test]
fn an_allowed_name_never_leads_to_the_host_or_a_link_local_address() {
    let (lab, config, _) = lab();
    let _server = lab.host.listen("0.0.0.0:443");
    lab.world.ip("addr add 169.254.169.254/32 dev lo");
    let refused = allow(&config, "*.example.com 0.0.0.0/0:*");
    for (target, address) in
        [("host.example.com:443", "192.0.2.1:443"), ("cloud.example.com:443", "169.254.169.254:443")]
    {
        lab.host.connect(address).unwrap();
        assert_eq!(lab.dial(target).unwrap_err().kind(), ErrorKind::ConnectionRefused);
        assert_eq!(refused.try_recv().unwrap(), target);
    }
}

#[test]
fn tls_to_a_shared_address_is_judged_by_its_server_name() {
    let (lab, config, _) = lab();
    let refused = allow(&config, "good.example.com good.example.com:7000");
    let in_records = |hello: Vec<u8>| -> Vec<u8> {
        hello[5..].chunks(40).flat_map(|part| [&[0x16, 3, 1, 0, part.len() as u8], part].concat()).collect()
    };
    for target in ["good.example.com:443", "good.example.com:7000"] {
        for (name, expected) in [("good.example.com", true), ("bad.example.com", false)] {
            for hello in [client_hello(name), in_records(client_hello(name))] {
                assert_eq!(echoes(&lab.dial(target).unwrap(), &hello), expected, "{target} {name}");
            }
        }
    }
    for nameless in [client_hello("192.0.2.2"), b"\0\0other".into()] {
        assert!(!echoes(&lab.dial("good.example.com:443").unwrap(), &nameless));
        assert!(echoes(&lab.dial("good.example.com:7000").unwrap(), &nameless));
    }
    assert_eq!(
        refused.try_iter().collect::<Vec<_>>(),
        ["bad.example.com:443", "bad.example.com:7000", "192.0.2.2:443"]
    );
}

#[test]
fn every_plain_request_is_judged_by_its_host() {
    let (lab, config, _) = lab();
    let heard = servers::website(lab.world.listen("0.0.0.0:80"));
    allow(&config, "good.example.com");
    let good = "GET /a HTTP/1.1\nHost: good.example.com\nX-Case: kept";
    for bad in [
        "GET / HTTP/1.1\nHost: bad.example.com",
        "GET / HTTP/1.1\nHost: good.example.com\nHost: bad.example.com",
        "GET http://bad.example.com/ HTTP/1.1\nHost: good.example.com",
        "GET / HTTP/1.1\nHost: 192.0.2.2",
        "GET / HTTP/1.0",
    ] {
        let stream = lab.dial("good.example.com:80").unwrap();
        assert!(request(&stream, good).contains(" 204 "));
        assert!(request(&stream, bad).contains(" 403 "), "{bad}");
    }
    assert!(
        request(&lab.dial("good.example.com:80").unwrap(), "GET  /  HTTP/1.1\nHost: bad.example.com").contains(" 400 ")
    );
    assert_eq!(heard.all(), vec![format!("{}\r\n\r\n", good.replace('\n', "\r\n")); 5]);

    let stream = lab.dial("good.example.com:80").unwrap();
    assert!(request(&stream, &format!("{good}\nConnection: upgrade\nUpgrade: echo")).contains(" 101 "));
    assert!(echoes(&stream, b"frames"));
}

#[test]
fn other_protocols_are_not_held_up_whoever_speaks_first() {
    let (lab, config, _) = lab();
    servers::greeter(lab.world.listen("0.0.0.0:22"));
    allow(&config, "good.example.com:*");
    let (mut stream, mut greeting) = (lab.dial("good.example.com:22").unwrap(), [0; 6]);
    stream.read_exact(&mut greeting).unwrap();
    assert!(&greeting == b"hello\n" && echoes(&stream, b"back"));
    for opening in [&b"PING"[..], b"\x16", b"GET key\r\n", b"\0\0\0\x08\x04\xd2\x16\x2f"] {
        let stream = lab.dial("good.example.com:7000").unwrap();
        assert!(echoes(&stream, opening) && echoes(&stream, b"more"));
    }
    assert!(echoes(&lab.dial("good.example.com:443").unwrap(), b"SSH-2.0-client\r\n"));
}

#[test]
fn a_stricter_policy_cuts_just_the_connections_that_it_does_not_allow() {
    let (lab, config, _) = lab();
    let open = |target: &str, name: &str| {
        let stream = lab.dial(target).unwrap();
        assert!(echoes(&stream, &client_hello(name)));
        stream
    };
    let unwatched = open("good.example.com:443", "good.example.com");
    config.enforce(Policy::default().watchful(true));
    let kept = open("good.example.com:443", "good.example.com");
    let cut =
        [unwatched, open("bad.example.com:443", "bad.example.com"), open("good.example.com:7000", "good.example.com")];
    let server = lab.world.bind("0.0.0.0:7000");
    let flow = lab.sandbox.send("192.0.2.2:7000", b"before");
    receive(&server).unwrap();

    allow(&config, "good.example.com");
    assert!(echoes(&kept, b"still here"));
    cut.iter()
        .for_each(|stream: &TcpStream| assert_eq!(read_all(stream).unwrap_err().kind(), ErrorKind::ConnectionReset));
    flow.send(b"after").unwrap();
    assert_eq!(receive(&flow).unwrap_err().kind(), ErrorKind::ConnectionRefused);
}

#[test]
fn a_new_keeper_knows_the_addresses_that_were_looked_up() {
    let (mut lab, _, _) = lab();
    let file = tempfile::NamedTempFile::new().unwrap();
    for is_first in [true, false] {
        let config = lab.config(&[]).remembering(file.path().into());
        allow(&config, "*.example.com:7000");
        lab.start_keeper(config);
        let stream = if is_first { lab.dial("db.example.com:7000") } else { lab.sandbox.connect("192.0.2.2:7000") };
        stream.unwrap().write_all(b"\0").unwrap();
    }
}

#[test]
fn reports_of_refusals_are_bounded() {
    let (lab, config, queries) = lab();
    let refused = allow(&config, "");
    (0..2 * MAX_REPORTED).for_each(|number| _ = lab.ask(&format!("n{number}.example.com"), RecordType::A));
    assert_eq!((refused.try_iter().count(), queries.all().len()), (MAX_REPORTED, 0));
}
