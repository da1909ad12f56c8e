//! Prestage's own checks that a project runs: its page, its API's answer or its tests.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::time::Duration;

use prestage_model::{Context, LaunchId, Outcome, Result};
use url::Url;

use super::attempt::{Failure, Stage, describe, log_tail, shell};
use super::browser::{Browser, Page, Verdict};
use super::drive::Driver;
use super::record::local_url;
use super::scripts::AWAIT_APP;
use super::{App, LOGIN_USER, Proof, ProofKind, Record};

const TEST_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const QUICK: Duration = Duration::from_secs(30);
const TEXT_CHARS: usize = 1000;
const HOST_REFUSED: [u16; 3] = [400, 403, 421];
const MAX_PORTS: usize = 4;
const MAX_NAMED_PATHS: usize = 8;

/// Where a server with nothing at its root often answers.
const USUAL_PATHS: [&str; 11] = [
    "/login",
    "/admin/",
    "/api",
    "/api/v1",
    "/health",
    "/healthz",
    "/api/health",
    "/status",
    "/ping",
    "/openapi.json",
    "/docs",
];
const README_URLS: &str = r"grep -ohE 'https?://(localhost|127\.0\.0\.1)[^ ]*' [Rr][Ee][Aa][Dd][Mm][Ee]* | head -n 40";

impl Driver<'_> {
    pub async fn prove(&mut self, id: &LaunchId, record: &Record) -> Result<Result<(Record, Proof), Failure>> {
        let mut record = record.clone();
        let checked = match record.start.is_empty() {
            true => self.run_tests(id, &record).await?,
            false => self.visit_apps(id, &mut record).await?,
        };
        let secrets = self.inputs.secrets();
        Ok(checked.map(|proof| {
            let [url, title] = [proof.url, proof.title].map(|text| text.map(|text| secrets.mask_str(&text)));
            let text = secrets.mask_str(&proof.text);
            let skipped =
                if proof.kind == ProofKind::Tests { text.chars().count().saturating_sub(TEXT_CHARS) } else { 0 };
            (record, Proof { url, title, text: text.chars().skip(skipped).take(TEXT_CHARS).collect(), ..proof })
        }))
    }

    async fn run_tests(&mut self, id: &LaunchId, record: &Record) -> Result<Result<Proof, Failure>> {
        self.note("Running the tests", None).await?;
        let text = format!("set -eo pipefail\nexport CI=true\n{}", self.setting().text(&record.test));
        let (outcome, text) = shell(self.launcher, id, &text, &[], TEST_TIMEOUT).await?;
        Ok(match outcome {
            Outcome::Exited { code: 0 } => {
                Ok(Proof { kind: ProofKind::Tests, url: None, title: None, signed_in: false, text })
            }
            _ => Err(Failure::new(Stage::Tests, format!("the tests failed ({})", describe(&outcome)), text)),
        })
    }

    /// Every server must answer, and one of them must give a proof: a page, if any does.
    async fn visit_apps(&mut self, id: &LaunchId, record: &mut Record) -> Result<Result<Proof, Failure>> {
        let mut browser = Browser::open(self.launcher, id, self.inputs.hidden_on_pages(record)).await?;
        let mut seen = Vec::new();
        for (number, app) in record.start.iter_mut().enumerate() {
            let (url, page) = self.find_app(id, &mut browser, number, app).await?;
            app.url = Some(url.to_string());
            if matches!(page.verdict(), Verdict::Broken(_)) {
                let page = browser.show(url.as_str(), page).await?;
                return self.refuse(id, &mut browser, Stage::Page, &page, None).await.map(Err);
            }
            seen.push(page);
        }
        let Some((main, _)) = seen.iter().enumerate().min_by_key(|(_, page)| page.verdict()) else {
            return Ok(Err(Failure::new(Stage::Nothing, "there is no app", "")));
        };
        record.url.clone_from(&record.start[main].url);
        let mut page = browser.show(record.url.as_deref().unwrap_or_default(), seen.swap_remove(main)).await?;

        let mut signed_in = false;
        if let Some((user, password)) = self.inputs.login().filter(|_| page.verdict() == Verdict::Page) {
            match browser.sign_in(&page, &user, &password).await? {
                Some(after) if after.asks_for_password && !matches!(after.verdict(), Verdict::Broken(_)) => {
                    let reason = Some(format!("did not accept the login in {LOGIN_USER}"));
                    let mut failure = self.refuse(id, &mut browser, Stage::Login, &after, reason).await?;
                    failure.error.hint = Some("store another with `prestage setup --login USER`".into());
                    return Ok(Err(failure));
                }
                Some(after) => (page, signed_in) = (after, true),
                None => page = browser.visit(&page.url).await?,
            }
        }
        let kind = match page.verdict() {
            Verdict::Page => ProofKind::Page,
            Verdict::Answer | Verdict::Guarded => ProofKind::Answer,
            _ => return self.refuse(id, &mut browser, Stage::Page, &page, None).await.map(Err),
        };
        self.photograph(&mut browser).await?;
        let title = Some(page.title).filter(|title| !title.is_empty());
        Ok(Ok(Proof { kind, url: Some(page.url), title, signed_in, text: page.text }))
    }

    /// Where one server may answer: at its expected URL if that port has opened, and else at those that have.
    async fn addresses(&self, id: &LaunchId, number: usize, app: &App) -> Result<Vec<Url>> {
        let (_, ports) = shell(self.launcher, id, &format!("{AWAIT_APP}\nopened_by {number}"), &[], QUICK).await?;
        let ports: BTreeSet<u16> = ports.lines().filter_map(|port| port.parse().ok()).collect();
        let Some(mut url) = local_url(app.url.as_deref().unwrap_or("http://localhost")) else { return Ok(Vec::new()) };
        if let Some(path) = &self.stored.request.path {
            url = url.join(&format!("/./{}", path.trim_start_matches('/'))).or_fail("setup.path", "read the path")?;
        }
        if ports.is_empty() || url.port_or_known_default().is_some_and(|port| ports.contains(&port)) {
            return Ok(vec![url]);
        }
        Ok(ports
            .into_iter()
            .take(MAX_PORTS)
            .filter_map(|port| url.set_port(Some(port)).ok().map(|()| url.clone()))
            .collect())
    }

    /// The best address of one server, and what is there.
    async fn find_app(
        &mut self,
        id: &LaunchId,
        browser: &mut Browser,
        number: usize,
        app: &App,
    ) -> Result<(Url, Page)> {
        let mut seen = Vec::new();
        for mut url in self.addresses(id, number, app).await? {
            self.note(format!("Looking at {url}"), None).await?;
            let mut page = browser.visit(url.as_str()).await?;
            // A server may know itself by only one of the two names.
            if HOST_REFUSED.contains(&page.status) && url.domain() == Some("localhost") {
                let _ = url.set_ip_host(Ipv4Addr::LOCALHOST.into());
                page = browser.visit(url.as_str()).await?;
            }
            let is_empty = matches!(page.verdict(), Verdict::Guarded | Verdict::NotFound);
            seen.push((url.clone(), page));
            if is_empty && self.stored.request.path.is_none() {
                for url in self.paths_to_try(id).await?.iter().filter_map(|path| url.join(path).ok()) {
                    let page = browser.visit(url.as_str()).await?;
                    let verdict = page.verdict();
                    seen.push((url, page));
                    if verdict < Verdict::Guarded {
                        break;
                    }
                }
            }
        }
        let best = seen.into_iter().min_by_key(|(_, page)| page.verdict());
        best.ok_or("it has no address").or_fail("setup.unproven", "reach the app")
    }

    /// The paths that the app has printed and its README names, and then the usual ones.
    async fn paths_to_try(&self, id: &LaunchId) -> Result<Vec<String>> {
        let in_readme = self.setting().text(&[super::Step::at_root(README_URLS)]);
        let text =
            log_tail(self.launcher, id).await? + "\n" + &shell(self.launcher, id, &in_readme, &[], QUICK).await?.1;
        let words = text.split(|c: char| c.is_whitespace() || "<>()[]`'\",".contains(c));
        let mut paths: Vec<String> = Vec::new();
        for url in words.filter_map(|word| local_url(word.trim_end_matches('.'))) {
            let path = url.path().to_owned();
            if path != "/" && !path.starts_with("//") && !paths.contains(&path) && paths.len() < MAX_NAMED_PATHS {
                paths.push(path);
            }
        }
        Ok(paths.into_iter().chain(USUAL_PATHS.map(String::from)).collect())
    }

    async fn refuse(
        &mut self,
        id: &LaunchId,
        browser: &mut Browser,
        stage: Stage,
        page: &Page,
        reason: Option<String>,
    ) -> Result<Failure> {
        // A page that has crashed the browser has no picture.
        let _ = self.photograph(browser).await;
        let output = format!("{}\n--- The page:\n{}", log_tail(self.launcher, id).await?, page.summary());
        let reason = reason.unwrap_or_else(|| page.verdict().to_string());
        let mut failure = Failure::new(stage, format!("{} {reason}", page.url), output);
        failure.error.hint = Some(match page.verdict() {
            Verdict::NotFound => "name a path that answers with --path".into(),
            _ => format!("`prestage logs {id}` shows the app's output"),
        });
        Ok(failure)
    }

    async fn photograph(&mut self, browser: &mut Browser) -> Result<()> {
        let png = browser.screenshot().await?;
        let file = self.launcher.keep_screenshot(&self.stored.run.id, &png).await?;
        self.run().screenshot = Some(file);
        Ok(())
    }
}
