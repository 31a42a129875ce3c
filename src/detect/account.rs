//! Finds the account, project or cluster that a plan works in, as far as its values show.

use itertools::Itertools;
use serde_json::Value;

use crate::core::{Change, Plan};
use crate::model::{Copies, Whereabouts, attribute_path, elements_of, some_of, value, values_at};

/// Reading this many objects is enough to find the account, in a plan of any size.
const MOST_OBJECTS_READ: usize = 50;
const CLUSTER_SETTINGS: [&str; 4] = ["config_context", "kubernetes.config_context", "host", "kubernetes.host"];

impl Plan {
    /// Returns a text such as "account 111122223333". The text can name several accounts or clusters.
    pub fn account(&self) -> Option<String> {
        let all: Vec<String> = self.owners().into_iter().chain(self.clusters()).unique().collect();
        (!all.is_empty()).then(|| some_of(all, 2))
    }

    /// Returns each account, project and subscription that the plan works in.
    pub fn owners(&self) -> Vec<String> {
        let objects = self
            .caller_identities
            .iter()
            .chain(&self.changes)
            .take(MOST_OBJECTS_READ);
        let mut places: Vec<Whereabouts> = objects
            .flat_map(|object| [&object.before, &object.after].map(|values| self.whereabouts(object, values)))
            .collect();
        places.extend(
            self.config
                .providers
                .values()
                .map(|block| self.provider_whereabouts(block)),
        );
        let unchanged = self
            .unchanged
            .iter()
            .take(MOST_OBJECTS_READ)
            .filter_map(|object| value::parse(&object.json).ok());
        places.extend(unchanged.map(|values| Whereabouts::from_settings(|name| self.unless_secret(&values[name]))));

        let owners = places
            .into_iter()
            .filter_map(|place| place.owner)
            .map(|(kind, id)| format!("{kind} {id}"));
        owners.unique().collect()
    }

    /// Returns where an object lives, judged by `values`, which are its values before or after the change.
    pub fn whereabouts(&self, change: &Change, values: &Value) -> Whereabouts {
        Whereabouts::from_settings(|name| {
            Some(
                values[name]
                    .as_str()
                    .filter(|_| !self.hides(change, &attribute_path(name)))?
                    .to_owned(),
            )
        })
    }

    pub fn provider_whereabouts(&self, block: &Value) -> Whereabouts {
        Whereabouts::from_settings(|path| self.provider_setting(block, path))
    }

    fn clusters(&self) -> impl Iterator<Item = String> {
        let is_for_a_cluster = |key: &str| {
            ["kubernetes", "kubectl", "helm"]
                .iter()
                .any(|name| key.split([':', '.']).contains(name))
        };
        let blocks = self
            .config
            .providers
            .iter()
            .filter(move |(key, _)| is_for_a_cluster(key));
        let names = blocks.filter_map(|(_, block)| {
            CLUSTER_SETTINGS
                .iter()
                .find_map(|path| self.provider_setting(block, path))
        });
        // A host's URL can carry a password.
        names
            .map(|name| {
                if name.contains("://") {
                    name.rsplit('@').next().unwrap_or_default().to_owned()
                } else {
                    name
                }
            })
            .map(|name| format!("cluster {name}"))
    }

    /// Returns a provider argument's value, if it is a constant or just one root variable, and is no secret.
    fn provider_setting(&self, block: &Value, path: &str) -> Option<String> {
        let expression = *values_at(block, path).first()?;
        let variable = match elements_of(&expression["references"]) {
            [only] => only
                .as_str()
                .and_then(|name| self.variables.get(name.strip_prefix("var.")?)),
            _ => None,
        };
        self.unless_secret(expression.get("constant_value").or(variable)?)
    }

    fn unless_secret(&self, value: &Value) -> Option<String> {
        value
            .as_str()
            .filter(|text| !self.secrets.appear_in_text(text, Copies::Encoded))
            .map(str::to_owned)
    }
}
