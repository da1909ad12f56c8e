//! A page of the manual, as far as tests can check it.

use std::fs;
use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::project_path;

pub struct Page {
    /// From the repository's root.
    pub name: String,
    pub blocks: Vec<Block>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
}

pub struct Block {
    pub language: String,
    pub text: String,
}

impl Page {
    /// The README and each page under `docs`.
    pub fn all() -> Vec<Self> {
        let names = fs::read_dir(project_path("docs")).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<_> = names.map(|name| format!("docs/{}", name.display())).collect();
        names.retain(|name| name.ends_with(".md"));
        names.sort();
        ["README.md".into()].into_iter().chain(names).map(Self::read).collect()
    }

    fn read(name: String) -> Self {
        let source = fs::read_to_string(project_path(&name)).unwrap();
        let mut page = Self { name, blocks: Vec::new(), links: Vec::new(), anchors: Vec::new() };
        let (mut language, mut text) = (String::new(), String::new());
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    let CodeBlockKind::Fenced(info) = kind else { panic!("{} has an indented block", page.name) };
                    language = info.into_string();
                    text.clear();
                }
                Event::Text(part) | Event::Code(part) => text.push_str(&part),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push(Block { language: language.clone(), text: text.clone() });
                }
                _ => {}
            }
        }
        page
    }

    pub fn path(&self) -> PathBuf {
        fs::canonicalize(project_path(&self.name)).unwrap()
    }
}

/// The name that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.replace(|letter: char| !letter.is_alphanumeric() && !"-_ ".contains(letter), "");
    kept.to_lowercase().replace(' ', "-")
}

impl Block {
    /// The file that a first line such as `# setup.sh` names.
    pub fn file_name(&self) -> Option<&str> {
        self.text.lines().next()?.strip_prefix("# ").filter(|name| !name.contains(' '))
    }

    /// The arguments of each `prestage` command that is typed at a prompt.
    pub fn prompted_commands(&self) -> Vec<Vec<String>> {
        let text = self.text.replace("\\\n", " ");
        let mut commands = Vec::new();
        for line in text.lines().filter_map(|line| line.strip_prefix("$ ")) {
            let words = shlex::split(line).unwrap_or_else(|| panic!("a shell could not read `{line}`"));
            for command in words.split(|word| ["|", "||", "&&", "&", ";", "<", ">"].contains(&word.as_str())) {
                // A program's name stands first, or after variables, `sudo` or the `--` of `kubectl exec`.
                let leads = |word: &String| word.contains('=') || word == "sudo" || word == "--";
                let is_program = |at: &usize| command[*at] == "prestage" && (*at == 0 || leads(&command[at - 1]));
                commands.extend((0..command.len()).find(is_program).map(|at| command[at + 1..].to_vec()));
            }
        }
        commands
    }
}
