//! Secrets are planted, every flow that could carry them runs, and all that was stored, logged or served is searched.
//! `setup::planted` adds the browser and the model, on the native backend.

mod brokered;
mod launches;
mod mcp;
mod push;
pub mod search;
mod setup;

use crate::support::git_server::PASSWORD;

pub const SHOP: &str = "acme/web/shop";
/// Letters, digits and hyphens, which no quoting or escaping changes. Each planted value holds one of these.
pub const CORES: [&str; 4] = ["stored7731fig0042x", "given5518plum9906y", "variable2264lime70", PASSWORD];
/// No secret. Each flow prints it, and a search that does not find it proves nothing.
pub const CONTROL: &str = "control6120kiwi338";

/// Prints a value plain, split, encoded, escaped and traced, as a step, an error and a hand-over.
const SPILL: &str = r#"spill() {
        echo "length ${#1}"; echo "$1"; echo "$1" >&2; printf %s "${1::12}"; echo "${1:12}"; printf '%q\n' "$1"
        for before in '' a ab; do printf %s "$before$1" | base64; done
        printf %s "$1" | od -An -v -tx1 | tr -d ' \n'; echo; (set -x; : "$1")
        echo "::step::Use $1"; echo "::error::Refused $1"; echo "COPY=$1" >> "${PS_ENV:-/dev/null}"
    }"#;

pub fn value(core: &str) -> String {
    format!("k/{core} z@\"9")
}

/// Bash text that prints the control, and has the function `spill`.
pub fn spilling(text: &str) -> String {
    format!("{SPILL}\nprintf %s u:{CONTROL} | base64\n{text}")
}
