//! A launch, and the commands that take its id.

use serde_json::Value;

use super::{Ran, World};

pub struct Sandbox<'a> {
    world: &'a World,
    pub id: String,
    /// The `launch --json` command that made it.
    pub launched: Ran,
}

impl<'a> Sandbox<'a> {
    #[track_caller]
    pub fn new(world: &'a World, launched: Ran) -> Self {
        let Value::String(id) = launched.json()["id"].take() else { panic!("no id from {launched}") };
        Self { world, id, launched }
    }

    /// Runs `prestage VERB ID ARGS...`.
    #[track_caller]
    pub fn run(&self, verb: &str, args: &[&str]) -> Ran {
        self.world.run(&[&[verb, &self.id], args].concat())
    }

    /// Runs bash text as the agent, in a process of its own.
    #[track_caller]
    pub fn sh(&self, text: &str) -> Ran {
        self.run("exec", &["--", "bash", "-c", text])
    }

    /// Whether this path, as bash expands it, exists inside.
    #[track_caller]
    pub fn has(&self, path: &str) -> bool {
        self.sh(&format!("if [[ -e {path} ]]; then echo yes; fi")).ok().stdout == "yes\n"
    }

    /// Each file of /proc in which root finds a match: environments, command lines and memory.
    #[track_caller]
    pub fn processes_holding(&self, pattern: &str) -> String {
        let search = r#"my $pattern = shift;
            for my $dir (grep { $_ ne "/proc/$$" } glob "/proc/[0-9]*") {
                for my $name ("environ", "cmdline") {
                    open my $file, "<", "$dir/$name" or next;
                    print "$dir/$name\n" if join("", <$file>) =~ $pattern;
                }
                open my $maps, "<", "$dir/maps" and open my $memory, "<", "$dir/mem" or next;
                for (<$maps>) {
                    my ($from, $to) = map hex, /^(\w+)-(\w+) rw/ or next;
                    sysseek $memory, $from, 0; sysread $memory, my $bytes, $to - $from;
                    print "$dir/mem\n" if $bytes =~ $pattern;
                }
            }"#;
        self.run("exec", &["--", "sudo", "perl", "-e", search, pattern]).ok().stdout
    }

    #[track_caller]
    pub fn logs(&self) -> String {
        self.run("logs", &[]).ok().stdout
    }

    #[track_caller]
    pub fn timeline(&self) -> Vec<Value> {
        self.run("timeline", &["--json"]).ok().json_lines()
    }

    /// The timeline's events of one kind.
    #[track_caller]
    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.timeline().into_iter().filter(|event| event["kind"] == kind).collect()
    }

    /// The warnings that the launch printed, one a line.
    pub fn warnings(&self) -> String {
        serde_json::from_value::<Vec<String>>(self.launched.json()["warnings"].take()).unwrap().join("\n")
    }

    /// Its status in `ls`, or `removed` if that does not list it.
    #[track_caller]
    pub fn status(&self) -> String {
        let listed = self.world.launches().into_iter().find(|launch| launch["id"] == *self.id);
        listed.map_or("removed".into(), |launch| launch["status"].as_str().unwrap().into())
    }
}
