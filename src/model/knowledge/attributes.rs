//! What an attribute says about which object it belongs to. Without provider schemas, this goes by its name.

/// Paths are dotted, without list indexes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// Equal, it is strong evidence; different, it is another object.
    Name,
    /// Equal, it is strong evidence; but it can be edited in place.
    Label,
    /// Where or what the object is. Different, it is another object.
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

/// Endings of attributes that point at another object, but only as a setting: they do not say where this one lives.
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

pub fn meaning(resource_type: &str, path: &str) -> Meaning {
    let (attribute, nested) = path.split_once('.').unwrap_or((path, ""));
    // `function_name` names an aws_lambda_function, but only points at one from anywhere else.
    let subject =
        ["_name_prefix", "_name", "_identifier", "_id"].iter().find_map(|suffix| attribute.strip_suffix(suffix));
    let is_generated = ["random_", "tls_", "time_"].iter().any(|provider| resource_type.starts_with(provider));
    let is_storage = resource_type.contains("volume") || resource_type.contains("disk");
    match (attribute, nested) {
        ("metadata", "name") => Meaning::Name,
        ("metadata", "namespace") => Meaning::Identity,
        ("tags" | "labels" | "input", "name" | "Name") | ("input" | "display_name", "") => Meaning::Label,
        _ if NAMES.contains(&attribute) || subject.is_some_and(|subject| resource_type.ends_with(subject)) => {
            Meaning::Name
        }
        _ if SETTINGS.iter().any(|ending| attribute.ends_with(ending)) => Meaning::Ordinary,
        _ if IDENTITIES.contains(&attribute) || subject.is_some() || attribute.ends_with("_arn") || is_generated => {
            Meaning::Identity
        }
        ("type", _) if !is_storage => Meaning::Identity,
        _ => Meaning::Ordinary,
    }
}

/// These only repeat other attributes, or never reach the cloud.
pub fn is_derived(attribute: &str) -> bool {
    matches!(attribute, "tags_all" | "effective_labels" | "terraform_labels" | "timeouts")
}

pub fn attribute(path: &str) -> &str {
    path.split_once('.').map_or(path, |(attribute, _)| attribute)
}

pub fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
