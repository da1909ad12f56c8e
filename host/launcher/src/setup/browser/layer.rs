//! The browser as a layer of its own, which is lent to a run's sandboxes and is in no snapshot.

use jiff::Timestamp;
use prestage_model::{Error, Result};
use prestage_sandbox::LayerId;

use crate::Launcher;
use crate::images::Image;

/// It is kept as an image, so that it is listed, spared and removed like one.
const NAME: &str = "setup-browser";
const INSTALL: &str = include_str!("install.sh");
const STAGE: &str = "/var/tmp/browser";

impl Launcher {
    /// Installs it on first need.
    pub(in crate::setup) async fn browser_layer(&self) -> Result<LayerId> {
        let (_turn, store, layers) = (self.take_turn(NAME).await?, self.store().await?, self.layers()?);
        let kept = store.image::<Image>(NAME).await?.and_then(|mut image| image.layers.pop());
        if let Some(layer) = kept.filter(|layer| layers.contains(layer)) {
            return Ok(layer);
        }
        // Either is Debian, and the standard image has more of the libraries already.
        let debian = if store.image::<Image>("standard").await?.is_some() { "standard" } else { "base" };
        let _hold = self.hold_layers().await?;
        let made = self.make_tool_layer("Installing Chromium, once for all projects", debian, INSTALL, STAGE).await;
        let layer = made.map_err(|error| Error { message: format!("could not install Chromium: {error}"), ..error })?;
        let image = Image {
            name: NAME.into(),
            digest: layer.to_string(),
            layers: vec![layer.clone()],
            env: Vec::new(),
            runtimes: Vec::new(),
            source: "Debian's headless Chromium, which `prestage setup` adds to its sandboxes".into(),
            created: Timestamp::now(),
        };
        store.put_image(NAME, &image).await.map(|()| layer)
    }
}
