//! Judges what the runner's search of changed files has found.

use std::time::Instant;

use globset::GlobSet;
use prestage_model::{Context, Error, EventKind, Result, Setup};
use prestage_plugin::Verdict;
use prestage_wire::inside::HOME;
use prestage_wire::{Answer, FileHit, NamedValue, Sweep, Task};

use super::Keeper;
use super::live::Live;
use super::reader::Reader;
use super::variables::KEPT_AS as SENSITIVE;
use crate::runner::lost;
use crate::util::millis_since;

const TEMPORARY: [&str; 3] = ["/tmp/", "/var/tmp/", "/dev/shm/"];
const MAX_FILES_NAMED: usize = 10;

/// A file that may not reach the agent.
struct Leak {
    path: Vec<u8>,
    shown: String,
    reason: String,
}

impl Keeper {
    /// A secret that is left is an error. Returns the size of the snapshot, if the files may go into one.
    pub(super) async fn sweep(
        &self,
        live: &Live,
        setup: &Setup,
        secrets: &[NamedValue],
        for_snapshot: bool,
    ) -> Result<Option<u64>> {
        let needles = live.console.with(|reader| reader.inspector.file_needles()).await?;
        let mut secrets = secrets.to_vec();
        if for_snapshot {
            let values = self.values_to_mask().await?;
            // If no snapshot follows, the start script gets the variables as they were just read.
            live.console.mask(values.clone());
            let variables = self.variables.current();
            let is_bound =
                |value: &prestage_model::Secret| variables.bound().any(|(variable, _)| variable.value == *value);
            let sensitive = values.iter().filter(|(name, value)| name.starts_with(SENSITIVE) && !is_bound(value));
            secrets.extend(sensitive.map(|(name, value)| NamedValue::new(name, value.expose())));
        }
        let searches = !secrets.is_empty() || !needles.is_empty();
        if !searches && !for_snapshot {
            return Ok(None);
        }
        let (began, runner) = (Instant::now(), live.runner().await?);
        let swept = runner.ask(Task::Sweep(Sweep { secrets, needles, tidy: for_snapshot })).await;
        let mut swept = match swept {
            Ok(Answer::Swept(swept)) => swept,
            Ok(_) => return Err(lost()),
            Err(error) => {
                let reason = live.console.with(move |reader| reader.secrets.mask_str(&error.message)).await?;
                return Err(Error::new("leak.sweep", format!("could not search setup's files for secrets: {reason}")));
            }
        };
        // The agent may see a sensitive variable; only a snapshot may not keep one.
        let mut with_variable = None;
        for hit in &mut swept.hits {
            for name in hit.secrets.extract_if(.., |name| name.starts_with(SENSITIVE)) {
                with_variable.get_or_insert_with(|| {
                    format!("{} holds the sensitive {name}", String::from_utf8_lossy(&hit.path))
                });
            }
        }
        swept.hits.retain(|hit| !hit.secrets.is_empty() || !hit.excerpt.is_empty());
        let allowed = allowed_paths(&setup.allow_paths, &self.work_dir())?;
        let judge_all =
            move |reader: &mut Reader| swept.hits.into_iter().filter_map(|hit| judge(reader, hit, &allowed)).collect();
        let leaks: Vec<Leak> = live.console.with(judge_all).await?;
        let is_temporary = |leak: &Leak| TEMPORARY.iter().any(|dir| leak.path.starts_with(dir.as_bytes()));
        let (temporary, lasting): (Vec<_>, Vec<_>) = leaks.into_iter().partition(is_temporary);
        runner.remove(temporary.iter().map(|leak| leak.path.clone())).await.map_err(|_| refusal(&temporary))?;
        let deleted = temporary.into_iter().take(100).map(|leak| leak.shown).collect();
        if searches {
            self.journal.record(EventKind::Swept { files: swept.files, deleted, duration_ms: millis_since(began) });
        }
        if !lasting.is_empty() {
            return Err(refusal(&lasting));
        }
        let Some(reason) = with_variable else { return Ok(for_snapshot.then_some(swept.bytes)) };
        let reason = live.console.with(move |reader| reader.secrets.mask_str(&reason)).await?;
        self.journal
            .record(EventKind::SnapshotSkipped { reason: format!("{reason}; write that file in a --start script") });
        Ok(None)
    }
}

fn judge(reader: &mut Reader, hit: FileHit, allowed: &GlobSet) -> Option<Leak> {
    let path = String::from_utf8_lossy(&hit.path);
    if allowed.is_match(&*path) {
        return None;
    }
    let shown = reader.secrets.mask_str(&path);
    let reason = if hit.secrets.is_empty() {
        let judgement = reader.inspector.judge_file(&shown, &reader.secrets.mask_str(&hit.excerpt), &[]);
        (judgement.verdict != Verdict::Allow).then(|| format!("{} (policy {})", judgement.reason, judgement.plugin))?
    } else {
        format!("it holds the secret {}", hit.secrets.join(" and "))
    };
    Some(Leak { path: hit.path.into_vec(), shown, reason })
}

fn refusal(leaks: &[Leak]) -> Error {
    let mut files: Vec<_> =
        leaks.iter().take(MAX_FILES_NAMED).map(|leak| format!("{}: {}", leak.shown, leak.reason)).collect();
    files.extend((leaks.len() > MAX_FILES_NAMED).then(|| format!("and {} more files", leaks.len() - MAX_FILES_NAMED)));
    Error::new("leak.file", format!("setup left a secret where the agent could read it\n  {}", files.join("\n  ")))
        .hint("remove the file in the script (`trap 'rm -f FILE' EXIT` also covers a failure), or allow its path with --allow-path GLOB")
}

/// A glob is from the root, from the home folder with `~/`, or else from the working folder. A folder covers its content.
fn allowed_paths(globs: &[String], dir: &str) -> Result<GlobSet> {
    let in_full = |glob: &String| match glob.strip_prefix("~/") {
        Some(in_home) => format!("{HOME}/{in_home}"),
        None if glob.starts_with('/') || glob.starts_with("**") => glob.clone(),
        None => format!("{}/{}", globset::escape(dir), glob.trim_start_matches("./")),
    };
    let globs = globs.iter().map(|glob| in_full(glob).trim_end_matches('/').into());
    crate::util::globs_and_below(globs).or_fail("script.allow_path", "read the allowed paths")
}
