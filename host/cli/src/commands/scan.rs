use prestage::Launcher;
use prestage::launch::Repository;
use prestage::model::Scope;
use prestage::model::scan::{Project, Supply, Variable};
use prestage::scan::{ScanRepository, Scanned, setup_script};

use crate::output;

/// Say how to run a repository, and which secrets only a person can give
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage scan\n  prestage scan github:acme/shop@main --json\n  \
    prestage scan --script > setup.sh && prestage profile add dev --script setup.sh")]
pub struct Scan {
    /// A folder, a git URL or github:OWNER/NAME[@REF] [default: the checkout that you are in]
    repo: Option<String>,
    /// A branch, tag or commit to read
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// Whose detectors run and whose secrets count as set [default: the repository's project]
    #[arg(long)]
    scope: Option<Scope>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print a setup script
    #[arg(long, conflicts_with = "json")]
    script: bool,
}

impl Scan {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let repository = self.repo.as_deref().map_or(Repository::Around(".".into()), Repository::parse);
        let scanned = launcher.run(ScanRepository { repository, reference: self.reference, scope: self.scope }).await?;
        if self.json {
            return Ok(output::json(&scanned)?);
        }
        match self.script {
            true => output::line(setup_script(&scanned).trim_end())?,
            false => show(&scanned)?,
        }
        if scanned.scan.projects.is_empty() {
            output::note(
                "No project was found. A detector plugin can teach Prestage about others: `prestage plugin new`.",
            );
        }
        if let Some(subfolder) = &scanned.subfolder {
            output::note(format!(
                "Only {subfolder} was read, though a launch takes its whole checkout; leave out the folder to scan that."
            ));
        }
        scanned.scan.warnings.iter().for_each(|warning| output::warn(warning.to_string()));
        Ok(())
    }
}

fn show(Scanned { scan, scope, allowlist, .. }: &Scanned) -> std::io::Result<()> {
    let mut is_first = true;
    let mut gap = || if std::mem::take(&mut is_first) { Ok(()) } else { output::line("") };
    for project in &scan.projects {
        gap()?;
        let manager = project.package_manager.as_deref().unwrap_or("-");
        let title = output::plain(&format!("{}  {} ({manager})", project.dir, project.ecosystem)).replace('\n', " ");
        output::table(["PROJECT", &title, "FROM"], facts(project))?;
    }
    if !scan.services.is_empty() {
        gap()?;
        let rows = scan.services.iter().map(|service| {
            let name = format!("{}{}", service.name, if service.optional { " (optional)" } else { "" });
            let ports: Vec<String> = service.ports.iter().map(u16::to_string).collect();
            [name, service.image.clone().unwrap_or("-".into()), ports.join(" "), service.place.to_string()]
        });
        output::table(["SERVICE", "IMAGE", "PORTS", "FROM"], rows)?;
    }
    let (mut shown, quiet): (Vec<&Variable>, Vec<_>) =
        scan.variables.iter().partition(|it| it.supply < Supply::Default);
    shown.sort_by_key(|variable| variable.supply);
    if !shown.is_empty() {
        gap()?;
        let rows = shown.iter().map(|it| [it.name.clone(), it.kind.clone(), supply(it), it.place.to_string()]);
        output::table(["VARIABLE", "KIND", "VALUE", "FROM"], rows)?;
    }
    if !quiet.is_empty() {
        gap()?;
        let defaults = quiet.iter().filter(|variable| variable.supply == Supply::Default).count();
        output::line(format!(
            "Variables with a usable default: {defaults}. Optional: {}. --json lists them.",
            quiet.len() - defaults
        ))?;
    }
    if !allowlist.is_empty() {
        gap()?;
        let entries: Vec<_> = allowlist.iter().map(ToString::to_string).collect();
        output::line(format!("To limit the network to what it needs: --allow {}", entries.join(",")))?;
    }
    if let Some(missing) = shown.iter().find(|variable| variable.needs_person && variable.set != Some(true)) {
        output::note(format!("\nTo give a value: prestage secret set {} --scope {scope}", missing.name));
    }
    Ok(())
}

fn facts(project: &Project) -> impl Iterator<Item = [String; 3]> {
    let facts = [
        ("runtime", &project.runtime),
        ("install", &project.install),
        ("build", &project.build),
        ("migrate", &project.migrate),
        ("start", &project.start),
        ("test", &project.test),
        ("url", &project.url),
    ];
    facts.into_iter().filter_map(|(name, value)| {
        let evidence = project.evidence.iter().find(|evidence| evidence.about == name);
        Some([name.into(), value.clone()?, evidence.map(|evidence| evidence.place.to_string()).unwrap_or_default()])
    })
}

fn supply(variable: &Variable) -> String {
    match (variable.supply, variable.details.get("service"), variable.details.get("or")) {
        _ if variable.set == Some(true) => "already set".into(),
        (Supply::Generate, ..) => "can be generated".into(),
        (Supply::Service, service, _) => format!("from service {}", service.map_or("", String::as_str)),
        (_, _, Some(other)) => format!("ask a person, or give {other}"),
        _ => "ask a person".into(),
    }
}
