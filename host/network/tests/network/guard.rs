//! Safety rule 7. Each address is served in the lab, and shown to answer the lab's host, before the sandbox tries it.

use std::fs;
use std::io::ErrorKind;

use crate::lab::{Lab, receive};

fn assert_refused(lab: &Lab, address: &str) {
    assert_eq!(lab.sandbox.connect(address).unwrap_err().kind(), ErrorKind::ConnectionRefused, "{address}");
    assert_eq!(receive(&lab.sandbox.send(address, b"x")).unwrap_err().kind(), ErrorKind::ConnectionRefused);
}

#[test]
fn no_address_of_the_host_is_reachable() {
    let lab = Lab::new();
    let _servers = (lab.host.listen("0.0.0.0:7000"), lab.host.bind("0.0.0.0:7000"));
    // These come after the keeper started, as when a VPN comes up.
    lab.host.ip("addr add 192.0.2.77/24 dev up0; addr add 10.8.0.1/32 dev lo; route add local 10.9.0.0/16 dev lo");
    lab.host.ip("addr add 10.0.2.2/32 dev lo; addr add 10.0.2.3/32 dev lo");
    // Root in the sandbox can send even loopback addresses down the link.
    lab.sandbox.enter(|| fs::write("/proc/sys/net/ipv4/conf/tun0/route_localnet", "1").unwrap());
    lab.sandbox.ip("addr del 127.0.0.1/8 dev lo");
    for address in
        ["127.0.0.1", "127.0.0.53", "192.0.2.1", "192.0.2.77", "10.8.0.1", "10.9.3.4", "10.0.2.2", "10.0.2.3"]
    {
        let address = format!("{address}:7000");
        lab.host.connect(&address).unwrap();
        assert_refused(&lab, &address);
    }
}

#[test]
fn link_local_and_metadata_addresses_are_refused() {
    let lab = Lab::new();
    let _servers = (lab.world.listen("0.0.0.0:80"), lab.world.bind("0.0.0.0:80"));
    for address in ["169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16", "192.0.0.192"] {
        lab.world.ip(&format!("addr add {address}/32 dev lo"));
        lab.host.connect(&format!("{address}:80")).unwrap();
        assert_refused(&lab, &format!("{address}:80"));
    }
}

#[test]
fn multicast_and_broadcast_stay_inside() {
    let lab = Lab::new();
    let server = lab.world.bind("0.0.0.0:7000");
    server.join_multicast_v4(&"224.0.0.251".parse().unwrap(), &"192.0.2.2".parse().unwrap()).unwrap();
    let client = lab.sandbox.bind("0.0.0.0:0");
    client.set_broadcast(true).unwrap();
    for address in ["224.0.0.251", "255.255.255.255", "192.0.2.255", "192.0.2.2"] {
        client.send_to(address.as_bytes(), (address, 7000)).unwrap();
    }
    assert_eq!(receive(&server).unwrap(), b"192.0.2.2");
}

#[test]
fn private_ranges_are_open_even_on_a_host_that_may_bind_any_address() {
    let lab = Lab::new();
    lab.host.enter(|| fs::write("/proc/sys/net/ipv4/ip_nonlocal_bind", "1").unwrap());
    for address in ["10.1.2.3", "10.0.2.40", "172.16.0.9", "192.168.1.255"] {
        lab.world.ip(&format!("addr add {address}/32 dev lo"));
        lab.pair(&lab.world.listen(&format!("{address}:443")));
    }
}

#[test]
fn a_proxy_on_the_host_is_reachable_on_its_port_alone() {
    let mut lab = Lab::new();
    let listeners = ["127.0.0.1:3128", "192.0.2.1:3129", "127.0.0.1:5432"].map(|address| lab.host.listen(address));
    lab.start_keeper(lab.config(&[("http_proxy", "http://localhost:3128"), ("HTTPS_PROXY", "192.0.2.1:3129")]));
    for (address, listener) in ["10.0.2.2:3128", "10.0.2.2:3129"].into_iter().zip(&listeners) {
        lab.sandbox.connect(address).unwrap();
        listener.accept().unwrap();
    }
    assert_refused(&lab, "10.0.2.2:5432");
    assert_refused(&lab, "192.0.2.1:3129");
}
