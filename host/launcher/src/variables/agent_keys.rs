//! A preset's key is bound to its model's server, unless whoever stored it chose otherwise.

use prestage_model::BoundHost;

use super::Resolved;
use crate::agents::Preset;

/// The server of a base URL, if a value can be bound to it.
pub fn host_of(base_url: &str) -> Option<BoundHost> {
    let url = url::Url::parse(base_url.trim()).ok().filter(|url| url.scheme() == "https")?;
    format!("{}:{}", url.domain().filter(|name| !name.contains('*'))?, url.port_or_known_default()?).parse().ok()
}

impl Resolved {
    /// The variables of a launch that has this preset.
    pub fn for_agent(mut self, preset: Option<Preset>) -> Self {
        let keys = preset.map_or(&[][..], Preset::bound_keys);
        for at in 0..self.variables.len() {
            let (variable, mut hosts) = (&self.variables[at], Vec::new());
            let name = variable.name.clone();
            if variable.hosts.is_some() || variable.value.expose().is_empty() {
                continue;
            }
            for key in keys.iter().filter(|key| key.name == name) {
                let url = self.variables.iter().find(|it| it.name == key.base_url).map(|it| it.text());
                hosts.push(host_of(&url.filter(|url| !url.is_empty()).unwrap_or(format!("https://{}", key.host))));
                if hosts.last() == Some(&None) {
                    let why = format!(
                        "the sandbox holds the real {name}, since {} is not an HTTPS URL with a host name",
                        key.base_url
                    );
                    self.exposed.push((name.clone(), why));
                }
                // What the sandbox holds for the key depends on its base URL.
                let moved = self.changed.get(key.base_url).copied().unwrap_or(0);
                self.changed.entry(name.clone()).and_modify(|changed| *changed = moved.max(*changed));
            }
            self.variables[at].hosts = hosts.into_iter().collect::<Option<Vec<_>>>().filter(|hosts| !hosts.is_empty());
        }
        self
    }
}
