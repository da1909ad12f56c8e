//! The first record to try, straight from the scan.

use std::collections::{BTreeSet, HashSet};

use prestage_model::scan::{Project, Scan, Supply};
use prestage_sandbox::LayerId;

use super::record::{VERSION, local_url};
use super::{App, EnvFile, Record, Setting, Step};

/// More servers than this are a collection of apps, and not one.
const MAX_APPS: usize = 4;
/// The evidence for these is what an install depends on.
const INSTALL_FACTS: [&str; 4] = ["project", "runtime", "tools", "install"];

/// A record, and what else the scan offers for when it fails.
#[derive(Clone, Default)]
pub struct Draft {
    pub record: Record,
    /// Builds that were left out, because the start commands should do their own.
    pub spare_build: Vec<Step>,
    /// Pairs of an install that insists on its lockfile and one that does not.
    pub looser_installs: Vec<(String, String)>,
}

impl Draft {
    pub fn of(scan: &Scan) -> Self {
        let apps = apps(&scan.projects);
        let each = |command: fn(&Project) -> Option<&String>| {
            let mut seen = HashSet::new();
            let steps = scan.projects.iter().filter_map(|project| Some(step(project, command(project)?)));
            steps.filter(|step| seen.insert((step.dir.clone(), step.run.clone()))).collect::<Vec<_>>()
        };
        let of_services = |detail: &str| {
            let services = scan.services.iter().filter(|service| !service.optional);
            services.filter_map(|service| service.details.get(detail)).map(Step::at_root).collect::<Vec<_>>()
        };
        let mut after_install = of_services("pull");
        // The start script builds again, so this only fills the tool's cache.
        let warm_up = each(|project| project.build.as_ref().filter(|_| project.details.contains_key("incremental")));
        after_install.extend(warm_up.into_iter().map(|it| Step { run: format!("{{ {}\n}} || true", it.run), ..it }));

        let app = |project: &&Project| {
            let Step { dir, run, .. } = step(project, project.start.as_deref().unwrap_or_default());
            App { dir, run, url: project.url.clone().filter(|url| local_url(url).is_some()) }
        };
        let mut record = Record {
            version: VERSION,
            prepare: each(|project| project.tools.as_ref()),
            env_files: env_files(scan),
            variables: settings(scan),
            install: each(|project| project.install.as_ref()),
            after_install,
            services: of_services("start"),
            build: each(|project| project.build.as_ref().filter(|_| !project.details.contains_key("start_builds"))),
            migrate: each(|project| project.migrate.as_ref()),
            start: apps.iter().map(app).collect(),
            test: each(|project| project.test.as_ref()),
            watch: watched(scan),
            ..Record::default()
        };
        record.scan = Some(LayerId::of(record.text()).to_string()[..12].into());
        let looser = |project: &Project| project.install.clone().zip(project.details.get("loose_install").cloned());
        Self {
            record,
            spare_build: each(|project| {
                project.build.as_ref().filter(|_| project.details.contains_key("start_builds"))
            }),
            looser_installs: scan.projects.iter().filter_map(looser).collect(),
        }
    }
}

fn step(project: &Project, run: &str) -> Step {
    let dir = Some(project.dir.clone()).filter(|dir| dir != ".");
    Step { dir, run: run.into(), path: project.details.get("path").cloned() }
}

/// The projects that are known to serve, one for each address; or else the first that starts, in case it does.
fn apps(projects: &[Project]) -> Vec<&Project> {
    let mut startable: Vec<_> = projects.iter().filter(|project| project.start.is_some()).collect();
    startable.sort_by_key(|project| if project.dir == "." { 0 } else { project.dir.split('/').count() });
    let mut seen = HashSet::new();
    let serving = startable.iter().copied().filter(|it| it.url.as_ref().is_some_and(|url| seen.insert(url)));
    let serving: Vec<_> = serving.take(MAX_APPS).collect();
    if serving.is_empty() { startable.into_iter().take(1).collect() } else { serving }
}

fn env_files(scan: &Scan) -> Vec<EnvFile> {
    let copies = scan.variables.iter().filter_map(|it| {
        let to = it.details.get("copy_to")?.clone();
        Some(EnvFile { from: it.place.file.clone(), to })
    });
    copies.collect::<BTreeSet<_>>().into_iter().collect()
}

fn settings(scan: &Scan) -> Vec<Setting> {
    let settings = scan.variables.iter().map(|it| {
        let generate = it.details.get("generate").filter(|_| it.supply == Supply::Generate).cloned();
        Setting { name: it.name.clone(), value: it.value.clone().filter(|_| generate.is_none()), generate }
    });
    settings.filter(|it| it.value.is_some() || it.generate.is_some()).collect()
}

/// A manifest's name counts at any depth, since a workspace's members have theirs.
fn watched(scan: &Scan) -> Vec<String> {
    let mut globs = BTreeSet::new();
    for project in &scan.projects {
        let facts = project.evidence.iter().filter(|it| INSTALL_FACTS.contains(&it.about.as_str()));
        globs.extend(facts.filter_map(|it| it.place.file.rsplit('/').next()).map(globset::escape));
        globs.extend(project.details.get("watch").into_iter().flat_map(|all| all.split_whitespace()).map(String::from));
    }
    let services = scan.services.iter().filter(|service| !service.optional).map(|service| &service.place);
    let places = scan.variables.iter().map(|it| &it.place).chain(services);
    globs.extend(places.map(|place| format!("/{}", globset::escape(&place.file))));
    globs.into_iter().collect()
}
