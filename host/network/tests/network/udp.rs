use std::io::ErrorKind;

use prestage_network::MAX_FLOWS;

use crate::lab::{Lab, SERVER, eventually, receive};

#[test]
fn datagrams_of_any_size_go_out_and_their_answers_come_back() {
    let lab = Lab::new();
    let server = lab.world.bind(SERVER);
    for size in [0, 1, 1400, 60_000] {
        let client = lab.sandbox.send(SERVER, &vec![7; size]);
        let (_, from) = server.peek_from(&mut []).unwrap();
        assert_eq!(receive(&server).unwrap(), vec![7; size]);
        server.send_to(&vec![9; size], from).unwrap();
        assert_eq!(receive(&client).unwrap(), vec![9; size]);
    }
}

#[test]
fn a_closed_port_is_refused_inside() {
    let lab = Lab::new();
    assert_eq!(receive(&lab.sandbox.send(SERVER, b"x")).unwrap_err().kind(), ErrorKind::ConnectionRefused);
}

#[test]
fn flows_past_the_limit_displace_old_ones() {
    let lab = Lab::new();
    let server = lab.world.bind(SERVER);
    for _ in 0..MAX_FLOWS + 100 {
        lab.sandbox.send(SERVER, b"x");
        assert_eq!(receive(&server).unwrap(), b"x");
    }
    eventually(|| lab.host.open_sockets("udp") <= MAX_FLOWS);
}
