//! `gc` and `doctor` for engines.

use std::collections::HashMap;
use std::fs;

use bollard::query_parameters::ListContainersOptions;
use prestage_model::{BackendKind, Result};
use prestage_wire::Root;

use super::blueprint::{SANDBOX_LABEL, STORE_LABEL};
use super::engine::{self, Client};
use super::{Docker, container, images, store_name};
use crate::{Check, Placement, SandboxId};

impl Docker {
    /// Looks only at engines that this store has used, and there only at what has its label.
    pub async fn collect(&self) -> Result<usize> {
        let mut count = 0;
        for entry in fs::read_dir(self.layers.machine().join("engines")).into_iter().flatten().flatten() {
            // One that is down is looked at next time.
            let Ok(client) = Client::connect(&fs::read_to_string(entry.path()).unwrap_or_default()).await else {
                continue;
            };
            let ours = HashMap::from([("label".into(), vec![format!("{STORE_LABEL}={}", store_name(&self.layers))])]);
            let options = ListContainersOptions { all: true, filters: Some(ours), ..ListContainersOptions::default() };
            for found in client.api.list_containers(Some(options)).await.map_err(client.failed("list containers"))? {
                let Some(id) = found.labels.and_then(|labels| SandboxId::parse(labels.get(SANDBOX_LABEL)?)) else {
                    continue;
                };
                // A container of someone's commit of a sandbox has its labels, but not its name.
                let name = container::name(&id);
                if !self.dir(&id).exists() && found.names.iter().flatten().any(|it| it.trim_start_matches('/') == name)
                {
                    container::remove(&client, &name).await?;
                    count += 1;
                }
            }
            images::collect(&client, &self.layers).await?;
        }
        Ok(count)
    }

    pub async fn doctor(&self) -> Vec<Check> {
        let check = |name, result| Check::of(BackendKind::Docker, name, result);
        let (engine, version) = match engine::find(&self.settings).await {
            Ok(found) => found,
            Err(error) => return vec![check("engine", Err(error))],
        };
        let root = match engine.root {
            Root::Shifted => format!("root inside is user {} outside", engine.root.first_id()),
            Root::Remapped => "the engine remaps them".into(),
            Root::Real => "root inside is the container's root, by consent or in a kernel of its own".into(),
        };
        let inside = Check {
            fix: (!engine.docker_inside)
                .then(|| "set PRESTAGE_DOCKER_RUNTIME=sysbox-runc, or PRESTAGE_DOCKER_PRIVILEGED=1".into()),
            ..check("Docker inside", Ok(if engine.docker_inside { "allowed" } else { "not allowed" }.into()))
        };
        vec![
            check("engine", Ok(format!("version {version} at {}", engine.host))),
            check("user ids", Ok(root)),
            check("limits", Ok(format!("control groups for [{}]", engine.controllers.join(", ")))),
            inside,
            check("a trial sandbox", crate::backend::trial(self, &self.layers, Placement::Docker(engine)).await),
        ]
    }
}
