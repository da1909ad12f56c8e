//! Keeps a proven record as the project's default profile, replays it, and takes both back if that fails.

use prestage_model::network::Network;
use prestage_model::{
    Choice, Error, EventKind, Limits, Name, Profile, ProfileRef, ProfileSettings, Result, Scope, Setup, StartedBy,
};
use prestage_sandbox::LayerId;

use super::drive::Driver;
use super::{Author, Consent, Record};
use crate::Launcher;
use crate::launch::ReadTimeline;
use crate::profiles::{check_setup, revision};

const NAME: &str = "setup";
const HEADER: &str = "#!/usr/bin/env bash\n# Written by `prestage setup`, which replaces it unless it is edited: ";

type Kept = (Profile, ProfileSettings);

/// Where the profile goes, and what is there now.
pub struct Place {
    name: Name,
    /// What an earlier run wrote under that name.
    ours: Option<Kept>,
    /// The default profile, if a person wrote it.
    theirs: Option<Kept>,
    first: Option<Kept>,
    consent: Option<Consent>,
}

/// Ends the header, and shows whether the scripts are still as they were written.
fn fingerprint(script: &str, start: Option<&String>) -> String {
    LayerId::of(format!("{script}\0{start:?}")).to_string()[..12].into()
}

fn is_ours(setup: &Setup) -> bool {
    let parts = setup.script.strip_prefix(HEADER).and_then(|rest| rest.split_once('\n'));
    parts.is_some_and(|(mark, script)| mark == fingerprint(script, setup.start.as_ref()))
}

impl Place {
    pub async fn find(launcher: &Launcher, project: &Scope, consent: Option<Consent>) -> Result<Self> {
        let default = launcher.plan(project, &Choice::Default, StartedBy::Person).await?.profile;
        let catalog = launcher.store().await?.catalog().await;
        let read = async |scope: &Scope, name: &str| -> Result<Option<Kept>> {
            let Some(profile) = catalog.profile(scope, name).await? else { return Ok(None) };
            let settings = revision(&catalog, &(&profile).into()).await?.settings;
            Ok(Some((profile, settings)))
        };
        let mut number = 1;
        // A name that a person uses, here or above, keeps its meaning.
        let (name, ours) = loop {
            let name = if number == 1 { NAME.into() } else { format!("{NAME}-{number}") };
            let mut namesakes = Vec::new();
            for level in project.chain() {
                namesakes.extend(read(&level, &name).await?);
            }
            match namesakes.into_iter().next() {
                Some((profile, settings)) if profile.scope != *project || !is_ours(&settings.setup) => number += 1,
                ours => break (name.parse()?, ours),
            }
        };
        let mut theirs = None;
        if let Some(default) = default.filter(|it| it.scope != *project || it.name != name) {
            theirs = read(&default.scope, default.name.as_str()).await?;
        }
        let earlier = ours.as_ref().and_then(|(_, settings)| settings.setup.first.as_ref()?.rsplit_once('/'));
        let first = match (consent, &theirs, earlier) {
            (Some(Consent::Replace), ..) => None,
            (_, Some(theirs), _) => Some(theirs.clone()),
            (_, None, Some((scope, name))) => read(&scope.parse()?, name).await?.filter(|(it, _)| !it.archived),
            (_, None, None) => None,
        };
        Ok(Self { name, ours, theirs, first, consent })
    }

    /// The person's profile, while they have not said what becomes of it.
    pub fn unanswered(&self) -> Option<ProfileRef> {
        self.theirs.as_ref().filter(|_| self.consent.is_none()).map(|(profile, _)| profile.into())
    }

    /// The full name of the profile that runs first, and whether it has secrets.
    pub fn first(&self) -> Option<(String, bool)> {
        self.first.as_ref().map(|(profile, settings)| (profile.full_name(), !settings.setup.secrets.is_empty()))
    }

    /// Whether the start script would get secrets whatever the record says.
    pub fn starts_with_secrets(&self) -> bool {
        self.first.as_ref().is_some_and(|(_, it)| it.setup.start.is_some() && !it.setup.secrets.is_empty())
    }

    pub fn image(&self) -> Option<String> {
        self.ours.as_ref().and_then(|(_, settings)| settings.image.clone())
    }

    pub fn limits(&self) -> Limits {
        self.ours.as_ref().map(|(_, settings)| settings.limits).unwrap_or_default()
    }

    /// A person's limits outlast the profile that they set them on. One that runs first keeps its own.
    pub fn network(&self) -> Network {
        let of = |kept: Option<&Kept>| kept.map(|(_, settings)| settings.setup.network.clone()).unwrap_or_default();
        of(self.ours.as_ref()).or(of(self.theirs.as_ref().filter(|_| self.first.is_none())))
    }

    async fn save(&self, launcher: &Launcher, project: &Scope, settings: ProfileSettings) -> Result<ProfileRef> {
        let edit = launcher.store().await?.edit().await?;
        let now = edit.profile(project, self.name.as_str()).await?;
        if now.as_ref() != self.ours.as_ref().map(|(profile, _)| profile) {
            return Err(Error::new("profile.conflict", format!("someone changed `{}` while setup ran", self.name))
                .hint("run `prestage setup` again"));
        }
        edit.keep_scope(project).await?;
        if self.ours.as_ref().is_none_or(|(_, old)| *old != settings) {
            launcher.caller().revise(&edit, project, &self.name, settings).await?;
        }
        edit.archive_profile(project, &self.name, false).await?;
        edit.mark_profile(project, &self.name, true).await?;
        let revision = edit.profile(project, self.name.as_str()).await?.map_or(1, |profile| profile.revision);
        edit.commit().await.map(|()| ProfileRef { name: self.name.clone(), scope: project.clone(), revision })
    }

    async fn take_back(&self, launcher: &Launcher, saved: &ProfileRef) -> Result<()> {
        let (edit, ProfileRef { name, scope, revision }) = (launcher.store().await?.edit().await?, saved);
        let before = self.ours.as_ref();
        if let Some((_, settings)) = before.filter(|(profile, _)| profile.revision != *revision) {
            edit.revise_profile(scope, name, settings.clone(), false).await?;
        }
        edit.mark_profile(scope, name, before.is_some_and(|(profile, _)| profile.marked)).await?;
        edit.archive_profile(scope, name, before.is_none_or(|(profile, _)| profile.archived)).await?;
        if let Some((theirs, _)) = self.theirs.as_ref().filter(|(it, _)| it.scope == *scope && it.marked) {
            edit.mark_profile(scope, &theirs.name, true).await?;
        }
        edit.commit().await
    }
}

impl Driver<'_> {
    pub async fn keep(&mut self, mut record: Record) -> Result<()> {
        let mut setup = Setup { network: self.place.network(), ..self.setting().setup(&record) };
        record.secrets = setup.secrets.iter().map(|secret| secret.name.clone()).collect();
        record.without = self.absent().into_iter().map(|need| need.name).collect();
        let text = record.text();
        if let Some(found) = self.inputs.secrets().matches(text.as_bytes()).iter().find(|found| found.distinctive) {
            return Err(Error::new("leak.record", format!("the record would hold the value of {}", found.name))
                .hint("take the value out of the repository's files, or store one that is not in them"));
        }
        if let Some((_, old)) = &self.place.ours {
            let Setup { timeout, on_failure, allow_paths, .. } = old.setup.clone();
            setup = Setup { timeout, on_failure, allow_paths, ..setup };
        }
        let mut setup = check_setup(setup)?;
        setup.script = format!("{HEADER}{}\n{}", fingerprint(&setup.script, setup.start.as_ref()), setup.script);
        let settings = ProfileSettings { setup, image: self.image(), limits: self.place.limits() };

        // The record goes in first, so that the snapshot is of the checkout as the next launch will find it.
        let before = self.file.as_ref().map(|file| file.read()).transpose()?.flatten();
        let is_same = before.as_deref().is_some_and(|before| Record::parse(before).as_ref() == Ok(&record));
        let write = |driver: &Self, text| driver.file.iter().filter(|_| !is_same).try_for_each(|file| file.write(text));
        write(self, Some(&text))?;
        let saved = self.place.save(self.launcher, &self.stored.run.scope, settings).await;
        let replayed = match &saved {
            Ok(saved) => self.replay(&record, saved).await,
            Err(error) => Err(error.clone()),
        };
        if let Err(error) = replayed {
            write(self, before.as_deref())?;
            if let Ok(saved) = &saved {
                self.place.take_back(self.launcher, saved).await?;
            }
            return Err(error);
        }

        let mut warnings = Vec::new();
        if !record.without.is_empty() {
            warnings.push(format!("it was proven without {}, which parts of it may need", record.without.join(", ")));
        }
        if record.author == Author::Model {
            warnings.push("a model wrote the record's commands, so read them before you commit it".into());
        }
        if self.inputs.login().is_some() && self.stored.run.proof.as_ref().is_some_and(|proof| !proof.signed_in) {
            warnings.push("the project has a stored login, and no form was found to give it to".into());
        }
        let file = self.file.as_ref().map(|file| file.0.clone());
        let run = self.run();
        run.warnings.extend(warnings);
        (run.record, run.record_file, run.profile) = (Some(record), file, saved.ok());
        Ok(())
    }

    async fn replay(&mut self, record: &Record, profile: &ProfileRef) -> Result<()> {
        self.note("Replaying the record in a clean sandbox", None).await?;
        let choice = Choice::Named(format!("{}/{}", profile.scope, profile.name));
        let (_, proof) = self.try_choice(record, choice).await?.map_err(|failure| Error {
            message: format!("the record worked once, but not in a second sandbox: {}", failure.error),
            ..failure.error
        })?;
        self.run().proof = Some(proof);
        let Some(id) = self.stored.run.launches.last().cloned() else { return Ok(()) };
        for event in self.launcher.run(ReadTimeline { id, after: 0, limit: None }).await? {
            match event.kind {
                EventKind::SnapshotSaved { .. } | EventKind::SnapshotUsed { .. } => self.run().warm = true,
                EventKind::SnapshotSkipped { reason } => {
                    self.run().warnings.push(format!("launches will be cold, since no snapshot was made: {reason}"));
                }
                EventKind::Warning { message } => self.run().warnings.push(message),
                _ => {}
            }
        }
        Ok(())
    }
}
