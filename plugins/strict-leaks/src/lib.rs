//! The strict leak policy: it adds hand-over values and changed files to what the default one searches.

use credentials::Finder;
use prestage_plugin_sdk::policy::{Finding, Found, Interests, Place, Policy, Verdict};
use prestage_plugin_sdk::{Setting, export, setting};

/// Where installed packages keep their test keys and examples, and the certificate that Debian makes for PostgreSQL.
const PACKAGE_PATHS: &str = "/node_modules/,/site-packages/,/dist-packages/,/.cargo/registry/,/pkg/mod/,/gems/,\
    /.npm/_cacache/,/pnpm/store/,/.cache/uv/,/.cache/pip/,/.cache/yarn/,/.cache/node/,/usr/bin/,/usr/sbin/,/usr/lib/,\
    /usr/share/,/etc/ssl/private/ssl-cert-snakeoil.key";

pub struct StrictLeaks {
    finder: Finder,
    skipped_paths: String,
}

impl Default for StrictLeaks {
    fn default() -> Self {
        Self { finder: Finder::default(), skipped_paths: setting("skip-paths") + "," + &setting("also-skip-paths") }
    }
}

impl StrictLeaks {
    fn skips(&self, path: &str) -> bool {
        self.skipped_paths.split(',').map(str::trim_ascii).any(|part| !part.is_empty() && path.contains(part))
    }
}

impl Policy for StrictLeaks {
    fn wants(&self) -> Interests {
        Interests { output: Vec::new(), hand_over: credentials::triggers(), files: credentials::file_needles() }
    }

    fn find<'a>(&mut self, place: &Place, line: &'a str) -> Vec<Found<'a>> {
        match place {
            Place::File(path) if self.skips(path) => Vec::new(),
            _ => self.finder.find(line),
        }
    }

    fn judge(&mut self, place: &Place, _: &Finding) -> Verdict {
        match place {
            Place::Output => Verdict::Redact,
            Place::HandOver(_) => Verdict::Refuse,
            Place::File(_) => Verdict::Stop,
        }
    }
}

export!(StrictLeaks: policy; settings = [
    Setting::optional("skip-paths", "Files whose path holds one of these, separated by commas, pass", PACKAGE_PATHS),
    Setting::optional("also-skip-paths", "More of the same, added to skip-paths", ""),
]);
