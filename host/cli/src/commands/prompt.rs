//! Reads values that must not go on the command line.

use std::io::{IsTerminal, Read};

use prestage::model::Context;
use prestage::{Error, secrets};

/// A value from stdin or a hidden prompt. `command` is the one that is asking.
pub fn read_value(name: &str, command: &str) -> prestage::Result<Vec<u8>> {
    let stdin = std::io::stdin();
    let mut raw = Vec::new();
    if stdin.is_terminal() {
        raw =
            rpassword::prompt_password(format!("Value of {name}: ")).or_fail("secret.value", "read the value")?.into();
        // The rest of a paste would be missing from the value, and the user's shell would run it.
        if rustix::io::ioctl_fionread(&stdin).is_ok_and(|waiting| waiting > 0) {
            let _ = rustix::termios::tcflush(&stdin, rustix::termios::QueueSelector::IFlush);
            return Err(Error::new(
                "secret.value",
                "the prompt takes one line and was given more, so nothing was stored",
            )
            .hint(format!("put the value in a file and run `prestage {command} < FILE`")));
        }
    } else {
        stdin.take(2 * secrets::MAX_SECRET_BYTES as u64).read_to_end(&mut raw).or_fail("secret.value", "read stdin")?;
    }
    Ok(secrets::without_wrapping(&raw).expose().into())
}

/// The same, for a value that must be text.
pub fn read_text(name: &str, command: &str) -> prestage::Result<String> {
    text(name, read_value(name, command)?)
}

pub fn text(name: &str, value: Vec<u8>) -> prestage::Result<String> {
    String::from_utf8(value).map_err(|_| {
        Error::new("variable.value", format!("the value of {name} is not UTF-8 text, so nothing was saved"))
            .hint("encode it, as with `base64`")
    })
}
