//! Images by name. The layers themselves are files, which the store does not keep.

use std::collections::BTreeSet;

use prestage_model::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Store;
use crate::sql::{Value, params};

impl Store {
    /// Gives an image its name, in place of any that had it. The record lists its layers under `layers`.
    pub async fn put_image(&self, name: &str, image: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO images (name, record) VALUES ($1, $2)
            ON CONFLICT (name) DO UPDATE SET record = excluded.record";
        self.db.execute_durably(sql, params![name, Value::json(image)?]).await.map(drop)
    }

    /// One image.
    pub async fn image<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let row = self.db.find("SELECT record FROM images WHERE name = $1", params![name]).await?;
        row.map(|row| row.json(0)).transpose()
    }

    /// Every image, by name.
    pub async fn images<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let rows = self.db.query("SELECT record FROM images ORDER BY name", params![]).await?;
        rows.iter().map(|row| row.json(0)).collect()
    }

    /// Forgets a name. False means that no image had it.
    pub async fn remove_image(&self, name: &str) -> Result<bool> {
        Ok(self.db.execute_durably("DELETE FROM images WHERE name = $1", params![name]).await? == 1)
    }

    /// The id of every layer that some image needs.
    pub async fn image_layers(&self) -> Result<BTreeSet<String>> {
        #[derive(Deserialize)]
        struct Record {
            layers: Vec<String>,
        }
        Ok(self.images().await?.into_iter().flat_map(|record: Record| record.layers).collect())
    }
}
