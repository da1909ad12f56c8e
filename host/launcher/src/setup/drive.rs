//! Takes a run from the scan to its end, and keeps its stored state true on the way.

use jiff::Timestamp;
use prestage_model::scan::Scan;
use prestage_model::{Error, Result};

use super::inputs::Inputs;
use super::keep::Place;
use super::model::Endpoint;
use super::operations::Stored;
use super::record::RecordFile;
use super::scripts::Setting;
use super::{Need, Note, RECORD_FILE, Record, SetupRun, SetupStatus};
use crate::Launcher;
use crate::launch::Update;
use crate::repo::Git;
use crate::scan::ScanRepository;

/// How the search for a working record ended.
pub enum Found {
    Proven(Box<Record>),
    Needs(Vec<Need>, Option<Error>),
    Nothing(Error),
}

/// One run at work.
pub struct Driver<'a> {
    pub launcher: &'a Launcher,
    pub stored: Stored,
    pub scan: Scan,
    pub subfolder: Option<String>,
    pub inputs: Inputs,
    pub place: Place,
    pub file: Option<RecordFile>,
    /// The record that the repository came with.
    pub earlier: Option<Record>,
    pub model: Option<Endpoint>,
    /// What only a person can give, whether it is there or not.
    pub wanted: Vec<Need>,
}

impl<'a> Driver<'a> {
    pub async fn open(launcher: &'a Launcher, stored: Stored) -> Result<Self> {
        let (request, scope) = (&stored.request, &stored.run.scope);
        let is_operator = launcher.caller().is_operator();
        let model = request
            .model
            .as_deref()
            .filter(|_| is_operator)
            .map(|model| Endpoint::new(model, launcher.settings()))
            .transpose()?;
        let repository = request.repository.clone();
        let (source, _) = launcher.read_source(Some(&repository), None, request.scope.as_ref(), None).await?;
        let scanned =
            launcher.run(ScanRepository { repository, reference: None, scope: request.scope.clone() }).await?;
        let checkout = source.as_ref().and_then(|source| source.checkout.clone()).or(match &request.repository {
            crate::launch::Repository::Folder(dir) => Some(dir.clone()),
            _ => None,
        });
        let dir = checkout
            .filter(|_| is_operator)
            .map(|top| scanned.subfolder.as_ref().map_or(top.clone(), |below| top.join(below)));
        let file = dir.map(|dir| RecordFile::within(&dir)).transpose()?;
        let text = match (&file, source.as_ref().map(|source| &source.parts[0])) {
            _ if request.fresh => None,
            (Some(file), _) => file.read()?,
            (None, Some(top)) => {
                let blob = format!("{}:{RECORD_FILE}", top.content().unwrap_or("HEAD"));
                Git::at(&top.dir).text(&["cat-file", "blob", &blob]).await.ok()
            }
            (None, None) => None,
        };
        let inputs = Inputs::of(launcher, scope).await?;
        let mut wanted = inputs.wanted(&scanned.scan);
        for need in &stored.run.needs {
            if wanted.iter().all(|known| known.name != need.name) && inputs.has(&need.name) {
                wanted.push(need.clone());
            }
        }
        Ok(Self {
            earlier: text.as_deref().map(Record::parse).transpose()?,
            place: Place::find(launcher, scope, request.existing_profile).await?,
            scan: scanned.scan,
            subfolder: scanned.subfolder,
            launcher,
            stored,
            inputs,
            file,
            model,
            wanted,
        })
    }

    pub fn run(&mut self) -> &mut SetupRun {
        &mut self.stored.run
    }

    pub async fn save(&self) -> Result<()> {
        self.launcher.save_setup(&self.stored).await
    }

    pub async fn note(&mut self, text: impl AsRef<str>, detail: Option<&str>) -> Result<()> {
        let secrets = self.inputs.secrets();
        let (text, detail) = (secrets.mask_str(text.as_ref()), detail.map(|detail| secrets.mask_str(detail)));
        self.launcher.watcher().show(Update::Note(&text));
        self.run().log.push(Note { time: Timestamp::now(), text, detail });
        self.save().await
    }

    pub fn setting(&self) -> Setting<'_> {
        Setting { grants: &self.inputs.grants, subfolder: self.subfolder.as_deref(), first: self.place.first() }
    }

    pub fn absent(&self) -> Vec<Need> {
        self.wanted.iter().filter(|need| !self.inputs.has(&need.name)).cloned().collect()
    }

    fn wait_for(&mut self, needs: Vec<Need>, error: Option<Error>) {
        let run = self.run();
        run.missing = needs.iter().map(|need| need.name.clone()).collect();
        (run.status, run.needs, run.error) = (SetupStatus::NeedsInput, needs, error);
    }

    /// Decides whether the run can start, or must ask first.
    pub async fn review(&mut self) -> Result<()> {
        let request = &self.stored.request;
        let waived: Vec<_> = request.without.iter().chain(self.earlier.iter().flat_map(|it| &it.without)).collect();
        let mut needs = self.absent();
        needs.retain(|need| !waived.contains(&&need.name));
        if !needs.iter().any(|need| request.ask_for_optional || !need.optional) {
            needs.clear();
        }
        self.run().existing_profile = self.place.unanswered();
        match needs.is_empty() && self.stored.run.existing_profile.is_none() {
            // What an earlier failure asked for stays in `needs`, so that the scripts get it.
            true => (self.run().status, self.run().missing) = (SetupStatus::Pending, Vec::new()),
            false => self.wait_for(needs, None),
        }
        Ok(())
    }

    pub async fn drive(mut self) -> Result<SetupRun> {
        self.stored.request.ask_for_optional = false;
        self.review().await?;
        if self.run().status == SetupStatus::Pending {
            let run = self.run();
            (run.status, run.needs, run.error, run.warnings) = (SetupStatus::Running, Vec::new(), None, Vec::new());
            self.save().await?;
            let ended = match self.search().await {
                Ok(Found::Proven(record)) => self.keep(*record).await.map(|()| self.run().status = SetupStatus::Ready),
                Ok(Found::Needs(needs, error)) => {
                    self.wait_for(needs, error);
                    Ok(())
                }
                Ok(Found::Nothing(error)) | Err(error) => Err(error),
            };
            if let Err(error) = ended {
                (self.run().status, self.run().error) = (SetupStatus::Failed, Some(error));
            }
            self.launcher.remove_sandboxes_of(&self.stored.run).await;
        }
        self.save().await?;
        self.launcher.store().await?.flush().await.map(|()| self.stored.run)
    }
}
