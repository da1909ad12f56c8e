//! Brokered secrets: the sandbox holds a placeholder, and only bound hosts get the value.

mod answers;
pub mod lab;
mod lifetime;
mod requests;
mod settings;

/// Bash text that calls the bound host with the variable `KEY`. Its arguments are a path and more for curl.
const CALL: &str = r#"set -eo pipefail
call() { curl -sS --oauth2-bearer "$KEY" "https://api.example.test$@"; }
"#;

fn calling(text: &str) -> String {
    format!("{CALL}{text}")
}
