//! Finds the protective rules that protect nothing, which usually means a misspelling or a rename.

use crate::core::{Policy, Selector, Subject, Tier};
use crate::model::Address;

/// What is known to exist where a policy applies.
#[derive(Debug, Default)]
pub struct Inventory {
    /// The resources that the configurations declare, without instance keys.
    pub declared: Vec<Address>,
    /// The `from` addresses of the `moved` blocks.
    pub moved_from: Vec<Address>,
    /// The objects of the state at hand, if there is one.
    pub stored: Vec<Address>,
    /// Modules that are not installed, as `module.a.module.b.`; anything could be in them.
    pub unseen_modules: Vec<String>,
}

/// Returns each protective selector that matches nothing, with the `file:line` of its rule or watch.
pub fn idle_protections<'a>(policy: &'a Policy, inventory: &Inventory) -> Vec<(&'a str, &'a Selector)> {
    let (declared, stored) = (subjects(&inventory.declared), subjects(&inventory.stored));
    let finds =
        |selector: &Selector, among: &[Subject]| among.iter().any(|subject| selector.matches_any_instance(subject));
    let is_idle = |selector: &Selector| {
        let keyless = selector.without_keys();
        let may_be_unseen = inventory
            .unseen_modules
            .iter()
            .any(|module| format!("{}.", keyless.text).starts_with(module));
        // Only a state knows instance keys. So if the state holds the resource, the selector must match an instance
        // there. Otherwise it is enough that a configuration declares the resource.
        let is_declared_elsewhere = finds(&keyless, &declared) && !finds(&keyless, &stored);
        selector.names_objects() && !finds(selector, &stored) && !is_declared_elsewhere && !may_be_unseen
    };
    let protective = policy
        .rules
        .iter()
        .filter(|rule| rule.protects(Tier::Routine) || rule.snapshot.is_some());
    let rules = protective.map(|rule| (&*rule.place, &rule.selectors));
    let watches = policy.watches.iter().map(|watch| (&*watch.place, &watch.selectors));
    let selectors = rules
        .chain(watches)
        .flat_map(|(place, selectors)| selectors.iter().map(move |selector| (place, selector)));
    selectors.filter(|(_, selector)| is_idle(selector)).collect()
}

/// Whether a selector names the `from` address of a `moved` block. It then still protects the moved object, but only
/// for as long as that block stays.
pub fn holds_through_a_move(selector: &Selector, inventory: &Inventory) -> bool {
    subjects(&inventory.moved_from)
        .iter()
        .any(|former| selector.without_keys().matches_any_instance(former))
}

fn subjects(addresses: &[Address]) -> Vec<Subject<'_>> {
    addresses
        .iter()
        .map(|address| Subject::new(address, Tier::Guarded))
        .collect()
}
