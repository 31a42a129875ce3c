//! Tells one remote state from another, by the backend's settings and the variables that stand in for them.
//!
//! Backups are stored under a state's *key*, which is a hash of those settings. Two states must never share a key, or
//! `restore` could write one into the other. And one state must keep its key, or a new tag or password would hide its
//! backups. So for a known backend, only the settings that choose the state count. For any other backend, every setting
//! counts that is not known to be about access.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::wildcard_match;

/// Looks up an environment variable, which a backend may read in place of a setting.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;
/// Takes a backend's type and a setting's name, and says whether that setting has a part in choosing the state.
pub type Chooses = fn(&str, &str) -> bool;

type Settings = BTreeMap<String, String>;

/// For each known backend, the settings that choose a state. The `http` backend's headers and its whole address count,
/// because either may name a tenant.
const CHOOSING: [(&str, &str); 18] = [
    ("artifactory", "url repo subpath"),
    (
        "azurerm",
        "storage_account_name container_name key environment metadata_host endpoint",
    ),
    ("cloud", "hostname organization workspaces.name"),
    ("consul", "address path datacenter namespace partition"),
    ("cos", "region bucket prefix key endpoint domain"),
    ("etcd", "endpoints path"),
    ("etcdv3", "endpoints prefix"),
    ("gcs", "bucket prefix path storage_custom_endpoint universe_domain"),
    ("http", "address headers.*"),
    ("inmem", ""),
    (
        "kubernetes",
        "host namespace secret_suffix config_path config_paths config_context config_context_cluster in_cluster_config",
    ),
    ("manta", "account url path object_name"),
    ("oci", "region namespace bucket key workspace_key_prefix"),
    ("oss", "region endpoint bucket prefix key"),
    ("pg", "conn_str schema_name table_name"),
    ("remote", "hostname organization workspaces.name workspaces.prefix"),
    ("s3", "region endpoint bucket key workspace_key_prefix"),
    (
        "swift",
        "auth_url cloud region_name tenant_name project_domain_* domain_* container path state_name",
    ),
];
/// Patterns for the HTTP headers that only say who is asking or how, and so do not choose a state. `NOT_THE_PLACE`
/// applies to headers too.
const ACCESS_HEADERS: &str =
    "*secret* *auth* *client-id* *access* *signature* *session* *request-id* *trace* *user-agent";

/// Patterns for the settings of any backend that only say who is asking or how, and not where the state is. A nested
/// setting has a dotted name, such as `headers.authorization`.
const NOT_THE_PLACE: &str = "*password* *token* *secret_key secret_id *_secret *_secret_* *access_key* *credential* *private_key* \
    *api*key* *cookie headers.*authorization client_* *cert* *ca_* key_file key_id key_material fingerprint username user_* http_auth \
    *profile* *role* external_id session_name impersonate_* shared_config_files *oidc* ado_* msi_* use_* auth exec.* \
    tenant_id subscription_id resource_group_name lookup_* snapshot *lock* dynamodb_* tablestore_* *retr* skip_* insecure* \
    *encrypt* kms_* sse_* acl force_path_style *_proxy ec2_metadata_* *_account_ids sts_* iam_endpoint endpoints.* gzip \
    update_method accelerate labels.* config_context_auth_info load_config_file";

/// Each row is a backend, a setting, and the environment variables that supply the setting if the backend block omits
/// it. The first variable that is set wins.
const FROM_VARIABLES: &[(&str, &str, &str)] = &[
    ("artifactory", "url", "ARTIFACTORY_URL"),
    ("azurerm", "environment", "ARM_ENVIRONMENT"),
    ("azurerm", "metadata_host", "ARM_METADATA_HOSTNAME ARM_METADATA_HOST"),
    ("cloud", "hostname", "TF_CLOUD_HOSTNAME"),
    ("cloud", "organization", "TF_CLOUD_ORGANIZATION"),
    ("consul", "address", "CONSUL_HTTP_ADDR"),
    ("consul", "namespace", "CONSUL_NAMESPACE"),
    ("consul", "partition", "CONSUL_PARTITION"),
    ("cos", "region", "TENCENTCLOUD_REGION"),
    (
        "gcs",
        "storage_custom_endpoint",
        "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT GOOGLE_STORAGE_CUSTOM_ENDPOINT",
    ),
    ("http", "address", "TF_HTTP_ADDRESS"),
    ("kubernetes", "config_context", "KUBE_CTX"),
    ("kubernetes", "config_context_cluster", "KUBE_CTX_CLUSTER"),
    ("kubernetes", "config_path", "KUBE_CONFIG_PATH"),
    ("kubernetes", "config_paths", "KUBE_CONFIG_PATHS"),
    ("kubernetes", "host", "KUBE_HOST"),
    ("kubernetes", "namespace", "KUBE_NAMESPACE"),
    ("manta", "account", "TRITON_ACCOUNT SDC_ACCOUNT"),
    ("manta", "url", "MANTA_URL"),
    ("oss", "endpoint", "ALICLOUD_OSS_ENDPOINT OSS_ENDPOINT"),
    ("pg", "conn_str", "PG_CONN_STR"),
    ("pg", "schema_name", "PG_SCHEMA_NAME"),
    ("pg", "table_name", "PG_TABLE_NAME"),
    ("s3", "endpoint", "AWS_ENDPOINT_URL_S3 AWS_S3_ENDPOINT AWS_ENDPOINT_URL"),
    ("s3", "region", "AWS_REGION AWS_DEFAULT_REGION"),
    ("swift", "auth_url", "OS_AUTH_URL"),
    ("swift", "cloud", "OS_CLOUD"),
    ("swift", "region_name", "OS_REGION_NAME"),
    (
        "swift",
        "tenant_name",
        "OS_TENANT_NAME OS_PROJECT_NAME OS_TENANT_ID OS_PROJECT_ID",
    ),
];

/// The parts of a PostgreSQL connection that choose a table, with the variable for each.
const CONNECTION: [(&str, &str); 7] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
];

/// Returns the settings that say where a state is, in one form however they were given. None of them is a credential.
pub fn place(kind: &str, config: &Value, workspace: &str, variable: Variables, chooses: Chooses) -> Settings {
    let mut settings = Settings::new();
    flatten(&mut settings, "", config);
    if let Some(endpoint) = settings.remove("endpoints.s3") {
        settings.insert("endpoint".into(), endpoint);
    }
    settings.retain(|name, _| chooses(kind, name));
    for (_, name, variables) in FROM_VARIABLES.iter().filter(|(backend, ..)| *backend == kind) {
        if let Some(value) = variables.split(' ').find_map(variable) {
            settings.entry((*name).to_owned()).or_insert(value);
        }
    }
    settings.insert("workspace".into(), workspace.to_owned());
    match kind {
        "pg" => {
            let connection = settings.remove("conn_str").unwrap_or_default();
            settings.extend(connection_settings(&connection, variable));
        }
        // Only the region's AWS partition counts. A bucket's name is unique in its partition, and the region itself may
        // come from a profile that we do not see.
        "s3" => {
            let region = settings.remove("region").unwrap_or_default();
            let partition = ["cn-", "us-gov-", "us-iso", "eusc-"]
                .into_iter()
                .find(|start| region.starts_with(start));
            settings.extend(partition.map(|start| ("partition".to_owned(), start.to_owned())));
        }
        // Tags and the project only choose which workspaces are on offer.
        "cloud" => {
            if let Some(name) = settings.remove("workspaces.name") {
                settings.insert("workspace".into(), name);
            }
            settings.retain(|name, _| !name.starts_with("workspaces."));
        }
        _ => {}
    }
    settings
        .values_mut()
        .for_each(|value| *value = without_credentials(value));
    settings
}

pub fn chooses_the_state(kind: &str, name: &str) -> bool {
    let listed = CHOOSING.iter().find(|(backend, _)| *backend == kind);
    let is_an_access_header = name.starts_with("headers.") && matches_any(ACCESS_HEADERS, name);
    listed.is_none_or(|(_, settings)| matches_any(settings, name)) && !is_about_access(name) && !is_an_access_header
}

pub fn is_about_access(name: &str) -> bool {
    matches_any(NOT_THE_PLACE, name)
}

fn matches_any(patterns: &str, name: &str) -> bool {
    let name = name.to_lowercase();
    patterns
        .split_whitespace()
        .any(|pattern| wildcard_match(pattern, &name))
}

/// Flattens settings to dotted names. Nulls are dropped, because a new Terraform release records its new settings as
/// null, and that must not change the state's key.
fn flatten(settings: &mut Settings, name: &str, value: &Value) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            for (field, value) in fields {
                flatten(settings, format!("{name}.{field}").trim_start_matches('.'), value);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| flatten(settings, name, item)),
        scalar => {
            let text = scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned);
            settings
                .entry(name.to_owned())
                .and_modify(|list| *list += &format!(":{text}"))
                .or_insert(text);
        }
    }
}

struct Url<'a> {
    scheme: &'a str,
    user: &'a str,
    host: &'a str,
    path: &'a str,
    query: &'a str,
}

/// Splits a URL more leniently than a URL parser would, since PostgreSQL takes several hosts, or none.
fn split_url(text: &str) -> Option<Url<'_>> {
    let (scheme, rest) = text.split_once("://")?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    Some(Url {
        scheme,
        user: login.split(':').next().unwrap_or_default(),
        host,
        path,
        query,
    })
}

fn without_credentials(value: &str) -> String {
    let Some(Url {
        scheme,
        host,
        path,
        query,
        ..
    }) = split_url(value)
    else {
        return value.to_owned();
    };
    let kept: Vec<&str> = query
        .split('&')
        .filter(|pair| !is_about_access(pair.split('=').next().unwrap_or_default()))
        .collect();
    format!("{scheme}://{host}{path}?{}", kept.join("&"))
        .trim_end_matches('?')
        .to_owned()
}

fn connection_settings(connection: &str, variable: Variables) -> Settings {
    let mut given = Settings::new();
    if let Some(url) = split_url(connection) {
        let with_port = url.host.rsplit_once(':').filter(|(_, port)| !port.contains(']'));
        let (host, port) = with_port.unwrap_or((url.host, ""));
        let parts = [
            ("host", host),
            ("port", port),
            ("user", url.user),
            ("dbname", url.path.trim_start_matches('/')),
        ];
        let query = url.query.split('&').filter_map(|pair| pair.split_once('='));
        given.extend(
            parts
                .into_iter()
                .chain(query)
                .map(|(name, value)| (name.to_owned(), value.to_owned())),
        );
    } else {
        let tight = connection.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        for word in shlex::Shlex::new(&tight) {
            given.extend(
                word.split_once('=')
                    .map(|(name, value)| (name.to_owned(), value.to_owned())),
            );
        }
    }
    let setting = |(name, fallback): (&str, &str)| {
        Some((
            name.to_owned(),
            given
                .remove(name)
                .filter(|value| !value.is_empty())
                .or_else(|| variable(fallback))?,
        ))
    };
    let mut settings: Settings = CONNECTION.into_iter().filter_map(setting).collect();
    // PostgreSQL uses the user's name if no database is named.
    if let Some(user) = settings.remove("user") {
        settings.entry("dbname".into()).or_insert(user);
    }
    settings.entry("port".into()).or_insert_with(|| "5432".into());
    settings
}
