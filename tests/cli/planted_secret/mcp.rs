//! Every tool of `prestage mcp`, whose answers go to a model.

use serde_json::json;

use super::search::Seen;
use super::{CORES, SHOP, spilling, value};
use crate::support::{McpClient, World};

#[test]
fn no_tool_gives_a_model_a_form_of_a_secret() {
    let world = World::new();
    let mut seen = Seen::new(&world);
    let repo = world.repo("shop", &[("package.json", "{}")]);
    world.run(&["project", "add", SHOP, "--repo", repo.path()]).ok();
    seen.local(&format!("secret set TOKEN --scope {SHOP}"), &value(CORES[0])).ok();
    seen.local(&format!("env set PAYMENTS --sensitive --scope {SHOP}"), &value(CORES[2])).ok();
    for (name, end) in [("app --default", ""), ("broken --on-failure fail", "exit 1")] {
        let script = world.script(spilling(&format!(r#"spill "$TOKEN"; spill "$PAYMENTS"; {end}"#)));
        world.typed(&format!("profile add {name} --scope {SHOP} --script {script} --secret TOKEN")).ok();
    }

    let mut client = McpClient::new(&world, "auto", repo.path(), &[]);
    client.ok("scan", json!({}));
    client.fails("launch", json!({ "profile": "broken" }), "***");
    let id = &client.json("launch", json!({}))["id"];
    let bash = |text: &str| json!({ "id": id, "command": spilling(text) });
    client.fails("bash", bash(r#"spill "$PAYMENTS" 2>&1 | tee spilt; env; false"#), "length 25");
    assert!(client.ok("read_file", json!({ "id": id, "path": "spilt" })).contains("length 25"));
    client.ok("edit_file", json!({ "id": id, "path": "spilt", "old": "length", "new": "size" }));
    client.fails("edit_file", json!({ "id": id, "path": "spilt", "old": "k/", "new": "" }), "times");
    assert!(client.ok("diff", json!({ "id": id })).contains("+size 25"));
    client.ok("write_file", json!({ "id": id, "path": "spilt", "content": "work\n" }));
    seen.look_inside(id.as_str().unwrap());
    for tool in ["timeline", "logs", "stop", "start", "pull"] {
        client.ok(tool, json!({ "id": id }));
    }
    client.ok("list", json!({}));
    seen.look_at_rest();
    client.ok("remove", json!({ "id": id }));
    // Each answer and each note of progress, and what the server wrote to its standard error.
    seen.keep(client.bridge.finish()).ok().says("length 25");
    seen.expect_no_secret(&[]);
}
