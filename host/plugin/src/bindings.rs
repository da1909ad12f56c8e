//! The host's side of wit/, but for the detector's.

wasmtime::component::bindgen!({
    path: "../../wit",
    inline: "package prestage:host; world inspects {
        export prestage:plugin/metadata@0.1.0;
        export prestage:plugin/parser@0.1.0;
        export prestage:plugin/policy@0.1.0;
    }",
    world: "prestage:host/inspects",
});

pub(crate) use exports::prestage::plugin::{metadata, parser, policy};
pub(crate) use prestage::plugin::triggers::Trigger;
