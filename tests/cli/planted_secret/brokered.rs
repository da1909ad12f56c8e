//! Values that are bound to a host, which echoes them.

use super::search::Seen;
use super::{CORES, SHOP, spilling};
use crate::broker::lab::{API, Lab};
use crate::support::{Cluster, on_kubernetes};

/// Keeps each answer in a file, where no masking of output hides what the broker let through.
const CALLS: &str = r#"spill "$KEY"
    for path in /echo{,/bytewise,/gzip,/reason,/br,/short} /redirect :8443/ "/?key=$KEY"; do
        curl -sSiL --oauth2-bearer "$KEY" "https://api.example.test$path"
        curl -sSi -u "me:$KEY" "https://api.example.test$path"
    done 2>&1 | tee -a ~/answers
    curl -sS --oauth2-bearer "$KEY" https://api.example.test"#;

#[test]
fn no_form_of_a_bound_value_is_kept_or_shown_before_or_after_its_rotation() {
    let lab = Lab::new();
    if on_kubernetes() {
        Cluster::shared().lead_from(&lab.host);
    }
    let [secret, variable, rotated, _] = CORES.map(|core| format!("k/{core}+9"));
    let world = &lab.world;
    let accept = |value: &str| world.file("lab/token", value);
    // The server's port is in the host's network.
    lab.host.enter(|| {
        let (mut seen, hosts) = (Seen::new(world), format!("--scope {SHOP} --host {API},{API}:8443"));
        seen.local(&format!("secret set TOKEN {hosts}"), &secret).ok();
        seen.local(&format!("env set PAYMENTS {hosts}"), &variable).ok();
        let script = world.script(spilling(&format!("KEY=$TOKEN; {CALLS}")));
        world.typed(&format!("profile add app --scope {SHOP} --script {script} --secret TOKEN")).ok();

        accept(&secret);
        let launched =
            seen.remote(&format!("launch --no-repo --scope {SHOP}")).ok().says("echo Bearer ***").says("welcome");
        let (id, calls) = (launched.stdout.trim(), spilling(&format!("KEY=$PAYMENTS; {CALLS}")));
        accept(&variable);
        seen.call(id, &calls).ok().says("echo Bearer ***").says("welcome");
        seen.local(&format!("env set PAYMENTS --scope {SHOP}"), &rotated).ok();
        accept(&rotated);
        seen.call(id, &calls).ok().says("echo Bearer ***").says("welcome");
        seen.look_inside(id);
        seen.expect_no_secret(&["lab"]);
    });
    let heard = serde_json::to_string(&lab.heard()).unwrap();
    assert!([secret, variable, rotated].iter().all(|value| heard.contains(value)));
}
