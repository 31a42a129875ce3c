//! Where a state lives, from the record that `init` leaves in the data directory.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::core::StateName;
use crate::model::{sha256_hex, shell_word, value};
use crate::terraform::state::state_key::{self, Chooses, Variables};

/// The backend settings that make up a state's label, such as `s3 acme-tfstate/prod/network.tfstate`.
const LABEL_SETTINGS: &str = "organization storage_account_name container_name container address url host dbname \
    config_context namespace repo subpath bucket prefix key path object_name schema_name table_name secret_suffix name";

/// These settings are not hashed into `Location::particulars` as they stand, because the state's name already reflects
/// them, or because they differ between machines. A `port` other than the default is added back later.
const NOT_PARTICULARS: &str =
    "workspace workspace_key_prefix port partition config_path config_paths in_cluster_config";

#[derive(Debug, Clone, Deserialize)]
pub struct Backend {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub hash: Value,
    #[serde(default)]
    pub config: Value,
}

/// Identifies one state, among all that this machine sees.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub key: String,
    /// The state's place, as shown to people. It holds no secret.
    pub label: String,
    pub workspace: String,
    /// `name` is what a person would call the state on any machine. `particulars` is a hash of the settings, such as an
    /// endpoint, that tell it from another state of that name. Records from earlier releases have neither.
    #[serde(default)]
    pub name: Option<String>,
    #[serde(default)]
    pub particulars: String,
}

impl Backend {
    /// Parses the record that `init` left. Returns `None` if the configuration has no backend block.
    pub fn parse(record: &[u8]) -> Result<Option<Self>> {
        let mut record: Value = serde_json::from_slice(record)?;
        if record["state_store"].is_object() {
            let config = serde_json::json!({ "workspaces": record["state_store"]["config"] });
            return Ok(Some(Self {
                kind: "state_store".into(),
                hash: Value::Null,
                config,
            }));
        }
        Ok(serde_json::from_value(
            record.get_mut("backend").map(Value::take).unwrap_or_default(),
        )?)
    }

    pub fn is_local(&self) -> bool {
        self.kind == "local"
    }

    /// Returns a `.tf.json` file that declares this backend as it was recorded.
    pub fn as_configuration(&self) -> Value {
        let all = self.config.as_object().into_iter().flatten();
        let settings: Value = all
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name, value.clone()))
            .collect();
        match self.kind.as_str() {
            "cloud" => serde_json::json!({"terraform": {"cloud": settings}}),
            kind => serde_json::json!({"terraform": {"backend": {kind: settings}}}),
        }
    }

    pub fn may_run_remotely(&self) -> bool {
        matches!(self.kind.as_str(), "remote" | "cloud")
    }

    pub fn skips_the_metadata_service(&self) -> Option<bool> {
        self.config["skip_metadata_api_check"]
            .as_bool()
            .filter(|_| self.kind == "s3")
    }

    pub fn versions(&self, workspace: &str) -> Versions {
        let setting = |name: &str| self.config[name].as_str().unwrap_or_default();
        let (bucket, key, is_default) = (setting("bucket"), setting("key"), workspace == "default");
        Versions::Command(match self.kind.as_str() {
            "s3" => {
                let prefix = self.config["workspace_key_prefix"].as_str().unwrap_or("env:");
                let key = if is_default {
                    key.to_owned()
                } else {
                    format!("{prefix}/{workspace}/{key}")
                };
                format!(
                    "aws s3api list-object-versions --bucket {} --prefix {}",
                    shell_word(bucket),
                    shell_word(key.trim_start_matches('/'))
                )
            }
            "gcs" => {
                let object = Path::new(setting("prefix").trim_matches('/')).join(format!("{workspace}.tfstate"));
                format!(
                    "gcloud storage ls --all-versions {}",
                    shell_word(format!("gs://{bucket}/{}", object.display()))
                )
            }
            "azurerm" => {
                let [account, container, key] =
                    [setting("storage_account_name"), setting("container_name"), key].map(shell_word);
                format!(
                    "az storage blob list --include vds --account-name {account} --container-name {container} --prefix {key}"
                )
            }
            "cloud" | "remote" => return Versions::Workspace,
            _ => return Versions::Unknown,
        })
    }

    pub fn locks(&self, variable: Variables) -> bool {
        let has = |setting: &str| !value::is_unset(&self.config[setting]);
        match self.kind.as_str() {
            "s3" => has("use_lockfile") || has("dynamodb_table"),
            "http" => has("lock_address") || variable("TF_HTTP_LOCK_ADDRESS").is_some(),
            "oss" => has("tablestore_table"),
            "artifactory" | "etcd" => false,
            _ => self.config["lock"] != false,
        }
    }

    /// Returns where a workspace's state is. `read` returns the text of a file, and is only used to read the kubeconfig
    /// of a kubernetes backend.
    pub fn location(&self, workspace: &str, variable: Variables, read: impl Fn(&Path) -> Option<String>) -> Location {
        self.location_by(state_key::chooses_the_state, workspace, variable, read)
    }

    /// Returns the location as tfguard 0.3.0 computed it, from every setting that was not known to be about access (as
    /// a password is). It is needed to find what that release stored.
    pub fn released_location(
        &self,
        workspace: &str,
        variable: Variables,
        read: impl Fn(&Path) -> Option<String>,
    ) -> Location {
        self.location_by(|_, name| !state_key::is_about_access(name), workspace, variable, read)
    }

    fn location_by(
        &self,
        chooses: Chooses,
        workspace: &str,
        variable: Variables,
        read: impl Fn(&Path) -> Option<String>,
    ) -> Location {
        let set = |name: &str| variable(name).filter(|value| !value.is_empty());
        let mut place = state_key::place(&self.kind, &self.config, workspace, &set, chooses);
        if self.kind == "kubernetes" && !place.contains_key("config_context") {
            let files = ["config_path", "config_paths"]
                .iter()
                .filter_map(|name| place.get(*name))
                .flat_map(|list| list.split(':'));
            let context = files
                .into_iter()
                .find_map(|file| current_context(file, variable, &read));
            place.extend(context.map(|context| ("config_context".to_owned(), context)));
        }
        let setting = |name: &str| place.get(name).or(place.get(&format!("workspaces.{name}")));
        let shown = LABEL_SETTINGS
            .split_whitespace()
            .filter_map(|name| setting(name)?.split('?').next())
            .map(without_login);
        let label = format!(
            "{} {}",
            self.kind,
            shown.map(|part| part.trim_end_matches('/')).join("/")
        )
        .trim_end()
        .to_owned();
        // Roots can share a bucket and a key, and differ only in where their workspaces lie.
        let prefix = place
            .get("workspace_key_prefix")
            .filter(|prefix| workspace != "default" && *prefix != "env:");
        let under = prefix.map(|prefix| format!(" under {prefix}")).unwrap_or_default();
        Location {
            key: key(serde_json::json!([self.kind, place]).to_string().as_bytes()),
            name: Some(with_workspace(&label, place.get("workspace").map_or(workspace, String::as_str)) + &under),
            particulars: self.particulars(&place, chooses),
            label,
            workspace: workspace.to_owned(),
        }
    }

    /// Returns a hash of the settings that choose the state but are not in its name, or "" if there are none.
    /// Environment variables are ignored, except for the port and the address's query: an endpoint from the environment
    /// may be only this machine's way to the same bucket.
    fn particulars(&self, place: &BTreeMap<String, String>, chooses: Chooses) -> String {
        let mut settings = state_key::place(&self.kind, &self.config, "", &|_| None, chooses);
        let is_left_out = |name: &str| {
            LABEL_SETTINGS
                .split_whitespace()
                .chain(NOT_PARTICULARS.split(' '))
                .any(|other| name.trim_start_matches("workspaces.") == other)
        };
        settings.retain(|name, value| !is_left_out(name) && value != "app.terraform.io");
        settings.extend(
            place
                .get("port")
                .filter(|port| *port != "5432")
                .map(|port| ("port".into(), port.clone())),
        );
        settings.extend(
            place
                .get("address")
                .and_then(|address| Some(("query".into(), address.split_once('?')?.1.into()))),
        );
        if settings.is_empty() {
            String::new()
        } else {
            key(serde_json::json!(settings).to_string().as_bytes())
        }
    }
}

impl Location {
    /// Returns the location of a local state. `path` must have its symlinks resolved. The key leaves out the workspace,
    /// because each workspace has its own path, and `-state=FILE` is the same state in every workspace. `shown` is the
    /// path in a form that is the same in every checkout, and goes into the name.
    pub fn of_file(path: &Path, shown: &Path, workspace: &str) -> Self {
        Self {
            key: key(&[b"local ", path.as_os_str().as_encoded_bytes(), b"\n"].concat()),
            label: path.display().to_string(),
            workspace: workspace.to_owned(),
            name: Some(with_workspace(&format!("local {}", shown.display()), workspace)),
            particulars: String::new(),
        }
    }

    pub fn state_name(&self) -> StateName {
        StateName {
            name: Some(self.to_string()),
            particulars: self.particulars.clone(),
            workspace: Some(self.workspace.clone()),
            environment: None,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(
            &self
                .name
                .clone()
                .unwrap_or_else(|| with_workspace(&self.label, &self.workspace)),
        )
    }
}

/// Strips the login from `user:password@host`, which Consul accepts. `state_key::place` has already stripped the login
/// from any setting that is a URL.
fn without_login(setting: &str) -> &str {
    match setting.split_once('@') {
        Some((login, host)) if login.contains(':') && !login.contains('/') => host,
        _ => setting,
    }
}

fn with_workspace(place: &str, workspace: &str) -> String {
    if workspace == "default" {
        place.to_owned()
    } else {
        format!("{place}, workspace {workspace}")
    }
}

pub fn key(place: &[u8]) -> String {
    sha256_hex(place)[..16].to_owned()
}

/// Reads a kubeconfig's `current-context`. If the backend block names no context, then switching clusters with
/// `kubectl` also switches to another state.
pub fn current_context(
    kubeconfig: &str,
    variable: Variables,
    read: impl Fn(&Path) -> Option<String>,
) -> Option<String> {
    let path = kubeconfig
        .strip_prefix('~')
        .map_or(Some(kubeconfig.to_owned()), |rest| Some(variable("HOME")? + rest))?;
    let text = read(Path::new(&path))?;
    let context = text.lines().find_map(|line| line.strip_prefix("current-context:"))?;
    Some(context.trim().trim_matches(['"', '\'']).to_owned()).filter(|context| !context.is_empty())
}

/// Returns the file of a local state, relative to the root directory.
pub fn local_path(backend: Option<&Backend>, workspace: &str) -> PathBuf {
    match workspace {
        "default" => local_setting(backend, "path", "terraform.tfstate"),
        other => local_workspaces(backend).join(other).join("terraform.tfstate"),
    }
}

/// Returns the directory that holds a subdirectory for each workspace but the default.
pub fn local_workspaces(backend: Option<&Backend>) -> PathBuf {
    local_setting(backend, "workspace_dir", "terraform.tfstate.d")
}

fn local_setting(backend: Option<&Backend>, name: &str, default: &str) -> PathBuf {
    backend
        .and_then(|backend| backend.config[name].as_str())
        .unwrap_or(default)
        .into()
}

/// Where a backend keeps the earlier versions of a state.
#[derive(Debug, Clone, Default)]
pub enum Versions {
    /// An earlier version is in this file, which exists.
    File(String),
    /// This command lists the versions.
    Command(String),
    Workspace,
    /// The state is a local file, and no earlier version lies beside it.
    None,
    #[default]
    Unknown,
}
