//! The account, project or region that an object is in, or that a provider works in, as far as their values show it.

use std::fmt;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Whereabouts {
    /// The kind of owner (`account`, `project` or `subscription`) and its id.
    pub owner: Option<(&'static str, String)>,
    pub region: Option<String>,
}

/// The data sources that say who the caller is.
pub const CALLER_IDENTITIES: [&str; 3] = ["aws_caller_identity", "google_client_config", "azurerm_client_config"];

impl Whereabouts {
    /// Reads the whereabouts of an object or a provider block. `setting` returns the text at a dotted path in it, or
    /// `None` if the value is missing or secret.
    pub fn from_settings(setting: impl Fn(&str) -> Option<String>) -> Self {
        let setting = |path: &str| setting(path).filter(|text| !text.is_empty());
        let part = |path: &str, separator: char, index: usize| {
            Some(setting(path)?.split(separator).nth(index)?.to_owned()).filter(|part| !part.is_empty())
        };
        let account = ["arn", "assume_role.role_arn"]
            .iter()
            .find_map(|path| part(path, ':', 4));
        let account =
            account.or_else(|| setting("account_id").filter(|id| id.bytes().all(|byte| byte.is_ascii_digit())));
        let in_azure_id = part("id", '/', 2).filter(|_| part("id", '/', 1).is_some_and(|word| word == "subscriptions"));
        let owners = [
            ("account", account),
            ("project", setting("project")),
            ("subscription", in_azure_id.or_else(|| setting("subscription_id"))),
        ];
        Self {
            owner: owners.into_iter().find_map(|(kind, id)| Some((kind, id?))),
            region: setting("region").or_else(|| part("arn", ':', 3)),
        }
    }

    /// True if the two agree on every field that both know.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.clone().or(other.clone()) == other.clone().or(self.clone())
    }

    /// True if this has the same value for every field that `other` knows.
    pub fn confirms(&self, other: &Self) -> bool {
        other.clone().or(self.clone()) == *self
    }

    /// Fills the missing fields from `other`, which is a weaker source.
    pub fn or(self, other: Self) -> Self {
        Self {
            owner: self.owner.or(other.owner),
            region: self.region.or(other.region),
        }
    }
}

impl fmt::Display for Whereabouts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let owner = self.owner.iter().map(|(kind, id)| format!("{kind} {id}"));
        let region = self.region.iter().map(|region| format!("region {region}"));
        f.write_str(&owner.chain(region).collect::<Vec<_>>().join(", "))
    }
}
