//! Where a value is put in, and where it is not.

use super::calling;
use super::lab::{API, Lab, TOKEN};
use crate::network::servers;

#[test]
fn the_value_goes_into_authentication_headers_for_the_bound_host_alone() {
    let lab = Lab::new();
    let sandbox = lab.bound_to(&format!("{API},{API}:8443,api.example.org"));
    let sent = r#"call /; curl -sS -u "me:$KEY" $url; curl -sS -u "$KEY:" $url; curl -sS -H "X-Api-Key: $KEY" $url"#;
    assert_eq!(sandbox.sh(&calling(&format!("url=https://{API}\n{sent}"))).ok().stdout, "welcome\n".repeat(4));

    let before = lab.heard().len();
    let withheld = r#"curl -sS "https://api.example.test/?key=$KEY" -A "$KEY" -b "key=$KEY" -d "$KEY"
        curl -sS --oauth2-bearer "$KEY" http://api.example.test https://other.example.test
        call /redirect --location-trusted"#;
    assert_eq!(sandbox.sh(&calling(withheld)).ok().stdout, "refused\n".repeat(4));
    let mut heard = lab.heard().split_off(before);
    heard.retain(|request| request["path"] != "/redirect");
    assert!(heard.len() == 4 && heard.iter().all(|request| !request.to_string().contains(TOKEN)), "{heard:?}");

    let before = lab.heard().len();
    sandbox.sh(&calling("call / -i -H 'Host: other.example.test'")).ok().says(" 421 ");
    sandbox.sh(&calling("call / -i --request-target https://other.example.test/")).ok().says(" 421 ");
    sandbox.sh(&calling("call :8443/ -ik")).ok().says(" 502 ").says("does not vouch");
    sandbox.sh("curl -sSik --oauth2-bearer $KEY https://api.example.org").ok().says("does not vouch");
    assert_eq!(lab.heard().len(), before);
    sandbox.run("timeline", &[]).ok().says("KEY is brokered, only for").says("api.example.org was not carried");

    let issuer = |host: &str| sandbox.sh(&format!("curl -sv https://{host} 2>&1 | grep issuer")).ok();
    issuer(API).says("Prestage broker");
    issuer("other.example.test").says("Company authority");
}

#[test]
fn git_clones_and_pushes_with_a_token_that_root_finds_nowhere() {
    let lab = Lab::new();
    let sandbox = lab.bound_to("*.example.test");
    let work = r#"git clone -q https://ci:$KEY@git.example.test/labels.git first; cd first
        head -c 2000000 /dev/urandom > noise; git add .; git commit -qm Add; git push -q origin HEAD:main
        git clone -q https://$KEY@git.example.test/labels.git ../second; cmp noise ../second/noise
        call /echo -i > ~/echoed
        call /events -N > ~/events 2>&1 &
        until grep -qs first ~/events; do sleep 0.05; done"#;
    sandbox.sh(&calling(work)).ok();
    lab.expect_no_token_in(&sandbox);
}

#[test]
fn connections_are_kept_alive_and_large_uploads_arrive_whole() {
    let lab = Lab::new();
    let sandbox = lab.bound_to(API);
    sandbox.sh(&calling("call '/{a,b,c}'")).ok();
    let ports: Vec<_> = lab.heard().iter().map(|request| request["port"].clone()).collect();
    assert_eq!(ports, vec![ports[0].clone(); 3]);
    assert_eq!(sandbox.sh(&calling("call '/{hang-up,again}'")).ok().stdout, "welcome\nwelcome\n");
    let upload = r#"head -c 20000000 /dev/urandom > /tmp/large; sum=$(sha256sum < /tmp/large)
        [[ $(call /sum -T /tmp/large) == "${sum::64}" && $(call /sum -T - < /tmp/large) == "${sum::64}" ]]"#;
    sandbox.sh(&calling(upload)).ok();
}

#[test]
fn a_binding_opens_no_way_through_an_allowlist() {
    let lab = Lab::new();
    lab.store("env set KEY --host *.example.test", TOKEN).ok();
    let sandbox = lab.world.launch(&["--no-repo", "--allow", API]);
    assert_eq!(sandbox.sh(&calling("call /")).ok().stdout, "welcome\n");
    sandbox.sh("! curl -sS --oauth2-bearer $KEY --connect-to ::api.example.test https://other.example.test").ok();
    assert_eq!(lab.heard().len(), 1);
}

#[test]
fn behind_a_companys_proxy_the_value_goes_through_its_tunnel() {
    let mut lab = Lab::new();
    // That proxy takes every name for its own loopback.
    let (proxy, near) = (lab.outside.listen("192.0.2.2:3128"), lab.outside.listen("127.0.0.1:443"));
    let tunnels = lab.outside.enter(|| {
        servers::serve(near, |client| {
            let server = std::net::TcpStream::connect("192.0.2.2:443")?;
            let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::io::copy(&mut &server, &mut &client).map(drop)
        });
        servers::proxy(proxy)
    });
    lab.world.set("https_proxy", format!("http://{}@192.0.2.2:3128", servers::PROXY_LOGIN));
    assert_eq!(lab.bound_to(API).sh(&calling("call /")).ok().stdout, "welcome\n");
    assert_eq!(tunnels.all(), ["CONNECT api.example.test:443"]);
}
