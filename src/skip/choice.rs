//! Works out which objects the selectors of `TFGUARD_SKIP` name.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::core::{Finding, Selector, Subject, Tier, is_bound_to};
use crate::explain::Assessment;
use crate::model::Address;

#[derive(Default)]
pub struct SkipChoice<'a> {
    /// The objects that have to stay as they are, whether or not the plan changes them.
    pub objects: BTreeSet<Address>,
    /// The selectors that name no object of the state or the configuration, or name another plan.
    pub strays: Vec<&'a Selector>,
}

/// Returns the objects that the selectors name. A skip protects objects, so a selector matches as widely as in a
/// protective rule of the policy: it covers every instance of a resource, and also matches an object's address from
/// before a move.
pub fn choose<'a>(whole: &Assessment, selectors: &'a [Selector]) -> SkipChoice<'a> {
    let (plan, verdict) = (&whole.plan, &whole.verdict);
    let critical: HashSet<&Address> = verdict.critical().map(|finding| &finding.hazard.address).collect();
    let unchanged = plan.unchanged.iter().map(|object| &object.address);
    let held: Vec<Address> = plan.held.iter().filter_map(|name| Address::parse(name)).collect();
    let known: HashSet<&Address> = plan.touched().chain(unchanged).chain(&held).collect();

    let mut choice = SkipChoice::default();
    let mut used = HashSet::default();
    let moves = plan.moves();
    for address in known.into_iter().filter(|address| !address.is_data) {
        let tier = if critical.contains(address) {
            Tier::Critical
        } else {
            Tier::Guarded
        };
        for name in moves.former_addresses(address).iter().chain([address]) {
            let subject = Subject::new(name, tier);
            for selector in selectors
                .iter()
                .filter(|selector| selector.matches_any_instance(&subject))
            {
                choice.objects.insert(address.clone());
                used.insert(&selector.text);
            }
        }
    }

    // Skipping by plan id leaves out the losses that need consent. That includes losses which an approval of the whole
    // plan covers, or else an approval that was left in place would destroy what the user asked to skip.
    let needs_consent = |finding: &&Finding| !finding.overridden || !verdict.approvals.is_empty();
    let declared = plan.config.resources();
    for selector in selectors {
        let is_known = match selector.approved_id() {
            Some(id) if selector.is_for_plan(&verdict.plan_id) && is_bound_to(id, &whole.state) => {
                let gated = verdict.gated().filter(needs_consent);
                choice
                    .objects
                    .extend(gated.map(|finding| finding.hazard.address.clone()));
                true
            }
            Some(_) => false,
            None => !selector.names_objects() || used.contains(&selector.text) || names_a_block(selector, &declared),
        };
        choice.strays.extend((!is_known).then_some(selector));
    }
    choice
}

/// True if the selector names a declared block, which may have no instance at present.
/// The configuration does not show which instance keys a block has, so a selector with a key, such as `a.b["x"]`, has
/// to name a real object.
fn names_a_block(selector: &Selector, declared: &[Address]) -> bool {
    !selector.text.contains('[') && selector.names_one_of(declared)
}
