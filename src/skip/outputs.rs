//! Finds the outputs to which a plan with skipped objects would give a *false* value: one that does not match the real
//! objects.
//!
//! Terraform recomputes an output if every resource that it depends on is targeted, even if only through one instance.
//! It then writes null for a skipped instance that is yet to be created. It can also combine a variable's new value
//! with a skipped object that still has the old one.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use crate::core::{Change, Operation, Plan};
use crate::detect::LeftOut;
use crate::model::{Address, scalars};
use crate::terraform::Graph;

/// For each output, the changes behind it that are left out.
#[derive(Default)]
pub struct Outputs(BTreeMap<String, Vec<Unapplied>>);

struct Unapplied {
    resource: String,
    /// The new values that only changes which are left out would set, for an update or a replacement. For a create or a
    /// deletion this is `None`, and any change to the output then counts as false.
    new_values: Option<Vec<String>>,
    /// The new values that an applied change sets too. Such a value makes an output false only if it appears in the
    /// same string as this object's id.
    shared_values: Vec<String>,
    id: Option<String>,
}

impl Outputs {
    pub fn behind(whole: &Plan, graph: &Graph, left_out: &BTreeMap<Address, LeftOut>) -> Self {
        let (unapplied, applied): (Vec<&Change>, Vec<&Change>) = whole
            .changed()
            .map(|(_, change)| change)
            .partition(|change| left_out.contains_key(&change.address));
        let coming_anyway: HashSet<&str> = applied.iter().flat_map(|change| new_values(change)).collect();
        let describe = |change: &&Change| Unapplied {
            resource: change.address.resource(),
            shared_values: new_values(change)
                .into_iter()
                .filter(|text| coming_anyway.contains(text))
                .map(str::to_owned)
                .collect(),
            id: change.before["id"]
                .as_str()
                .filter(|id| !id.is_empty())
                .map(str::to_owned),
            new_values: (change.before.is_object() && change.after.is_object()).then(|| {
                let own = new_values(change)
                    .into_iter()
                    .filter(|text| !coming_anyway.contains(text));
                own.map(str::to_owned).collect()
            }),
        };
        let behind = |name: &String| {
            let sources = graph.upstream_of([format!("output.{name}")]);
            let changes = unapplied
                .iter()
                .filter(|change| sources.contains(&change.address.resource()));
            (name.clone(), changes.map(describe).collect())
        };
        Self(whole.changed_outputs.keys().map(behind).collect())
    }

    /// True if one of these resources has a change that is left out, and a changing output depends on that resource.
    pub fn depend_on(&self, resources: &HashSet<String>) -> bool {
        self.0
            .values()
            .flatten()
            .any(|change| resources.contains(&change.resource))
    }

    /// The outputs that `part` would make false, each with the resources that are to blame.
    pub fn false_in<'a>(&'a self, part: &'a Plan) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
        let mut found = BTreeMap::<&str, BTreeSet<&str>>::new();
        for (name, planned) in &part.changed_outputs {
            let old: HashSet<&str> = part.stored_outputs.get(name).into_iter().flat_map(scalars).collect();
            let mut new = scalars(planned);
            new.retain(|text| !old.contains(text));
            let shows = |value: &String| new.iter().any(|text| text.contains(value));
            for change in self.0.get(name).into_iter().flatten() {
                let is_mixed = |text: &&str| {
                    change.id.as_ref().is_some_and(|id| text.contains(id))
                        && change.shared_values.iter().any(|value| text.contains(value))
                };
                if new.iter().any(is_mixed) || change.new_values.as_ref().is_none_or(|values| values.iter().any(shows))
                {
                    found.entry(name).or_default().insert(&change.resource);
                }
            }
        }
        found
    }
}

fn new_values(change: &Change) -> Vec<&str> {
    if change.operation == Operation::Create {
        return scalars(&change.after);
    }
    let attributes = change.changed_attributes();
    let new = attributes.flat_map(|name| {
        let old = scalars(&change.before[name]);
        scalars(&change.after[name])
            .into_iter()
            .filter(move |text| !text.is_empty() && !old.contains(text))
    });
    new.collect()
}
