//! How an object's data is saved through its own provider. The recipes are in `snapshots.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::model::{Condition, TypeKnowledge, all_hold, values_at, wildcard_match};

/// A *foundation* holds or encrypts snapshots. A snapshot is deleted with it, or cannot be read without it.
const FOUNDATIONS: [&str; 9] = [
    "aws_kms_key",
    "aws_kms_*_key",
    "azurerm_disk_encryption_set",
    "azurerm_key_vault",
    "azurerm_key_vault_*key",
    "azurerm_resource_group",
    "google_kms_crypto_key*",
    "google_netapp_backup_vault",
    "google_project",
];

static RECIPES: LazyLock<Vec<Recipe>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        recipe: Vec<Recipe>,
    }
    toml::from_str::<File>(include_str!("snapshots.toml"))
        .expect("a built-in recipe is valid")
        .recipe
});

#[derive(Debug, Deserialize)]
pub struct Recipe {
    #[serde(rename = "match")]
    types: Vec<String>,
    #[serde(default, rename = "if")]
    conditions: Vec<Condition>,
    #[serde(flatten)]
    pub maker: Maker,
    arguments: BTreeMap<String, String>,
    #[serde(default)]
    pub waits: bool,
    /// The first release of the provider that has the resource or the action.
    since: Option<[u64; 2]>,
    pub id: Option<String>,
    pub restore: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Maker {
    Resource(String),
    Action(String),
}

impl TypeKnowledge<'_> {
    pub fn recipe(self) -> Option<&'static Recipe> {
        let fits = |recipe: &&Recipe| {
            recipe.types.iter().any(|name| name == self.resource_type) && all_hold(&recipe.conditions, self.stored)
        };
        RECIPES.iter().find(fits)
    }

    pub fn is_a_foundation(self) -> bool {
        let is_a_permission = self.resource_type.contains("_iam_");
        !is_a_permission
            && FOUNDATIONS
                .iter()
                .any(|pattern| wildcard_match(pattern, self.resource_type))
    }
}

impl Recipe {
    /// True if the provider's `version`, from the lock file, has this recipe's resource or action. If the version is
    /// unknown, this is true only for a recipe without `since`.
    pub fn is_in_release(&self, version: Option<&String>) -> bool {
        let numbers = version.into_iter().flat_map(|version| version.split('.'));
        let numbers = numbers.map_while(|number| number.parse::<u64>().ok());
        self.since.is_none_or(|first| numbers.ge(first))
    }
    /// Returns the arguments for a snapshot called `name` of the object with these `stored` values.
    pub fn arguments(&self, stored: &Value, name: &str) -> Vec<(&str, String)> {
        let value = |template: &str| {
            if template == "{NAME}" {
                Some(name.to_owned())
            } else {
                filled(template, stored)
            }
        };
        self.arguments
            .iter()
            .filter_map(|(argument, template)| Some((argument.as_str(), value(template)?)))
            .collect()
    }
}

/// Fills in the `{attribute}` that a template starts with. Returns `None` if that attribute is not set.
pub fn filled(template: &str, stored: &Value) -> Option<String> {
    let Some((wanted, rest)) = template.strip_prefix('{').and_then(|template| template.split_once('}')) else {
        return Some(template.to_owned());
    };
    let (path, part) = wanted.split_once('|').unwrap_or((wanted, ""));
    let text = values_at(stored, path)
        .first()?
        .as_str()
        .filter(|text| !text.is_empty())?;
    let text = match (part, text.rsplit_once('-')) {
        ("/", _) => text.rsplit('/').next()?,
        ("region", Some((region, zone))) if zone.len() == 1 => region,
        _ => text,
    };
    Some([text, rest].concat())
}
