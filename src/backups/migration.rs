//! The one place that knows how earlier releases of tfguard formed a state's *key*, the hash of its backend settings
//! under which its backups and records are stored.
//!
//! Release 0.3.0 also hashed some settings that have no part in choosing the state. What it stored simply moves to
//! today's key.
//!
//! Release `cdee96a` hashed fewer settings, so two states could share one key. Its backups move to today's key once it
//! is certain which state they belong to. Until then they stay where they are, and can be restored by their id.

use std::path::Path;

use anyhow::{Result, ensure};
use fs_err as fs;
use itertools::Itertools;
use serde_json::Value;

use crate::backups::stored::Backup;
use crate::model::{Failure, some_of};
use crate::platform::{Context, FileKind, LIVE_VALUES, Store, table, text, write_atomically};
use crate::terraform::{Backend, Location, RootRecord, Variables, Workdir, backend};

/// A state's location, with everything that any release has formed its key from.
pub struct Place<'a> {
    pub location: &'a Location,
    pub remote_backend: Option<&'a Backend>,
    pub context: &'a Context,
    pub directory: &'a Path,
}

impl Place<'_> {
    /// True if a record may be about this state. Two states can share a key from release `cdee96a`, so such a record
    /// only counts if it was made in this directory, or in a directory that no longer exists.
    pub fn is_that_of(&self, record: &RootRecord) -> bool {
        let directory = record.directory();
        record.location.key == self.location.key
            || self
                .released_location()
                .is_some_and(|released| released.key == record.location.key)
            || record.location.key == self.early_key() && (directory == self.directory || !directory.exists())
    }

    /// Returns the location that release 0.3.0 gave this state, if it differs from today's.
    pub fn released_location(&self) -> Option<Location> {
        let variable = |name: &str| self.context.text_variable(name);
        let released = self
            .remote_backend?
            .released_location(&self.location.workspace, &variable, |path| text::read_file(path).ok());
        Some(released).filter(|released| released.key != self.location.key)
    }

    fn early_key(&self) -> String {
        let place = match self.remote_backend {
            Some(backend) => format!(
                "{}\n{}",
                early_place(backend, &|name| self.context.text_variable(name)),
                self.location.workspace
            ),
            None => format!("local {}\n", self.location.label),
        };
        backend::key(place.as_bytes())
    }
}

impl Store {
    /// Moves all that release 0.3.0 stored for this state to today's key.
    pub fn adopt_released_key(&self, place: &Place) -> Result<()> {
        let Some(released) = place.released_location() else {
            return Ok(());
        };
        if self.home.join("backups").join(&released.key).exists() {
            self.move_backups(
                self.backups()
                    .0
                    .iter()
                    .filter(|backup| backup.root.location.key == released.key),
                place,
            )?;
        }
        for rows in table::by_state().map(|table| self.rows(table)) {
            for old in rows.keys() {
                let Some(start) = old.strip_suffix(&released.key) else {
                    continue;
                };
                let new = rows.path(&format!("{start}{}", place.location.key));
                if !new.exists() {
                    let mut record: Value = serde_json::from_slice(&fs::read(rows.path(&old))?)?;
                    relocate(&mut record, &released.key, &serde_json::to_value(place.location)?);
                    write_atomically(&new, &serde_json::to_vec_pretty(&record)?, FileKind::Private)?;
                    rows.remove(&old)?;
                }
            }
        }
        Ok(())
    }

    /// Moves earlier releases' backups to today's key. Backups from `cdee96a` are matched by the state's `lineage`. If
    /// that is `None`, they are matched by the directory in which they were taken, and this fails if there is any
    /// doubt.
    pub fn migrate_backups(&self, place: &Place, lineage: Option<&str>) -> Result<()> {
        self.adopt_released_key(place)?;
        let (early_key, (all, _)) = (place.early_key(), self.backups());
        let (early, others): (Vec<Backup>, Vec<Backup>) = all
            .into_iter()
            .partition(|backup| backup.root.location.key == early_key);
        let Some(first) = early.first().filter(|_| early_key != place.location.key) else {
            return Ok(());
        };
        let is_ours = |backup: &Backup| backup.root.location.key == place.location.key;
        if lineage.is_none() && others.iter().any(is_ours) {
            return Ok(());
        }
        let is_certain = early.iter().map(|backup| &backup.lineage).all_equal()
            && first.root.directory() == place.directory
            && !others.iter().any(|other| other.lineage == first.lineage);
        let choices = early
            .iter()
            .map(|backup| format!("{} (made in {})", backup.id, backup.root.directory().display()));
        ensure!(lineage.is_some() || is_certain, Failure::new("an earlier release could not tell this state from others like it, and there is no lineage here to go by").hint(format!("Name the backup that you mean: {}", some_of(choices, 5))));

        self.move_backups(
            early
                .iter()
                .filter(|backup| backup.lineage == lineage.unwrap_or(&first.lineage)),
            place,
        )
    }

    /// Moves the backups to the place's key, each with the files beside it: its live values and its snapshots.
    fn move_backups<'a>(&self, backups: impl Iterator<Item = &'a Backup>, place: &Place) -> Result<()> {
        for old in backups {
            self.directory(Path::new("backups").join(&place.location.key))?;
            let mut new = old.clone();
            new.root.location = place.location.clone();
            for ending in [LIVE_VALUES, "snapshots"] {
                let [from, to] = [old, &new].map(|backup| self.backup_path(backup).with_extension(ending));
                if from.exists() {
                    fs::rename(from, to)?;
                }
            }
            self.write_backup(&new, &fs::read(self.backup_path(old))?)?;
            self.remove_backup(old)?;
        }
        Ok(())
    }
}

/// Puts the new location wherever a record has the one with the old key.
fn relocate(record: &mut Value, old_key: &str, new: &Value) {
    for (name, value) in record.as_object_mut().into_iter().flatten() {
        if name == "location" && value["key"] == old_key {
            *value = new.clone();
        } else {
            relocate(value, old_key, new);
        }
    }
}

fn early_place(Backend { kind, config, .. }: &Backend, variable: Variables) -> String {
    const SETTINGS: &str = "address bucket config_context container_name conn_str datacenter endpoint endpoints host \
        hostname key namespace organization path prefix region schema_name secret_suffix storage_account_name table_name \
        workspace_key_prefix workspaces";
    let variables: &[&str] = match kind.as_str() {
        "http" => &["TF_HTTP_ADDRESS"],
        "pg" => &["PG_CONN_STR", "PG_SCHEMA_NAME", "PGHOST", "PGPORT", "PGDATABASE"],
        "s3" => &["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT"],
        "consul" => &["CONSUL_HTTP_ADDR"],
        "kubernetes" => &["KUBE_CTX", "KUBE_HOST", "KUBE_NAMESPACE", "KUBE_CONFIG_PATH"],
        "cloud" => &["TF_CLOUD_HOSTNAME", "TF_CLOUD_ORGANIZATION"],
        _ => &[],
    };
    let mut lines = Vec::new();
    for name in SETTINGS.split_whitespace().filter(|name| !config[name].is_null()) {
        let mut value = config[name].clone();
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|_, field| !field.is_null());
        }
        lines.push(format!("{name}={value}"));
    }
    lines.extend(
        variables
            .iter()
            .filter_map(|name| Some(format!("{name}={}", variable(name)?))),
    );
    for line in &mut lines {
        if let Some((scheme, (_, host))) = line
            .split_once("://")
            .and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)))
        {
            *line = format!("{scheme}://{host}");
        }
    }
    format!("{kind} {}", lines.join("\n"))
}

impl Workdir {
    pub fn place(&self) -> Place<'_> {
        let remote_backend = self.backend.as_ref().filter(|_| self.local_state.is_none());
        Place {
            location: &self.location,
            remote_backend,
            context: self.context(),
            directory: &self.directory,
        }
    }
}
