//! Passwordless sudo for an image that has none: the options that scripts use, and nothing to configure.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use prestage_wire::inside::{TOOLS, UID};
use rustix::process::getuid;

use crate::accounts;
use crate::os::{Doing, become_user};

pub const SECURE_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Debug, Default, PartialEq)]
struct Request {
    user: Option<String>,
    keep_all: bool,
    keep: Vec<String>,
    login: bool,
    shell: bool,
    set: Vec<(String, String)>,
    argv: Vec<OsString>,
}

pub fn run(args: Vec<OsString>) -> io::Result<()> {
    if !rustix::process::geteuid().is_root() && super::elevate::is_needed() {
        return super::elevate::ask(args);
    }
    if let Some(real) = super::images_own("sudo") {
        // The caller chose that program, so it gets none of our privilege.
        rustix::thread::set_thread_res_uid(getuid(), getuid(), getuid())?;
        return Err(Command::new(real).args(args).exec()).doing("sudo");
    }
    if ![0, UID].contains(&getuid().as_raw()) {
        return Err(io::Error::other("sudo: only the sandbox's user may use it"));
    }
    let request = parse(args)?;
    let user = request.user.as_deref().unwrap_or("root");
    let target = accounts::find(user).ok_or_else(|| io::Error::other(format!("sudo: unknown user {user}")))?;
    let mut command = match (request.argv.split_first(), request.login || request.shell) {
        (Some((program, args)), false) => {
            let mut command = Command::new(program);
            command.args(args);
            command
        }
        (None, false) => return Ok(()),
        (first, true) => {
            let mut bash = Command::new("bash");
            bash.args(request.login.then_some("-l"));
            if first.is_some() {
                bash.args(["-c", r#""$@""#, "bash"]).args(&request.argv);
            }
            bash
        }
    };
    if !request.keep_all {
        let usual = std::fs::read_to_string(format!("{TOOLS}/sudo-keeps")).unwrap_or_default();
        let kept = usual.split_whitespace().chain(["TERM", "LANG"]).chain(request.keep.iter().map(String::as_str));
        command.env_clear().envs(kept.filter_map(|name| Some((name, std::env::var_os(name)?))));
    }
    let caller = accounts::find(&format!("#{}", getuid().as_raw())).map(|caller| caller.name).unwrap_or_default();
    command.env("PATH", format!("{TOOLS}/bin:{SECURE_PATH}")).env("HOME", &target.home).env("SUDO_USER", caller);
    command.env("USER", &target.name).env("LOGNAME", &target.name).envs(request.set);
    if request.login {
        command.current_dir(&target.home);
    }
    become_user(target.uid, target.gid, &accounts::groups(&target.name, target.gid)).doing("sudo")?;
    Err(command.exec()).doing(format_args!("sudo: {}", command.get_program().display()))
}

fn parse(args: Vec<OsString>) -> io::Result<Request> {
    let mut request = Request::default();
    let mut args = args.into_iter().peekable();
    let text = |arg: OsString| arg.to_string_lossy().into_owned();
    let unknown = |option: &str| {
        io::Error::other(format!(
            "sudo: this image has no sudo, and Prestage's stand-in lacks {option}; install the sudo package"
        ))
    };
    while let Some(option) = args.next_if(|arg| arg.as_encoded_bytes().starts_with(b"-")).map(text) {
        match option.split_once('=').unwrap_or((&option, "")) {
            ("--", _) => break,
            ("--user", "") => request.user = args.next().map(text),
            ("--user", user) => request.user = Some(user.into()),
            ("--preserve-env", "") => request.keep_all = true,
            ("--preserve-env", names) => request.keep.extend(names.split(',').map(Into::into)),
            ("--login", _) => request.login = true,
            ("--non-interactive" | "--set-home", _) => {}
            _ if option.starts_with("--") => return Err(unknown(&option)),
            _ => {
                let (flags, user) =
                    option[1..].split_once('u').map_or((&option[1..], None), |(it, user)| (it, Some(user)));
                if let Some(flag) = flags.chars().find(|flag| !"EisHnSkv".contains(*flag)) {
                    return Err(unknown(&format!("-{flag}")));
                }
                request.keep_all |= flags.contains('E');
                request.login |= flags.contains('i');
                request.shell |= flags.contains('s');
                if let Some(user) = user {
                    request.user = if user.is_empty() { args.next().map(text) } else { Some(user.into()) };
                }
            }
        }
    }
    while let Some((name, value)) = args.peek().and_then(|arg| arg.to_str()?.split_once('=')) {
        request.set.push((name.into(), value.into()));
        args.next();
    }
    request.argv = args.collect();
    Ok(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_flags_a_user_and_assignments_are_told_from_the_command() {
        let request = parse(["-EHu", "postgres", "A=b c", "psql", "-u", "X=1"].map(Into::into).into()).unwrap();
        let expected = Request {
            user: Some("postgres".into()),
            keep_all: true,
            set: vec![("A".into(), "b c".into())],
            argv: ["psql", "-u", "X=1"].map(Into::into).into(),
            ..Request::default()
        };
        assert_eq!(request, expected);
    }

    #[test]
    fn an_option_that_we_lack_is_named() {
        assert!(parse(vec!["-b".into(), "true".into()]).unwrap_err().to_string().contains("lacks -b"));
    }
}
