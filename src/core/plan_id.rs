//! The plan id: a short hash of what is lost. Users store ids, so its input must never change.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::core::effect::Effect;
use crate::core::plan::{Change, Plan};
use crate::model::Copies::Verbatim;
use crate::model::{sha256_hex, value};

const DIGITS: usize = 12;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PlanId(String);

/// The original plan, before `TFGUARD_SKIP` or a choice at the prompt left objects out of it.
#[derive(Debug, Clone)]
pub struct WholePlan {
    pub id: PlanId,
    /// What needed consent in that plan, each as its effect and its object.
    pub losses: BTreeSet<String>,
}

/// A hazard such as a harmful update: any hazard that is not one of Terraform's planned deletes, replaces or forgets.
pub struct OtherHazard<'a> {
    pub change: &'a Change,
    pub effect: Effect,
    /// The top-level attributes whose change does the harm.
    pub attributes: BTreeSet<&'a str>,
}

impl PlanId {
    pub fn parse(text: &str) -> Option<Self> {
        let is_id = text.len() == DIGITS && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        is_id.then(|| Self(text.to_owned()))
    }
}

impl fmt::Display for PlanId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Plan {
    /// Returns the plan id: a hash of what the plan deletes, replaces or forgets, and of the
    /// other hazards that need consent.
    pub fn id<'a>(&self, others: impl IntoIterator<Item = OtherHazard<'a>>) -> PlanId {
        let mut lines: Vec<String> = self
            .losses()
            .map(|(_, change)| self.describe(change).to_string())
            .collect();
        lines.extend(
            others
                .into_iter()
                .map(|hazard| self.describe_other(&hazard).to_string()),
        );
        lines.sort_unstable();
        PlanId(sha256_hex(lines.join("\n"))[..DIGITS].to_owned())
    }

    fn describe_other(&self, hazard: &OtherHazard) -> Value {
        let values = hazard
            .attributes
            .iter()
            .map(|name| self.forcing_values(hazard.change, &value::attribute_path(name)));
        json!([hazard.effect, self.describe(hazard.change), values.collect::<Vec<_>>()])
    }

    pub fn identity<'a>(&self, change: &'a Change) -> Vec<&'a Value> {
        change
            .address
            .knowledge()
            .plan_id_paths()
            .into_iter()
            .map(|path| match value::at(&change.before, &path) {
                // Only a value that equals a secret is left out, not one that contains a secret. Otherwise a sensitive
                // "prod" would drop every ARN with "prod" in it, and different objects would share a plan id.
                found if change.is_sensitive_at(&path) || self.secrets.include(found) => &Value::Null,
                found => found,
            })
            .collect()
    }

    fn describe(&self, change: &Change) -> Value {
        let forcing: Vec<Value> = change
            .replace_paths
            .iter()
            .map(|path| self.forcing_values(change, path))
            .collect();
        json!([
            change.name,
            change.effect(),
            change.deposed,
            self.identity(change),
            forcing
        ])
    }

    /// Returns the values at `path` for the id.
    /// Only sensitive parts are left out, so one secret in `keepers` does not hide the rest.
    fn forcing_values(&self, change: &Change, path: &[value::Step]) -> Value {
        let (before, after) = (value::at(&change.before, path), value::at(&change.after, path));
        if !self.holds_a_secret(change, path, Verbatim) {
            return json!([value::path_text(path), before, after]);
        }
        let parts = value::children(after)
            .into_iter()
            .map(|(step, _)| [path, &[step]].concat());
        let shown = parts.filter(|part| {
            !self.holds_a_secret(change, part, Verbatim)
                && !self.secrets.appear_in_text(&value::path_text(part), Verbatim)
        });
        json!([
            value::attribute_of(path),
            shown.map(|part| self.forcing_values(change, &part)).collect::<Vec<_>>()
        ])
    }
}
