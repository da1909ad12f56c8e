//! Looks for a record that works: what costs no tokens first, and then the model.

use prestage_model::{BoundHost, Error, Result};

use super::attempt::{Failure, Stage};
use super::draft::Draft;
use super::drive::{Driver, Found};
use super::{Need, RECORD_FILE, Record, Step, Storage};

/// Sandboxes for one record and its mendings.
const MAX_TRIES: usize = 6;

impl Driver<'_> {
    pub async fn search(&mut self) -> Result<Found> {
        for need in self.wanted.clone() {
            self.grant(&need).await?;
        }
        let unset = self.absent().into_iter().filter(|need| need.store_as == Storage::Secret);
        self.inputs.grants.blank = unset.map(|need| need.name).collect();

        let mut scanned = Draft::of(&self.scan);
        let logins = self.inputs.logins(&self.scan).into_iter().filter(|(need, _)| self.inputs.has(&need.name));
        scanned.record.prepare.extend(logins.filter_map(|(_, host)| host.details.get("login")).map(Step::at_root));
        let (digest, mut drafts) = (scanned.record.scan.clone(), vec![("the scan's plan", scanned)]);
        if let Some(record) = self.earlier.clone() {
            let is_current = record.scan.is_none() || record.scan == digest;
            drafts.insert(usize::from(!is_current), (RECORD_FILE, Draft { record, ..Draft::default() }));
        }
        let mut last = None;
        for (name, mut draft) in drafts {
            self.note(format!("Trying {name}"), None).await?;
            for tries in 1..=MAX_TRIES {
                let failure = match self.try_record(&draft.record).await? {
                    Ok(record) => return Ok(Found::Proven(Box::new(record))),
                    Err(failure) => failure,
                };
                self.note(format!("No proof: {}", failure.error), Some(&failure.output)).await?;
                let needs = self.named_by(&failure);
                let mut is_mended = false;
                for need in &needs {
                    is_mended |= self.grant(need).await?;
                }
                let lacking = self.lacking(needs, &failure);
                if !is_mended && lacking.iter().any(|need| self.is_surely_a_persons(need)) && !has_remedy(&failure) {
                    return Ok(Found::Needs(lacking, Some(failure.error)));
                }
                let change = (tries < MAX_TRIES).then(|| mend(&mut draft, &failure)).flatten();
                if let Some(change) = &change {
                    self.note(format!("Trying again {change}"), None).await?;
                }
                // A failure of the tests says less than that of the app whose place they took.
                if failure.stage != Stage::Tests || last.is_none() {
                    last = Some((draft.record.clone(), failure, lacking));
                }
                if !is_mended && change.is_none() {
                    break;
                }
            }
        }
        let (record, failure, lacking) = last.ok_or_else(|| Error::new("internal", "nothing was tried"))?;
        let mut error = failure.error.clone();
        if let Some(model) = self.model.take() {
            match self.ask_model(model, Record { scan: digest, ..record }, &failure).await? {
                Found::Nothing(ended) => error = Error { message: format!("{ended}; before that, {error}"), ..ended },
                found => return Ok(found),
            }
        } else if lacking.is_empty() {
            let way = format!("write {RECORD_FILE} by hand, or let a model try with --model");
            error.hint = Some(error.hint.map_or(way.clone(), |hint| format!("{hint}; or {way}")));
        }
        if !lacking.is_empty() {
            return Ok(Found::Needs(lacking, Some(error)));
        }
        // The app failed, and has not been given all that its examples ask for.
        let untried: Vec<_> = self.absent().into_iter().map(|need| Need { optional: false, ..need }).collect();
        let is_the_apps = !matches!(failure.stage, Stage::Install | Stage::Services | Stage::Login | Stage::Nothing);
        Ok(if is_the_apps && !untried.is_empty() { Found::Needs(untried, Some(error)) } else { Found::Nothing(error) })
    }

    async fn grant(&mut self, need: &Need) -> Result<bool> {
        let Some(secret) = self.inputs.grant(self.launcher, need).await? else { return Ok(false) };
        let who = if need.store_as == Storage::Secret { "The install steps get" } else { "The app gets" };
        let mut note = format!("{who} the secret {} of {} ({})", need.name, secret.scope, need.found);
        if let Some(hosts) = secret.hosts.filter(|hosts| !hosts.is_empty()) {
            note += &format!(", as a placeholder that works only for {}", BoundHost::list(&hosts));
        }
        self.note(note, None).await.map(|()| true)
    }

    /// The values that a failure points to.
    fn named_by(&self, failure: &Failure) -> Vec<Need> {
        let store_as = if failure.stage == Stage::Install { Storage::Secret } else { Storage::Variable };
        let mut names: Vec<&String> = failure.diagnosis.iter().flat_map(|it| &it.variables).collect();
        names.retain(|name| prestage_model::handover::is_variable_name(name));
        let is_named = |need: &&Need| match failure.problem() {
            _ if names.contains(&&need.name) => true,
            "registry-auth" | "package-not-found" if failure.stage == Stage::Install => {
                names.is_empty() && need.store_as == Storage::Secret
            }
            _ => failure.stage != Stage::Install && !self.inputs.has(&need.name) && failure.mentions(&need.name),
        };
        let mut needs: Vec<Need> = self.wanted.iter().filter(is_named).cloned().collect();
        if failure.problem() == "registry-auth"
            && failure.stage == Stage::Install
            && needs.is_empty()
            && names.is_empty()
        {
            let subject = failure.diagnosis.as_ref().and_then(|it| it.subject.as_ref());
            let logins = self.inputs.logins(&self.scan).into_iter();
            needs.extend(logins.filter(|(_, host)| subject.is_none_or(|it| *it == host.host)).map(|(need, _)| need));
        }
        for name in names.iter().filter(|name| self.wanted.iter().all(|need| need.name != ***name)) {
            needs.push(self.inputs.need(name, store_as, &failure.error.message, false));
        }
        needs.into_iter().map(|need| Need { optional: false, ..need }).collect()
    }

    /// Those that are not there, or that a registry refused.
    fn lacking(&self, needs: Vec<Need>, failure: &Failure) -> Vec<Need> {
        let lacking = needs.into_iter().filter_map(|need| match self.inputs.has(&need.name) {
            false => Some(need),
            true if failure.problem() != "registry-auth" => None,
            true if !need.hosts.is_empty() => {
                let why = "whose stored value was refused (--unbound, in place of --host, lets the install read it)";
                Some(Need { found: format!("{}, {why}", need.found), ..need })
            }
            true => Some(Need { found: format!("{}, whose stored value was refused", need.found), ..need }),
        });
        lacking.collect()
    }

    /// Otherwise a model might find a value, such as the address of a database that it installs.
    fn is_surely_a_persons(&self, need: &Need) -> bool {
        need.store_as == Storage::Secret || self.wanted.iter().any(|known| known.name == need.name)
    }
}

fn has_remedy(failure: &Failure) -> bool {
    failure.diagnosis.as_ref().is_some_and(|it| it.remedy.is_some())
}

/// Changes the draft in the next way that the diagnosis or the scan offers, and says how.
fn mend(Draft { record, spare_build, looser_installs }: &mut Draft, failure: &Failure) -> Option<String> {
    let remedy = failure.diagnosis.as_ref().and_then(|it| it.remedy.as_ref()).map(Step::at_root);
    if let Some(remedy) = remedy.filter(|remedy| !record.prepare.contains(remedy)) {
        record.prepare.insert(0, remedy.clone());
        return Some(format!("after `{}`", remedy.run));
    }
    match failure.stage {
        Stage::Install if ["stale-lockfile", "peer-conflict"].contains(&failure.problem()) => {
            let (strict, loose) = looser_installs.pop()?;
            record.install.iter_mut().filter(|step| step.run == strict).for_each(|step| step.run.clone_from(&loose));
            Some(format!("with `{loose}`"))
        }
        Stage::Build if !record.start.is_empty() || !record.test.is_empty() => {
            (!std::mem::take(&mut record.build).is_empty()).then(|| "without the build".into())
        }
        Stage::App | Stage::Page | Stage::Migrate | Stage::Tests if !spare_build.is_empty() => {
            record.build.append(spare_build);
            Some("with the build".into())
        }
        // Nothing said that it is a server.
        Stage::App if record.start.iter().all(|app| app.url.is_none()) && !record.test.is_empty() => {
            record.start.clear();
            Some("as a library or a command, by its tests".into())
        }
        _ => None,
    }
}
