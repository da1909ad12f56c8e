//! How a detector's findings add to those before it, and override them.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::wit::{Details, Project, Removal, Report};

pub(super) fn nothing() -> Report {
    let (projects, pins, services, variables, remotes, warnings, removals, details) = Default::default();
    Report { projects, pins, services, variables, remotes, warnings, removals, details }
}

/// Removals come first. Then a finding takes the place of one with the same key, or else goes at the end.
pub(super) fn lay_over(found: &mut Report, mut new: Report, detector: &str) {
    let removed: HashSet<(&str, &str, &str)> = new.removals.iter().map(key_of).collect();
    found.projects.retain(|it| !removed.contains(&("project", &it.dir, &it.ecosystem)));
    found.services.retain(|it| !removed.contains(&("service", &it.name, "")));
    found.variables.retain(|it| !removed.contains(&("variable", &it.name, "")));
    found.remotes.retain(|it| !removed.contains(&("remote", &it.host, "")));

    let sign = |details: &mut Details| details.push(("detector".into(), detector.into()));
    new.projects.iter_mut().for_each(|it| sign(&mut it.details));
    new.services.iter_mut().for_each(|it| sign(&mut it.details));
    new.variables.iter_mut().for_each(|it| sign(&mut it.details));
    new.remotes.iter_mut().for_each(|it| sign(&mut it.details));

    combine(&mut found.projects, new.projects, |it| (it.dir.clone(), it.ecosystem.clone()), amend);
    replace(&mut found.pins, new.pins, |it| &it.tool);
    replace(&mut found.services, new.services, |it| &it.name);
    replace(&mut found.variables, new.variables, |it| &it.name);
    replace(&mut found.remotes, new.remotes, |it| &it.host);
    replace(&mut found.details, new.details, |it| &it.0);
    found.warnings.extend(new.warnings);
}

fn key_of(removal: &Removal) -> (&str, &str, &str) {
    match removal {
        Removal::Project((dir, ecosystem)) => ("project", dir, ecosystem),
        Removal::Service(name) => ("service", name, ""),
        Removal::Variable(name) => ("variable", name, ""),
        Removal::Remote(host) => ("remote", host, ""),
    }
}

fn amend(project: &mut Project, new: Project) {
    project.package_manager = new.package_manager.or(project.package_manager.take());
    project.endpoint = new.endpoint.or(project.endpoint.take());
    replace(&mut project.runtimes, new.runtimes, |it| &it.tool);
    replace(&mut project.commands, new.commands, |it| &it.role);
    replace(&mut project.details, new.details, |it| &it.0);
    project.evidence.extend(new.evidence);
}

fn replace<T>(items: &mut Vec<T>, new: Vec<T>, name: fn(&T) -> &String) {
    combine(items, new, |item| name(item).clone(), |item, new| *item = new);
}

fn combine<T, K: Hash + Eq>(items: &mut Vec<T>, new: Vec<T>, key: impl Fn(&T) -> K, merge: fn(&mut T, T)) {
    let mut places: HashMap<K, usize> = items.iter().map(&key).zip(0..).collect();
    for item in new {
        let place = *places.entry(key(&item)).or_insert(items.len());
        match items.get_mut(place) {
            Some(earlier) => merge(earlier, item),
            None => items.push(item),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::report::to_scan;
    use super::super::wit::{Command, Evidence, Service};
    use super::*;

    fn report(manager: Option<&str>, commands: &[(&str, &str)], services: &[(&str, u16)]) -> Report {
        let evidence = || Evidence { file: "a".into(), line: 1 };
        let project = Project {
            dir: ".".into(),
            ecosystem: "node".into(),
            package_manager: manager.map(Into::into),
            runtimes: Vec::new(),
            commands: commands
                .iter()
                .map(|&(role, run)| Command { role: role.into(), run: run.into(), evidence: evidence() })
                .collect(),
            endpoint: None,
            evidence: Vec::new(),
            details: Vec::new(),
        };
        let service = |&(name, port): &(&str, u16)| Service {
            name: name.into(),
            image: None,
            ports: vec![port],
            optional: false,
            evidence: evidence(),
            details: Vec::new(),
        };
        Report { projects: vec![project], services: services.iter().map(service).collect(), ..nothing() }
    }

    #[test]
    fn a_later_detector_overrides_what_it_sets_adds_the_rest_and_may_remove() {
        let mut found = nothing();
        lay_over(
            &mut found,
            report(Some("npm"), &[("install", "npm ci"), ("test", "npm test")], &[("db", 1), ("mail", 2), ("old", 3)]),
            "scan",
        );
        let removals = vec![Removal::Service("old".into())];
        lay_over(
            &mut found,
            Report { removals, ..report(None, &[("test", "acme test")], &[("db", 4), ("queue", 5)]) },
            "acme",
        );

        let scan = to_scan(found, Vec::new());
        let [project] = &scan.projects[..] else { panic!("{scan:?}") };
        assert_eq!(
            [&project.package_manager, &project.install, &project.test].map(|field| field.as_deref().unwrap()),
            ["npm", "npm ci", "acme test"]
        );
        let services: Vec<_> =
            scan.services.iter().map(|it| (it.name.as_str(), it.ports[0], it.details["detector"].as_str())).collect();
        assert_eq!(services, [("db", 4, "acme"), ("mail", 2, "scan"), ("queue", 5, "acme")]);
    }
}
