//! Set-ups that were written for other tools: dev containers, Copilot's agent and Cursor's.

use manifests::pins::{self, Claim};
use manifests::version::Version;
use manifests::{Files, Node, Value, path};
use prestage_plugin_sdk::detector::Evidence;

use super::{installs, moved, set_start, subject, unfold, warn_of_other_manager};
use crate::projects::Draft;
use crate::{among, quote};

/// One command of a set-up.
struct Step {
    dir: String,
    run: String,
    evidence: Evidence,
}

impl Step {
    fn at_root(node: &Node) -> Option<Self> {
        // A dev container's list is one command's words.
        let run = match &node.value {
            Value::List(_) => node.texts().map(quote).collect::<Vec<_>>().join(" "),
            _ => node.text()?.trim().replace("${containerWorkspaceFolder}", "$PWD"),
        };
        (!run.is_empty()).then(|| Self { dir: ".".into(), run, evidence: node.at() })
    }
}

pub fn apply(files: &Files, drafts: &mut [Draft]) {
    let containers = files.named(&["devcontainer.json", ".devcontainer.json"]);
    if let Some(file) = containers.iter().find(|file| file.starts_with(".devcontainer")) {
        dev_container(files, drafts, files.json(".", file));
    }
    if let Some(file) = files.first(".github/workflows", &["copilot-setup-steps.yml", "copilot-setup-steps.yaml"]) {
        copilot(files, drafts, &files.yaml(".", file)["jobs"]["copilot-setup-steps"]);
    }
    if let Some(file) = files.get(".cursor", "environment.json") {
        cursor(files, drafts, files.json(".", file));
    }
}

fn dev_container(files: &Files, drafts: &mut [Draft], container: &Node) {
    let hooks = ["onCreateCommand", "updateContentCommand", "postCreateCommand"].map(|hook| &container[hook]);
    let commands = hooks.into_iter().flat_map(|hook| hook.entries().iter().map(|(_, command)| command).chain([hook]));
    set_installs(files, drafts, &commands.filter_map(Step::at_root).collect::<Vec<_>>(), false);

    if let Some((image, tag)) = container["image"].text().and_then(|image| path::name(image).split_once(':')) {
        // In `1-22-bookworm` the first number is the image's own version.
        let version = tag.split('-').rfind(|part| part.starts_with(|c: char| c.is_ascii_digit()) && (part.len() > 1));
        offer(drafts, image.rsplit('-').next().unwrap_or(image), version, container["image"].at());
    }
    for (feature, options) in container["features"].entries() {
        let tool = path::name(feature).split(':').next().unwrap_or_default();
        offer(drafts, tool, options["version"].text(), options.at());
    }
    let forwarded =
        container["forwardPorts"].items().first().and_then(|port| Some((port.text()?.parse().ok()?, port.at())));
    if let Some(draft) = drafts.first_mut().filter(|draft| draft.port.is_none() && draft.usual_port.is_none()) {
        draft.port = forwarded;
    }
}

fn copilot(files: &Files, drafts: &mut [Draft], job: &Node) {
    let mut steps = Vec::new();
    for step in job["steps"].items() {
        let action =
            step["uses"].text().and_then(|action| path::name(action).split('@').next()?.strip_prefix("setup-"));
        if let Some(tool) = action {
            let version = &step["with"][format!("{tool}-version").as_str()];
            offer(drafts, tool, version.text(), version.at());
        }
        let dir =
            step["working-directory"].text().or(job["defaults"]["run"]["working-directory"].text()).unwrap_or(".");
        // Only GitHub can fill in its expressions.
        let own = Step::at_root(&step["run"]).filter(|step| !step.run.contains("${{") && !step.run.contains("GITHUB_"));
        steps.extend(own.map(|step| Step { dir: path::join(".", dir), ..step }));
    }
    set_installs(files, drafts, &steps, true);
}

fn cursor(files: &Files, drafts: &mut [Draft], environment: &Node) {
    set_installs(files, drafts, Step::at_root(&environment["install"]).as_slice(), true);
    // `start` usually brings up services, and the app runs in a terminal.
    let terminals = environment["terminals"].all("command");
    let start = Step::at_root(&environment["start"])
        .filter(|step| !crate::mentions(&step.run, &["service", "docker", "dockerd"]));
    if let Some(step) = terminals.first().and_then(|command| Step::at_root(command)).or(start) {
        let at_root = drafts.iter().take_while(|draft| draft.dir == ".").count();
        if let Some(draft) = subject(&mut drafts[..at_root], &step.run) {
            set_start(draft, &step.run, &unfold(files, ".", &step.run).0, step.evidence);
        }
    }
}

/// A version that a set-up installs outranks a range, but not a manifest's own pin.
fn offer(drafts: &mut [Draft], tool: &str, version: Option<&str>, evidence: Evidence) {
    for draft in drafts.iter_mut().filter(|draft| pins::names(draft.ecosystem, tool)) {
        let version =
            version.and_then(|text| Version::pinned(draft.ecosystem, text)).filter(|version| version.range != "*");
        let place = draft.claims.iter().take_while(|claim| claim.version.is_pin()).count();
        draft.claims.splice(place..place, version.map(|version| Claim { version, evidence: evidence.clone() }));
    }
}

fn why_unusable(files: &Files, dir: &str, does: &str) -> Option<String> {
    let words: Vec<&str> = crate::words(does).collect();
    let lists = words.windows(2).filter(|pair| pair[0] == "-r" && pair[1].ends_with(".txt") && !words.contains(&"cd"));
    let missing = lists.map(|pair| pair[1]).find(|list| files.search(dir, &[list]).is_empty());
    let elsewhere = words.iter().any(|word| word.starts_with("/workspace"));
    missing
        .map(|list| format!("{list} is not in the repository"))
        .or(elsewhere.then(|| "it uses a path of its own container".into()))
}

/// Gives each project the steps that install it. With `all`, the steps that install no project go to the first one.
fn set_installs(files: &Files, drafts: &mut [Draft], steps: &[Step], all: bool) {
    let mut plans: Vec<(Vec<&Step>, bool)> = drafts.iter().map(|_| (Vec::new(), false)).collect();
    for step in steps.iter().take(100) {
        let (does, runs_own) = unfold(files, &step.dir, &step.run);
        if let Some(problem) = why_unusable(files, &step.dir, &does) {
            files.warn(step.evidence.clone(), format!("this set-up step was passed over: {problem}"));
            continue;
        }
        let enters =
            |dir: &str| crate::words(&does).any(|word| path::upward(&path::join(&step.dir, word)).any(|up| up == dir));
        let installed = |draft: &Draft, elsewhere: bool| {
            installs(&does, draft.ecosystem)
                && if elsewhere { draft.dir != "." && enters(draft.dir) } else { draft.dir == step.dir }
        };
        let mut owners: Vec<usize> = (0..drafts.len()).filter(|at| installed(&drafts[*at], false)).collect();
        if owners.is_empty() {
            owners = (0..drafts.len()).filter(|at| installed(&drafts[*at], true)).collect();
        }
        let is_install = !owners.is_empty();
        if !is_install && (all || runs_own) {
            owners.extend(drafts.iter().position(|draft| draft.dir == step.dir).or((!drafts.is_empty()).then_some(0)));
        }
        for owner in owners {
            warn_of_other_manager(files, &drafts[owner], &does, &step.evidence);
            plans[owner].0.push(step);
            plans[owner].1 |= is_install;
        }
    }
    for (draft, (steps, complete)) in drafts.iter_mut().zip(plans) {
        let Some(first) = steps.first() else { continue };
        // Steps that fetch no dependencies add to the guess.
        let guess = draft.get("install").filter(|_| !complete).map(|command| command.run.clone());
        let several = steps.len() > 1 || guess.is_some();
        let runs = steps.iter().map(|step| {
            let run = moved(&step.run, &step.dir, draft.dir);
            let changes_folder = crate::words(&run).any(|word| among("cd pushd", word));
            if several && (changes_folder || run.contains(['\n', ';', '|', '#'])) {
                format!("(\n{run}\n)")
            } else {
                run
            }
        });
        let run = guess.into_iter().chain(runs).collect::<Vec<_>>().join(" && ");
        // The other commands were guessed for a virtual environment that these steps do not make.
        if draft.package_manager == "pip"
            && !steps.iter().any(|step| unfold(files, &step.dir, &step.run).0.contains(".venv"))
            && complete
        {
            draft.project.commands.iter_mut().for_each(|command| command.run = command.run.replace(".venv/bin/", ""));
        }
        draft.set("install", &run, first.evidence.clone());
    }
}
