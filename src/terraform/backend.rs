//! Where a state lives, from the record that `init` leaves in the data directory.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::sha256_hex;

/// The settings that say where a state is, over all backends. Credentials rotate, so they stay out of the key.
const PLACE_SETTINGS: &str = "address bucket config_context container_name conn_str datacenter endpoint endpoints host \
    hostname key namespace organization path prefix region schema_name secret_suffix storage_account_name table_name \
    workspace_key_prefix workspaces";
const LABEL_SETTINGS: &str =
    "organization storage_account_name container_name bucket prefix key path schema_name secret_suffix";
const PLACE_VARIABLES: [(&str, &[&str]); 6] = [
    ("http", &["TF_HTTP_ADDRESS"]),
    ("pg", &["PG_CONN_STR", "PG_SCHEMA_NAME", "PGHOST", "PGPORT", "PGDATABASE"]),
    ("s3", &["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT"]),
    ("consul", &["CONSUL_HTTP_ADDR"]),
    ("kubernetes", &["KUBE_CTX", "KUBE_HOST", "KUBE_NAMESPACE", "KUBE_CONFIG_PATH"]),
    ("cloud", &["TF_CLOUD_HOSTNAME", "TF_CLOUD_ORGANIZATION"]),
];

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
        let has = |setting: &str| !crate::plan::value::is_unset(&self.config[setting]);
        match self.kind.as_str() {
            "s3" => has("use_lockfile") || has("dynamodb_table"),
            "http" => has("lock_address") || env::var_os("TF_HTTP_LOCK_ADDRESS").is_some(),
            "oss" => has("tablestore_table"),
            _ => self.config["lock"] != false,
        }
    }

    pub fn location(&self, workspace: &str) -> Location {
        let settings = PLACE_SETTINGS.split_whitespace().filter(|name| !self.config[name].is_null());
        let settings = settings.map(|name| format!("{name}={}", without_nulls(&self.config[name])));
        let variables = PLACE_VARIABLES.iter().filter(|(kind, _)| *kind == self.kind).flat_map(|(_, names)| *names);
        let variables = variables.filter_map(|name| Some(format!("{name}={}", env::var(name).ok()?)));
        let place: Vec<String> = settings.chain(variables).map(|setting| without_password(&setting)).collect();
        let shown: Vec<&str> = LABEL_SETTINGS.split(' ').filter_map(|name| self.config[name].as_str()).collect();
        let label = format!("{} {}", self.kind, shown.join("/")).trim_end().to_owned();
        Location::new(&format!("{} {}", self.kind, place.join("\n")), label, workspace)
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
        Self { workspace: workspace.to_owned(), ..Self::new(&format!("local {label}"), label, "") }
    }

    fn new(place: &str, label: String, workspace: &str) -> Self {
        Self {
            key: sha256_hex(format!("{place}\n{workspace}"))[..16].to_owned(),
            label,
            workspace: workspace.to_owned(),
        }
    }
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

/// Each release adds settings that default to null; they must not change the key.
fn without_nulls(setting: &Value) -> Value {
    match setting {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(name, field)| (name.clone(), field.clone()))
            .collect(),
        other => other.clone(),
    }
}

fn without_password(setting: &str) -> String {
    let url = setting.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
    url.map_or_else(|| setting.to_owned(), |(scheme, host)| format!("{scheme}://{host}"))
}
