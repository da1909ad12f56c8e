//! Reads `$PS_ENV` and `$PS_PATH` as data, and refuses each line that holds a secret.

use prestage_mask::{Match, Secrets};
use prestage_model::handover::{Line, MAX_ENV_BYTES, MAX_PATH_BYTES, parse_env, parse_path};
use prestage_model::{Error, Result};
use prestage_plugin::Verdict;
use prestage_wire::NamedValue;
use prestage_wire::inside::HOME;

use super::Keeper;
use super::live::Live;
use super::reader::Reader;
use super::record::HandOver;

pub const ENV_FILE: &str = "/run/prestage/setup/env";
pub const PATH_FILE: &str = "/run/prestage/setup/path";

/// A dump of the whole environment should not bury the launch's other warnings.
const MAX_REFUSALS_SHOWN: usize = 20;

impl Keeper {
    pub(super) async fn read_hand_over(&self, live: &Live, secrets: &[NamedValue]) -> Result<HandOver> {
        let runner = live.runner().await?;
        // Room beyond the grammar's limits, so that it can refuse single lines and keep the rest.
        let (env, path) = tokio::join!(
            runner.read_file(ENV_FILE, 8 * MAX_ENV_BYTES),
            runner.read_file(PATH_FILE, 8 * MAX_PATH_BYTES)
        );
        let [env, path] = [("$PS_ENV", env), ("$PS_PATH", path)].map(|(name, content)| {
            content
                .inspect_err(|error| self.warn(format!("nothing in {name} was handed over: {error}")))
                .unwrap_or_default()
        });
        if env.is_empty() && path.is_empty() {
            return Ok(HandOver::default());
        }
        let (secrets, dir) = (secrets.to_vec(), self.work_dir());
        let (hand_over, mut refusals) =
            live.console.with(move |reader| judge(reader, &secrets, &env, &path, &dir)).await??;
        if refusals.len() > MAX_REFUSALS_SHOWN {
            let more = refusals.drain(MAX_REFUSALS_SHOWN..).count();
            refusals.push(format!("{more} more lines of $PS_ENV and $PS_PATH were refused"));
        }
        refusals.into_iter().for_each(|refusal| self.warn(refusal));
        Ok(hand_over)
    }
}

fn judge(
    reader: &mut Reader,
    secrets: &[NamedValue],
    env: &[u8],
    path: &[u8],
    dir: &str,
) -> Result<(HandOver, Vec<String>)> {
    let secrets = Secrets::new(secrets.iter().map(|secret| (secret.name.as_str(), &secret.value)));
    let mut judge = Judge { reader, secrets: &secrets, refusals: Vec::new() };
    let mut hand_over = HandOver::default();
    for (name, value) in judge.file("$PS_ENV", env, parse_env(env))? {
        hand_over.variables.retain(|(earlier, _)| *earlier != name);
        hand_over.variables.push((name, value));
    }
    let named = |line: Line<String>| Line {
        number: line.number,
        span: line.span,
        value: line.value.map(|dir| (String::new(), dir)),
    };
    // As with `PATH=new:$PATH`, the folder that was added last comes first.
    for (_, folder) in
        judge.file("$PS_PATH", path, parse_path(path).into_iter().map(named).collect())?.into_iter().rev()
    {
        hand_over.path.push(match folder.strip_prefix("~/") {
            Some(in_home) => format!("{HOME}/{in_home}"),
            None if folder.starts_with('/') => folder,
            None => format!("{dir}/{}", folder.trim_start_matches("./")),
        });
    }
    Ok((hand_over, judge.refusals))
}

struct Judge<'a> {
    reader: &'a mut Reader,
    secrets: &'a Secrets,
    refusals: Vec<String>,
}

impl Judge<'_> {
    fn file(
        &mut self,
        file: &str,
        content: &[u8],
        lines: Vec<Line<(String, String)>>,
    ) -> Result<Vec<(String, String)>> {
        // The whole file is searched, since a secret may span lines.
        let found: Vec<_> = self.secrets.matches(content).into_iter().filter(|found| counts(found, content)).collect();
        let mut accepted = Vec::new();
        for Line { number, span, value } in lines {
            let within = found.iter().filter(|found| found.range.start < span.end && span.start < found.range.end);
            let mut known: Vec<_> = within.map(|found| found.name).collect();
            known.sort_unstable();
            known.dedup();
            let place = match &value {
                Ok((name, _)) if !name.is_empty() => {
                    format!("{file} line {number} ({})", self.reader.secrets.mask_str(name))
                }
                _ => format!("{file} line {number}"),
            };
            let refusal = match value {
                Err(reason) if known.is_empty() => reason.to_owned(),
                Err(_) => holds(&known),
                Ok((name, value)) => {
                    let shown = [if name.is_empty() { "PATH" } else { &name }, &value]
                        .map(|text| self.reader.secrets.mask_str(text));
                    let judgement = self.reader.inspector.judge_handover(&shown[0], &shown[1], &known);
                    let objection = format!("{} (policy {})", judgement.reason, judgement.plugin);
                    match judgement.verdict {
                        Verdict::Stop => {
                            return Err(Error::new("leak.hand-over", format!("{place} stops the launch: {objection}"))
                                .hint("have the script hand over no credential"));
                        }
                        _ if !known.is_empty() => holds(&known),
                        Verdict::Refuse => objection,
                        Verdict::Redact(redacted) => {
                            self.refusals.push(format!("{place} was redacted: {objection}"));
                            accepted.push((name, redacted));
                            continue;
                        }
                        Verdict::Allow => {
                            accepted.push((name, value));
                            continue;
                        }
                    }
                }
            };
            self.refusals.push(format!("{place} was refused: {refusal}"));
        }
        Ok(accepted)
    }
}

fn holds(secrets: &[&str]) -> String {
    format!("it holds the secret {}", secrets.join(" and "))
}

/// A value that is also ordinary text counts only as a word of its own: `postgres`, but not in `postgresql`.
fn counts(found: &Match<'_>, content: &[u8]) -> bool {
    let beside = [found.range.start.checked_sub(1), Some(found.range.end)];
    found.distinctive || !beside.into_iter().filter_map(|at| content.get(at?)).any(u8::is_ascii_alphanumeric)
}
