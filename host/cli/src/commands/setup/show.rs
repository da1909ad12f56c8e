//! Prints a run for a person.

use std::io;

use prestage::model::ProfileRef;
use prestage::setup::{Need, ProofKind, SetupRun, SetupStatus, Step};

use crate::output;

pub fn in_the_way(ProfileRef { name, scope, .. }: &ProfileRef) -> String {
    format!("This project's default profile is `{name}` of {scope}, which a person wrote.")
}

pub fn show(run: &SetupRun) -> io::Result<()> {
    let commands = |steps: &[Step]| {
        let with_dir =
            |step: &Step| step.run.clone() + &step.dir.as_ref().map(|dir| format!(" (in {dir})")).unwrap_or_default();
        steps.iter().map(with_dir).collect::<Vec<_>>().join("; ")
    };
    let record = run.record.clone().unwrap_or_default();
    let start: Vec<_> = record.start.into_iter().map(|app| Step { dir: app.dir, run: app.run, path: None }).collect();
    let proof = run.proof.as_ref().map(|proof| {
        let url = proof.url.as_deref().unwrap_or_default();
        let title = proof.title.as_ref().map(|title| format!(" ({title})")).unwrap_or_default();
        match proof.kind {
            ProofKind::Page => format!("the page at {url}{title}{}", if proof.signed_in { ", signed in" } else { "" }),
            ProofKind::Answer => format!("the answer of {url}"),
            ProofKind::Tests => "its tests pass".into(),
        }
    });
    let path =
        |path: &Option<std::path::PathBuf>| path.as_ref().map(|path| path.display().to_string()).unwrap_or_default();
    let status = serde_json::json!(run.status).as_str().unwrap_or_default().replace('_', " ");
    output::fields([
        ("status", status),
        ("cause", run.error.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("proof", proof.unwrap_or_default()),
        ("screenshot", path(&run.screenshot)),
        ("install", commands(&record.install)),
        ("start", commands(&start)),
        ("test", commands(&record.test)),
        ("secrets", record.secrets.join(", ")),
        ("record", path(&run.record_file)),
        ("profile", run.profile.as_ref().map(|it| format!("{} of {}", it.name, it.scope)).unwrap_or_default()),
        ("tokens", Some(run.tokens).filter(|tokens| *tokens > 0).map(|it| it.to_string()).unwrap_or_default()),
    ])?;
    if run.status == SetupStatus::NeedsInput && !run.needs.is_empty() {
        let row = |need: &Need| {
            [
                format!("{}{}", need.name, if need.optional { " (optional)" } else { "" }),
                need.found.clone(),
                need.command.clone(),
            ]
        };
        output::line("")?;
        output::table(["MISSING", "FROM", "TO GIVE IT"], run.needs.iter().map(row))?;
        output::note("\nSetup goes on when the last is given. `prestage setup --without NAME` tries without one.");
    }
    if let Some(profile) = &run.existing_profile {
        let ways = "Add `--existing-profile first` to run it ahead of the new one, or `--existing-profile replace`.";
        output::note(format!("{} {ways}", in_the_way(profile)));
    }
    run.warnings.iter().for_each(output::warn);
    if run.warm {
        output::note("The next `prestage run` starts warm.");
    }
    Ok(())
}
