//! Works out which objects a snapshot can save, writes the HCL blocks that take the snapshots, and checks that the plan
//! of those blocks does nothing else.

use anyhow::{Context as _, Result};
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::core::{Change, Operation, Plan};
use crate::model::{ProviderBlock, TypeKnowledge, hcl_string, scalars, value, wildcard_match};
use crate::snapshots::recipes::{Maker, Recipe, filled};
use crate::terraform::{Instance, StateDocument};

/// The create timeout of a snapshot. Providers give up after some twenty minutes, too soon for a large database.
const LONGEST_WAIT: &str = "24h";

/// Tells which objects a snapshot can save. A snapshot is useless if the plan also destroys a *foundation*: something
/// that holds or encrypts the snapshot, such as a resource group or a KMS key.
pub struct Prospects<'a> {
    plan: &'a Plan,
    /// The names of the keys, groups and projects that the plan destroys, in lower case.
    lost_foundations: HashSet<String>,
    /// The stored values of each object, by its id in lower case. It is empty unless a foundation is lost.
    by_id: HashMap<String, Value>,
}

/// One snapshot to take.
pub struct Order {
    /// What the plan calls the object that is saved.
    pub label: String,
    pub provider: ProviderBlock,
    pub block: String,
    /// The address of the resource whose creation takes the snapshot.
    pub target: String,
    recipe: &'static Recipe,
    stored: Value,
    name: String,
}

pub struct Taken {
    pub id: String,
    /// The lines to put in the resource block to rebuild the object from the snapshot.
    pub restore: String,
}

impl<'a> Prospects<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let lost = plan.destroyed().filter(|change| change.knowledge().is_a_foundation());
        // Destroying a key version loses what that version has encrypted, though objects only name the key.
        let names = lost.flat_map(|change| {
            change
                .knowledge()
                .names_in(&change.before)
                .chain(change.before["crypto_key"].as_str())
        });
        let lost_foundations: HashSet<String> = names.filter(|name| !name.is_empty()).map(str::to_lowercase).collect();
        let mut by_id = HashMap::default();
        if !lost_foundations.is_empty() {
            let unchanged = plan
                .unchanged
                .iter()
                .filter_map(|object| value::parse(&object.json).ok());
            let all = plan.changes.iter().map(|change| change.before.clone()).chain(unchanged);
            by_id.extend(all.filter_map(|values| Some((values["id"].as_str()?.to_lowercase(), values))));
        }
        Self {
            plan,
            lost_foundations,
            by_id,
        }
    }

    pub fn can_save(&self, object: &Change) -> bool {
        let version = self.plan.provider_versions.get(object.knowledge().provider());
        let can_run = |recipe: &Recipe| {
            recipe.is_in_release(version) && (self.plan.has_actions || matches!(recipe.maker, Maker::Resource(_)))
        };
        object.knowledge().recipe().is_some_and(can_run) && !self.loses_a_foundation(&object.before)
    }

    /// True if the plan destroys a foundation that the object names, or a key of an object that it names.
    /// For example, a volume depends on the key of its file system.
    fn loses_a_foundation(&self, stored: &Value) -> bool {
        let mut waiting = texts_under(stored, &|attribute| attribute != "name");
        let mut seen = HashSet::default();
        while let Some(text) = waiting.pop() {
            // Google may write a key's name with a service before `projects/`, and with a version at the end. Both are
            // cut off here.
            let path = &text[text.find("projects/").unwrap_or(0)..];
            let key = path.split("/cryptokeyversions/").next().unwrap_or(path);
            if self.lost_foundations.contains(&text) || self.lost_foundations.contains(key) {
                return true;
            }
            if let Some(named) = self.by_id.get(&text).filter(|_| seen.insert(text.clone())) {
                waiting.extend(texts_under(named, &|attribute| {
                    attribute.contains("key") || attribute.contains("encrypt")
                }));
            }
        }
        false
    }
}

/// Returns the strings in the wanted attributes, in lower case, since Azure ignores the case of a name.
fn texts_under(values: &Value, is_wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
    let attributes = values.as_object().into_iter().flatten();
    let wanted = attributes.filter(|(name, _)| is_wanted(name));
    wanted
        .flat_map(|(_, value)| scalars(value))
        .map(str::to_lowercase)
        .collect()
}

impl Order {
    /// `label` is what the plan calls the object, and `name` what the cloud will call the snapshot.
    pub fn new(label: &str, object: &Instance, name: &str) -> Result<Self> {
        let knowledge = TypeKnowledge::of(&object.address.resource_type).with_values(object.attributes);
        let recipe = knowledge
            .recipe()
            .with_context(|| format!("tfguard knows no snapshot for {label}"))?;
        let provider = ProviderBlock::in_a_state(object.provider)
            .with_context(|| format!("the state does not say which provider {label} has"))?;
        let arguments = recipe.arguments(object.attributes, name).into_iter();
        let arguments: String = arguments
            .map(|(argument, value)| format!("  {argument} = {}\n", hcl_string(&value)))
            .collect();
        let own = format!("  provider = {provider}\n");
        let timeouts = if recipe.waits {
            format!("  timeouts {{ create = \"{LONGEST_WAIT}\" }}\n")
        } else {
            String::new()
        };
        let (made, block) = match &recipe.maker {
            Maker::Resource(kind) => (
                kind.as_str(),
                format!("resource \"{kind}\" \"{name}\" {{\n{own}{arguments}{timeouts}}}\n"),
            ),
            Maker::Action(kind) => (
                "terraform_data",
                format!(
                    "action \"{kind}\" \"{name}\" {{\n{own}config {{\n{arguments}}}\n}}\nresource \"terraform_data\" \"{name}\" {{\n\
                     lifecycle {{\naction_trigger {{\nevents = [before_create]\nactions = [action.{kind}.{name}]\n}}\n}}\n}}\n"
                ),
            ),
        };
        Ok(Self {
            label: label.to_owned(),
            target: format!("{}{made}.{name}", provider.module),
            provider,
            block,
            recipe,
            stored: object.attributes.clone(),
            name: name.to_owned(),
        })
    }

    /// Reads the snapshot from the scratch state and the apply's output. Returns `None` if it was not completed.
    pub fn result(&self, state: &StateDocument, output: &str) -> Option<Taken> {
        let made = state
            .instances()
            .ok()?
            .into_iter()
            .find(|object| object.address.name == self.name && !object.is_tainted)?;
        let id = match self.recipe.maker {
            Maker::Resource(_) => made.attributes[self.recipe.id.as_deref().unwrap_or("id")].as_str()?,
            Maker::Action(_) => {
                let pattern = filled(self.recipe.id.as_deref()?, &self.stored).unwrap_or_default();
                let mut words = output.split(|c: char| c.is_whitespace() || "\"(),".contains(c));
                words.find(|word| wildcard_match(&pattern, word)).unwrap_or(&self.name)
            }
        };
        Some(Taken {
            id: id.to_owned(),
            restore: self.recipe.restore.replace("{ID}", &hcl_string(id)),
        })
    }
}

/// True if the plan only takes these snapshots. It could do more, because `-target` also brings in the resources that a
/// provider's settings depend on.
pub fn does_only(plan: &Plan, orders: &[Order]) -> bool {
    let names: HashSet<&str> = orders.iter().map(|order| order.name.as_str()).collect();
    let is_ours = |change: &Change| {
        matches!(change.operation, Operation::Create | Operation::Invoke)
            && names.contains(change.address.name.as_str())
    };
    plan.changed().all(|(_, change)| is_ours(change)) && plan.created().count() == orders.len()
}
