//! Where a state lives, from the record that `init` leaves in the data directory.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::state_key;
use super::state_key::Variables;
use crate::model::value;
use crate::sys::text;
use crate::sys::text::sha256_hex;

/// The settings that a person knows a state by.
const LABEL_SETTINGS: &str = "organization storage_account_name container_name container address url host dbname \
    config_context namespace repo subpath bucket prefix key path object_name schema_name table_name secret_suffix";

#[derive(Debug, Clone, Deserialize)]
pub struct Backend {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub hash: Value,
    #[serde(default)]
    config: Value,
}

/// One state, among all that this machine sees.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub key: String,
    /// For people; holds no secret.
    pub label: String,
    pub workspace: String,
    /// The key that release `cdee96a` gave it. Only a location that was worked out just now has one.
    #[serde(skip)]
    pub early_key: Option<String>,
}

impl Backend {
    /// `None` where the configuration has no backend block.
    pub fn recorded_in(data_directory: &Path) -> Result<Option<Self>> {
        let path = data_directory.join("terraform.tfstate");
        let read = || -> Result<Option<Self>> {
            let mut record: Value = match fs::read(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                bytes => serde_json::from_slice(&bytes?)?,
            };
            if record["state_store"].is_object() {
                let config = serde_json::json!({ "workspaces": record["state_store"]["config"] });
                return Ok(Some(Self { kind: "state_store".into(), hash: Value::Null, config }));
            }
            Ok(serde_json::from_value(record.get_mut("backend").map(Value::take).unwrap_or_default())?)
        };
        read().with_context(|| format!("cannot read the backend record {}", path.display()))
    }

    pub fn is_local(&self) -> bool {
        self.kind == "local"
    }

    pub fn may_run_remotely(&self) -> bool {
        matches!(self.kind.as_str(), "remote" | "cloud")
    }

    pub fn locks(&self) -> bool {
        let has = |setting: &str| !value::is_unset(&self.config[setting]);
        match self.kind.as_str() {
            "s3" => has("use_lockfile") || has("dynamodb_table"),
            "http" => has("lock_address") || env::var_os("TF_HTTP_LOCK_ADDRESS").is_some(),
            "oss" => has("tablestore_table"),
            "artifactory" | "etcd" => false,
            _ => self.config["lock"] != false,
        }
    }

    pub fn location(&self, workspace: &str, variable: Variables) -> Location {
        let mut place = state_key::place(&self.kind, &self.config, workspace, &|name| {
            variable(name).filter(|value| !value.is_empty())
        });
        if self.kind == "kubernetes" && !place.contains_key("config_context") {
            let files = ["config_path", "config_paths"]
                .iter()
                .filter_map(|name| place.get(*name))
                .flat_map(|list| list.split(':'));
            let context = files.into_iter().find_map(|file| current_context(file, variable));
            place.extend(context.map(|context| ("config_context".to_owned(), context)));
        }
        let shown = LABEL_SETTINGS.split_whitespace().filter_map(|name| place.get(name)?.split('?').next());
        let early_place = state_key::early_place(&self.kind, &self.config, variable);
        Location {
            key: key(serde_json::json!([self.kind, place]).to_string().as_bytes()),
            label: format!("{} {}", self.kind, shown.collect::<Vec<_>>().join("/")).trim_end().to_owned(),
            workspace: workspace.to_owned(),
            early_key: Some(key(format!("{early_place}\n{workspace}").as_bytes())),
        }
    }
}

impl Location {
    /// The path already tells workspaces apart, and `-state=FILE` is the same file in all of them.
    pub fn of_file(path: &Path, workspace: &str) -> Self {
        let path = path
            .parent()
            .and_then(|parent| Some(parent.canonicalize().ok()?.join(path.file_name()?)))
            .unwrap_or(path.to_owned());
        let label = path.display().to_string();
        let key_of = |path: &[u8]| key(&[b"local ", path, b"\n"].concat());
        let (key, early_key) = (key_of(path.as_os_str().as_encoded_bytes()), key_of(label.as_bytes()));
        Self { early_key: Some(early_key).filter(|early| *early != key), key, label, workspace: workspace.to_owned() }
    }

    /// Whether something that was recorded for `recorded` may be this state's.
    pub fn covers(&self, recorded: &Self) -> bool {
        self.keys().any(|key| key == recorded.key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        [&self.key].into_iter().chain(&self.early_key).map(String::as_str)
    }
}

fn key(place: &[u8]) -> String {
    sha256_hex(place)[..16].to_owned()
}

/// With no context in the block, switching clusters with `kubectl` also switches states.
fn current_context(kubeconfig: &str, variable: Variables) -> Option<String> {
    let path =
        kubeconfig.strip_prefix('~').map_or(Some(kubeconfig.to_owned()), |rest| Some(variable("HOME")? + rest))?;
    let text = text::read_file(Path::new(&path)).ok()?;
    let context = text.lines().find_map(|line| line.strip_prefix("current-context:"))?;
    Some(context.trim().trim_matches(['"', '\'']).to_owned()).filter(|context| !context.is_empty())
}

/// The file of a local state, relative to the root directory.
pub fn local_path(backend: Option<&Backend>, workspace: &str) -> PathBuf {
    let setting = |name: &str, default: &str| {
        PathBuf::from(backend.and_then(|backend| backend.config[name].as_str()).unwrap_or(default))
    };
    match workspace {
        "default" => setting("path", "terraform.tfstate"),
        other => setting("workspace_dir", "terraform.tfstate.d").join(other).join("terraform.tfstate"),
    }
}
