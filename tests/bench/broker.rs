//! What brokering costs, beside the same requests to a host that is not bound.

use crate::Bench;
use crate::allowlist::site::Site;
use crate::measure::in_turns;
use crate::report::{Row, Target};
use crate::support::{Run, World};

pub fn cost(bench: &Bench) -> Vec<Row> {
    let (site, megabytes, requests) = (Site::new(World::new()), bench.size(200, 5), bench.size(1000, 20));
    let world = &site.world;
    let publish = format!("head -c {megabytes}MB /dev/urandom > www/large");
    world.program("sh").args(["-c", &publish]).finish().ok();
    let bind = ["env", "set", "KEY", "--host", "bound.example.com"];
    world.command(&bind).finish_with("tangerine-90417x-damson-55128y-quince-77").ok();
    let sandbox = world.launch(&["--no-repo"]);

    let row = |work: String, path: String| {
        let commands = ["bound", "other"].map(|host| {
            let fetch = format!("curl -fsS --oauth2-bearer $KEY 'https://{host}.example.com/{path}' > /dev/null");
            world.command(&["exec", &sandbox.id, "--", "sh", "-c", &fetch])
        });
        Row::timed(work, "the same from a host that is not bound", in_turns(bench.size(7, 2), commands), Target::None)
    };
    vec![
        row(format!("Download {megabytes} MB with a brokered key"), "large".into()),
        row(format!("{requests} small requests with a brokered key, on one connection"), format!("?[1-{requests}]")),
    ]
}
