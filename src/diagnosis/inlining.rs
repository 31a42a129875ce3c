//! Finds the associations that are deleted because their owner now declares the same thing inline. An association is a
//! resource that only adds an element to another resource, its owner. For example,
//! `aws_vpc_endpoint_subnet_association` adds a subnet to an `aws_vpc_endpoint`, which can also list that subnet in its
//! own `subnet_ids`.
//!
//! Terraform plans no change to the owner, since the element is still there. Deleting the association then takes away
//! the element that the owner's configuration asks for.

use foldhash::HashMap;
use serde_json::Value;

use crate::core::{ChangeId, Operation, Plan};
use crate::model::{Address, Inlining, Setting, Trail, elements_of, value};

/// Maps each deleted association that its owner now declares inline to the address of that owner.
pub fn owners(plan: &Plan) -> HashMap<ChangeId, Address> {
    let mut by_type: HashMap<&str, HashMap<String, (&Address, Value)>> = HashMap::default();
    let mut found = HashMap::default();
    for (id, change) in plan
        .changes
        .iter_enumerated()
        .filter(|(_, change)| change.operation == Operation::Delete)
    {
        let Some(inlining) = change.knowledge().inlining() else {
            continue;
        };
        let staying = by_type
            .entry(&inlining.owner_type)
            .or_insert_with(|| staying(plan, &inlining.owner_type));
        let owner = change.before[&inlining.owner].as_str();
        let element = &change.before[&inlining.element];
        if let Some((address, values)) = owner.and_then(|id| staying.get(id))
            && elements_of(&values[&inlining.list]).contains(element)
            && declares(plan, address, inlining, element)
        {
            found.insert(id, (*address).clone());
        }
    }
    found
}

/// Returns the unchanged and updated objects of a type by their ids, each with its address and planned values.
fn staying<'a>(plan: &'a Plan, resource_type: &str) -> HashMap<String, (&'a Address, Value)> {
    let unchanged = plan
        .unchanged
        .iter()
        .filter(|object| object.address.resource_type == resource_type);
    let unchanged = unchanged.map(|object| (&object.address, value::parse(&object.json).unwrap_or_default()));
    let updated = plan
        .changes
        .iter()
        .filter(|change| change.operation == Operation::Update && change.address.resource_type == resource_type);
    let all = unchanged.chain(updated.map(|change| (&change.address, change.after.clone())));
    all.map(|(address, values)| (address.knowledge().id_of(&values).to_owned(), (address, values)))
        .collect()
}

/// True if the owner's inline argument names the element, or refers to a resource of the element's type. The planned
/// value cannot show this, since the provider fills a list that is left null with whatever is associated.
fn declares(plan: &Plan, owner: &Address, inlining: &Inlining, element: &Value) -> bool {
    let Some(argument) = plan
        .config
        .block(owner)
        .and_then(|block| block.arguments.get(&inlining.list))
    else {
        return false;
    };
    let trail = Trail::of_argument(&plan.config, owner, &inlining.list);
    let literals = trail.inputs.iter().filter_map(|input| match &input.setting {
        Setting::Literal(given) => Some(given),
        Setting::Default(_) | Setting::RootVariable => None,
    });
    let mut written = literals.chain(&argument.constant).flat_map(value::scalars);
    written.any(|text| element == text)
        || trail
            .links
            .iter()
            .any(|link| link.resource_type == inlining.element_type)
}
