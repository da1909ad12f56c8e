//! Reaches a sandbox through the sockets in its folder, where the engine shares our kernel and files.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use prestage_model::{Context, Error, Result};
use prestage_wire::{Contained, frame};

use super::container::{BOOT_PATIENCE, Container, Way};
use crate::init::{self, Init};
use crate::{Connection, blocking};

pub struct Shared;

#[async_trait]
impl Way for Shared {
    async fn supply(&self, container: &Container, request: Contained) -> Result<()> {
        let write = |file: File| {
            file.set_permissions(Permissions::from_mode(0o644))?;
            frame::write(file, &request, &[])
        };
        File::create(container.dir.join(Contained::REQUEST)).and_then(write).or_fail("sandbox.start", "write a request")
    }

    async fn wait_until_up(&self, container: &Container) -> Result<()> {
        let began = Instant::now();
        for round in 1u32.. {
            let dir = container.dir.clone();
            if blocking(move || Init::find(&dir).or_fail("sandbox.start", "reach the sandbox")).await?.is_some() {
                break;
            }
            if round % 32 == 0 && !container.runs().await? {
                return Err(container.last_words().await?);
            }
            if began.elapsed() > BOOT_PATIENCE {
                return Err(elsewhere("the container runs, but its sockets do not appear on this machine"));
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(())
    }

    async fn dial(&self, container: &Container) -> Result<Option<Connection>> {
        init::dial(container.dir.clone()).await
    }

    async fn is_running(&self, container: &Container) -> Result<bool> {
        init::is_running(&container.dir)
    }

    async fn sync_beyond(&self, _: &Container) -> Result<()> {
        Ok(())
    }
}

pub fn elsewhere(sign: &str) -> Error {
    Error::new("docker.elsewhere", format!("the engine does not share this machine's kernel and files: {sign}"))
        .hint("set PRESTAGE_DOCKER_RELAY=1, to reach sandboxes through the engine")
}
