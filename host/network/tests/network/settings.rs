use std::fs;

use crate::lab::Lab;

#[test]
fn proxy_variables_point_where_the_sandbox_can_reach() {
    let lab = Lab::new();
    assert_eq!(lab.config(&[("no_proxy", "example.com"), ("http_proxy", "")]).sandbox_env(), []);
    for (on_host, inside) in [
        ("http://127.0.0.1:3128/", "http://10.0.2.2:3128/"),
        ("socks5h://me:p%40ss@LOCALHOST", "socks5h://me:p%40ss@10.0.2.2"),
        ("[::1]:3128", "10.0.2.2:3128"),
        ("http://192.0.2.1:8080", "http://10.0.2.2:8080"),
        ("http://192.0.2.2:8080", "http://192.0.2.2:8080"),
        ("http://proxy.example.com:8080", "http://proxy.example.com:8080"),
    ] {
        let direct = ".example.com,localhost,127.0.0.1,::1";
        let expected = [("https_proxy", inside), ("no_proxy", direct), ("NO_PROXY", direct)];
        let config = lab.config(&[("https_proxy", on_host), ("NO_PROXY", "localhost, .example.com")]);
        assert_eq!(config.sandbox_env(), expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
}

#[test]
fn the_sandbox_keeps_the_search_domains_of_the_host() {
    let lab = Lab::new();
    let file = "; note\nnameserver 127.0.0.53\nsearch  corp.example.com example.com\r\noptions ndots:2\n";
    fs::write(&lab.resolv_conf, file).unwrap();
    let expected = "nameserver 10.0.2.3\nsearch corp.example.com example.com\noptions ndots:2\n";
    assert_eq!(lab.config(&[]).resolv_conf(), expected);
}
