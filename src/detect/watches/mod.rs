//! Checks a plan against the watches. A watch describes a harmful change to one attribute of some resource types.
//! The built-in watches are data, and a policy can add its own.
//!
//! For example, one watch says that `retention_in_days` of a log group must not fall, because older logs are then deleted.

mod built_in;
mod elements;
mod expiry;
pub mod lifetimes;
mod neighbourhood;
mod sighting;
mod values;
mod wipes;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use serde_json::Value;

use crate::core::{
    Change, ChangeId, Difference, Effect, Harm, Operation, Origin, OwnWatch, Plan, Rulebook, Tier, Watch, When,
};
use crate::detect::found::{Found, Scene};
use crate::diff::comparable;
use crate::model::{Address, all_hold, value};
use expiry::expiries;
use neighbourhood::Neighbourhood;
use sighting::{IsConfigured, Sighting, undecided};

struct Watcher<'a> {
    plan: &'a Plan,
    scene: &'a Scene<'a>,
    /// The built-in watches for each resource type that has been met so far.
    built_in: RefCell<HashMap<&'a str, Rc<[&'static Watch]>>>,
    /// What the state held of each object that the refresh found changed.
    stored: HashMap<&'a Address, &'a Value>,
    /// An index of the plan's other objects. It is built on first use, since few plans need it.
    surroundings: OnceCell<Neighbourhood<'a>>,
}

pub fn look(scene: &Scene) -> Found {
    let watcher = Watcher {
        plan: scene.plan,
        scene,
        built_in: RefCell::default(),
        stored: scene.plan.values_before_the_refresh(),
        surroundings: OnceCell::new(),
    };
    let mut found = Found::default();
    for (id, change) in scene.plan.changes.iter_enumerated() {
        found.harms.extend(
            watcher
                .harms_in(change)
                .into_iter()
                .map(|(effect, harm)| (id, effect, harm)),
        );
    }
    found
}

impl<'a> Watcher<'a> {
    /// Returns at most one harm for each effect and attribute.
    fn harms_in(&self, change: &'a Change) -> Vec<(Effect, Harm)> {
        let mut found = Vec::<(Effect, Harm)>::new();
        let mut watches = self.watches_on(&change.address);
        let general = self.watches_on_lifetimes(change, &watches);
        watches.retain(|watch| is_for(watch, change.operation));
        if watches.is_empty() && general.is_empty() {
            return found;
        }
        let before = comparable(&change.before, &Value::Null);
        let after = comparable(&change.after, &change.after_unknown);
        let is_configured = &|path: &str| self.scene.unknowns.is_configured(change, path);
        let stated = watches
            .into_iter()
            .map(|watch| (watch, self.look(watch, change, &before, &after)));
        for (watch, sighting) in stated.chain(
            general
                .iter()
                .map(|watch| (watch, values::look(watch, &before, &after, is_configured))),
        ) {
            let (effect, harm) = match sighting {
                Sighting::Harm(harm) => (watch.effect, harm),
                Sighting::Doubt(harm) if watch.effect == Effect::Lose => (Effect::PossibleLoss, harm),
                Sighting::Doubt(_) | Sighting::Nothing => continue,
            };
            // Skip a harm whose effect and attribute are already reported. Also skip a `Wipes` harm (a create that
            // erases what is there) if any loss is already reported for this change.
            let is_said = found.iter().any(|(earlier_effect, earlier)| {
                watch.when == When::Wipes && *earlier_effect == Effect::Lose
                    || *earlier_effect == effect && earlier.attribute == harm.attribute
            });
            if !is_said && !self.scene.ignores(change, effect, &harm) {
                found.push((effect, harm));
            }
        }
        found
    }

    /// Returns a watch for each lifetime, such as a TTL, that changes on a critical object or on a resource that
    /// configures a critical object. An attribute that a `stated` (built-in or policy) watch covers is left out.
    fn watches_on_lifetimes(&self, change: &Change, stated: &[&Watch]) -> Vec<Watch> {
        let resource_type = &change.address.resource_type;
        let may_be_a_setting = !change.after["name"].is_string() && change.after.is_object();
        if change.address.is_data || !(change.operation == Operation::Update || may_be_a_setting) {
            return Vec::new();
        }
        let mut found = lifetimes::watches_for(resource_type, &change.before, &change.after);
        let is_about = |other: &Watch, path: &str| {
            [&other.attribute]
                .into_iter()
                .chain(&other.also)
                .any(|own| format!("{path}.").starts_with(&format!("{own}.")))
        };
        found.retain(|watch| !stated.iter().any(|other| is_about(other, &watch.attribute)));
        let is_critical = || {
            let deletion = self
                .scene
                .hazard(change, Effect::Delete, Origin::Situation(ChangeId::new(0)));
            change.knowledge().is_critical()
                || Rulebook::new(self.scene.policy).terms(&deletion, false).tier == Tier::Critical
        };
        let holds_data = || match change.operation {
            Operation::Update if is_critical() => true,
            _ => {
                may_be_a_setting
                    && !lifetimes::is_about_other_lifetimes(resource_type)
                    && self.surroundings().has_a_critical_owner(change)
            }
        };
        if found.is_empty() || holds_data() {
            found
        } else {
            Vec::new()
        }
    }

    fn look(&self, watch: &Watch, change: &Change, before: &Value, after: &Value) -> Sighting {
        if self.is_blind(watch, change, before) {
            return Sighting::Harm(Harm {
                message: None,
                ..watch.harm(None, Difference::Unread)
            });
        }
        let open_conditions = match undecided(&watch.if_after, after) {
            Some(paths) if paths.iter().all(|path| self.scene.unknowns.is_configured(change, path)) => paths,
            _ => return Sighting::Nothing,
        };
        let sighting = match change.operation {
            Operation::Update => self.look_at_update(watch, change, before, after),
            Operation::Invoke => Sighting::Harm(watch.harm(None, Difference::Itself)),
            _ if watch.when == When::Wipes => wipes::look(watch, change, after, self.plan, self.surroundings()),
            _ => self.look_at_create(watch, change, after),
        };
        match (sighting, open_conditions.first()) {
            (Sighting::Harm(_), Some(&path)) => Sighting::Doubt(watch.harm_if_unknown(path.to_owned())),
            (sighting, _) => sighting,
        }
    }

    /// True if the watch is for a loss, and the attribute that it needs could not be read from the plan.
    /// Unlike an unknown value, an unread one is already settled, and may be the very loss that the watch is for.
    fn is_blind(&self, watch: &Watch, change: &Change, before: &Value) -> bool {
        if watch.effect != Effect::Lose || !change.unread.contains(value::attribute(&watch.attribute)) {
            return false;
        }
        match &watch.on_create {
            _ if change.operation == Operation::Update => all_hold(&watch.if_before, before),
            Some(owner) => self.surroundings().existing_owner(change, owner).is_some(),
            None => false,
        }
    }

    fn surroundings(&self) -> &Neighbourhood<'a> {
        self.surroundings.get_or_init(|| Neighbourhood::new(self.plan))
    }

    fn watches_on(&self, address: &'a Address) -> Vec<&'a Watch> {
        let mut cache = self.built_in.borrow_mut();
        let built_in = cache
            .entry(&address.resource_type)
            .or_insert_with(|| address.knowledge().watches().into());
        self.own_watches_on(address)
            .into_iter()
            .chain(built_in.iter().copied())
            .collect()
    }

    /// Returns the policy's own watches for an address. They follow `moved` blocks, as protective rules do.
    fn own_watches_on(&self, address: &Address) -> Vec<&'a Watch> {
        if self.scene.policy.watches.is_empty() {
            return Vec::new();
        }
        let former = self.scene.moves.former_addresses(address);
        let may_have_moved = self.plan.config.unread_file_over(address).is_some();
        let applies = |own: &&OwnWatch| {
            own.matches(address)
                || former.iter().any(|old| own.matches(old))
                || may_have_moved && own.may_have_matched(address)
        };
        self.scene
            .policy
            .watches
            .iter()
            .filter(applies)
            .map(|own| &own.watch)
            .collect()
    }

    fn look_at_update(&self, watch: &Watch, change: &Change, before: &Value, after: &Value) -> Sighting {
        if !all_hold(&watch.if_before, before) {
            return Sighting::Nothing;
        }
        let is_configured = &|path: &str| self.scene.unknowns.is_configured(change, path);
        match (watch.when, self.stored.get(&change.address)) {
            (When::LosesForeignElement, Some(stored)) => elements::look(
                watch,
                Some(&comparable(stored, &Value::Null)),
                before,
                after,
                is_configured,
            ),
            // If the refresh found no drift, no element was added outside Terraform. An import is the exception, since
            // all of its elements were.
            (When::LosesForeignElement, None) if !change.importing => Sighting::Nothing,
            _ => compare(watch, before, after, is_configured),
        }
    }

    fn look_at_create(&self, watch: &Watch, change: &Change, after: &Value) -> Sighting {
        let surroundings = self.surroundings();
        let Some(owner_attribute) = watch.on_create.as_ref().filter(|_| watch.when != When::TakesOver) else {
            let is_rival =
                |address: &'a Address| self.watches_on(address).iter().any(|other| std::ptr::eq(*other, watch));
            return match surroundings.holder_of_the_setting(watch, change, is_rival) {
                Some(holder) => Sighting::Harm(watch.harm(None, Difference::Overwrites(holder.to_string()))),
                None => Sighting::Nothing,
            };
        };
        let Some(owner) = surroundings.existing_owner(change, owner_attribute) else {
            return Sighting::Nothing;
        };
        let before = surroundings
            .predecessor(change, owner_attribute)
            .map(|old| comparable(&old.before, &Value::Null));
        let before = before.unwrap_or_default();
        if watch.when != When::ExpiresMore {
            return self.look_at_update(watch, change, &before, after);
        }
        // The same rules may be in force already as inline blocks of the owner, such as a bucket's `lifecycle_rule`.
        let inline = surroundings.inline_rules(watch, owner);
        let mut old = expiries(watch, &before);
        old.extend(inline.iter().flat_map(|(watch, values)| expiries(watch, values)));
        expiry::look(watch, &old, after, &|path| {
            self.scene.unknowns.is_configured(change, path)
        })
    }
}

fn is_for(watch: &Watch, operation: Operation) -> bool {
    match (watch.when, operation) {
        (When::Runs, _) | (_, Operation::Invoke) => watch.when == When::Runs && operation == Operation::Invoke,
        (when, Operation::Update) => !matches!(when, When::TakesOver | When::Wipes),
        (
            when,
            Operation::Create | Operation::DeleteThenCreate | Operation::CreateThenDelete | Operation::CreateAndForget,
        ) => matches!(when, When::TakesOver | When::Wipes) || watch.on_create.is_some(),
        _ => false,
    }
}

/// Runs the comparison that the watch's `when` asks for.
/// `LosesForeignElement` only gets here for an import. All of an import's elements were added outside Terraform, so it
/// is compared like `LosesElement`.
fn compare(watch: &Watch, before: &Value, after: &Value, is_configured: IsConfigured) -> Sighting {
    match watch.when {
        When::LosesElement | When::LosesForeignElement => elements::look(watch, None, before, after, is_configured),
        When::GainsElement => elements::look_for_new(watch, before, after, is_configured),
        When::ExpiresMore => expiry::look(watch, &expiries(watch, before), after, is_configured),
        _ => values::look(watch, before, after, is_configured),
    }
}
