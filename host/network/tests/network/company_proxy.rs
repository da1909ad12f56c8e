//! Behind a proxy, where the host can neither find nor reach the servers: they are on the proxy's own loopback.

use std::io::{ErrorKind, Read};
use std::sync::Arc;

use prestage_network::Config;
use prestage_network::intercept::{Carrying, Intercepted, Interceptor};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::lab::{Lab, allow, client_hello, echoes, request};
use crate::servers::{self, Heard, PROXY_LOGIN};

const ZONE: &[(&str, &str)] = &[
    ("proxy.corp.example", "192.0.2.2"),
    ("walled.example.com", "192.0.2.2"),
    ("db.staging.corp.example", "192.0.2.2"),
    ("cloud.example.com", "169.254.169.254"),
];
const PROXY: &str = "proxy.corp.example:3128";
const LOGIN: &str = "Proxy-Authorization: Basic bWU6cEBzcw==";

fn lab() -> (Lab, Config, Heard) {
    let (mut lab, url) = (Lab::new(), format!("http://{PROXY_LOGIN}@192.0.2.2:3128"));
    let config = lab.resolving(&[
        ("http_proxy", &url),
        ("HTTPS_PROXY", &url),
        ("ftp_proxy", PROXY),
        ("no_proxy", ".inside.example"),
    ]);
    servers::resolver(lab.world.bind("192.0.2.2:53"), ZONE);
    servers::echo(lab.world.listen("127.0.0.1:443"));
    servers::greeter(lab.world.listen("127.0.0.1:22"));
    servers::website(lab.world.listen("127.0.0.1:80"));
    let listener = lab.world.listen("192.0.2.2:3128");
    let heard = lab.world.enter(|| servers::proxy(listener));
    (lab, config, heard)
}

fn connect(target: &str) -> String {
    format!("CONNECT {target} HTTP/1.1\nHost: {target}\n{LOGIN}")
}

#[test]
fn requests_to_the_proxy_are_judged_before_it_hears_them() {
    let (lab, config, heard) = lab();
    let refused = allow(&config, "good.example.com cloud.example.com");
    let get = |host: &str| format!("GET http://{host}/a HTTP/1.1\nHost: {host}\n{LOGIN}");
    let stream = lab.dial(PROXY).unwrap();
    assert!(request(&stream, &get("good.example.com")).contains(" 204 "));
    assert!(request(&stream, &get("bad.example.com")).contains(" 403 "));
    for target in ["bad.example.com:443", "good.example.com:22", "192.0.2.2:443", "cloud.example.com:443"] {
        assert!(request(&lab.dial(PROXY).unwrap(), &connect(target)).contains(" 403 "), "{target}");
    }
    assert!(request(&lab.dial(PROXY).unwrap(), "GET / HTTP/1.1\nHost: bad.example.com").contains(" 403 "));
    for (name, expected) in [("good.example.com", true), ("other.example.com", false)] {
        let tunnel = lab.dial(PROXY).unwrap();
        assert!(request(&tunnel, &connect("good.example.com:443")).contains(" 200 "));
        assert_eq!(echoes(&tunnel, &client_hello(name)), expected);
    }
    let tunnel = "CONNECT good.example.com:443";
    assert_eq!(heard.all(), ["GET http://good.example.com/a", tunnel, tunnel]);
    assert_eq!(refused.try_iter().count(), 6);
}

#[test]
fn a_tool_that_ignores_the_variables_goes_through_the_proxy() {
    let (lab, config, heard) = lab();
    for is_open in [true, false] {
        for host in ["good.example.com", "walled.example.com"] {
            assert!(echoes(&lab.dial(&format!("{host}:443")).unwrap(), &client_hello(host)), "{is_open}");
            let mut greeting = [0; 6];
            lab.dial(&format!("{host}:22")).unwrap().read_exact(&mut greeting).unwrap();
            assert!(
                request(&lab.dial(&format!("{host}:80")).unwrap(), &format!("GET / HTTP/1.1\nHost: {host}"))
                    .contains(" 204 ")
            );
        }
        allow(&config, "good.example.com:* walled.example.com:*");
    }
    assert!(
        request(&lab.dial("good.example.com:80").unwrap(), "GET / HTTP/1.1\nHost: bad.example.com").contains(" 403 ")
    );
    assert_eq!(lab.dial("good.example.com:81").unwrap_err().kind(), ErrorKind::ConnectionRefused);
    assert!(heard.all().iter().all(|asked| !asked.contains("bad")));
}

#[test]
fn names_that_are_the_companys_own_get_no_stand_in() {
    let (lab, _, _) = lab();
    for name in ["gone.corp.example", "gone.inside.example", "gone", "db.staging"] {
        assert_eq!(lab.dial(&format!("{name}:443")).unwrap_err().kind(), ErrorKind::NotFound, "{name}");
    }
}

#[test]
fn a_proxy_whose_requests_cannot_be_judged_is_closed_under_an_allowlist() {
    let mut lab = Lab::new();
    let config = lab.resolving(&[("all_proxy", "socks5h://192.0.2.2:1080")]);
    servers::echo(lab.world.listen("192.0.2.2:1080"));
    assert!(echoes(&lab.sandbox.connect("192.0.2.2:1080").unwrap(), b"\x05"));
    allow(&config, "192.0.2.2:*");
    assert_eq!(lab.sandbox.connect("192.0.2.2:1080").unwrap_err().kind(), ErrorKind::ConnectionRefused);
}

/// Says which host it was given, by way of two connections to the echoing server.
struct Announcer;

impl Interceptor for Announcer {
    fn wants_any(&self) -> bool {
        true
    }

    fn wants(&self, host: &str, _: u16) -> bool {
        host == "bound.example.com"
    }

    fn carry(self: Arc<Self>, Intercepted { host, port, mut client, upstream }: Intercepted) -> Carrying {
        Box::pin(async move {
            let mut text = format!("{} {host}:{port}\r\n\r\n", client.read_u8().await?).into_bytes();
            for _ in 0..2 {
                let mut server = upstream.dial().await?;
                server.write_all(&text).await?;
                server.read_exact(&mut text).await?;
            }
            client.write_all(&text).await?;
            client.shutdown().await
        })
    }
}

#[test]
fn an_interceptor_gets_its_hosts_tls_with_or_without_a_tunnel() {
    let (mut lab, config, _) = lab();
    lab.start_keeper(config.brokered_by(Arc::new(Announcer)));
    let tunnel = lab.dial(PROXY).unwrap();
    request(&tunnel, &connect("bound.example.com:443"));
    for mut stream in [tunnel, lab.dial("bound.example.com:443").unwrap()] {
        std::io::Write::write_all(&mut stream, &client_hello("bound.example.com")).unwrap();
        assert_eq!(servers::head(&stream).unwrap(), "22 bound.example.com:443\r\n\r\n");
    }
    assert!(echoes(&lab.dial("other.example.com:443").unwrap(), &client_hello("other.example.com")));
}
