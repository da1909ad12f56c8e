//! A pod's traffic leaves from its keeper, which is here in a network of the test's own.

#[path = "../cli/network/servers.rs"]
mod servers;
#[path = "../cli/network/site.rs"]
pub mod site;

use std::io::Write;

use crate::broker::lab::{self, API, Lab};
use crate::support::{Cluster, World};
use site::Site;

/// The test cluster's one node.
const NODE: &str = "172.30.1.1";

#[test]
fn a_sandbox_reaches_the_world_and_neither_its_node_nor_its_keeper_nor_a_private_range_that_is_not_listed() {
    let mut site = Site::new(World::new());
    Cluster::shared().lead_from(&site.host);
    let [outside, keepers, listed, private, link_local] =
        ["192.0.2.2", "192.0.2.1", "172.31.0.7", "192.168.0.7", "169.254.7.7"];
    for address in [listed, private, link_local, NODE] {
        site.outside.ip(&format!("addr add {address}/32 dev lo"));
    }
    for network in [&site.outside, &site.host] {
        servers::serve(network.listen("0.0.0.0:7000"), |mut client| writeln!(client, "served"));
    }
    site.world.set("PRESTAGE_KUBERNETES_REACH", "172.16.0.0/12,169.254.0.0/16,192.0.2.0/24");
    let sandbox = site.world.launch(&["--no-repo"]);

    let fetch = |address: &str| sandbox.sh(&format!("cat < /dev/tcp/{address}/7000"));
    for address in [outside, listed, "www.example.com"] {
        fetch(address).ok().says("served");
    }
    for address in [keepers, private, link_local, NODE] {
        site.host.connect(&format!("{address}:7000")).unwrap();
        fetch(address).exits(1).says("Connection refused");
    }
    site.world.file("www/large", vec![0; 20_000_000]);
    assert_eq!(sandbox.sh("curl -sS https://www.example.com/large | wc -c").ok().stdout, "20000000\n");
}

#[test]
fn the_keepers_proxy_is_no_way_into_a_private_range() {
    let mut site = Site::behind_proxy(World::new());
    Cluster::shared().lead_from(&site.host);
    site.world.unset("PRESTAGE_KUBERNETES_REACH");
    let sandbox = site.world.launch(&["--no-repo"]);
    sandbox
        .sh("curl -sS http://www.example.com/index.html https://www.example.com/index.html")
        .ok()
        .says("welcome\nwelcome");
    sandbox.sh("curl -sS http://192.168.0.7/index.html").ok().says("Blocked");
    sandbox.sh(&format!("curl -sS https://{NODE}/index.html")).says("403");
}

#[test]
fn an_allowlist_holds_and_a_bound_value_is_brokered() {
    let lab = Lab::new();
    Cluster::shared().lead_from(&lab.host);
    lab.store(&format!("env set KEY --host {API}"), lab::TOKEN).ok();
    let sandbox = lab.world.launch(&["--no-repo", "--network", "allowlist", "--allow", API]);
    let seen = sandbox.sh(&format!(r#"echo $KEY; curl -sS --oauth2-bearer "$KEY" https://{API}"#));
    seen.ok().says("prestage-placeholder").says("welcome");
    assert_ne!(sandbox.sh("curl -sS https://other.example.test").code, 0);
    crate::support::eventually("the refusal's event", || !sandbox.events("connection_blocked").is_empty());
    sandbox.run("timeline", &[]).ok().says("other.example.test");
    Cluster::shared().kubectl(&["get", "pods", "--output", "yaml"]).ok().never_says(lab::TOKEN);
}
