//! The backend of a program that embeds Prestage. Each of its sandboxes leaves a mark here, so that no other program
//! on this state folder takes one for gone.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, fs};

use async_trait::async_trait;
use prestage_model::{BackendKind, Context, Error, Result};

use crate::backend::trial;
use crate::{Backend, Check, Connection, LayerId, Layers, Placement, SandboxId, Spec};

#[derive(Clone)]
pub struct Custom {
    pub backend: Option<Arc<dyn Backend>>,
    layers: Layers,
    marks: PathBuf,
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Custom(..)")
    }
}

impl Custom {
    pub fn new(layers: &Layers, backend: Option<Arc<dyn Backend>>) -> Self {
        Self { backend, layers: layers.clone(), marks: layers.machine().join("custom") }
    }

    pub fn given(&self) -> Result<&dyn Backend> {
        self.backend.as_deref().ok_or_else(|| {
            Error::new("backend.custom", "the custom backend is part of another program")
                .hint("use the program that embeds Prestage with it")
        })
    }

    pub fn holding(&self, id: &SandboxId) -> Option<&dyn Backend> {
        self.mark(id).exists().then_some(self as &dyn Backend)
    }

    /// Adds its sandboxes to those of the other backends, on one of which it may stand.
    pub async fn beside(&self, mut others: Vec<SandboxId>) -> Result<Vec<SandboxId>> {
        let own = self.list().await?;
        others.retain(|id| !own.contains(id));
        Ok([others, own].concat())
    }

    pub async fn doctor(&self) -> Check {
        Check::of(BackendKind::Custom, "a sandbox", trial(self, &self.layers, Placement::Custom).await)
    }

    fn mark(&self, id: &SandboxId) -> PathBuf {
        self.marks.join(id.to_string())
    }

    fn unmark(&self, id: &SandboxId) -> Result<()> {
        fs::remove_dir(self.mark(id)).or_fail("sandbox.remove", "forget the sandbox")
    }
}

#[async_trait]
impl Backend for Custom {
    async fn start(&self, id: &SandboxId, spec: &Spec) -> Result<()> {
        let backend = self.given()?;
        fs::create_dir_all(self.mark(id)).or_fail("sandbox.start", "note the sandbox")?;
        backend.start(id, spec).await
    }

    async fn connect(&self, id: &SandboxId) -> Result<Option<Connection>> {
        self.given()?.connect(id).await
    }

    async fn is_running(&self, id: &SandboxId) -> Result<bool> {
        self.given()?.is_running(id).await
    }

    async fn why_ended(&self, id: &SandboxId) -> Option<Error> {
        self.given().ok()?.why_ended(id).await
    }

    async fn sync(&self, id: &SandboxId) -> Result<()> {
        self.given()?.sync(id).await
    }

    async fn stop(&self, id: &SandboxId) -> Result<()> {
        self.given()?.stop(id).await
    }

    async fn capture(&self, id: &SandboxId, layer: &LayerId) -> Result<()> {
        self.given()?.capture(id, layer).await?;
        self.unmark(id)
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        self.given()?.destroy(id).await?;
        self.unmark(id)
    }

    async fn list(&self) -> Result<Vec<SandboxId>> {
        SandboxId::all_in(&self.marks)
    }
}
