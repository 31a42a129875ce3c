//! Says which attributes identify an object. Plan ids, reports and the matching of deleted objects
//! with created ones all ask here.
//!
//! Without provider schemas, this goes by what an attribute is called.

use serde_json::Value;

use crate::model::types::TypeKnowledge;
use crate::model::value::{self, Step, ValuePath, attribute, attribute_path};

/// What an attribute says about which object this is. `meaning` looks it up by dotted path, without list indexes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// An equal value is strong evidence of the same object, and a different value means another object.
    Name,
    /// An equal value is strong evidence of the same object, but the value can be edited in place.
    Label,
    /// The attribute says where or what the object is. A different value means another object.
    Identity,
    Ordinary,
}

const NAMES: &[&str] = &[
    "bucket",
    "bucket_prefix",
    "cidr_block",
    "domain_name",
    "family",
    "filename",
    "identifier",
    "identifier_prefix",
    "ip_cidr_range",
    "keepers",
    "name",
    "name_prefix",
    "triggers",
    "triggers_replace",
];

const IDENTITIES: &[&str] = &[
    "ami",
    "availability_zone",
    "cidr_blocks",
    "cidr_ipv4",
    "cidr_ipv6",
    "cluster",
    "destination_cidr_block",
    "destination_ipv6_cidr_block",
    "egress",
    "encrypted",
    "engine",
    "from_port",
    "group",
    "hash_key",
    "instance",
    "ip_protocol",
    "ipv6_cidr_blocks",
    "key",
    "location",
    "member",
    "namespace",
    "network",
    "path",
    "port",
    "project",
    "protocol",
    "range_key",
    "region",
    "role",
    "rule_number",
    "storage_encrypted",
    "to_port",
    "user",
    "username",
    "zone",
];

/// Endings of attributes that refer to another object, but do not help to identify the object that has them.
/// For example, a function with another `role_arn` is still the same function.
const SETTINGS: &[&str] = &[
    "ca_cert_identifier",
    "certificate_arn",
    "final_snapshot_identifier",
    "image_id",
    "kms_master_key_id",
    "option_group_name",
    "parameter_group_name",
    "role_arn",
];

/// Attributes that the cloud assigns, and that no other object has.
const ASSIGNED: [&str; 3] = ["id", "arn", "self_link"];
/// Attributes whose value other objects use to point at this one, though several objects may have the same.
const HANDLES: [&str; 3] = ["name", "hex", "result"];
/// Attributes whose content is whatever the author put there, which may be a name or just a version.
const FREE_FORM: [&str; 4] = ["input", "keepers", "triggers", "triggers_replace"];
/// Words in the name of a type that holds data or a secret, for the types that the catalog does not list.
const HOLDER_WORDS: [&str; 17] = [
    "bucket", "bytes", "cluster", "database", "disk", "droplet", "instance", "key", "machine", "password", "secret",
    "server", "snapshot", "storage", "string", "token", "volume",
];
/// A type that ends in one of these words holds no data itself, and only belongs to an object that does.
const ACCESSORY_WORDS: [&str; 6] = ["association", "attachment", "binding", "member", "policy", "rule"];

/// A key of `keepers` or `triggers` with one of these words says when to replace an object, not which object it is.
const SCHEDULE_WORDS: [&str; 8] = [
    "rotat",
    "version",
    "generation",
    "revision",
    "date",
    "time",
    "epoch",
    "serial",
];
/// What providers put where an object has no id of its own.
const PLACEHOLDER_IDS: [&str; 4] = ["", "-", "none", "static"];
/// Prefixes of the types whose id is their content, which two unrelated objects can share.
const TYPES_WITH_CONTENT_IDS: [&str; 5] = ["local_", "random_integer", "random_pet", "time_", "tls_"];
/// With these providers, a changed name means a new object, except for the types in `RENAMED_IN_PLACE`.
const PROVIDERS_WITH_FIXED_NAMES: [&str; 9] = [
    "aws",
    "azurerm",
    "google",
    "helm",
    "kubernetes",
    "local",
    "null",
    "random",
    "terraform",
];
const RENAMED_IN_PLACE: [&str; 14] = [
    "aws_amplify_app",
    "aws_api_gateway_rest_api",
    "aws_apigatewayv2_api",
    "aws_appsync_graphql_api",
    "aws_cloudfront_cache_policy",
    "aws_cognito_user_pool",
    "aws_cognito_user_pool_client",
    "aws_db_instance",
    "aws_iam_group",
    "aws_iam_user",
    "aws_organizations_organizational_unit",
    "aws_organizations_policy",
    "aws_ssm_maintenance_window",
    "google_project",
];

impl TypeKnowledge<'_> {
    /// Returns the id, but only if an equal id would mean the same real object.
    pub fn telling_id(self, values: &Value) -> Option<&str> {
        let is_content = TYPES_WITH_CONTENT_IDS
            .iter()
            .any(|start| self.resource_type.starts_with(start));
        Some(self.id_of(values)).filter(|id| !is_content && !PLACEHOLDER_IDS.contains(id))
    }

    /// True if the provider may be able to change this name in place. Only a trial plan tells for sure.
    pub fn may_be_renamed(self, path: &str) -> bool {
        (path.ends_with("name") || path.ends_with("identifier"))
            && !self.is_free_form(path)
            && (!PROVIDERS_WITH_FIXED_NAMES.contains(&self.provider())
                || RENAMED_IN_PLACE.contains(&self.resource_type))
    }

    /// Returns the id, which stays with an object wherever it is moved. It is empty if the type has none.
    pub fn id_of(self, values: &Value) -> &str {
        values["id"].as_str().unwrap_or_default()
    }

    /// Returns the attributes by which a person would look the object up.
    pub fn shown_identifiers(self) -> [&'static str; 3] {
        ["id", "arn", "name"]
    }

    /// Returns the paths of the values that go into a plan id from each object.
    /// Users keep plan ids to approve plans with, so this list can never change.
    pub fn plan_id_paths(self) -> Vec<ValuePath> {
        // Kubernetes objects keep their uid in the metadata block.
        let nested_uid = vec![Step::Name("metadata".into()), Step::Index(0), Step::Name("uid".into())];
        ASSIGNED
            .into_iter()
            .chain(["uid"])
            .map(attribute_path)
            .chain([nested_uid])
            .collect()
    }

    /// Returns the ids and names by which another resource could refer to this object, as a bucket
    /// policy names its bucket.
    pub fn names_in(self, values: &Value) -> impl Iterator<Item = &str> {
        let fields = values.as_object().into_iter().flatten();
        let names: Vec<&str> = fields
            .filter(|(attribute, _)| self.is_assigned_id(attribute) || self.meaning(attribute) == Meaning::Name)
            .filter_map(|(_, value)| value.as_str())
            .collect();
        names.into_iter()
    }

    pub fn is_assigned_id(self, attribute: &str) -> bool {
        ASSIGNED.contains(&attribute)
    }

    /// True if the attribute stands for this object itself, as `id` and `name` do. `vpc_id` stands for another object.
    pub fn is_handle(self, attribute: &str) -> bool {
        ASSIGNED.contains(&attribute) || HANDLES.contains(&attribute)
    }

    /// Guesses whether the provider always computes this attribute, for plans that lack their configuration.
    pub fn is_always_computed(self, attribute: &str) -> bool {
        ASSIGNED.contains(&attribute) || attribute == "output"
    }

    pub fn may_point_at_an_object(self, path: &str) -> bool {
        ["id", "ids", "arn"].iter().any(|ending| path.ends_with(ending)) || attribute(path) == "input"
    }

    pub fn is_free_form(self, path: &str) -> bool {
        FREE_FORM.contains(&attribute(path))
    }

    pub fn holds_data_or_a_secret(self, sensitive_marks: &Value) -> bool {
        let mut words = self.resource_type.split('_');
        let is_accessory = words
            .clone()
            .next_back()
            .is_some_and(|last| ACCESSORY_WORDS.contains(&last));
        let sounds_like_it = words.any(|word| HOLDER_WORDS.contains(&word)) && !is_accessory;
        // A secret that the object was only given, as a trigger for example, is not its own.
        let is_own_secret = |(name, marks): (&String, &Value)| {
            !self.is_free_form(name) && name != "output" && value::is_marked(marks, &[]) && !self.stored[name].is_null()
        };
        sounds_like_it
            || self.what_is_lost().is_some()
            || sensitive_marks.as_object().into_iter().flatten().any(is_own_secret)
    }

    pub fn meaning(self, path: &str) -> Meaning {
        let resource_type = self.resource_type;
        let (attribute, nested) = path.split_once('.').unwrap_or((path, ""));
        // `function_name` is an `aws_lambda_function`'s own name. In any other type it only refers to a function.
        let subject = ["_name_prefix", "_name", "_identifier", "_id"]
            .iter()
            .find_map(|suffix| attribute.strip_suffix(suffix));
        let is_generated = ["random_", "tls_", "time_"]
            .iter()
            .any(|provider| resource_type.starts_with(provider));
        let is_storage = resource_type.contains("volume") || resource_type.contains("disk");
        match (attribute, nested) {
            ("metadata", "name") => Meaning::Name,
            ("metadata", "namespace") => Meaning::Identity,
            ("tags" | "labels" | "input", "name" | "Name") | ("input" | "display_name", "") => Meaning::Label,
            _ if NAMES.contains(&attribute) || subject.is_some_and(|subject| resource_type.ends_with(subject)) => {
                Meaning::Name
            }
            _ if SETTINGS.iter().any(|ending| attribute.ends_with(ending)) => Meaning::Ordinary,
            _ if IDENTITIES.contains(&attribute)
                || subject.is_some()
                || attribute.ends_with("_arn")
                || is_generated =>
            {
                Meaning::Identity
            }
            ("type", _) if !is_storage => Meaning::Identity,
            _ => Meaning::Ordinary,
        }
    }
}

/// True for attributes that only repeat other attributes, or never reach the cloud.
pub fn is_derived(attribute: &str) -> bool {
    matches!(
        attribute,
        "tags_all" | "effective_labels" | "terraform_labels" | "timeouts"
    )
}

pub fn is_schedule(path: &str) -> bool {
    SCHEDULE_WORDS.iter().any(|word| path.to_lowercase().contains(word))
}
